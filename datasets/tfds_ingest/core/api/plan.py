"""What a builder hands to core: a plan, made of work items."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError

MAX_CLASSES = 1_000_000


class Bad(NamedTuple):
    """An input that cannot be used: a file, or `file:line`, and why."""

    source: str
    reason: str


# Not frozen, which would make a million of them take four seconds in place of one.
@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Work:
    """One call of the builder's `encode`.

    A result is reused by a later run when the name, `args`, the contents of `files` and the
    options are the same, so `encode` must depend on nothing else.

    Attributes:
      name: The input's path, relative to the source folder. Reports call it by this name.
      split: The split that its examples go to, unless `Plan.settle` chooses another.
      label: If given, core stores it as the `label` of each example. `encode` must not use it or
        `split`: a video is then not encoded again just because the classes were renumbered.
      files: The files that `encode` reads, if that is not just `name`. Empty if it reads none.
      args: Anything else that `encode` needs. Plain values, arrays, NamedTuples and
        dataclasses are compared by value.
      fields: Values of further features, such as a caption, that core adds to each example as it
        does `label`. `encode` must not use them: editing one then encodes nothing again.
    """

    name: str
    split: str = "train"
    label: int | None = None
    files: tuple[str, ...] | None = None
    args: Any = None
    fields: Mapping[str, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Several times quicker than the default for slots.
        return Work, (self.name, self.split, self.label, self.files, self.args, self.fields)

    @property
    def added(self) -> Mapping[str, Any]:
        """All that core adds to each example: the fields and the label."""
        if self.label is None:
            return self.fields or {}
        return {**(self.fields or {}), "label": self.label}

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.name,) if self.files is None else self.files


class Encodings(NamedTuple):
    """What `Plan.settle` is told of the work items that gave examples, in the plan's order.

    Attributes:
      fingerprints: The `job.fingerprint` of each. They are read from disk as they are asked for.
      digests: Of the contents of the files that each read, with the dtype `S16`.
      counts: Of their examples.
      earlier: The split that each had in the dataset that is replaced, under its own name or as a
        file that has since moved. None for a new one.
      record: Gives the first record of an item, for a preview. It is empty if none is at hand.
    """

    work: Sequence[Work]
    fingerprints: Sequence[bytes]
    digests: np.ndarray
    counts: np.ndarray
    earlier: Sequence[str | None]
    record: Callable[[int], bytes]


@dataclasses.dataclass(kw_only=True)
class Plan:
    """Everything that is decided before any example is encoded.

    Attributes:
      work: The work items, in an order that depends only on the source and the options.
      classes: Names for each ClassLabel feature that was declared without any.
      features: Features that only the plan can know, such as a table's columns. They are added
        to those of the builder's `features`, and replace any of the same name.
      splits: The splits that were asked for, so that core can warn of one that has no work.
      examples: The number of examples in each split, if known, for `tfds-ingest check`.
      used: None if each work item is one input. Otherwise the number of inputs (rows, say) that
        the plan read itself; a work item that fails then fails the build.
      unused: The number of good inputs that the plan leaves out.
      ignored: The number of files in `source.files` that turned out to be unrelated.
      why_unused, why_ignored: For the report: the names of those inputs and files, by reason.
        Inputs that have no names, such as the rows of a log, are given as a count.
      bad: Inputs already known to be unusable.
      bad_in: How many of those belong to each pair of a split and a label, where that is known.
        The limit on bad inputs holds for each split, and no class may lose all.
      remarks: Facts for the summary and the report, such as a choice that was made by default.
      warnings: Likewise, for what is amiss but leaves the data right.
      class_counts: For each split, the count of each class by name. Without it, examples are
        counted by their work items' labels.
      class_noun: What those are counts of.
      stats: For the report. Values are plain JSON ones.
      preview: Lines that `tfds-ingest check` shows, such as a few rows as they were read.
      metadata: Further JSON values for `info.metadata`.
      attachments: Files to store beside the dataset, by name.
      on_encoded: Called with a work item that this build will not encode again, so that files in
        `source.scratch` can be deleted early. It may not be called for every item.
      settle: Called once all is encoded. It returns each item's final split, or None to leave it
        out. It may add to this plan's `remarks`, `stats` and `attachments`, or raise IngestError,
        after which the next run reuses the encoding. An item that changes split is copied on disk.
      left_out_as: The report's reason for the items that `settle` leaves out.
      summarize: Called after that, with each used work item and the `job.note` that its `encode`
        left. It may add to this plan's `remarks`, `warnings` and `stats`.
    """

    work: Sequence[Work]
    classes: Sequence[str] = ()
    features: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    splits: Sequence[str] = ()
    examples: Mapping[str, int] = dataclasses.field(default_factory=dict)
    used: int | None = None
    unused: int = 0
    ignored: int = 0
    why_unused: Mapping[str, Sequence[str] | int] = dataclasses.field(default_factory=dict)
    why_ignored: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    bad: list[Bad] = dataclasses.field(default_factory=list)
    bad_in: Mapping[tuple[str, int | None], int] = dataclasses.field(default_factory=dict)
    remarks: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    class_counts: Mapping[str, Mapping[str, int]] = dataclasses.field(default_factory=dict)
    class_noun: str = "examples"
    stats: dict[str, Any] = dataclasses.field(default_factory=dict)
    preview: Sequence[str] = ()
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)
    attachments: dict[str, bytes] = dataclasses.field(default_factory=dict)
    on_encoded: Callable[[Work], None] | None = None
    settle: Callable[["Plan", Encodings], Sequence[str | None]] | None = None
    left_out_as: str = "left out once it was encoded"
    summarize: Callable[["Plan", Sequence[tuple[Work, Any]]], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.work, list):  # A sequence might make its items anew at each look.
            self.work = list(self.work)
        check_class_count(len(self.classes))
        for split in self.split_names:
            if split == "all" or not re.fullmatch(r"[\w-]+", split):
                raise IngestError(
                    f"A split cannot be called {split!r}. Its name has letters, digits, _ and -, "
                    "and is not `all`, which TFDS reads as all splits together."
                )

    @property
    def items_are_inputs(self) -> bool:
        """Whether a work item that fails can be skipped. If not, nobody could say what was lost."""
        return self.used is None

    @property
    def split_names(self) -> list[str]:
        names = dict.fromkeys(map(str, [*self.splits, *{work.split: None for work in self.work}]))
        return sorted(names, key=lambda name: (name != "train", name != "validation"))


def check_class_count(count: int, where: str = "The source") -> None:
    """Refuses too many classes. Call it before making a list of names from a label's value."""
    if count > MAX_CLASSES:
        raise IngestError(
            f"{where} needs {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If the labels are ids, number them from 0 or give them names."
        )


def storable_names(names: Sequence[str]) -> list[str]:
    """Makes class names stripped, non-empty, single-line and unique, each at its own index.

    TFDS strips names and drops empty ones when it reloads them, which would shift later labels.
    """
    cleaned = [" ".join(printable(name).splitlines()).strip() for name in names]
    reserved = set(cleaned)
    result: dict[str, None] = {}
    for index, name in enumerate(cleaned):
        if not name or name in result:
            name = f"{name or 'unnamed'} ({index})"
            while name in reserved or name in result:
                name += "_"
        result[name] = None
    return list(result)


def printable(name: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 become `\\xNN`."""
    try:
        data = name.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # Half of a surrogate pair, as JSON can hold.
        data = name.encode("utf-8", "backslashreplace")
    return data.decode("utf-8", "backslashreplace")
