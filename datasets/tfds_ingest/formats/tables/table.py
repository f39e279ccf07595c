"""What a table of any format looks like once it is opened."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from tfds_ingest.errors import IngestError

BLANKS = " \t\n\r\xa0\u3000\x00"
NO_PROBLEM = pl.lit(None, pl.String).alias("problem")


class NotATable(IngestError):
    """A file is not the table that is wanted. The message says why, without naming the file."""


class TableRows(NamedTuple):
    """The good rows as text, the line of each, and the line and the fault of each bad one."""

    frame: pl.DataFrame
    lines: pl.Series
    malformed: list[tuple[int, str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """One file of rows. A line is counted from 1; in Parquet and a JSON array it is a position.

    Attributes:
      names: The columns' names as written. They are empty where there are none.
      reader: Given columns by their position, and that of `rest`, yields what `blocks` does.
      lists: The columns that hold lists. For a list of objects, it gives their keys.
      head: The cells of the first rows of a text file or a workbook, however many each has.
      sheets: Each sheet of a workbook that has cells, as a table of its own.
    """

    names: Sequence[str]
    reader: Callable[[Mapping[str, int], int | None], Iterator[pl.DataFrame]]
    lists: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    delimiter: str | None = None
    head: Sequence[list[str]] = ()
    sheets: Mapping[str, "Table"] = dataclasses.field(default_factory=dict)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    @property
    def columns(self) -> list[str]:
        """A name for each column, all different."""
        columns: dict[str, None] = {}
        for number, name in enumerate(self.names, 1):
            column = name or f"column_{number}"
            while column in columns:
                column += f"_{number}"
            columns[column] = None
        return list(columns)

    def find(self, name: str) -> str | None:
        """The column of this name, ignoring case and punctuation unless one is spelled just so."""
        columns = self.columns
        written = [(own or column, column) for own, column in zip(self.names, columns, strict=True)]
        found = [column for own, column in written if own == name]
        found = found or [column for own, column in written if plain(own) == plain(name)]
        if len(found) > 1:
            raise IngestError(f"two columns are named {name!r}. Rename one.")
        return found[0] if found else None

    def blocks(self, columns: Mapping[str, str], rest: str | None = None) -> Iterator[pl.DataFrame]:
        """Yields the rows, a bounded number at a time.

        A frame has `line`, `problem` (why the row is malformed, or null) and the columns asked
        for. Parquet's values keep their types. All others are stripped text, or null if empty.

        Args:
          columns: The columns to read, under the names that the frames give them. A row is not
            malformed for being too short for one whose name starts with `_`.
          rest: A column of a text file to read as the list of all the cells from there on.
        """
        position = {column: index for index, column in enumerate(self.columns)}
        wanted = {name: position[column] for name, column in columns.items()}
        return self.reader(wanted, None if rest is None else position[rest])

    def read(
        self,
        columns: Collection[str] | None = None,
        limit: int | None = None,
        rest: str | None = None,
    ) -> TableRows:
        """The rows as text, or the first `limit` of them. See `blocks`."""
        names = {
            str(i): name for i, name in enumerate(self.columns if columns is None else columns)
        }
        frames = []
        for block in self.blocks(names, rest):
            frames.append(block.with_columns(as_text(block[key]).alias(key) for key in names))
            if limit is not None and sum(map(len, frames)) >= limit:
                break
        empty = {"line": pl.UInt32, "problem": pl.String, **dict.fromkeys(names, pl.String)}
        rows = pl.concat(frames)[:limit] if frames else pl.DataFrame(schema=empty)
        good = rows.filter(pl.col("problem").is_null())
        malformed = rows.select("line", "problem").drop_nulls().rows()
        return TableRows(good.select(*names).rename(names), good["line"], malformed)


@functools.lru_cache(1 << 12)
def plain(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` are one name. So is `Time (UTC)` `time`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", re.split(r"(?<=.)[:(\[]", name)[0])


def as_text(values: pl.Series) -> pl.Series:
    """The values as stripped text, with null for an empty one. A whole float has no point."""
    return values.to_frame("value").select(text_of(pl.col("value"), values.dtype)).to_series()


def text_of(value: pl.Expr, dtype: Any) -> pl.Expr:
    """`as_text`, for an expression of this type."""
    if isinstance(dtype, pl.List):
        return value.list.eval(text_of(pl.element(), dtype.inner))
    if isinstance(dtype, pl.Struct):
        fields = (text_of(value.struct[f.name], f.dtype).alias(f.name) for f in dtype.fields)
        return pl.struct(*fields)
    if dtype.is_float():
        whole = value.cast(pl.Int64, strict=False)
        fraction = value.fill_nan(None).cast(pl.String)
        return pl.when(whole == value).then(whole.cast(pl.String)).otherwise(fraction)
    if dtype == pl.Binary:  # A cast would fail the whole column for one value that is not UTF-8.
        value = value.map_elements(lambda data: data.decode(errors="replace"), pl.String)
    elif dtype == pl.Duration:
        return text_of(value.dt.total_microseconds() / 1e6, pl.Float64)
    return stripped(value.cast(pl.String))


def stripped(cell: pl.Expr) -> pl.Expr:
    cell = cell.str.strip_chars(BLANKS)
    return pl.when(cell != "").then(cell)
