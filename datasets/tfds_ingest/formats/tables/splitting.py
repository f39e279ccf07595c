"""Cuts lines into cells where a CSV library would fail, drop a row in silence or lose its line."""

import bisect
import itertools
import re
from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from tfds_ingest.formats.tables import grid
from tfds_ingest.formats.tables.table import NO_PROBLEM

SPACES = " "  # As a delimiter: any run of spaces and tabs.
_COMMENT = r"^(?:# |```)"
_DOUBLED = r'"((?:[^"]++|"")*+)"'
_ESCAPED = r'"((?:[^"\\\n]++|\\.)*+)"'
# What a column of numbers, dates or file names looks like, and prose does not.
_SHAPES = (re.compile(r".+\.[A-Za-z]\w{1,3} *$"), re.compile(r" *[+-]?\d[\d.,:/ TZ+-]*$"))


class Splitter:
    """A quote counts only around a whole cell, so a lone one does not swallow the rows after it.

    Args:
      delimiter: What stands between cells.
      width, sample: The number of columns and some rows, if known. They tell a cell of several
        lines from rows that lie between two stray quotes.
    """

    def __init__(self, delimiter: str, width: int = 0, sample: Sequence[list[str]] = ()):
        self._delimiter, self._width = delimiter, width
        pad = " *+" if delimiter == "\t" else r"[ \t]*+"
        gap, bare = pad + re.escape(delimiter), rf"[^\n{re.escape(delimiter)}]*+"
        if delimiter == SPACES:
            gap, bare = r"[ \t]++", r"[^ \t\n]*+"
        elif delimiter == "::":
            bare = r"(?:[^\n:]++|:(?!:))*+"
        self._cell = re.compile(rf"{pad}(?:{_DOUBLED}|{_ESCAPED}|({bare}))(?:({pad}\n)|{gap})")
        self._unclosed = re.compile(rf'{pad}"(?:[^"]++|"")*+\Z')
        self._shapes = {i: s for i in range(width) for s in _SHAPES if grid.mostly(sample, i, s)}

    def split(self, block: bytes, line: int, goes_on: bool = False) -> tuple[pl.DataFrame, bytes]:
        """The rows' `line`, `is_comment`, `problem` and `cells`, and the text that is left.

        If the file `goes_on`, a row that ends in an open quote is left for the next block.
        """
        content = block.decode()
        texts = pl.Series("text", [content]).str.split("\n").explode()[:-1]
        text = pl.col("text")
        rows = texts.to_frame().with_row_index("line", line)
        rows = rows.with_columns(text.str.contains(_COMMENT).alias("is_comment"), NO_PROBLEM)
        if self._delimiter == SPACES:
            text = text.str.strip_chars().str.replace_all(r"[ \t]+", " ")
        rows = rows.with_columns(cells=text.str.split(self._delimiter))
        quoted = (texts.str.contains('"', literal=True) & ~rows["is_comment"]).arg_true().to_list()
        starts = [0, *itertools.accumulate(texts.str.len_chars() + 1)] if quoted else []
        taken: list[int] = []
        parsed, left, after = [], "", 0
        for index in quoted:
            if index < after:
                continue
            cells, end = self._row(content, starts[index], len(content), goes_on)
            after = bisect.bisect_left(starts, end)
            problem = None
            if cells is None:
                left = content[starts[index] :]
            elif after > index + 1 and self._may_be_rows(cells, content, starts[index + 1], end):
                each = [
                    self._row(content, starts[i], starts[i + 1])[0] or []
                    for i in range(index, after)
                ]
                each = each[:1] + [row for row in each[1:] if any(row)]
                if len(cells) < self._width or any(cells[self._width :]) or self._are_rows(each):
                    cells, after = each[0], index + 1
                elif len(each) > 2 and not self._shapes and {*map(len, each)} == {self._width}:
                    problem = (
                        f"a quote joins it to line {line + after - 1}, over what look like rows"
                    )
            taken += range(line + index, line + after)
            if cells is not None:
                parsed.append((line + index, False, problem, cells))
        rows = rows.drop("text")
        if taken:
            rows = rows.filter(~pl.col("line").is_in(taken))
            rows = pl.concat([rows, _frame(parsed, rows.schema)]).sort("line")
        return rows, left.encode()

    def _row(
        self, content: str, at: int, stop: int, goes_on: bool = False
    ) -> tuple[list[str] | None, int]:
        """The cells of the row that starts `at`, and where it ends."""
        cells = []
        while match := self._cell.match(content, at, stop):
            doubled, escaped, bare, last = match.groups()
            if doubled is not None:
                cells.append(doubled.replace('""', '"'))
            elif escaped is not None:
                cells.append(re.sub(r'\\(["\\])', r"\1", escaped))
            elif goes_on and self._unclosed.match(content, at):
                break
            else:
                cells.append(bare)
            at = match.end()
            if last:
                return cells, at
        return None, stop

    def _may_be_rows(self, cells: list[str], content: str, second_line: int, end: int) -> bool:
        """Whether a row of several lines needs a closer look. Most prose has too few delimiters."""
        is_cut = self._delimiter == SPACES or self._width == 1
        is_cut |= content.count(self._delimiter, second_line, end) >= self._width - 1
        return bool(self._width) and (is_cut or len(cells) != self._width)

    def _are_rows(self, lines: list[list[str]]) -> bool:
        """Whether the first line and most of the others are whole rows. One may be malformed."""
        first, *others = [
            len(cells) >= self._width and all(s.match(cells[i]) for i, s in self._shapes.items())
            for cells in lines
        ]
        return bool(self._shapes) and first and 2 * sum(others) > len(others)


def _frame(rows: list[tuple[int, bool, str | None, list[str]]], schema: pl.Schema) -> pl.DataFrame:
    # Polars takes lists from Arrow many times faster than from Python.
    columns = [pl.Series(pa.array(column)) for column in zip(*rows, strict=True)]
    return pl.DataFrame(dict(zip(schema, columns, strict=False)) or None, schema=schema)
