"""One file of a log: a table, the roles of its columns, and its rows as events."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping

import polars as pl

from tfds_ingest.core.api.plan import printable
from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import Table, as_text, grid
from tfds_ingest.labels import names
from tfds_ingest.rating_sequences.log import shapes
from tfds_ingest.rating_sequences.log.advice import listed
from tfds_ingest.rating_sequences.log.roles import named
from tfds_ingest.rating_sequences.options import SPLITS

HEADING = "heading"  # The column that has the last heading above a row, in a file of headings.
_TOTALS = ["Total", "total", "TOTAL", "Grand Total", "Sum"]
_SAMPLE_EVENTS = 10_000


@dataclasses.dataclass
class LogFile:
    """
    Attributes:
      name, path: The file in the source. The name of one sheet among several is `path#sheet`.
      constants: The values that Hive-style folders such as `day=2` give to all its rows.
      roles: The column of each role, and of each further name that `columns` lists.
      guessed: The file has no header, so its order is assumed.
      rest: The column at which the items begin, in a file with a line for each user.
      nested: The column that holds a list of events, whose keys count as columns.
    """

    name: str
    path: str
    table: Table
    constants: dict[str, str | None]
    roles: dict[str, str] = dataclasses.field(default_factory=dict)
    guessed: bool = False
    rest: str | None = None
    nested: str = ""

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

    @property
    def spare(self) -> list[str]:
        """The other columns that have one value for each event."""
        if self.sequences:
            return [c for c in self.others if c in self.table.lists.get(self.nested, ())]
        return [column for column in self.others if column not in self.table.lists]

    @property
    def split(self) -> int | None:
        """The split that its name gives, or else its nearest folder's, as a place in SPLITS."""
        found = filter(None, map(names.split_in, reversed(re.split("[/#]", self.name))))
        return next(map(SPLITS.index, found), None)

    @functools.cached_property
    def sample(self) -> pl.DataFrame:
        """The first events as text, in the columns that have a role or are spare."""
        columns = dict.fromkeys([*self.roles.values(), *self.spare])
        keys = {f"_{index}": column for index, column in enumerate(columns)}
        blocks = (block for _, block in self.events(self.roles | keys) if len(block))
        if (block := next(blocks, None)) is None:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        block = block.filter(pl.col("problem").is_null()).head(_SAMPLE_EVENTS)
        nested = [key for key in keys if block[key].dtype.is_nested()]
        block = block.with_columns(pl.lit(None, pl.String).alias(key) for key in nested)
        return pl.DataFrame({column: as_text(block[key]) for key, column in keys.items()})

    def kind(self, column: str) -> str:
        """What a column's first values look like: see `shapes`."""
        return shapes.kind_of([[cell] for cell in self.sample[column].drop_nulls()[:200]], 0)

    def shown(self, column: str) -> str:
        """A few of a column's values, as evidence."""
        return ", ".join(
            cell[:30] for cell in self.sample[column].drop_nulls().unique(maintain_order=True)[:3]
        )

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
        blocks = self.table.blocks(own, self.rest)
        if self.roles["item"] == HEADING and HEADING in self.constants:
            blocks = _under_headings(self.table.blocks(own | {"first": self.table.columns[0]}))
            made |= {key: pl.col(HEADING) for key, column in wanted.items() if column == HEADING}
        for block in blocks:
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


def _under_headings(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The other rows, each with what is in the heading above it."""
    last = None
    for block in filter(len, blocks):
        is_heading = block["first"].str.contains(f"^{shapes.HEADING}$").fill_null(False)
        own = pl.when(is_heading).then(pl.col("first").str.strip_suffix(":"))
        block = block.with_columns(
            own.forward_fill().fill_null(pl.lit(last, pl.String)).alias(HEADING)
        )
        last = block[HEADING][-1]
        yield block.filter(~is_heading)
