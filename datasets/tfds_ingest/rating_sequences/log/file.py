"""One file of a log: a table, the roles of its columns, and its rows as events."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

import polars as pl
from etils import epath

from tfds_ingest.core.api.plan import printable
from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import NotATable, Table, as_text, grid, open_table, plain
from tfds_ingest.rating_sequences.log.roles import (
    Columns,
    assume_order,
    find_roles,
    listed,
    named,
    rival_names,
)
from tfds_ingest.rating_sequences.log.values import parse_numbers

_TOTALS = ["Total", "total", "TOTAL", "Grand Total", "Sum"]


@dataclasses.dataclass
class LogFile:
    """
    Attributes:
      roles: The column of each role, and of each further name that `columns` lists.
      guessed, doubt: The file has no header, so its order is assumed, and what speaks against it.
      rest: The column at which the items begin, in a file with a line for each user.
      nested: The column that holds a list of events, whose keys count as columns.
      constants: The values that Hive-style folders such as `day=2` give to all its rows.
    """

    name: str
    table: Table
    roles: dict[str, str] = dataclasses.field(default_factory=dict)
    guessed: bool = False
    doubt: str = ""
    rest: str | None = None
    nested: str = ""
    constants: dict[str, str | None] = dataclasses.field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        own = [column for column in self.table.columns if column != self.nested]
        return list(dict.fromkeys([*own, *self.table.lists.get(self.nested, ()), *self.constants]))

    @property
    def others(self) -> list[str]:
        return [column for column in self.columns if column not in self.roles.values()]

    @property
    def sequences(self) -> bool:
        return bool(self.rest or self.nested) or self.roles["item"] in self.table.lists

    def column(self, name: str, option: str) -> str:
        """The column that an option means by a name: its own, or that of its role."""
        if found := named(name, self.columns) or self.roles.get(name):
            return found
        raise IngestError(
            f"`{option}` names the column {name!r}, but it has only {listed(self.columns)}."
        )

    def events(self, wanted: Mapping[str, str]) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yields the number of rows in each block, and its events as `Table.blocks` has rows."""
        own, made = {}, {}
        for key, column in wanted.items():
            if column in self.table.lists.get(self.nested, ()):
                own["nested"] = self.nested
                made[key] = pl.col("nested").list.eval(pl.element().struct[column])
            elif column in self.table.columns:
                own[key] = column
            else:
                made[key] = pl.lit(self.constants[column], pl.String)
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
            user = pl.col("user") if "user" in lists else pl.coalesce(as_text(rows["user"]), user)
        rows = rows.with_columns(problem=pl.coalesce(problems), user=user)
        rows = rows.with_columns(pl.when(pl.col("problem").is_null()).then(key) for key in lists)
        return rows.explode(lists, keep_nulls=True)


def open_log(name: str, path: epath.Path, columns: Columns) -> LogFile:
    """Raises NotATable if the file is something else than a log."""
    by_name = None if isinstance(columns, str) else columns

    def is_header(cells: list[str]) -> bool:
        try:
            return bool(find_roles(cells, by_name))
        except NotATable:
            return False

    table = open_table(path, is_header)
    file = LogFile(name, table, constants=_partition_values(name))
    if not table.has_header and by_name is not None:
        raise NotATable("it has no header with the names that `columns` gives")
    if not table.has_header and columns is None:
        (columns, file.doubt), file.guessed = assume_order(table.head, len(table.names)), True
    file.roles = _record_roles(file, columns) if table.lists else find_roles(file.columns, columns)
    for role, column in file.roles.items():
        if table.names.count(column) > 1 and not isinstance(columns, str):
            raise IngestError(
                f"two columns are named {column!r}. Say which is the {role} by listing "
                'the columns in order in the option `columns`, with "_" for one to skip.'
            )
    if "items" in file.roles:
        file.roles["item"] = file.roles.pop("items")
        file.rest = file.roles["item"] if table.head else None
        if not file.sequences:
            raise NotATable("it has no lists of items")
    if not isinstance(columns, str) and "timestamp" not in (columns or {}):
        _pass_over_duration(file)
    return file


def _pass_over_duration(file: LogFile) -> None:
    """Beside another time, a `time_ms` that is too small for Unix time is a length of time."""
    own, rivals = file.roles.get("timestamp", ""), rival_names("timestamp", file.others)
    if rivals and plain(own).endswith("ms") and not file.sequences:
        for _, events in itertools.islice(file.events({"time": own}), 1):
            if (parse_numbers(events["time"]) < 1e11).sum() * 2 > len(events):
                file.roles["timestamp"] = rivals[0]


def _record_roles(file: LogFile, columns: Columns) -> dict[str, str]:
    """For a table whose rows hold lists, which may be of items or of whole events."""
    lists = file.table.lists
    with contextlib.suppress(NotATable):
        if (found := find_roles(file.columns, columns, sequences=True)).get("item") in lists:
            return found
    for nested in [column for column, keys in lists.items() if keys]:
        with contextlib.suppress(NotATable):
            return find_roles(file.columns, columns)
        file.nested = nested  # The columns so far lack a role, so look inside this list.
    return find_roles(file.columns, columns)


def _partition_values(name: str) -> dict[str, str | None]:
    """`{"day": "2"}` for `day=2/part-0.parquet`."""
    pairs = re.findall(r"([^/=]*)=([^/]*)/", printable(name))
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
