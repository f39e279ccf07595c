"""Reads a small table with a header, whatever its delimiter and whatever stands above it."""

import csv
import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence

from etils import epath

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50


@dataclasses.dataclass
class Table:
    """Cells are stripped text, by `column_name`. Each row comes with the line it starts on."""

    columns: list[str]
    delimiter: str
    rows: list[tuple[int, dict[str, str]]] = dataclasses.field(default_factory=list)
    malformed: list[tuple[int, str]] = dataclasses.field(default_factory=list)


def column_name(cell: str) -> str:
    """`Time Start` and `time-start` are both `time_start`."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lstrip("#").strip().lower())


def find_header(path: epath.PathLike, required: Collection[str]) -> tuple[int, Table] | None:
    """The line of the first header that has all the `required` columns, and its empty table."""
    for number, line in text.read_lines(path):
        if number > _HEADER_WITHIN_LINES or line is None:
            break
        tables = []
        for delimiter in _DELIMITERS:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                continue
            tables.append(Table([column_name(cell) for cell in cells], delimiter))
        if matching := [table for table in tables if set(required) <= set(table.columns)]:
            return number, max(matching, key=lambda table: len(table.columns))
    return None


def read_table(
    path: epath.PathLike, required: Collection[str], optional: Collection[str] = ()
) -> Table:
    """Reads the rows under the header. Blank rows and repeats of the header are passed over."""
    found = find_header(path, required)
    if found is None:
        raise IngestError(
            f"{path} has no header with the column(s) {some_of(sorted(required))} in its first "
            f"{_HEADER_WITHIN_LINES} lines. Add a first line that names the columns."
        )
    header_line, table = found
    named = [column for column in table.columns if column]
    if repeated := sorted({c for c in named if named.count(c) > 1} & {*required, *optional}):
        raise IngestError(f"{path}:{header_line} has two columns `{repeated[0]}`. Rename one.")
    width = len(table.columns)
    least = table.columns.index(named[-1]) + 1
    lines = [line for _, line in text.read_lines(path)]
    for number, cells in _records(lines, header_line, table):
        if not any(cells) or [column_name(cell) for cell in cells] == table.columns:
            continue
        if len(cells) < least or any(cells[width:]):
            table.malformed.append((number, f"{len(cells)} cell(s), but the header has {least}"))
        else:
            table.rows.append((number, dict(zip(table.columns, cells, strict=False))))
    return table


def _records(
    lines: Sequence[str | None], start: int, table: Table
) -> Iterator[tuple[int, list[str]]]:
    """Parses each record afresh, so that a stray quote costs its own line and no more."""

    def parse(trim: str) -> tuple[list[str], int]:
        if lines[start] is None:
            raise csv.Error(text.LINE_TOO_LONG)
        rest = (f"{(lines[i] or '').rstrip(trim)}\n" for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=table.delimiter, skipinitialspace=True, strict=True)
        return next(reader), reader.line_num

    while start < len(lines):
        try:
            try:
                cells, length = parse(trim="")
            except csv.Error:  # Perhaps only for blanks after the closing quote.
                cells, length = parse(trim=" \t".replace(table.delimiter, ""))
        except csv.Error as error:
            table.malformed.append((start + 1, f"not a valid row: {error}"))
            start += 1
        else:
            yield start + 1, [cell.strip() for cell in cells]
            start += length
