"""Reads an array_record file by byte ranges, since its own library reads only from a disk.

It is a Riegeli file: a row of chunks, which a header of 24 bytes interrupts every 64 KiB. TFDS
gives each record a chunk. Then comes a chunk that lists their offsets, and the last 64 KiB hold the
offset of that one.
"""

import array
import itertools
from collections.abc import Sequence

from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders, ranges

_BLOCK_BYTES, _BLOCK_HEADER_BYTES, _CHUNK_HEADER_BYTES = 1 << 16, 24, 40
_CODECS = {ord("b"): "brotli", ord("s"): "snappy", ord("z"): "zstd"}


def chunk_bounds(path: str) -> Sequence[int]:
    """Where each record's chunk starts, and then where the last one stops."""
    last_block = max(folders.stat(path).size - _BLOCK_BYTES, 0)
    (data,) = ranges.read_ranges([(path, last_block, 512)])
    footer = _first_field(records_in(data, last_block)[0])
    (data,) = ranges.read_ranges([(path, footer, max(last_block - footer, 0))])
    return array.array("q", [*map(_first_field, records_in(data, footer)[1:]), footer])


def records_in(data: bytes, offset: int) -> list[bytes]:
    """The records of the chunk that begins these bytes, which lay at `offset` of their file."""
    stops = range(-offset % _BLOCK_BYTES, len(data) + _BLOCK_BYTES, _BLOCK_BYTES)
    starts = itertools.chain([0], (stop + _BLOCK_HEADER_BYTES for stop in stops))
    data = b"".join(data[start:stop] for start, stop in zip(starts, stops, strict=False))
    body = data[_CHUNK_HEADER_BYTES : _CHUNK_HEADER_BYTES + int.from_bytes(data[8:16], "little")]
    try:
        length, at = _varint(body, 1)
        sizes, values = (
            _unpacked(body[0], own) for own in (body[at:][:length], body[at + length :])
        )
        records, at, start = [], 0, 0
        while at < len(sizes):
            size, at = _varint(sizes, at)
            records.append(values[start : (start := start + size)])
    except (LookupError, OSError, MemoryError, OverflowError) as error:
        raise BadInput(f"its chunk at byte {offset:,} is damaged") from error
    if not records:
        raise BadInput(f"its chunk at byte {offset:,} is empty")
    return records


def _unpacked(kind: int, data: bytes) -> bytes:
    if not kind:
        return data
    import pyarrow

    size, at = _varint(data, 0)
    return bytes(pyarrow.decompress(data[at:], size, _CODECS[kind], asbytes=True))


def _first_field(message: bytes) -> int:
    """In both protocol buffers that are read here, it is the offset."""
    return _varint(message, 1)[0] if message[1:] else 0


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1
