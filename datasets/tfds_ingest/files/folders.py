"""Lists and opens files, on a disk or in a bucket.

Paths are plain text here: an `epath.Path` costs more to make than a local file costs to stat.
"""

import contextlib
import io
import os
import posixpath
import re
import stat as stat_flags
from collections.abc import Collection, Iterator
from typing import IO

from tfds_ingest.errors import IngestError, raise_if_fault
from tfds_ingest.files import links
from tfds_ingest.files.buckets import objects
from tfds_ingest.files.ranges import AsFile, File
from tfds_ingest.files.stats import MISSING, Stat, is_local

_JUNK = {
    *("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__"),
    *("_temporary", "_success", "_metadata", "_common_metadata", "_checkpoints"),  # Spark and Hive.
}
_JUNK_STARTS = (".", "~$", "_started_", "_committed_")
_JUNK_ENDS = ("~", "_$folder$")
_DOTS = re.compile(r"/\.\.?(/|$)")
_WRITE_BUFFER_BYTES = 64 << 10
_READ_AHEAD_BYTES = 128 << 10  # Linux may ignore the rest of a larger request.


def join(root: str, name: str) -> str:
    """`root/name`, or just `name` if that is absolute. No bucket knows `.` and `..`."""
    path = posixpath.join(root, name) if is_local(name) else name
    if is_local(path) or not _DOTS.search(path):
        return path
    scheme, _, rest = path.partition("://")
    bucket, _, key = rest.partition("/")
    return f"{scheme}://{bucket}{posixpath.normpath('/' + key)}"


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    """A buffered binary file, to read or to write."""
    if is_local(path):
        return open(path, mode, -1 if mode == "rb" else _WRITE_BUFFER_BYTES)
    if mode == "wb":
        return objects.Upload(path)
    found = objects.existing(path)
    return io.BufferedReader(AsFile(File(path, found), found.size), 1 << 16)


def blocks(path: str) -> Iterator[bytes]:
    if not is_local(path):
        yield from objects.blocks(path)
        return
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            yield block


def path_of(file: IO[bytes]) -> str:
    """A path for an open file with no name, which no kill can leave behind."""
    return f"/dev/fd/{file.fileno()}"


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


def is_dir(path: str) -> bool:
    return os.path.isdir(path) if is_local(path) else objects.is_folder(path)


def stat(path: str) -> Stat:
    """The size and time of a regular file, following links, or MISSING."""
    if not is_local(path):
        return objects.stat(path)
    try:
        local = os.stat(path)
    except OSError as error:
        raise_if_fault(error, path)
        return MISSING
    except ValueError:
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

    return links.walk(real_path(root), children, root) if is_local(root) else _objects(root, skip)


def junk_part(name: str) -> str | None:
    """The relative name as far as its first part that is junk."""
    parts = name.split("/")
    for depth, part in enumerate(parts, 1):
        if is_junk(part):
            return "/".join(parts[:depth])
    return None


def _objects(root: str, skip: Collection[str]) -> Iterator[tuple[str, Stat | None]]:
    top = join(root, "")
    skipped = tuple(f"{path[len(top) :]}/" for path in skip if path.startswith(top))
    for name, found in objects.walk(root):
        if not name.startswith(skipped):
            junk = junk_part(name)
            yield (junk, None) if junk else (name, found)


def real_path(path: str) -> str:
    return os.path.realpath(path) if is_local(path) else path.rstrip("/")


def _entries(folder: str) -> list[tuple[str, bool]]:
    try:
        with os.scandir(folder) as entries:
            # os.path.isdir, unlike DirEntry.is_dir, takes a link that points at itself calmly.
            return [(e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir()) for e in entries]
    except OSError as error:
        raise_if_fault(error, folder)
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
