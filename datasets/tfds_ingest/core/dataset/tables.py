"""Parquet files with a row for each input, written and read a few thousand rows at a time."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from etils import epath

from tfds_ingest.files import folders

Columns = Mapping[str, type]  # Each is int, bytes or str.

_GROUP_ROWS = 8192
_TEXT = ("utf-8", "surrogatepass")  # Stored as binary, since a file's name may not be UTF-8.


def write(path: epath.Path, columns: Columns, rows: Iterable[Sequence[Any]]) -> None:
    import pyarrow
    from pyarrow import parquet

    types = [pyarrow.int64() if k is int else pyarrow.large_binary() for k in columns.values()]
    schema = pyarrow.schema(zip(columns, types, strict=True))
    style = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    rows = iter(rows)
    with (
        folders.open_file(os.fspath(path), "wb") as file,
        parquet.ParquetWriter(file, schema, store_schema=False, **style) as writer,
    ):
        while group := list(itertools.islice(rows, _GROUP_ROWS)):
            # From buffers, since `pyarrow.array` takes most of a second to import pandas.
            buffers = map(_buffers, columns.values(), zip(*group, strict=True))
            arrays = [
                pyarrow.Array.from_buffers(kind, len(group), [None, *map(pyarrow.py_buffer, own)])
                for kind, own in zip(types, buffers, strict=True)
            ]
            writer.write_batch(pyarrow.RecordBatch.from_arrays(arrays, schema=schema))


def read(path: epath.Path, columns: Columns) -> Iterator[tuple[Any, ...]]:
    """The rows, with the values of these columns only."""
    from pyarrow import parquet

    with folders.open_file(os.fspath(path)) as file:
        table = parquet.ParquetFile(file)
        for number in range(table.num_row_groups):
            group = table.read_row_group(number, list(columns), use_threads=False)
            values = [group.column(name).to_pylist() for name in columns]
            for at, kind in enumerate(columns.values()):
                if kind is str:
                    values[at] = [value.decode(*_TEXT) for value in values[at]]
            yield from zip(*values, strict=True)


def _buffers(kind: type, values: Sequence[Any]) -> list[Any]:
    if kind is int:
        return [np.array(values, np.int64)]
    if kind is str:
        values = [value.encode(*_TEXT) for value in values]
    return [np.cumsum([0, *map(len, values)], dtype=np.int64), b"".join(values)]
