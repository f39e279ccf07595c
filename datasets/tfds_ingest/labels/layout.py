"""What is known of a source's media: tables as sheets, and examples to be as rows."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError
from tfds_ingest.labels.options import ROLES

Cell = Any  # Text, None, or a list of text or of mappings.


class Doubt(IngestError):
    """A table is about the media, but could be read in two ways."""


@dataclasses.dataclass(eq=False)
class Sheet:
    """An annotation table, whatever file it came from.

    Attributes:
      name: Its file in the source.
      lines: The line of each row.
      roles: The column of `path`, and of any of `label`, `split`, `start` and `end`.
      split: The split of all its rows, where no column gives one.
      fields: The columns that go to `meta` by default. None means all that have no role.
      is_list: Whether a source's own `train.txt`, say, which is taken at its word: the folders of
        its media give neither labels nor splits.
      keeps_repeats: Whether two rows with the same medium and span are two examples.
      bad, warnings: They count only if the sheet is used.
    """

    name: str
    columns: dict[str, list[Cell]]
    lines: Sequence[int]
    roles: dict[str, str] = dataclasses.field(default_factory=dict)
    split: str | None = None
    fields: Sequence[str] | None = None
    is_list: bool = False
    keeps_repeats: bool = False
    bad: list[Bad] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, name: str, rows: Iterable[tuple[int, Mapping[str, Cell]]], **more: Any) -> Self:
        """From numbered rows. A key that is a role's name has that role."""
        lines, columns = list[int](), dict[str, list[Cell]]()
        for line, row in rows:
            for key in row:
                if key not in columns:
                    columns[key] = [None] * len(lines)
            for key, cells in columns.items():
                cells.append(row.get(key))
            lines.append(line)
        columns.setdefault("path", [])
        roles: dict[str, str] = {key: key for key in ROLES if key in columns}
        return cls(name, columns, lines, roles, **more)

    def cells(self, role: str) -> Sequence[Cell]:
        return self.columns[self.roles[role]] if role in self.roles else [None] * len(self.lines)

    def where(self, index: int) -> str:
        return f"{self.name}:{self.lines[index]}"

    def others(self) -> list[str]:
        """The columns that go to `meta` by default."""
        names = self.columns if self.fields is None else self.fields
        return [name for name in names if name in self.columns and name not in self.roles.values()]


@dataclasses.dataclass(slots=True, eq=False)
class Row:
    """An example to be: a medium, or a span of it in seconds, in a split.

    Attributes:
      label: As it was written, until `classes.assign` makes it the value to store.
      sheet, index: The cells that it came from, unless its folders said all.
      repeat: How many earlier rows have the same medium, split and span.
      fields: For `Work.fields`.
    """

    name: str
    split: str
    label: Any = None
    start: float = 0.0
    end: float | None = None
    sheet: Sheet | None = None
    index: int = 0
    repeat: int = 0
    fields: Mapping[str, Any] | None = None
    group: str | None = None
    payload: Any = None

    @property
    def where(self) -> str:
        return self.sheet.where(self.index) if self.sheet else self.name

    @property
    def label_column(self) -> str:
        return self.sheet.roles.get("label", "") if self.sheet else ""


def _by_reason() -> dict[str, list[str]]:
    return collections.defaultdict(list)


@dataclasses.dataclass(eq=False)
class Layout:
    """
    Attributes:
      name: For the report: `lists`, `tables`, a published dataset or a shape of folders.
      missing: Rows whose medium is absent. Their labels count, so that the classes do not shift.
      contested: Media of which several fit one cell.
      classes: The names that labels are numbered by.
      known: The classes of a column, in order, where folders or a publisher settle them.
      splits: The splits that the source declares, though they may turn out empty.
      strays: Media that do not fit the class folders, with the reason.
      merged: For a row, later rows that said more of the same example.
      read: The files that gave annotations or class names.
      unused, ignored: Media and other files that are left out, by reason.
      notices: Warnings that the splits differ from those of an earlier build or release.
    """

    name: str = ""
    label_type: str = "class"
    sheets: list[Sheet] = dataclasses.field(default_factory=list)
    rows: list[Row] = dataclasses.field(default_factory=list)
    missing: list[Row] = dataclasses.field(default_factory=list)
    contested: set[str] = dataclasses.field(default_factory=set)
    classes: list[str] = dataclasses.field(default_factory=list)
    known: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    splits: list[str] = dataclasses.field(default_factory=list)
    strays: list[Bad] = dataclasses.field(default_factory=list)
    merged: dict[Row, list[Row]] = dataclasses.field(default_factory=dict)
    read: list[str] = dataclasses.field(default_factory=list)
    features: dict[str, Any] = dataclasses.field(default_factory=dict)
    bad: list[Bad] = dataclasses.field(default_factory=list)
    unused: dict[str, list[str]] = dataclasses.field(default_factory=_by_reason)
    ignored: dict[str, list[str]] = dataclasses.field(default_factory=_by_reason)
    warnings: list[str] = dataclasses.field(default_factory=list)
    notices: list[str] = dataclasses.field(default_factory=list)
    stats: dict[str, Any] = dataclasses.field(default_factory=dict)
    group_column: str | None = None

    @property
    def findings(self) -> Self:
        return self

    @property
    def has_splits(self) -> bool:
        return "<split>" in self.name or any(row.split != "train" for row in self.rows)

    @property
    def has_class_folders(self) -> bool:
        return "<class>" in self.name
