"""One file of a log: a table, the roles of its columns, and its rows as events."""

import dataclasses
import urllib.parse
from collections.abc import Iterator, Mapping

import polars as pl
from etils import epath

from tfds_ingest.core.api.plan import printable
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import tables
from tfds_ingest.formats.tables import grid
from tfds_ingest.rating_sequences.log import roles
from tfds_ingest.rating_sequences.log.roles import Columns, NotALog

_TOTALS = ["Total", "total", "TOTAL", "Grand Total", "Sum"]


@dataclasses.dataclass
class LogFile:
    """
    Attributes:
      roles: The column of each role, and of each further name that `columns` lists.
      guessed: The file has no header, and the order of its columns is assumed.
      rest: The column at which the items begin, in a file with a line for each user.
      nested: The column that holds a list of events, whose keys count as columns.
      constants: The values that Hive-style folders such as `day=2` give to all its rows.
    """

    name: str
    table: tables.Table
    roles: dict[str, str] = dataclasses.field(default_factory=dict)
    guessed: bool = False
    rest: str | None = None
    nested: str = ""
    constants: dict[str, str | None] = dataclasses.field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        own = [column for column in self.table.columns if column != self.nested]
        return list(dict.fromkeys([*own, *self.table.lists.get(self.nested, ()), *self.constants]))

    @property
    def names(self) -> list[str]:
        """The columns as the file spells them, which may give two of them one name."""
        return [*self.table.names, *self.columns[len(self.table.names) :]]

    @property
    def others(self) -> list[str]:
        return [column for column in self.columns if column not in self.roles.values()]

    @property
    def sequences(self) -> bool:
        return bool(self.rest or self.nested) or self.roles["item"] in self.table.lists

    def column(self, name: str, option: str) -> str:
        """The column that an option means by a name: its own, or that of its role."""
        close = [column for column in self.columns if tables.plain(column) == tables.plain(name)]
        if found := name if name in self.columns else close[0] if close else self.roles.get(name):
            return found
        raise IngestError(
            f"`{option}` names the column {name!r}, but it has only {roles.listed(self.columns)}."
        )

    def events(self, wanted: Mapping[str, str]) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yields the number of rows in each block, and its events as `Table.blocks` has rows."""
        inner = {k: c for k, c in wanted.items() if c in self.table.lists.get(self.nested, ())}
        own = {k: c for k, c in wanted.items() if k not in inner and c in self.table.columns}
        made = {
            k: pl.lit(self.constants[c], pl.String)
            for k, c in wanted.items()
            if k not in inner | own
        }
        if inner:
            own["nested"] = self.nested
            made |= {
                k: pl.col("nested").list.eval(pl.element().struct[c]) for k, c in inner.items()
            }
        if self.table.head and not self.rest and grid.holds_values(self.table.head, 0):
            own["first"] = self.table.columns[0]
            is_total = pl.when(pl.col("first").is_in(_TOTALS)).then(pl.lit("it is a row of totals"))
            made["problem"] = pl.coalesce("problem", is_total)
        for block in self.table.blocks(own, self.rest):
            rows = block.with_columns(**made).select("line", "problem", *wanted)
            yield len(rows), self._exploded(rows) if self.sequences else rows

    def _exploded(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One row for each event of each sequence. One with no user is named for its line."""
        lists = [key for key, dtype in rows.schema.items() if dtype == pl.List]
        items = pl.col("item" if "item" in lists else lists[0]).list.len().fill_null(0)
        problems = [pl.col("problem"), pl.when(items == 0).then(pl.lit("it has no items"))]
        for key in lists:
            length, what = pl.col(key).list.len().fill_null(0), pl.lit(key.rpartition(":")[2])
            reason = pl.format("it has {} items and {} {}s", items, length, what)
            problems.append(pl.when(length != items).then(reason))
        user = pl.lit(f"{printable(self.name)}:") + pl.col("line").cast(pl.String)
        if "user" in rows.columns:
            user = (
                pl.col("user")
                if "user" in lists
                else pl.coalesce(tables.as_text(rows["user"]), user)
            )
        rows = rows.with_columns(problem=pl.coalesce(problems), user=user)
        rows = rows.with_columns(pl.when(pl.col("problem").is_null()).then(key) for key in lists)
        return rows.explode(lists, keep_nulls=True)


def open_log(name: str, path: epath.Path, columns: Columns) -> LogFile:
    """Raises NotALog if the file is something else."""

    def is_header(cells: list[str]) -> bool:
        try:
            return bool(roles.find_roles(cells, None if isinstance(columns, str) else columns))
        except NotALog:
            return False

    try:
        table = tables.open_table(path, is_header)
    except tables.NotATable as reason:
        raise NotALog(reason) from None
    file = LogFile(name, table, constants=partition_values(name))
    if table.has_header and not table.head:
        found = _record_roles(file, columns)
    elif table.has_header or isinstance(columns, str):
        found = roles.find_roles(file.names, columns)
    elif columns is not None:
        raise NotALog("it has no header with the names that `columns` gives")
    elif len(table.names) < 2:
        raise NotALog("its lines are not rows of two or more columns")
    elif roles.are_sequences(table.head):
        found, file.guessed = {"user": 0, "items": 1}, True
    else:
        found, file.guessed = roles.assume_roles(table.head, len(table.names)), True
    file.roles = {role: file.columns[index] for role, index in found.items()}
    if "items" in file.roles:
        file.roles["item"] = file.roles.pop("items")
        file.rest = file.roles["item"] if table.head else None
        if not file.sequences:
            raise NotALog("it has no lists of items")
    return file


def _record_roles(file: LogFile, columns: Columns) -> dict[str, int]:
    """For formats in which a row can hold lists: of items, or of whole events."""
    names, lists, reason = file.names, file.table.lists, NotALog()
    for nested, sequences in ("", True), ("", False), *((k, False) for k in lists if lists[k]):
        file.nested = nested
        try:
            found = roles.find_roles(file.columns if nested else names, columns, sequences)
        except NotALog as error:
            reason = error
            continue
        if not sequences or names[found.get("item", found.get("items", 0))] in lists:
            return found
    raise reason


def partition_values(name: str) -> dict[str, str | None]:
    """`{"day": "2"}` for `day=2/part-0.parquet`."""
    pairs = (
        urllib.parse.unquote(printable(folder)).split("=", 1) for folder in name.split("/")[:-1]
    )
    return {
        pair[0]: None if pair[1] == "__HIVE_DEFAULT_PARTITION__" else pair[1]
        for pair in pairs
        if len(pair) == 2
    }
