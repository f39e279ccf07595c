"""JSON Lines: one event a line, or one ready-made sequence."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl
from etils import epath

from tfds_ingest.formats.text import LINE_TOO_LONG
from tfds_ingest.rating_sequences.log import blocks
from tfds_ingest.rating_sequences.log.table import (
    Columns,
    NotALog,
    Table,
    find_record_roles,
    named_table,
)

# Polars refuses a whole block for one malformed line. Halving stops here, and Python takes over.
_FEW_LINES = 128


def is_json(sample: str) -> bool:
    lines = [line.strip() for line in sample.split("\n", 20)[:20]]
    lines = [line for line in lines if line]
    if lines and lines[0].startswith("[") and "{" in "".join(lines[:2]):
        return True
    return (
        lines[:1] == ["{"]
        or 2 * sum(bool(re.match(r'{\s*"', line)) for line in lines) >= len(lines) > 0
    )


def open_json_lines(path: epath.Path, sample: str, columns: Columns) -> Table:
    """Opens a JSON Lines file, given its start."""
    records = [_load(line) for line in sample.split("\n")]
    records = [record for record in records if isinstance(record, dict)]
    if not records or sample.lstrip().startswith("["):
        raise NotALog(
            "it is not JSON Lines, with one object on each line (`jq -c '.[]'` converts an array)"
        )
    names = list(dict.fromkeys(name for record in records for name in record))
    lists = {
        name
        for name in names
        if 2 * sum(isinstance(record.get(name), list) for record in records)
        >= sum(record.get(name) is not None for record in records)
        > 0
    }
    roles, sequences = find_record_roles(names, lists, columns)
    keys = {role: names[index] for role, index in roles.items()}
    # Every value is read as text, so that ids stay what they are and numbers have one parser.
    schema: dict[str, pl.DataType] = {
        key: pl.List(pl.String) if sequences and role != "user" else pl.String()
        for role, key in keys.items()
    }
    return named_table(names, roles, functools.partial(_read, path, keys, schema), sequences)


def _read(
    path: epath.Path, keys: dict[str, str], schema: dict[str, pl.DataType]
) -> Iterator[pl.DataFrame]:
    line = 1
    for block in blocks.read_blocks(path):
        rows = blocks.split_lines(block, line).with_columns(pl.col("text").str.strip_chars())
        line += len(rows)
        text = pl.col("text")
        rows = rows.filter(text != "", ~text.str.contains("^(?:#|//|```)"))
        if len(rows):
            yield _decode(rows, keys, schema)


def _decode(
    rows: pl.DataFrame, keys: dict[str, str], schema: dict[str, pl.DataType]
) -> pl.DataFrame:
    problems: list[str | None] | None = None
    try:
        values = _parse(rows["text"], schema)
    except pl.exceptions.PolarsError:
        if len(rows) > _FEW_LINES:
            halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            return pl.concat(_decode(half, keys, schema) for half in halves)
        repaired = [_repair(text, schema) for text in rows["text"]]
        values = _parse(pl.Series([text for text, _ in repaired]), schema)
        problems = [problem for _, problem in repaired]
    problem = pl.lit(pl.Series(problems, dtype=pl.String) if problems else None, pl.String)
    by_role = {role: values[key] for role, key in keys.items()}
    for role in ("user", "item"):
        if role in by_role:
            ids, pattern = pl.lit(by_role[role]), r"^(?:\[.*\]|\{.*\})$"
            if by_role[role].dtype == pl.String:
                nested = ids.str.contains(pattern)
            else:
                nested = ids.list.eval(pl.element().str.contains(pattern)).list.any()
            reason = pl.lit(f"the {role} is a list or an object")
            problem = pl.coalesce(problem, pl.when(nested).then(reason))
    return rows.select("line", problem=problem, **by_role)


def _parse(lines: pl.Series, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    values = pl.read_ndjson(lines.str.join("\n").item().encode(), schema=schema)
    if len(values) != len(lines):
        raise pl.exceptions.ComputeError("a line that is not one object")
    return values


def _repair(text: str, schema: dict[str, pl.DataType]) -> tuple[str, str | None]:
    """A line that Polars accepts, with only the keys that we read, and what was wrong, if any."""
    if text == blocks.TOO_LONG:
        return "{}", LINE_TOO_LONG
    record = _load(text)
    if not isinstance(record, dict):
        return "{}", "the line is not a JSON object"
    kept = {}
    for key, dtype in schema.items():
        value = record.get(key)
        if value is not None and isinstance(value, list) != (dtype == pl.List):
            return "{}", f"{key!r} is {'a' if isinstance(value, list) else 'not a'} list"
        kept[key] = [_scalar(v) for v in value] if isinstance(value, list) else _scalar(value)
    # Half of a surrogate pair becomes U+FFFD, which no id may hold.
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(kept, ensure_ascii=False)), None


def _scalar(value: Any) -> str | None:
    """A JSON value as the text that Polars would give for it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict):
        return "[...]"
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _load(line: str) -> Any:
    try:
        return json.loads(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return None
