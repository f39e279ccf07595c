"""The option `where`: a SQL condition on one row, whose cells are all text at first."""

import itertools
import re

import polars as pl

from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import as_text
from tfds_ingest.rating_sequences.log.values import MISSING_MARKS, parse_numbers

_QUOTED = r"'[^']*'|\"[^\"]*\"|`[^`]*`"
_REACHES_OUT = r"(?i)\bselect\b|\(\s*(from|with|table|values)\b|--|/\*|\\|\$"
_MAKES_TEXT = r"(?i)\b(cast|try_cast|coalesce|concat|ifnull|nullif)|::|\|\|"  # 007 would be "7.0".
_FRACTION = r"(?<!\w)(\d*\.\d+|\d+\.)"
_MAX_COLUMNS = 10
# A column that is compared with a date, as in `day >= '2020-01-31'`.
_DATE = r"(?:(?:date|timestamp)\s*)?'\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+Z?)?)?'"
_DAY = rf"(?=[^']*'\d{{4}}-\d\d-){_DATE}"  # A month alone may be equal to any text.
_COLUMN = r"\"[^\"]+\"|`[^`]+`|(?<![\w:.])(?!(?:not|end)\b)[^\W\d]\w*"
_DATED = (
    rf"(?i)({_COLUMN})(\s*[<>]=?\s*{_DATE}|\s+(?:not\s+)?between\s*{_DATE}\s*and\s*{_DATE}"
    rf"|\s*(?:==?|<>|!=)\s*{_DAY}|\s+(?:not\s+)?in\s*\((?:\s*{_DAY}\s*,?)+\))|{_QUOTED}"
)
_AS_DATE = "date:"  # Before a column's name, for its cells as `_dates` gives them.


class Where:
    """A column is a number where the condition needs one, or allows one and the cell is one.

    Attributes:
      names: The columns that the condition reads.
    """

    def __init__(self, sql: str) -> None:
        self._sql, bare = sql, re.sub(_QUOTED, " ", sql)
        # Polars can open a file while it parses, so this comes first.
        if re.search(_REACHES_OUT, bare) or re.search(r"(?i)read_(csv|json|ipc|parquet)\W*\(", sql):
            raise self._error("it may read only the row, with no subquery, file or comment")
        self._has_truths = bool(re.search(r"(?i)\b(true|false)\b", bare))
        sql = _outside_quotes(r"(?i:\buser\b)", '"user"', sql)  # SQL has a function of that name.
        sql = re.sub(_DATED, _by_date, sql)
        try:
            self._condition = pl.sql_expr(f"({sql})")
            # Polars refuses to compare text with 9, but compares it with 9.5 as text.
            self._probe = pl.sql_expr(_outside_quotes(_FRACTION, "1", f"({sql})"))
        except pl.exceptions.PolarsError as error:
            raise self._error(error) from error
        self._inputs = list(dict.fromkeys(self._condition.meta.root_names()))
        self.names = list(dict.fromkeys(name.removeprefix(_AS_DATE) for name in self._inputs))
        if not 0 < len(self.names) <= _MAX_COLUMNS:
            raise self._error(f"it must name from 1 to {_MAX_COLUMNS} columns")
        plain = [name for name in self._inputs if not name.startswith(_AS_DATE)]
        sizes = range(len(plain) + 1)
        choices = [set(some) for size in sizes for some in itertools.combinations(plain, size)]
        needed = next(filter(self._works, choices), None)
        if needed is None:
            raise self._error(
                "it must be true or false of one row, with each column a number or else text"
            )
        self._needed = self._allowed = needed
        if not re.search(_MAKES_TEXT, bare):
            self._allowed = next(c for c in reversed(choices) if c >= needed and self._works(c))

    def apply(self, events: pl.DataFrame) -> pl.DataFrame:
        """The events that meet the condition, and those with a `problem`."""
        cells = pl.DataFrame({name: as_text(events[f"where:{name}"]) for name in self.names})
        if self._has_truths:
            cells = cells.with_columns(
                pl.all().str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")
            )
        dated = [name for name in self.names if _AS_DATE + name in self._inputs]
        cells = cells.with_columns(_dates(cells[name]).alias(_AS_DATE + name) for name in dated)
        numbers = {name: _numbers(cells[name]) for name in self._allowed}
        is_text = {n: pl.lit(numbers[n].is_null() & cells[n].is_not_null()) for n in numbers}
        try:
            loose, strict = (
                cells.with_columns(numbers[name] for name in chosen)
                .select(self._condition)
                .to_series()
                for chosen in (self._allowed, self._needed)
            )
        except pl.exceptions.PolarsError as error:
            raise self._error(error) from error
        has_text = pl.any_horizontal(False, *(is_text[n] for n in self._allowed - self._needed))
        meets = pl.when(has_text).then(strict).otherwise(loose)
        needs = [(name, "a number", numbers[name]) for name in sorted(self._needed)]
        needs += [(name, "an ISO date", cells[_AS_DATE + name]) for name in dated]
        problems = [
            pl.when(meets.is_null() & values.is_null() & ~cells[name].is_in(MISSING_MARKS)).then(
                pl.format(
                    f'`where` needs {what}, and finds "{{}}"', pl.lit(cells[name]).str.head(40)
                )
            )
            for name, what, values in needs
        ]
        events = events.with_columns(problem=pl.coalesce("problem", *problems))
        return events.filter(meets | pl.col("problem").is_not_null())

    def _works(self, numbers: set[str]) -> bool:
        schema = {name: pl.Float64 if name in numbers else pl.String for name in self._inputs}
        try:
            result = pl.DataFrame([dict.fromkeys(schema)] * 2, schema).select(self._probe)
            return result.dtypes == [pl.Boolean] and self._condition.meta.is_row_separable(
                schema=schema
            )
        except pl.exceptions.PolarsError:
            return False

    def _error(self, cause: object) -> IngestError:
        return IngestError(
            f"Option `where` cannot be {self._sql!r}: {str(cause).splitlines()[0]}. It takes a SQL "
            "condition such as \"event = 'view' AND price > 0 AND verified = true AND "
            "day >= '2020-01-31'\", with text and dates in single quotes."
        )


def _outside_quotes(pattern: str, replacement: str, sql: str) -> str:
    return re.sub(f"({_QUOTED})|{pattern}", lambda match: match[1] or replacement, sql)


def _by_date(match: re.Match[str]) -> str:
    """As plain text, a Unix time or 12/31/2019 would also compare with a date, and wrongly."""
    if not match[1]:
        return match[0]
    column = match[1].strip('"`')
    test = re.sub(
        f"(?i){_DATE}", lambda date: repr(_dates(pl.Series([date[0].split("'")[1]]))[0]), match[2]
    )
    return f'"{_AS_DATE}{column}"{test}'


def _dates(cells: pl.Series) -> pl.Series:
    """ISO dates as digits that sort as the times do, whatever their spelling. Others are null."""
    found = cells.str.extract(r"^(\d{4}-\d\d(?:-\d\d(?:[Tt ][\d:.]+)?|$))")
    found = found.str.replace(r"[Tt ](\d):", "0${1}").str.replace_all(r"\D", "")
    return found.str.pad_end(len("YYYYMMDDhhmmss") + 9, "0")


def _numbers(cells: pl.Series) -> pl.Series:
    whole = cells.cast(pl.Int64, strict=False)
    # A float cannot hold every 64-bit id, but only floats divide as people expect.
    if whole.null_count() == cells.null_count() and (whole.abs() > 2**53).any():
        return whole
    return parse_numbers(cells, pl.Float64).alias(cells.name)
