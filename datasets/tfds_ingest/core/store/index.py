"""The index of a split: a Parquet file with a row for each record, in their stored order.

A row has the record's small features, under their keys, and its place:

    _shard    the number of its shard
    _offset   where its data starts in a TFRecord shard; in any other, its position
    _size     its bytes
    _crc      their CRC-32C, by which a reader knows a damaged record, or another dataset's

A long text is null, so that a dataset of documents is not stored twice.

The worker that writes a shard makes its piece of the index, while it holds the records. Arrays are
made from buffers and read as buffers, since any other way makes pyarrow import pandas.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING, Any

import google_crc32c
import numpy as np
import xxhash

from tfds_ingest.core.store import columns
from tfds_ingest.core.store.columns import Column, Leaf, Ragged, bounds_of
from tfds_ingest.formats import tfrecord

if TYPE_CHECKING:
    import pyarrow

PLACES = {"_shard": np.uint32, "_offset": np.int64, "_size": np.uint32, "_crc": np.uint32}
_LONGEST_TEXT = 1000


def file_name(split: str, shard_names: Sequence[str]) -> str:
    """It changes with the shards' names, so an update's index is never taken for the old one."""
    return f"index-{split}-{xxhash.xxh32_hexdigest('/'.join(shard_names).encode())}.parquet"


def small_leaves(features: Any) -> list[Leaf]:
    """Those that an index holds, without their class names, which a worker has no use for."""
    small = [leaf for leaf in columns.leaves_of(features) if leaf.is_small]
    return [dataclasses.replace(leaf, feature=None) for leaf in small]


class Piece:
    """The rows of one shard."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        self._leaves = leaves
        self._batches: list[pyarrow.RecordBatch] = []

    def add(self, records: Sequence[bytes]) -> None:
        import pyarrow

        parsed = columns.parse(records, self._leaves)
        arrays = {leaf.key: _arrow(parsed[leaf.key], leaf) for leaf in self._leaves}
        for name, measure in ("_size", len), ("_crc", google_crc32c.value):
            arrays[name] = _numbers(np.fromiter(map(measure, records), np.uint32, len(records)))
        self._batches.append(pyarrow.RecordBatch.from_arrays([*arrays.values()], [*arrays]))

    def to_bytes(self) -> bytes:
        import pyarrow

        table = pyarrow.Table.from_batches(self._batches).combine_chunks()
        sink = pyarrow.BufferOutputStream()
        options = pyarrow.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pyarrow.ipc.new_stream(sink, table.schema, options=options) as stream:
            stream.write_table(table)
        return bytes(sink.getvalue())


def write(file: IO[bytes], pieces: Iterable[bytes], file_format: str) -> None:
    """Joins the pieces of a split's shards."""
    import pyarrow
    from pyarrow import parquet

    def placed(shard: int, piece: bytes) -> "pyarrow.Table":
        options = pyarrow.ipc.IpcReadOptions(use_threads=False)
        table = pyarrow.ipc.open_stream(piece, options=options).read_all()
        sizes = numbers(table, "_size")
        is_framed = file_format == "tfrecord"
        offsets = tfrecord.data_offsets(sizes) if is_framed else np.arange(len(sizes))
        table = table.append_column("_shard", _numbers(np.full(len(sizes), shard, np.uint32)))
        return table.append_column("_offset", _numbers(offsets))

    tables = itertools.starmap(placed, enumerate(pieces))
    first = next(tables)
    options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
    with parquet.ParquetWriter(file, first.schema, **options) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def read(file: IO[bytes], names: Sequence[str] | None = None) -> "pyarrow.Table":
    """Raises ValueError or OSError if the file is damaged. It uses no threads, so may be forked."""
    from pyarrow import parquet

    opened = parquet.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
    return opened.read(names, use_threads=False)


def places(table: "pyarrow.Table") -> np.ndarray:
    """A structured array with the fields of PLACES."""
    found = np.empty(len(table), list(PLACES.items()))
    for name in PLACES:
        found[name] = numbers(table, name)
    return found


def numbers(table: "pyarrow.Table", name: str) -> np.ndarray:
    return np.from_dlpack(table[name].combine_chunks())


def _arrow(column: Column, leaf: Leaf) -> "pyarrow.Array":
    if isinstance(column, Ragged):
        return _lists(_numbers(column.values), column.lengths)
    if isinstance(column, np.ndarray):
        return _numbers(column)
    if leaf.in_sequence:
        return _lists(_texts(itertools.chain.from_iterable(column)), list(map(len, column)))
    is_short = np.fromiter(map(len, column), np.int64, len(column)) <= _LONGEST_TEXT
    if is_short.all():
        return _texts(column)
    return _texts((text if len(text) <= _LONGEST_TEXT else "" for text in column), is_short)


def _numbers(values: np.ndarray) -> "pyarrow.Array":
    import pyarrow

    if values.ndim > 1:
        flat = _numbers(values.reshape(math.prod(values.shape[:2]), *values.shape[2:]))
        return pyarrow.FixedSizeListArray.from_arrays(flat, values.shape[1])
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pyarrow.from_numpy_dtype(values.dtype)
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(data)])


def _texts(texts: Iterable[str], is_valid: np.ndarray | None = None) -> "pyarrow.Array":
    import pyarrow

    encoded = list(map(str.encode, texts))
    parts = map(pyarrow.py_buffer, (bounds_of(list(map(len, encoded))), b"".join(encoded)))
    valid = None if is_valid is None else _numbers(is_valid).buffers()[1]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(encoded), [valid, *parts])


def _lists(values: "pyarrow.Array", lengths: Any) -> "pyarrow.Array":
    import pyarrow

    return pyarrow.LargeListArray.from_arrays(_numbers(bounds_of(lengths)), values)
