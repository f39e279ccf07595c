"""Parquet files and workbooks."""

import contextlib
import dataclasses
import functools
import io
import uuid
from collections.abc import Iterator, Mapping
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine as calamine
from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.formats.tables import grid
from tfds_ingest.formats.tables.table import NO_PROBLEM, NotATable, Table

_BATCH_ROWS = 1 << 18


@contextlib.contextmanager
def _opened(path: epath.PathLike) -> Iterator[IO[bytes]]:
    """A file that can seek. Damage is an error, as the rows that it costs cannot be counted."""
    with text.open_binary(path) as file:
        is_packed = not isinstance(file, io.BufferedReader)
        content = io.BytesIO(file.read()) if is_packed else file
        try:
            yield content
        except (OSError, pa.ArrowException, UnicodeError, calamine.CalamineError) as error:
            raise IngestError(f"{path} cannot be read: {error}. Restore the file.") from error


def _parquet(file: IO[bytes]) -> pq.ParquetFile:
    # In nanoseconds, the default, a time after 2262 would wrap around.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us")


def open_parquet(path: epath.PathLike) -> Table:
    with _opened(path) as file:
        schema = _parquet(file).schema_arrow
    lists = {}
    for field in schema:
        if pa.types.is_large_list(kind := _plain_type(field.type)):
            is_struct = pa.types.is_struct(kind.value_type)
            lists[field.name] = kind.value_type.names if is_struct else []
    reader = functools.partial(_read_parquet, path, schema.names)
    return Table(schema.names, reader, lists)


def _read_parquet(
    path: epath.PathLike, names: list[str], wanted: Mapping[str, int], rest: int | None
) -> Iterator[pl.DataFrame]:
    row, keys = 1, {name: names[index] for name, index in wanted.items()}
    with _opened(path) as file:
        for batch in _parquet(file).iter_batches(_BATCH_ROWS, columns=list({*keys.values()})):
            batch.validate(full=True)  # Polars trusts that text is UTF-8.
            values = pl.DataFrame({name: _series(batch[key]) for name, key in keys.items()})
            yield values.with_row_index("line", row).with_columns(NO_PROBLEM)
            row += len(values)


def _series(values: pa.Array) -> pl.Series:
    if isinstance(values.type, pa.UuidType):
        ids = values.storage.to_pylist()
        return pl.Series([data and str(uuid.UUID(bytes=data)) for data in ids], dtype=pl.String)
    return pl.Series(values.cast(_plain_type(values.type)))


def _plain_type(kind: Any) -> Any:
    """The nearest type that Polars takes."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp(kind.unit)  # The values are UTC, whatever the zone.
    if pa.types.is_decimal256(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _plain_type(field.type)) for field in kind])
    if type(kind) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType):  # A map is a subclass.
        return pa.large_list(_plain_type(kind.value_type))
    return kind


def open_workbook(path: epath.PathLike, header: grid.Header) -> Table:
    """The first sheet with cells, and any others that start with the same row."""
    with _opened(path) as file:
        try:
            book = calamine.CalamineWorkbook.from_filelike(file)
        except calamine.CalamineError as error:
            if str(path).lower().endswith(".xlsx"):
                raise
            raise NotATable("it is an archive") from error
        sheets = {
            name: [list(map(_cell, row)) for row in cells]
            for name in book.sheet_names
            if (cells := book.get_sheet_by_name(name).to_python(skip_empty_area=False))
        }
    if not sheets:
        raise NotATable("it is empty")
    for rows in sheets.values():
        if len(rows) > 1 and grid.TOTALS.fullmatch("\t".join(rows[-1])):
            del rows[-1]
    each = {name: _sheet(rows, header) for name, rows in sheets.items()}
    first = next(iter(sheets))
    alike = [rows for rows in sheets.values() if rows[0] == sheets[first][0]]
    whole = _sheet([row for rows in alike for row in rows], header) if alike[1:] else each[first]
    return dataclasses.replace(whole, sheets=each)


def _sheet(cells: list[list[str]], header: grid.Header) -> Table:
    rows = pl.Series("cells", pa.array(cells)).to_frame().with_row_index("line", 1)
    rows = rows.with_columns(is_comment=False)
    first = grid.first_rows(rows)
    found = grid.under_known_header(first, header) or grid.under_first_row(first, header)

    def read(wanted: Mapping[str, int], rest: int | None) -> Iterator[pl.DataFrame]:
        yield grid.pick(rows, found, wanted, rest)

    return Table(found.names, read, head=[row.cells for row in found.body])


def _cell(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
