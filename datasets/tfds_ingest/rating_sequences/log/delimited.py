"""CSV and its relatives: finds the delimiter, the header and the columns from a file's start."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from etils import epath

from tfds_ingest.formats.text import LINE_TOO_LONG
from tfds_ingest.rating_sequences.log import blocks
from tfds_ingest.rating_sequences.log.fields import SPACES, split_rows, undo_stray_quotes
from tfds_ingest.rating_sequences.log.table import (
    Columns,
    NotALog,
    Table,
    find_roles,
    listed,
    named_table,
    roles_in_order,
)
from tfds_ingest.rating_sequences.options import ROLES

# Rarest in ordinary text first: a file with semicolons may well have decimal commas.
_DELIMITERS = ("::", "\t", ";", "|", ",", SPACES)
_SAMPLE_ROWS = 200
_HEADER_ROWS = 30
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
_NUMBER_OR_DATE = re.compile(rf"{_NUMBER.pattern}|\d+[-/.]\d+[-/.]\d+([ T].*)?")


class _Row(NamedTuple):
    line: int
    text: str
    fields: list[str]  # Stripped, and without empty ones at the end.


@dataclasses.dataclass(frozen=True)
class _Layout:
    delimiter: str
    roles: dict[str, int]
    width: int
    body: list[_Row]  # The first rows of data.
    header: _Row | None


def open_delimited(path: epath.Path, sample: str, columns: Columns) -> Table:
    """Opens a delimited file, given its start."""
    samples = {d: _sample_rows(sample, d) for d in _DELIMITERS if d == SPACES or d in sample}
    layout = _with_known_header(samples, columns) or _by_position(samples, columns)
    read = functools.partial(_read, path, layout)
    if layout.header and not isinstance(columns, str):
        return named_table(layout.header.fields, layout.roles, read)
    others = [str(i + 1) for i in range(layout.width) if i not in layout.roles.values()]
    numbers: dict[str, str | int] = {role: index + 1 for role, index in layout.roles.items()}
    ids = ["numbers" if _holds_values(layout.body, layout.roles[r]) else "text" for r in ROLES[:2]]
    header = f"header {listed(layout.header.fields)}" if layout.header else "no header"
    return Table(
        numbers,
        read,
        guessed=columns is None,
        others=others if columns is None else (),
        looks=f"; {header}; ids are {' and '.join(ids)}",
    )


def _sample_rows(sample: str, delimiter: str) -> list[_Row]:
    rows = []
    frame = pl.concat(split_rows([sample], delimiter))
    for line, text, fields in frame.filter(~_is_blank(delimiter)).head(_SAMPLE_ROWS).iter_rows():
        fields = [field.strip() for field in fields]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            rows.append(_Row(line, text, fields))
    return rows


def _with_known_header(samples: dict[str, list[_Row]], columns: Columns) -> _Layout | None:
    """Looks for a row that names the user and the item. What stands above it is a title."""
    in_order = isinstance(columns, str)
    for delimiter, rows in samples.items():
        for index, row in enumerate(rows[:_HEADER_ROWS]):
            has_numbers = sum(bool(_NUMBER.fullmatch(f)) for f in row.fields) >= 2
            if has_numbers and not _is_comment(row) and len(row.fields) >= _usual_width(rows):
                break  # Data, which must not be skipped as the title of a header further down.
            body = [later for later in rows[index + 1 :] if not _is_comment(later)]
            if delimiter == SPACES and row.fields[0] == "#":
                row = row._replace(fields=row.fields[1:])
            try:
                roles = find_roles(row.fields, None if in_order else columns)
            except NotALog:
                continue
            if body and _usual_width(body) < 2:
                continue  # A title that happens to hold those words.
            if isinstance(columns, str):
                roles = roles_in_order(columns, len(row.fields))
            return _Layout(delimiter, roles, len(row.fields), _without_units(body), row)
    return None


def _without_units(body: list[_Row]) -> list[_Row]:
    """Drops a row such as `-,-,stars,s` from below the header."""
    if len(body) > 1 and body[0].fields[0] in ("", "-") and _looks_like_names(body[0], body[1:]):
        return body[1:]
    return body


def _by_position(samples: dict[str, list[_Row]], columns: Columns) -> _Layout:
    """The layout of a file with no header, or with one whose names say nothing to us."""
    delimiter = _pick_delimiter(samples)
    rows = [row for row in samples[delimiter] if not _is_comment(row)]
    width = _usual_width(rows)
    while _is_title(rows[0], width, delimiter):
        del rows[0]
    header = rows.pop(0) if _looks_like_names(rows[0], rows[1:]) else None
    if isinstance(columns, str):
        width = max(width, len(header.fields)) if header else width
        return _Layout(delimiter, roles_in_order(columns, width), width, rows, header)
    if header:
        find_roles(header.fields, columns)  # Raises, saying which role has no column.
    if header or columns is not None:
        raise NotALog("it has no header with the names that `columns` gives")
    if 2 * sum(len(row.fields) == width for row in rows) < len(rows):
        raise NotALog("it has no header, and most of its lines differ in their number of fields")
    if width > 2:
        _check_third_is_a_rating([row for row in rows if len(row.fields) > 2])
    if delimiter == SPACES and any(re.match(r"\d+:\d\d", row.fields[-1]) for row in rows[:5]):
        raise NotALog("spaces separate both its columns and its dates from their times")
    return _Layout(delimiter, dict(zip(ROLES, range(width), strict=False)), width, rows, None)


def _pick_delimiter(samples: dict[str, list[_Row]]) -> str:
    by_spaces = samples[SPACES]
    all_numbers = [row for row in by_spaces if len(row.fields) > 2 and _all_numbers(row.fields)]
    if 2 * len(all_numbers) > len(by_spaces):
        return SPACES  # Any comma is a decimal one.
    # An id may hold another delimiter, as `auth0|7` does. The true one frees the most numbers.
    scores: dict[str, int] = {}
    for delimiter, sample in samples.items():
        rows = [row for row in sample if not _is_comment(row)]
        if (width := _usual_width(rows)) >= 2 and not (delimiter == SPACES and scores):
            scores[delimiter] = sum(_holds_values(rows, index) for index in range(width))
    if not scores:
        raise NotALog("its lines are not rows of two or more columns")
    return max(scores, key=scores.__getitem__)


def _check_third_is_a_rating(rows: list[_Row]) -> None:
    numbers = [row.fields[2].replace(",", ".") for row in rows if _NUMBER.fullmatch(row.fields[2])]
    # No one rates in hundreds of millions, and every Unix time since 1973 is that large.
    if 2 * sum(abs(float(number)) < 1e8 for number in numbers) < len(rows):
        raise NotALog(
            "it has no header, and its third column is not a rating "
            f"(line {rows[0].line} holds {listed(rows[0].fields)})"
        )


def _usual_width(rows: list[_Row]) -> int:
    """The commonest number of fields, and the larger one in a tie."""
    counts = collections.Counter(len(row.fields) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_value(field: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(field))


def _all_numbers(fields: list[str]) -> bool:
    return all(map(_NUMBER.fullmatch, fields))


def _is_comment(row: _Row) -> bool:
    return row.text.startswith(("# ", "```"))


def _is_title(row: _Row, width: int, delimiter: str) -> bool:
    if _is_value(row.fields[0]) or row.text == blocks.TOO_LONG or len(row.fields) == width:
        return False
    return len(row.fields) == 1 or (delimiter == SPACES and not any(map(_is_value, row.fields)))


def _looks_like_names(row: _Row, body: list[_Row]) -> bool:
    """Whether a row holds no number, above a column of numbers."""
    return not any(map(_is_value, row.fields)) and any(
        _holds_values(body, index) for index in range(len(row.fields))
    )


def _holds_values(rows: list[_Row], index: int) -> bool:
    values = sum(len(row.fields) > index and _is_value(row.fields[index]) for row in rows)
    return values > 0.7 * len(rows)


def _is_blank(delimiter: str) -> pl.Expr:
    return pl.col("text").str.strip_chars(f' \t\xa0\x00\x1a\x1f"{delimiter}') == ""


def _read(path: epath.Path, layout: _Layout) -> Iterator[pl.DataFrame]:
    text, fields = pl.col("text"), pl.col("fields")
    skipped = _is_blank(layout.delimiter) | text.str.starts_with("# ") | text.str.starts_with("```")
    if layout.header:
        skipped |= text == layout.header.text  # Also where files were joined end to end.
        skipped |= pl.col("line") < layout.header.line
    if layout.body:
        skipped |= pl.col("line") < layout.body[0].line
    values = {role: fields.list.get(i, null_on_oob=True) for role, i in layout.roles.items()}
    has_numbered_rows = _holds_values(layout.body, 0)
    numeric = [i for i in layout.roles.values() if _holds_values(layout.body, i)]
    for rows in split_rows(blocks.read_blocks(path), layout.delimiter):
        rows = undo_stray_quotes(rows, layout.delimiter, layout.width, numeric).filter(~skipped)
        problems = [pl.when(text == blocks.TOO_LONG).then(pl.lit(LINE_TOO_LONG))]
        if has_numbered_rows:
            is_total = fields.list.first().is_in(["Total", "total", "TOTAL", "Grand Total", "Sum"])
            problems.append(pl.when(is_total).then(pl.lit("it is a row of totals")))
        if (rows["fields"].list.len() != layout.width).any():
            surplus = fields.list.slice(layout.width).list.join("").str.strip_chars() != ""
            is_short = fields.list.len() <= max(layout.roles.values())
            reason = pl.format(f"it has {{}} fields, not {layout.width}", fields.list.len())
            problems.append(pl.when(surplus | is_short).then(reason))
        yield rows.select("line", problem=pl.coalesce(problems), **values)
