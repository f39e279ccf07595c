"""The nouns of labelling: tables as sheets, examples to be as rows, and what was found out."""

import collections
import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.labels.names import words
from tfds_ingest.labels.options import ROLES

Cell = Any  # Text, None, or a list of text or of mappings.
_SIDES = frozenset({"left", "right", "front", "back", "rear", "top", "side"})
_PLACE_OR_DAY = re.compile(
    r"cam(era)?|site|loc(ation)?|station|day|week|month|session|run|seq(uence)?|folder|dir"
)
_DATE = re.compile(r"[0-9]+([\W_][0-9]+){2,}")  # With two numbers it may be a range of ages.


@dataclasses.dataclass(eq=False)
class Sheet:
    """An annotation table, whatever file it came from.

    Attributes:
      name: Its file in the source, with any sheet of a workbook in brackets.
      lines: The line of each row.
      roles: The column of `path`, and of any other role.
      split: The split of all its rows, where no column gives one.
      fields: The columns that go to `meta` by default. None means all.
      is_list: Whether it spells out a split, as a `train.txt` does. Media that it leaves out are
        then meant to be left out.
      one_hot: The classes, if the label came as a column of 0 and 1 for each.
      has_semicolons: Whether they part its cells, as where the comma is the decimal mark.
      glob: What names its files in `annotations`, if it is made of sidecars.
      spoilt: The media that its bad rows name.
      bad, doubts, warnings: They count only if the sheet is used.
    """

    name: str
    columns: dict[str, list[Cell]]
    lines: Sequence[int]
    roles: dict[str, str] = dataclasses.field(default_factory=dict)
    split: str | None = None
    fields: Sequence[str] | None = None
    is_list: bool = False
    one_hot: Sequence[str] = ()
    has_semicolons: bool = False
    glob: str = ""
    spoilt: set[str] = dataclasses.field(default_factory=set)
    bad: list[Bad] = dataclasses.field(default_factory=list)
    doubts: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, name: str, rows: Iterable[tuple[int, Mapping[str, Cell]]], **more: Any) -> Self:
        """From numbered rows. A key that is a role's name has that role."""
        rows = list(rows)
        keys = {key: None for _, row in rows for key in row} | {"path": None}
        columns = {key: [row.get(key) for _, row in rows] for key in keys}
        roles: dict[str, str] = {key: key for key in ROLES if key in columns}
        return cls(name, columns, [line for line, _ in rows], roles, **more)

    @property
    def has_labels(self) -> bool:
        return "label" in self.roles

    @property
    def has_splits(self) -> bool:
        return bool(self.split) or "split" in self.roles

    def cells(self, role: str) -> Sequence[Cell]:
        return self.columns[self.roles[role]] if role in self.roles else [None] * len(self.lines)

    def where(self, index: int) -> str:
        if self.glob:
            return f"the sidecars of {self.cells('path')[index]}"
        return f"{self.name}:{self.lines[index]}"

    def others(self) -> list[str]:
        """The columns that go to `meta` by default: the group, and those that have no role."""
        taken = {column for role, column in self.roles.items() if role != "group"}
        names = self.columns if self.fields is None else self.fields
        return [name for name in names if name in self.columns and name not in taken]


@dataclasses.dataclass(slots=True, eq=False)
class Row:
    """An example to be: a medium, or a span of it in seconds, in a split.

    Attributes:
      label: As it was written, until `classes.assign` makes it the value to store. None means
        that nothing labels the row, and "" that its cell is empty.
      sheet, index: The cells that it came from, unless its folders said all.
      fields: For `Work.fields`.
      group: Rows that share one must share a split.
      more: Other rows that say more of the same example, such as further captions.
    """

    name: str
    split: str
    label: Any = None
    start: float = 0.0
    end: float | None = None
    sheet: Sheet | None = None
    index: int = 0
    fields: Mapping[str, Any] | None = None
    group: str | None = None
    more: Sequence["Row"] = ()

    @property
    def where(self) -> str:
        return self.sheet.where(self.index) if self.sheet else self.name

    @property
    def has_split(self) -> bool:
        """Whether a table gives its split."""
        return any(own.sheet and own.sheet.has_splits for own in (self, *self.more))

    @property
    def is_span(self) -> bool:
        return bool(self.start) or self.end is not None


