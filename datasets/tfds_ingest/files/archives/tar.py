"""Reads the headers of a tar with `tarfile`, and checks its end.

`tarfile` takes a damaged header, or a cut between two members, for the end of the archive.
"""

import sys
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from tfds_ingest.errors import raise_any_fault
from tfds_ingest.files.archives.entries import NOWHERE, Damaged, Entry, Refused
from tfds_ingest.files.archives.unpacking import BLOCK_BYTES
from tfds_ingest.files.ranges import AsFile, Range

HEADER_BYTES = tarfile.BLOCKSIZE
_MAX_EXTENSION_BYTES = 1 << 24
# Tar pads an archive with zeros to a multiple of its record, whose blocks `-b` counts. A rare size
# is believed only of a tar with several records, since any length is one record of some size.
_USUAL_BLOCKS = (*range(1, 65), 126, *(1 << power for power in range(7, 14)))
_RARE_BLOCKS = (*range(65, 128), *range(200, 2001, 100))


def is_header(block: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def entries(data: Range, charge: Callable[[int], None]) -> Iterator[Entry]:
    """Yields each entry before reading past it. `charge` is told of bytes before they are read."""
    file: Any = _Headers(data, sys.maxsize)
    archive: Any = None
    while True:
        try:
            if archive:
                file.seek(archive.offset)  # Or it steps back a byte, to start a stream again.
            archive = archive or tarfile.TarFile(fileobj=file)
            info = archive.next()
        except (tarfile.TarError, ValueError, RecursionError) as error:
            raise_any_fault(error)
            raise Damaged(
                "a file's header is corrupt or cut" if archive else "it holds no tar"
            ) from None
        if info is None:
            break
        archive.members.clear()
        if info.size < 0:
            raise Damaged("a file's header is corrupt")
        charge(archive.offset - info.offset)
        yield from _entry(info)
    if len(file.last) < HEADER_BYTES:
        raise Damaged("it ends before the mark that closes a tar")
    if file.last.strip(b"\0"):
        raise Damaged("a file's header is corrupt")
    _check_end(data, archive.offset)


class _Headers(AsFile):
    last = b""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _MAX_EXTENSION_BYTES:
            raise ValueError(size)
        self.last = super().read(size)
        return self.last


def _entry(info: tarfile.TarInfo) -> Iterator[Entry]:
    if info.issparse() or info.type == b"M":
        raise Refused(
            f"holds {info.name} as a sparse or continued file. Unpack it with `tar` first."
        )
    if info.issym() or info.islnk():
        yield Entry(info.name, link=info.linkname, is_hard_link=info.islnk())
    elif info.isdev():
        yield Entry(info.name, link=NOWHERE)
    elif info.type not in b"5DV" and not info.name.endswith("/"):  # Folders, and a volume's label.
        yield Entry(info.name, info.offset_data, info.size, "", info.size)


def _check_end(data: Range, end: int) -> None:
    """Reads to the last byte, which also has a decompressor compare its checksum.

    A download that was given its full length and never finished has zeros in place of headers.
    """
    length = end + HEADER_BYTES
    while length - end < 2 * max(_USUAL_BLOCKS) * HEADER_BYTES and (
        block := data.read_at(length, BLOCK_BYTES)
    ):
        if block.strip(b"\0"):
            raise Damaged("data follows the mark that closes a tar, as if a part were blank")
        length += len(block)
    padding = length - end - 2 * HEADER_BYTES
    blocks = [*_USUAL_BLOCKS, *(count for count in _RARE_BLOCKS if count * HEADER_BYTES < length)]
    records = (count * HEADER_BYTES for count in blocks)
    if padding > tarfile.RECORDSIZE and not any(padding < r and length % r == 0 for r in records):
        raise Damaged(
            "it ends in a long run of zeros, as an unfinished download does (if `tar -b` wrote "
            "those, unpack it)"
        )
