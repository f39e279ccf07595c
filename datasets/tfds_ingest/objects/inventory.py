"""The source as the readers of boxes see it: files that may annotate, and the images they name."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError, StorageFault, some_of
from tfds_ingest.files import folders
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import split_folders, split_in
from tfds_ingest.labels.options import is_paperwork, matches
from tfds_ingest.labels.tables import paths, sheets
from tfds_ingest.objects import pairing
from tfds_ingest.objects.annotations import Annotation, Annotations
from tfds_ingest.objects.geometry import Spelling
from tfds_ingest.objects.options import ObjectsConfig
from tfds_ingest.objects.pairing import folder_of, stem_of

if TYPE_CHECKING:
    from tfds_ingest.formats.tables import Table

IsHeader = Callable[[Sequence[str]], bool]

# Numbers and punctuation read alike in any narrow encoding, and this one takes every byte.
ANY_BYTES = "iso-8859-2"
# More files of one kind in a folder are one for each image, and none of them is a table.
_MOST_TABLES_IN_A_FOLDER = 50


class Inventory:
    """
    Attributes:
      media: The images, without the masks.
      others: The files that are neither.
    """

    def __init__(self, media: Media, config: ObjectsConfig) -> None:
        self.media, self.others, self.config = media, media.others, config
        self.source = media.source

    def ending_in(self, *suffixes: str) -> list[str]:
        return [name for name in self.others if name.lower().endswith(suffixes)]

    def chosen(self, names: Iterable[str]) -> list[str]:
        """Those that `annotations` allows."""
        if self.config.annotations is None:
            return list(names)
        globs = [own for glob in self.config.globs() for own in (glob, f"{glob.rstrip('/')}/*")]
        return [name for name in names if any(matches(name, glob) for glob in globs)]

    @functools.cached_property
    def tables(self) -> list[str]:
        """The files that could each be about many images."""
        names = [name for name in self.others if text.is_table(name) and not is_paperwork(name)]
        counts = collections.Counter((folder_of(name), folders.suffix(name)) for name in names)
        return [
            name
            for name in names
            if counts[folder_of(name), folders.suffix(name)] <= _MOST_TABLES_IN_A_FOLDER
            and folder_of(name) not in map(folder_of, self.media.like(stem_of(name)))
        ]

    def spelling(self, usual: str) -> Spelling:
        return Spelling.of(self.config.box_format or usual)

    def open_table(self, name: str, is_header: IsHeader) -> "Table | None":
        """None for a file that is no table. Whoever reads it for labels says what is wrong."""
        from tfds_ingest.formats import tables

        try:
            path = self.media.load(name)
            return tables.open_table(path, is_header, encoding=self.config.encoding)
        except StorageFault:
            raise
        except IngestError:
            return None

    def sheet(self, name: str, is_header: IsHeader, box: Sequence[str] = ()) -> Sheet:
        """All of a table that opens. It has the role `path` if a column names images."""
        sheet = sheets.from_table(self.media, name, is_header)
        sheet.split = self.split_of(name)
        # A box's numbers may be the stems of images too.
        others = {column: cells for column, cells in sheet.columns.items() if column not in box}
        # Boxes show, as a split in its name does, that a table's numbers may be meant as stems.
        split = sheet.split or ("train" if box else None)
        view = dataclasses.replace(sheet, columns=others, split=split)
        paths.choose_column(view, self.media, reaches_out=False)  # It shares the sheet's roles.
        return sheet

    def split_of(self, name: str) -> str | None:
        """The split that a table's name gives, or else a folder that it lies in."""
        parts = folder_of(name).split("/")
        renamed = self.config.split_map() or {}
        named = split_folders(parts, renamed or None) | self._split_folders
        by_folder = next((named[part] for part in reversed(parts) if part in named), None)
        stem = text.table_stem(name)
        by_name = "train" if "trainval" in pairing.words(stem) else split_in(stem)
        return renamed.get(stem) or by_name or by_folder

    def named_by(self, cell: str, table: str, split: str | None) -> list[str]:
        """The images that a table of this split may mean by a path, a name or a stem."""
        found = self.media.like(cell)
        if split in self._splits:  # `1.jpg` of validation is not the one in train/.
            found = [name for name in found if self.media.folder_split(name) in (split, None)]
        if len(found) > 1:
            found = [name for name in found if self.media.folder_split(name) == split] or found
        return pairing.nearest(found, table)

    def partners(self, name: str) -> list[str]:
        """The images that a file such as `labels/x.txt` or `x.jpg.xml` may be about."""
        found = self.media.like(stem_of(name))
        if (key := pairing.folder_key(folder_of(name))) in self._keys:
            found = [image for image in found if pairing.folder_key(folder_of(image)) == key]
        return pairing.nearest(found, name)

    def has_images_for(self, folder: str) -> bool:
        """Whether a folder of annotations mirrors one of images, or is one."""
        return pairing.folder_key(folder) in self._keys

    @functools.cached_property
    def _keys(self) -> set[tuple[str, ...]]:
        return set(map(pairing.folder_key, self.media.folders))

    @functools.cached_property
    def _split_folders(self) -> dict[str, str]:
        parts = {part for path in self.media.folders for part in path.split("/")}
        return split_folders(parts, self.config.split_map())

    @functools.cached_property
    def _splits(self) -> set[str]:
        return set(self._split_folders.values())


def add(found: Annotations, row: Annotation, images: list[str]) -> None:
    """Adds a row for the image that fits it. `row.image` is that image as its file wrote it."""
    if not images:
        found.missing.append(Bad(row.where, f"its image {row.image} is missing"))
    elif len(images) == 1:
        row.image = images[0]
        found.rows.append(row)
    else:
        fault = f"{row.where} fits several images: {some_of(images, 3)}"
        found.rows += [Annotation(image, row.where, fault=fault) for image in images]
