"""Parquet: one event a row, or one ready-made sequence."""

import functools
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.formats.text import open_binary
from tfds_ingest.rating_sequences.log.table import Columns, Table, find_record_roles, named_table

_BATCH_ROWS = 1 << 18


def open_parquet(path: epath.Path, columns: Columns) -> Table:
    with open_binary(path) as file:
        schema = pq.ParquetFile(file).schema_arrow
    lists = {field.name for field in schema if _is_list(field.type)}
    roles, sequences = find_record_roles(schema.names, lists, columns)
    for role, index in roles.items():
        field = schema.field(index)
        wants_list = sequences and role != "user"
        if _is_list(field.type) != wants_list or not _is_usable(
            field.type.value_type if wants_list else field.type, role
        ):
            raise IngestError(
                f"column {field.name!r} is of type {field.type}, which cannot be the {role}. "
                "Name another in the option `columns`."
            )
    keys = {role: schema.names[index] for role, index in roles.items()}
    return named_table(schema.names, roles, functools.partial(_read, path, keys), sequences)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_usable(kind: pa.DataType, role: str) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_temporal(kind):
        return role == "timestamp" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind))
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def _read(path: epath.Path, keys: dict[str, str]) -> Iterator[pl.DataFrame]:
    row = 1
    with open_binary(path) as file:
        for batch in pq.ParquetFile(file).iter_batches(_BATCH_ROWS, columns=list(keys.values())):
            batch.validate(full=True)  # Polars trusts that text is UTF-8.
            values = pl.DataFrame({role: pl.Series(batch[key]) for role, key in keys.items()})
            values = values.with_columns(pl.selectors.array().arr.to_list())
            yield values.with_row_index("line", row).with_columns(problem=pl.lit(None, pl.String))
            row += len(values)
