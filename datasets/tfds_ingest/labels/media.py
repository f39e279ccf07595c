"""The videos or images of a source, and the ways in which a table may name one."""

import collections
import functools
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence

from etils import epath

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.archives import listing
from tfds_ingest.formats import text
from tfds_ingest.labels.names import composed, split_folders
from tfds_ingest.labels.options import LabelledConfig

_HELD_BYTES = 64 << 20  # A larger file is read from its place, as it may be of no use at all.


class Media:
    """Still images. Video overrides what differs.

    Attributes:
      names: Each medium's path in the source, sorted.
      extensions: Those that a table may write or leave out.
      root: The prefix of the paths in tables.
    """

    noun = "image"
    has_time = False  # Whether a row may have a start and an end.
    span_unit: str | None = None  # That of all times, whatever their headers say.
    nests = True  # Whether what lies in a subfolder of a class belongs to that class.
    layouts = ""  # Those that the builder accepts, for a message.
    lists: Mapping[str, Sequence[str]] = {}  # Files that are known to be lists, with their splits.
    lists_are_all = False  # Whether the user named them, so that no other table is read.

    def __init__(
        self,
        source: Source,
        config: LabelledConfig,
        names: Sequence[str],
        extensions: Collection[str],
        root: str = "",
        hidden: Collection[str] = (),
    ) -> None:
        """`hidden` has the files that another reader has taken."""
        self.source = source
        self.config = config
        self.names = names
        self.extensions = extensions
        self.root = root and clean(root)
        self._hidden = hidden
        self._loaded: dict[str, epath.PathLike] = {}

    @functools.cached_property
    def others(self) -> list[str]:
        """The source's files that are no media: tables, frames and the rest."""
        names = {*self.names, *self._hidden}
        return [name for name in self.source.files if name not in names]

    def load(self, name: str) -> epath.PathLike:
        """A table's file, which is read once however many ways it is tried."""
        if name not in self._loaded:
            path = self.source.read(name)
            is_small = self.source.stat(name).size <= _HELD_BYTES
            self._loaded[name] = text.load(path, _HELD_BYTES) if is_small else path
        return self._loaded[name]

    def lines(self, name: str, limit: int | None = None) -> Iterator[tuple[int, str]]:
        """Those that are not blank, stripped and numbered. An over-long one is `text.TOO_LONG`.

        With a `limit` they stop at such a line, since its end may be gigabytes away.
        """
        for number, line in text.read_lines(self.load(name), self.config.encoding):
            if line := text.TOO_LONG if line is None else line.strip():
                yield number, line
            if limit and (number == limit or line == text.TOO_LONG):
                return

    def refusal(self, problem: str) -> IngestError:
        return IngestError(f"{problem} {self.source.describe()}\n{self.layouts}")

    def has(self, path: str) -> bool:
        return path in self.source.files and self.has_extension(path) and path not in self._hidden

    def look_up(self, path: str) -> str | None:
        """A medium that the listing does not cover, if tables may name such ones."""
        return None

    def archive_stem(self, name: str) -> str | None:
        """`00001` for a medium that lies in 00001.tar."""
        archive = self.source.archive_of(next(iter(self.files_of(name))))
        return listing.stem(archive) if archive else None

    def frame_count(self, name: str) -> int | None:
        """The number of frames, if the medium is a folder of them."""
        return None

    def files_of(self, name: str) -> Sequence[str]:
        return (name,)

    def has_extension(self, path: str) -> bool:
        return path[path.rfind(".") :].lower() in self.extensions

    def stem(self, path: str) -> str:
        stem, _, extension = (base := path.rpartition("/")[2]).rpartition(".")
        return stem if stem and f".{extension.lower()}" in self.extensions else base

    def resolve(self, cell: str, folder: str = "") -> str:
        """The path that a cell spells: from the source, so that a dataset holds no absolute one."""
        path = clean(cell)
        if prefix := folder or self.root:
            path = clean(folders.join(prefix, path))
        path = path.removeprefix(f"{self.source.location}/")
        if path.startswith("/") and folders.is_local(self.source.location):
            return posixpath.relpath(path, self._real_location)
        return path

    def at(self, path: str) -> str | None:
        """The medium at a resolved path. A list made on Windows may differ from it in case."""
        if self.has(path):
            return path
        folded = composed(path).casefold()
        same = [name for name in self._namesakes(path) if composed(name).casefold() == folded]
        return same[0] if len(same) == 1 else None

    def with_key(self, key: str) -> str | None:
        """The medium whose path, without its extension, is `key`."""
        return next((name for name in self._namesakes(key) if self._bare(name) == key), None)

    def like(self, cell: str) -> list[str]:
        """The media that a path, a name or a stem fits, at any depth."""
        only = self._by_stem.get(cell.lower())
        if isinstance(only, str) and not self.root and f"/{cell}." in f"/{only}":
            return [only]  # The usual cell, several times quicker.
        path = composed(clean(cell))
        if not (found := self._namesakes(path)):
            return []
        path = "/" + path.replace("../", "").lstrip("/")
        if self.root and not self.root.startswith(("/", ".")):
            found = [name for name in found if name.startswith(f"{self.root}/")]
        bare = self._bare(path)
        if bare == path:  # Case matters in an id: YouTube has both -aB and -ab.
            return [name for name in found if _fits(self._bare(composed(name)), path)]
        return (
            [name for name in found if _fits(composed(name), path)]
            or [name for name in found if _fits(composed(name).casefold(), path.casefold())]
            or [name for name in found if _fits(self._bare(composed(name)), bare)]  # Converted.
        )

    @functools.cached_property
    def folders(self) -> collections.Counter[str]:
        """How many media lie directly in each folder."""
        return collections.Counter([name.rpartition("/")[0] for name in self.names])

    def folder_split(self, name: str) -> str | None:
        """The split of the outermost split folder that a file lies in."""
        return self._splits.get(name.rpartition("/")[0])

    def forget(self) -> None:
        """Frees the tables' files, and the 100 bytes a medium that `like` needs."""
        self._loaded.clear()
        vars(self).pop("_by_stem", None)

    @functools.cached_property
    def _real_location(self) -> str:
        """`..` leads up from where a linked folder really lies."""
        return os.path.realpath(self.source.location)

    def _bare(self, path: str) -> str:
        dot = path.rfind(".")
        return path[:dot] if path[dot:].lower() in self.extensions else path

    def _namesakes(self, path: str) -> Sequence[str]:
        found = self._by_stem.get(composed(self.stem(path)).casefold(), ())
        return (found,) if isinstance(found, str) else found

    @functools.cached_property
    def _by_stem(self) -> dict[str, str | list[str]]:
        """Most stems have one medium, and a million lists of one would take 90 MB."""
        index: dict[str, str | list[str]] = {}
        for name in self.names:
            stem = self.stem(name)
            stem = stem.lower() if stem.isascii() else composed(stem).casefold()
            earlier = index.setdefault(stem, name)
            if isinstance(earlier, list):
                earlier.append(name)
            elif earlier is not name:
                index[stem] = [earlier, name]
        return index

    @functools.cached_property
    def _splits(self) -> dict[str, str | None]:
        paths = self.folders
        named = split_folders(
            {part for path in paths for part in path.split("/")}, self.config.split_map()
        )
        return {
            path: next((named[part] for part in path.split("/") if part in named), None)
            for path in paths
        }


def clean(path: str) -> str:
    path = path.replace("\\", "/")
    return path.rstrip("/") if "://" in path else posixpath.normpath(path)


def _fits(name: str, path: str) -> bool:
    """Whether one is the last parts of the other. `path` starts with a slash."""
    name = f"/{name}"
    return name.endswith(path) or path.endswith(name)
