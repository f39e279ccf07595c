"""Reads the headers of a tar: POSIX, pax and GNU.

Python's `tarfile` takes a damaged header, or a cut between two members, for the end of the
archive. It is also several times slower, which a million small files would feel.
"""

import os
import zlib
from collections.abc import Callable, Iterator

from tfds_ingest.files.archives.entries import NOWHERE, Entry, Refused
from tfds_ingest.files.archives.ranges import BLOCK_BYTES, Damaged, Range

HEADER_BYTES = 512
_END = bytes(HEADER_BYTES)
_MAX_EXTENSION_BYTES = 1 << 24
# Tar pads an archive with zeros to a multiple of its record size, which is one of these.
_USUAL_RECORD = 10240
_RECORDS = (126 * 512, *(1 << power for power in range(14, 23)))


def is_header(block: bytes) -> bool:
    try:
        stated = _number(block[148:156])
    except ValueError:
        return False
    rest = block[:148] + block[156:]
    # The low half of Adler-32 is a sum of bytes, which 256 of them cannot make overflow.
    total = sum(zlib.adler32(half, 0) & 0xFFFF for half in (rest[:256], rest[256:])) + 8 * ord(" ")
    # Some old programs add the bytes up as signed numbers.
    return len(block) == HEADER_BYTES and (
        stated == total or stated == total - 256 * sum(byte > 127 for byte in rest)
    )


def entries(data: Range, charge: Callable[[int], None]) -> Iterator[Entry]:
    """Yields each entry before reading past it. `charge` is told of bytes before they are read."""
    offset = 0
    extended: dict[bytes, bytes] = {}
    while (header := data.read_at(offset, HEADER_BYTES)) != _END:
        if len(header) < HEADER_BYTES:
            raise Damaged("it ends before the mark that closes a tar")
        if not is_header(header):
            raise Damaged("a file's header is corrupt" if offset else "it holds no tar")
        offset += HEADER_BYTES
        kind = header[156:157]
        try:
            size = _number(header[124:136])
            if kind not in b"xXgLK":
                size = 0 if kind in b"123456" else int(extended.get(b"size", size))
            if size < 0 or (kind in b"xXgLK" and size > _MAX_EXTENSION_BYTES):
                raise ValueError(size)
            charge(HEADER_BYTES + size)
            if kind in b"xX":
                extended |= _pax_records(data.read_at(offset, size))
        except ValueError:
            raise Damaged("a file's header is corrupt or cut") from None
        if kind in b"LK":
            extended[b"path" if kind == b"L" else b"linkpath"] = _text(data.read_at(offset, size))
        elif kind not in b"xXg":
            if entry := _entry(header, extended, offset, size):
                yield entry
            extended = {}
        offset += size + -size % HEADER_BYTES
    _check_end(data, offset)


def _entry(header: bytes, extended: dict[bytes, bytes], offset: int, size: int) -> Entry | None:
    path = _text(header[:100])
    if header[345] and header[257:263] == b"ustar\0":
        path = _text(header[345:500]) + b"/" + path
    name, kind = os.fsdecode(extended.get(b"path", path)), header[156:157]
    if kind in b"SM" or any(key.startswith(b"GNU.sparse") for key in extended):
        raise Refused(f"holds {name} as a sparse or continued file. Unpack it with `tar` first.")
    if kind in b"5DV" or name.endswith("/"):  # A folder, or the label of a volume.
        return None
    if kind in b"12":
        target = os.fsdecode(extended.get(b"linkpath", _text(header[157:257])))
        return Entry(name, link=target, is_hard_link=kind == b"1")
    return Entry(name, link=NOWHERE) if kind in b"346" else Entry(name, offset, size, "", size)


def _check_end(data: Range, end: int) -> None:
    """Reads to the last byte, which also has a decompressor compare its checksum.

    A download that was given its full length and never finished has zeros in place of headers.
    """
    length = end + HEADER_BYTES
    while length - end < 2 * max(_RECORDS) and (block := data.read_at(length, BLOCK_BYTES)):
        if block.strip(b"\0"):
            raise Damaged("data follows the mark that closes a tar, as if a part were blank")
        length += len(block)
    padding = length - end - 2 * HEADER_BYTES
    if padding > _USUAL_RECORD and not any(padding < r and length % r == 0 for r in _RECORDS):
        raise Damaged("it ends in a long run of zeros, as an unfinished download does")


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    """Each record is `<its length> <key>=<value>\\n`."""
    records, start = {}, 0
    while start < len(data) and data[start]:
        space = data.index(b" ", start)
        end = start + int(data[start:space])
        if end <= space or data[end - 1 : end] != b"\n":
            raise ValueError(end)
        key, _, value = data[space + 1 : end - 1].partition(b"=")
        records[key], start = value, end
    return records


def _number(field: bytes) -> int:
    if field.startswith(b"\x80"):  # GNU's form for 8 GB and more.
        return int.from_bytes(field[1:])
    return int(_text(field).strip() or b"0", 8)


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]
