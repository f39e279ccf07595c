"""Finds the table in rows of cells, as text files and workbooks have: titles, header and body."""

import collections
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tfds_ingest.formats import text
from tfds_ingest.formats.tables.table import BLANKS, stripped

Header = bool | Callable[[list[str]], bool] | None

NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
_NUMBER_OR_DATE = re.compile(rf"{NUMBER.pattern}|\d+[-/.]\d+[-/.]\d+([ T].*)?")
# A last row such as `Total,,12,3.5`. In lower case, or alone, the word may well be a label.
TOTALS = re.compile(
    r'[\s,;|"]*((Grand |GRAND )?(Totals?|TOTALS?)|Grand total|Sum|SUM):?"? *[\t,;| :][\W\d]*'
)
_SAMPLE_ROWS = 200
_HEADER_WITHIN_ROWS = 50


class GridRow(NamedTuple):
    line: int
    cells: list[str]  # Stripped, and without empty ones at the end.
    is_comment: bool
    is_split: bool  # Whether it had a delimiter, if only before an empty cell.


class Grid(NamedTuple):
    """The names of the columns, the first rows of data, and the line after any header."""

    names: list[str]
    body: list[GridRow]
    start: int


def first_rows(rows: pl.DataFrame) -> list[GridRow]:
    """The first rows that are not blank, from a frame of `line`, `is_comment` and `cells`."""
    found = []
    for line, is_comment, cells in rows.select("line", "is_comment", "cells").iter_rows():
        cells = [cell.strip(BLANKS) for cell in cells]
        is_split = len(cells) > 1
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            found.append(GridRow(line, cells, is_comment, is_split))
        if len(found) == _SAMPLE_ROWS:
            break
    return found


def under_known_header(rows: list[GridRow], header: Header) -> Grid | None:
    """The table under the first row that `header` recognises. What stands above is a title."""
    if not callable(header):
        return None
    width = usual_width(rows)
    for index, row in enumerate(rows[:_HEADER_WITHIN_ROWS]):
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in row.cells)
        if numbers >= 2 and not row.is_comment and len(row.cells) >= width:
            break  # Data, which must not be skipped as the title of a header further down.
        names = row.cells
        if row.is_comment:  # As NumPy writes a header.
            names = names[1:] if names[0] == "#" else [names[0].removeprefix("# "), *names[1:]]
        if not names or not header(names):
            continue
        body = [later for later in rows[index + 1 :] if not later.is_comment]
        if len(names) > 1 and 2 * sum(later.is_split for later in body) < len(body):
            continue  # A title that happens to hold those words.
        if len(body) > 1 and body[0].cells[0] in ("", "-") and _looks_like_names(body):
            return Grid(names, body[1:], body[1].line)  # Under units, such as `-,-,stars,s`.
        return Grid(names, body, row.line + 1)
    return None


def under_first_row(rows: list[GridRow], header: Header, by_spaces: bool = False) -> Grid:
    """The table that starts below any titles, with a header or without."""
    rows = [row for row in rows if not row.is_comment]
    width = usual_width(rows)
    while header is not False and rows and _is_title(rows[0].cells, width, by_spaces):
        del rows[0]
    if rows and (header if isinstance(header, bool) else _looks_like_names(rows)):
        return Grid(rows[0].cells + [""] * (width - len(rows[0].cells)), rows[1:], rows[0].line + 1)
    return Grid([""] * width, rows, rows[0].line if rows else 1)


def usual_width(rows: Sequence[GridRow]) -> int:
    """The commonest number of cells, and the larger one in a tie."""
    counts = collections.Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def mostly(rows: Sequence[list[str]], index: int, shape: re.Pattern[str]) -> bool:
    """Whether most cells of a column have this shape."""
    fitting = [row for row in rows if len(row) > index and shape.fullmatch(row[index])]
    return len(fitting) > 0.7 * len(rows)


def holds_values(rows: Sequence[list[str]], index: int) -> bool:
    """Whether a column is mostly numbers or dates."""
    return mostly(rows, index, _NUMBER_OR_DATE)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _is_title(cells: list[str], width: int, by_spaces: bool) -> bool:
    if _is_value(cells[0]) or cells == [text.TOO_LONG] or len(cells) == width:
        return False
    return len(cells) == 1 or (by_spaces and not any(map(_is_value, cells)))


def _looks_like_names(rows: list[GridRow]) -> bool:
    """Whether the first row holds no number, above a column of numbers."""
    first, *body = (row.cells for row in rows)
    return not any(map(_is_value, first)) and any(holds_values(body, i) for i in range(len(first)))


def pick(
    rows: pl.DataFrame, grid: Grid, wanted: Mapping[str, int], rest: int | None
) -> pl.DataFrame:
    """Makes what `Table.blocks` yields from a frame of `line`, `is_comment` and `cells`."""
    cells, width = pl.col("cells"), len(grid.names)
    rows = rows.filter(pl.col("line") >= grid.start, ~pl.col("is_comment"))
    rows = rows.with_columns(cells.list.eval(pl.element().str.strip_chars(BLANKS)))
    joined = cells.list.join("\n").str.strip_chars_end("\n")
    # The header comes again where files were joined end to end.
    rows = rows.filter(joined != "", joined != "\n".join(grid.names).rstrip("\n"))
    needed = (index for name, index in wanted.items() if index != rest and name[0] != "_")
    least = max(needed, default=-1) + 1
    misfit = cells.list.len() < least
    if rest is None:
        misfit |= cells.list.slice(width).list.join("") != ""
    problem = pl.coalesce(
        pl.when(joined == text.TOO_LONG).then(pl.lit(text.LINE_TOO_LONG)),
        pl.when(misfit).then(pl.format(f"it has {{}} fields, not {width}", cells.list.len())),
    )
    values = {
        name: cells.list.slice(index).list.filter(pl.element() != "")
        if index == rest
        else stripped(cells.list.get(index, null_on_oob=True))
        for name, index in wanted.items()
    }
    return rows.select("line", problem=problem, **values)
