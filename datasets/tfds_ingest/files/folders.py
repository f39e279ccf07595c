"""Lists and opens files, local or remote.

Paths are plain text here: an `epath.Path` costs more to make than a local file costs to stat.
"""

import contextlib
import io
import os
import posixpath
import re
import stat as stat_flags
from collections.abc import Collection, Iterator
from typing import IO, Any, NamedTuple

from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.files import links

_JUNK = {
    *("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__"),
    *("_temporary", "_success", "_metadata", "_common_metadata", "_checkpoints"),  # Spark and Hive.
}
_JUNK_STARTS = (".", "~$", "_started_", "_committed_")
_JUNK_ENDS = ("~", "_$folder$")


_WRITE_BUFFER_BYTES = 64 << 10
_READ_AHEAD_BYTES = 128 << 10  # Linux may ignore the rest of a larger request.


class Stat(NamedTuple):
    size: int
    mtime_ns: int


MISSING = Stat(-1, 0)


def is_local(path: epath.PathLike) -> bool:
    return "://" not in os.fspath(path)


def join(root: str, name: str) -> str:
    """`root/name`, or just `name` if that is absolute."""
    return posixpath.join(root, name) if is_local(name) else name


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    """A buffered binary file, to read or to write."""
    if is_local(path):
        return open(path, mode, -1 if mode == "rb" else _WRITE_BUFFER_BYTES)
    raw = _RemoteFile(path, mode)
    return io.BufferedReader(raw, 1 << 20) if mode == "rb" else io.BufferedWriter(raw, 1 << 20)


def blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) if is_local(path) else open_file(path) as file:
        while block := file.read(1 << 20):
            yield block


def read_ahead(path: str, size: int = 1) -> None:
    """Asks the system to start reading the first bytes of a local file, and returns at once."""
    if hasattr(os, "posix_fadvise") and is_local(path):
        with contextlib.suppress(OSError, ValueError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                for offset in range(0, size, _READ_AHEAD_BYTES):
                    os.posix_fadvise(descriptor, offset, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(descriptor)


class _RemoteFile(io.RawIOBase):
    """A whole file object. What epath opens is only a context manager, with few methods."""

    def __init__(self, path: str, mode: str) -> None:
        self._opened = contextlib.ExitStack()
        self._file = self._opened.enter_context(epath.Path(path).open(mode))
        self._reads = mode == "rb"

    def readable(self) -> bool:
        return self._reads

    seekable = readable

    def writable(self) -> bool:
        return not self._reads

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        self._file.write(bytes(data))
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell()) if self._reads else 0

    def close(self) -> None:
        try:
            self._opened.close()
        finally:
            super().close()


def is_dir(path: str) -> bool:
    return os.path.isdir(path) if is_local(path) else epath.Path(path).is_dir()


def stat(path: str) -> Stat:
    """The size and time of a regular file, following links, or MISSING."""
    if not is_local(path):
        remote = epath.Path(path)
        if not remote.exists():
            return MISSING
        found = remote.stat()
        return Stat(found.length, found.mtime * 1_000_000_000)
    try:
        local = os.stat(path)
    except (OSError, ValueError):
        return MISSING
    return Stat(local.st_size, local.st_mtime_ns) if stat_flags.S_ISREG(local.st_mode) else MISSING


def is_junk(name: str) -> bool:
    """Whether a file or folder of this base name was left by a tool, not put there by a person."""
    return name.startswith(_JUNK_STARTS) or name.endswith(_JUNK_ENDS) or name.lower() in _JUNK


def walk(root: str, skip: Collection[str] = ()) -> Iterator[tuple[str, Stat | None]]:
    """Yields each file under `root` by its relative name, in no set order, following links.

    Junk has None for its Stat, and a junk folder is one entry. `skip` holds the real paths of
    folders to pass over.
    """

    def children(prefix: str, real: str) -> Iterator[tuple[str, Stat | links.Folder | None]]:
        folder = join(root, prefix)
        for name, is_folder in _entries(folder):
            if is_junk(name):
                yield name, None
            elif not is_folder:
                yield name, stat(folder + name)
            elif (target := real_path(folder + name)) not in skip:
                yield name, links.Folder(target)

    return links.walk(real_path(root), children, root)


def real_path(path: str) -> str:
    return os.path.realpath(path) if is_local(path) else path.rstrip("/")


def _entries(folder: str) -> list[tuple[str, bool]]:
    try:
        if not is_local(folder):
            return [(child.name, child.is_dir()) for child in epath.Path(folder).iterdir()]
        with os.scandir(folder) as entries:
            # os.path.isdir, unlike DirEntry.is_dir, takes a link that points at itself calmly.
            return [(e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir()) for e in entries]
    except OSError as error:
        raise IngestError(
            f"Cannot list {folder}: {error.strerror or error}. "
            "Make it readable, or move it out of the source folder."
        ) from error


def suffix(name: str) -> str:
    """The extension in lower case, with its dot."""
    # As splitext, which is four times slower.
    stem, _, extension = name.rpartition("/")[2].rpartition(".")
    return f".{extension.lower()}" if stem.strip(".") else ""


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Orders `2.jpg` before `10.jpg`."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name
