"""TFRecord framing, without TensorFlow.

A record is its length (uint64), the masked CRC-32C of the length, the data, and the masked CRC-32C
of the data, all little-endian. Files must be binary, buffered and seekable.
"""

import functools
import os
import struct
from collections.abc import Iterable, Iterator
from typing import IO

import google_crc32c
import numpy as np

from tfds_ingest.errors import BadInput

_HEADER = struct.Struct("<8sI")
_FOOTER = struct.Struct("<I")
# `read(n)` allocates n bytes first, so a longer record is checked against the size of the file.
_TRUSTED_LENGTH = 16 << 20
_COPIED_LENGTH = 4096  # Joining a shorter record to its frame is quicker than three writes.
_MASK = 0xA282EAD8


def read_record(file: IO[bytes]) -> bytes | None:
    """Reads the record at the file's position. Returns None at a clean end of file.

    Raises:
      BadInput: The record is cut short or fails a checksum. The message gives its byte offset.
    """
    offset = file.tell()
    length = _read_length(file, offset)
    if length is None:
        return None
    if length > _TRUSTED_LENGTH and length > _bytes_left(file):
        raise _cut_short(offset)
    data = file.read(length)
    footer = file.read(_FOOTER.size)
    if len(data) < length or len(footer) < _FOOTER.size:
        raise _cut_short(offset)
    if _FOOTER.unpack(footer)[0] != _masked_crc(data):
        raise BadInput(f"the record at byte {offset} is damaged: its data fails the checksum")
    return data


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    """Yields each record from the file's position to its end, as `read_record` reads it."""
    while (record := read_record(file)) is not None:
        yield record


def record_offsets(file: IO[bytes]) -> list[int]:
    """Where each record starts, from the file's position on. Data is neither read nor checked."""
    offset = file.tell()
    end = offset + _bytes_left(file)
    offsets = []
    while (length := _read_length(file, offset)) is not None:
        following = offset + _HEADER.size + length + _FOOTER.size
        if following > end:
            raise _cut_short(offset)
        offsets.append(offset)
        offset = following
        file.seek(offset)
    return offsets


def data_offsets(sizes: np.ndarray) -> np.ndarray:
    """Where the data of each record starts, in a file of records of these sizes."""
    framed = sizes.astype(np.int64) + _HEADER.size + _FOOTER.size
    return np.cumsum(framed) - framed + _HEADER.size


def write_record(file: IO[bytes], data: bytes) -> None:
    """Appends one record."""
    write_records(file, [data])


def write_records(file: IO[bytes], records: Iterable[bytes]) -> None:
    write, footer, crc_of = file.write, _FOOTER.pack, google_crc32c.value
    for data in records:
        crc = crc_of(data)
        end = footer(((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)
        if len(data) < _COPIED_LENGTH:
            write(_header(len(data)) + data + end)
        else:
            file.writelines((_header(len(data)), data, end))


@functools.lru_cache(1 << 14)
def _header(size: int) -> bytes:
    length = size.to_bytes(8, "little")
    return _HEADER.pack(length, _masked_crc(length))


def _read_length(file: IO[bytes], offset: int) -> int | None:
    header = file.read(_HEADER.size)
    if not header:
        return None
    if len(header) < _HEADER.size:
        raise _cut_short(offset)
    length = int.from_bytes(header[:8], "little")
    if header != _header(length):
        cause = (
            "is damaged" if offset else "is damaged, or this is not an uncompressed TFRecord file"
        )
        raise BadInput(f"the record at byte {offset} {cause}: its length fails the checksum")
    return length


def _bytes_left(file: IO[bytes]) -> int:
    position = file.tell()
    file.seek(0, os.SEEK_END)
    end = file.tell()  # TensorFlow's GFile returns nothing from `seek`.
    file.seek(position)
    return end - position


def _cut_short(offset: int) -> BadInput:
    return BadInput(f"the record at byte {offset} is cut short by the end of the file")


def _masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF
