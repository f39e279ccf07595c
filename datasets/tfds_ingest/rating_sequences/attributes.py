"""The option `item_table`: a file of item attributes, stored in the order of the item numbers."""

import io
import json
import re
from typing import Any

import polars as pl
from etils import epath

from tfds_ingest.core.api.plan import Bad, Plan, printable
from tfds_ingest.errors import IngestError, stop_for
from tfds_ingest.formats import tables, text
from tfds_ingest.rating_sequences.attachments import ITEM_TABLE_FILE
from tfds_ingest.rating_sequences.log.advice import listed, setting
from tfds_ingest.rating_sequences.log.roles import USUAL_NAMES, named
from tfds_ingest.rating_sequences.numbering import positions
from tfds_ingest.rating_sequences.options import RatingSequencesConfig

_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"
_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$"


def attach_attributes(
    plan: Plan,
    path: epath.Path,
    item_ids: pl.Series,
    item_column: str,
    config: RatingSequencesConfig,
) -> None:
    """Adds a Parquet file with a row for each item number, and what the report says of it."""
    name, given = printable(path.name), config.item_table_id
    usual = [tables.plain(given or item_column), *USUAL_NAMES["item"].split(), "id"]
    table = _open(path, usual, item_column, item_ids, config.encoding)
    key, rivals = _id_columns(table, usual, given)
    rows, malformed = _rows_of(table, item_ids, [key, *rivals])
    found = {c: positions(item_ids, _as_ids(rows[c], item_ids))[1:] for c in [key, *rivals]}
    if given is None or not found[key].count():
        stop_for(_on_key(key, found, item_column))
    attributes = rows.select(pl.all().gather(found[key].extend_constant(None, 1).shift()))
    if given is None:
        stop_for(
            _on_repeats(rows.filter(_as_ids(rows[key], item_ids).is_in(item_ids.implode())), key)
        )
    attributes = attributes.with_columns(item_ids.alias(key))
    attributes = attributes.with_columns(_typed(values) for values in attributes.drop(key))
    if len(missing := item_ids[1:].filter(found[key].is_null())):
        plan.remarks.append(
            f"{name} has no row for {len(missing):,} items, such as "
            f"{listed(missing[:3].to_list())}. Their attributes are null."
        )
    plan.bad += [Bad(f"{name}:{line}", reason) for line, reason in malformed]
    plan.stats |= {"item_table_id": key, "items_without_attributes": len(missing)}
    file = io.BytesIO()
    attributes.write_parquet(file)
    plan.attachments[ITEM_TABLE_FILE] = file.getvalue()


def _open(
    path: epath.Path, usual: list[str], item_column: str, ids: pl.Series, encoding: str | None
) -> tables.Table:
    """A table, or else one JSON object with the attributes of each id as a table."""

    def is_header(cells: list[str]) -> bool:
        return bool({*map(tables.plain, cells)} & {*usual})

    try:
        table = tables.open_table(path, is_header, encoding=encoding)
        if not is_header(list(table.names)):  # A workbook may start with a cover sheet.
            table = next(
                (own for own in table.sheets.values() if is_header(list(own.names))), table
            )
        if table.head or not ids.is_in(list(table.names))[1:].any():
            return table
    except tables.NotATable:
        if not next(text.read_chunks(path, 1 << 10, encoding)).lstrip().startswith("{"):
            raise
    rows: list[dict[str, Any]] = [
        {item_column: id, **(value if isinstance(value, dict) else {"value": value})}
        | {item_column: id}
        for id, value in tables.read_json(path, encoding).items()
    ]
    lines = "\n".join(map(json.dumps, rows)).encode()
    return tables.open_table(text.Loaded(str(path), lines), all_keys=True)


def _id_columns(table: tables.Table, usual: list[str], given: str | None) -> tuple[str, list[str]]:
    """The column of ids by convention or by `item_table_id`, and the others that hold some id."""
    columns = [column for column in table.columns if column not in table.lists]
    ids = [c for word in usual for c in columns if tables.plain(c) == word]
    ids += [c for c in columns if c == columns[0] or re.search("(id|key|code)$", tables.plain(c))]
    key = next(iter(ids), None) if given is None else named(given, columns)
    if key is None:
        raise IngestError(
            f"it has no column {given or 'of ids'!r}, only {listed(table.columns)}. "
            "Name the column of item ids in `item_table_id`."
        )
    return key, [column for column in dict.fromkeys(ids) if column != key]


def _rows_of(
    table: tables.Table, item_ids: pl.Series, keys: list[str]
) -> tuple[pl.DataFrame, list[tuple[int, str]]]:
    """The rows that have an item in one of these columns, and the malformed ones."""
    columns = {str(index): column for index, column in enumerate(table.columns)}
    frames, malformed, wanted = [], [], item_ids.str.normalize("NFC").implode()
    for block in table.blocks(columns):  # A catalogue can be far larger than the items in use.
        malformed += block.select("line", "problem").drop_nulls().rows()
        block = block.filter(pl.col("problem").is_null()).select(*columns).rename(columns)
        fits = (_as_ids(block[key], item_ids).str.normalize("NFC").is_in(wanted) for key in keys)
        frames.append(block.filter(pl.any_horizontal(*map(pl.lit, fits))))
    empty = pl.DataFrame(schema=dict.fromkeys(table.columns, pl.String))
    return pl.concat(frames) if frames else empty, malformed


def _as_ids(cells: pl.Series, item_ids: pl.Series) -> pl.Series:
    """As the log spells them: `7.0` is 7, unless the log's ids have points too."""
    ids = tables.as_text(cells)
    if ids.dtype != pl.String:
        return pl.repeat(None, len(ids), dtype=pl.String, eager=True)
    is_pointed = ids.str.ends_with(".0")
    if not is_pointed.any() or item_ids.str.ends_with(".0").any():
        return ids
    return ids.str.replace(r"^(\d+)\.0$", "$1")


def _on_key(key: str, found: dict[str, pl.Series], item_column: str) -> list[str]:
    """`found` has the row of each item, by the column that it is looked up in."""
    counts, items = {column: rows.count() for column, rows in found.items()}, len(found[key])
    best = max(counts, key=counts.__getitem__)
    is_namesake = tables.plain(key) == tables.plain(item_column)
    if best == key and counts[key] > (0 if is_namesake else items / 2):
        return []
    evidence = f"its column {key!r} holds {counts[key] or 'none'} of the log's {items:,} item ids"
    if not counts[best]:
        return [f"{evidence}. Name the column of ids in `item_table_id`, or another `item_table`."]
    if best != key:
        evidence += f", and {best!r} holds {counts[best]}"
    return [f"{evidence}. If {best!r} has the items, {setting(item_table_id=best)}."]


def _on_repeats(rows: pl.DataFrame, key: str) -> list[str]:
    distinct = rows.filter(rows[key].is_duplicated()).unique(maintain_order=True)
    if not len(twice := distinct[key].filter(distinct[key].is_duplicated())):
        return []
    return [
        f"it has rows that differ for {twice.n_unique():,} items, such as {twice[0]!r}. "
        f"To keep the first row of each, {setting(item_table_id=key)}."
    ]


def _typed(values: pl.Series) -> pl.Series:
    """Text becomes numbers if all of it is, and nothing is lost: 0114709 stays text."""
    cells = values.explode() if values.dtype == pl.List(pl.String) else values
    if cells.dtype == pl.String and cells.count():
        for pattern, dtype in ((_WHOLE, pl.Int64), (_NUMBER, pl.Float64)):
            if cells.str.contains(pattern).all():
                return values.cast(dtype if cells is values else pl.List(dtype))
    return values