class Place(NamedTuple):
    split: str
    label: str | None


class Folders(NamedTuple):
    """What the folders of a source would mean if they decided.

    Attributes:
      shape: For messages, such as `<split>/<class>/<video>`.
      classes: Their names, in order.
      places: Of each folder that fits the shape. The media in any other are strays.
      parts: The names of numbered parts, which mean nothing.
      has_splits: Whether there are split folders.
      has_classes: Whether the folders alone would make a labelled dataset.
      doubts: They count only if the folders decide.
    """

    shape: str
    classes: list[str]
    places: Mapping[str, Place]
    parts: Collection[str]
    has_splits: bool
    has_classes: bool
    doubts: list[str]

    @property
    def are_series(self) -> bool:
        """Whether the classes are named as places or days are: `cam_a`, `day1`, `2024-03-01`."""
        found = [set(words(name)) for name in self.classes or [""]]
        shared, every = set.intersection(*found), set.union(*found)
        only_count = all(len(word) == 1 or word in _SIDES for word in every - shared)
        is_stem = any(map(_PLACE_OR_DAY.fullmatch, shared))  # `grade_1` and `c0` are classes.
        return (is_stem and only_count) or all(map(_DATE.fullmatch, self.classes))

    def place(self, name: str) -> Place | None:
        return self.places.get(name.rpartition("/")[0])

    def label(self, name: str) -> str | None:
        return place.label if (place := self.place(name)) else None


class Reading(NamedTuple):
    """What a reader of folders, of tables or of a publisher's files returns.

    Attributes:
      absent: Rows whose medium is not there. Their labels count, so that classes do not shift.
      folders: Those that gave the labels, if no table did.
      known: The classes of a column in order, where a publisher settles them. Those under "" are
        the label's, whichever column that is.
      splits: The splits that a publisher declares, though they may turn out empty.
      label_type: The publisher's, which goes before the option.
      keeps_repeats: Whether two rows with the same medium and span are two examples.
    """

    rows: list[Row]
    sheets: Sequence[Sheet] = ()
    absent: Sequence[Row] = ()
    folders: Folders | None = None
    known: Mapping[str, list[str]] = {}
    splits: Sequence[str] = ()
    label_type: str | None = None
    keeps_repeats: bool = False

    @property
    def sheet(self) -> Sheet:
        """That of the Reading of a single table."""
        return self.sheets[0]


class Findings:
    """What each step has to report. See `Plan` and `Source.doubts`.

    Attributes:
      read: The files that gave annotations or class names.
      unused, ignored: Media and other files that are left out, by reason.
    """

    def __init__(self, doubts: list[str]) -> None:
        self.doubts = doubts
        self.read: set[str] = set()
        self.bad: list[Bad] = []
        self.bad_in = collections.Counter[tuple[str, int | None]]()
        self.unused = collections.defaultdict[str, list[str]](list)
        self.ignored = collections.defaultdict[str, list[str]](list)
        self.warnings: list[str] = []
        self.remarks: list[str] = []
        self.stats: dict[str, Any] = {}


class Publisher(NamedTuple):
    """A published dataset.

    Attributes:
      files: Given the media and the names of the source's tables, picks those that are its own.
      read: Reads those.
    """

    name: str
    files: Callable[[Any, list[str]], list[str]]
    read: Callable[[Any, list[str], Findings], Reading]


@dataclasses.dataclass(eq=False, kw_only=True)
class Layout:
    """The finished rows of a source, with all else that a plan needs.

    Attributes:
      name: For the report: `lists`, `tables`, a published dataset or a shape of folders.
      classes: The names that labels are numbered by.
      splits: Those that the source declares, though they may turn out empty.
      has_splits: Whether the source has splits of its own.
      group_column: The user's column that the rows' groups came from.
    """

    name: str
    publisher: Publisher | None
    rows: list[Row]
    sheets: Sequence[Sheet]
    label_type: str
    classes: list[str]
    features: dict[str, Any]
    splits: list[str]
    has_splits: bool
    group_column: str | None
    findings: Findings
