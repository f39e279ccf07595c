"""Finds the column of a table that names the media, and the medium that each of its cells means."""

import posixpath
from collections.abc import Sequence

from tfds_ingest.labels.layout import Cell, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, plain
from tfds_ingest.labels.tables import columns

_WHOLE_PATH = ("path", "videopath", "filepath", "filename", "file", "video")


def choose_column(sheet: Sheet, media: Media, reaches_out: bool) -> None:
    """Gives the role `path`, if a column names media. If it `reaches_out`, they may lie outside."""
    wanted = media.config.roles().get("path")
    # Labels and row numbers are often the stems of files too: 0.jpg, 1.jpg.
    free = [name for name in columns.without_row_numbers(sheet) if not columns.is_label_word(name)]
    names = (
        [found]
        if wanted and (found := columns.find(sheet, wanted))
        else _naming(sheet, free, media)
    )
    if reaches_out and not names:
        names = [name for name in free if plain(name) in _WHOLE_PATH and sheet.lines][:1]
    # An id and a file name that agree leave no doubt, but images/7.png and masks/7.png do.
    rivals = [name for name in names[1:] if _differ(sheet, names[0], name, media)]
    columns.take(sheet, "path", names[:1] + rivals, media)


def _naming(sheet: Sheet, free: list[str], media: Media) -> list[str]:
    """File names go before stems, and then a header such as `file` or `id` before any other."""
    files = [n for n in free if any(map(media.has_extension, columns.sample(sheet.columns[n])))]
    for kind in (files, [name for name in free if name not in files]):
        worded = list(filter(columns.is_path_word, kind))
        for tried in (worded, [name for name in kind if name not in worded]):
            if names := [name for name in tried if names_media(sheet, name, media)]:
                return names
    return []


def names_media(sheet: Sheet, column: str, media: Media) -> bool:
    """Where files are numbered, a few numbers in any table will be their stems by chance."""
    is_meant = columns.is_path_word(column)
    values, hits = set[str](), 0
    for cell in sheet.columns[column]:
        if isinstance(cell, str) and cell not in values:
            values.add(cell)
            if media.like(cell):
                hits += 1
                is_telling = media.has_extension(cell) or (is_meant and not cell.isdecimal())
                if is_telling or 2 * hits >= len(media.names):
                    return True
    is_meant = bool(sheet.split) or (is_meant and not sheet.is_list)
    is_meant = is_meant or not any(map(str.isdecimal, values))
    return is_meant and 2 * hits >= len(values) > 0


class Finder:
    """Finds the media of one sheet. With `reaches_out`, a path may lead beyond the listing.

    Where most rows give whole paths, an absent file is not replaced by its namesake elsewhere.
    """

    def __init__(self, sheet: Sheet, media: Media, reaches_out: bool) -> None:
        self._media = media
        self._reaches_out = reaches_out
        self._folder = posixpath.dirname(sheet.name)
        self._bases = [self._folder, ""] if self._folder and not media.root else [""]
        if sheet.is_list:
            self._bases.reverse()
        cells = columns.sample(sheet.cells("path"))
        inexact = [cell for cell in cells if not self._exact(cell, "/" in cell or bool(media.root))]
        exact = len(cells) - len(inexact)
        self._tries_exact = exact > 0
        self._is_exact = exact >= max(1, 9 * sum(bool(media.like(cell)) for cell in inexact))
        # The splits whose media lie in a folder of their own, going by a sample of the rows.
        step = len(sheet.lines) // 1000 + 1
        rows = zip(sheet.cells("path")[::step], sheet.cells("split")[::step], strict=True)
        self._homes = {
            split
            for path, cell in rows
            if (split := SPLIT_NAMES.get(str(cell).lower(), sheet.split))
            and split in map(media.folder_split, media.like(str(path)))
        }

    def find(self, cell: str, split: str | None, label: Cell) -> Sequence[str]:
        media = self._media
        if self._tries_exact and (found := self._exact(cell, self._is_exact)):
            return (found,)
        fits = [] if self._is_exact else media.like(cell)
        if split in self._homes:  # Kaggle numbers train/ and test/ from 1 each.
            fits = [name for name in fits if media.folder_split(name) in (split, None)]
        if len(fits) > 1:
            fits = [name for name in fits if name.startswith(f"{self._folder}/")] or fits
            fits = [name for name in fits if name.split("/")[-2:-1] == [label]] or fits
        return fits

    def _exact(self, cell: str, looks_up: bool) -> str | None:
        media = self._media
        for base in self._bases:
            if found := media.at(media.resolve(cell, base)):
                return found
        return media.look_up(media.resolve(cell)) if looks_up and self._reaches_out else None


def _differ(sheet: Sheet, one: str, other: str, media: Media) -> bool:
    found = (map(media.like, columns.sample(sheet.columns[name])) for name in (one, other))
    return any(a and b and set(a).isdisjoint(b) for a, b in zip(*found, strict=False))
