"""Makes labels, as they were written, into the values to store: a class, several, or a number."""

import ast
import collections
import functools
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tfds_ingest.core.api.plan import Bad, check_class_count, storable_names
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels import numbers
from tfds_ingest.labels.layout import Cell, Findings, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name, likeness
from tfds_ingest.labels.numbers import is_no_label, whole
from tfds_ingest.labels.values import class_names, doubts
from tfds_ingest.labels.values.doubts import Where

Counts = collections.Counter[str]  # Every label, with 0 for those of absent media.


class ClassMap(NamedTuple):
    """The classes in order, and the number of each label that has one."""

    names: list[str]
    numbers: dict[str, int]
    are_numbers: bool = False

    def number(self, label: str) -> int:
        if label in self.numbers:
            return self.numbers[label]
        if is_no_label(label):
            return -1
        if self.are_numbers:
            raise BadInput(f"its label is {label!r}, but the others are whole numbers from 0")
        raise BadInput(f"its label is {label!r}, which is not among the publisher's classes")

    def as_before(self, earlier: Sequence[str]) -> "ClassMap":
        """For an update: each class keeps its number, also if it is gone, and new ones follow.

        Where the labels are numbers, a new name in the place of an old one only renames it. So
        does another spelling, as `Cat` for `cat`.
        """
        stored, kept = storable_names(self.names), list(earlier)
        now, before = set(stored), set(earlier)
        for number, name in enumerate(stored[: len(kept)] if self.are_numbers else ()):
            if kept[number] not in now and name not in before:
                kept[number] = name
        respelled = {likeness(name): name for name in stored if name not in before and name[2:]}
        kept = [name if name in now else respelled.pop(likeness(name), name) for name in kept]
        slots = {name: number for number, name in enumerate(dict.fromkeys([*kept, *stored]))}
        written = dict(zip(stored, self.names, strict=True))
        renumbered = {label: slots[stored[number]] for label, number in self.numbers.items()}
        return self._replace(names=[written.get(name, name) for name in slots], numbers=renumbered)


def type_of(reading: Reading, media: Media) -> str:
    """Columns of 0 and 1 give one class or several. An update changes that only if told to."""
    if given := reading.label_type or media.config.label_type:
        return given
    if not any(sheet.one_hot for sheet in reading.sheets):
        return "class"
    marked = (row for row in reading.rows if isinstance(row.label, list))
    odd = next((row for row in marked if len(row.label) != 1), None)
    stored = json.loads(media.source.previous("features.json") or "{}")
    before = stored.get("featuresDict", {}).get("features", {}).get("label", {})
    if odd and "classLabel" in before:
        media.source.doubts.append(
            f"The earlier dataset has one class an example, but {odd.where} gives {len(odd.label)}."
            ' Mend it, or to store every `label` as a list set `label_type` to "classes".'
        )
    return "classes" if odd or "sequence" in before else "class"


def assign(
    rows: list[Row], reading: Reading, label_type: str, media: Media, findings: Findings
) -> tuple[list[Row], list[str]]:
    """Returns the rows whose label can be read, and the classes, which are alike for all splits."""
    everyone = [*rows, *reading.absent]
    for row in everyone if reading.sheets else ():
        if isinstance(row.label, list | dict):
            row.label = tuple(str(item) for item in row.label if item is not None)
    if label_type == "classes":
        _keep_whole(rows, everyone)
    cells = collections.Counter([row.label for row in rows])
    cells.update({row.label: 0 for row in reading.absent})
    value_of: Callable[[Any], Any]
    if label_type == "number":
        has_commas = any(map(numbers.has_decimal_commas, reading.sheets))
        names, value_of = list[str](), functools.partial(numbers.as_number, has_commas=has_commas)
    else:
        names, value_of = _classes(cells, everyone, reading, label_type, media, findings)
    values, reasons = dict[Any, Any](), {}
    for cell in cells:
        try:
            values[cell] = value_of(cell)
        except BadInput as error:
            reasons[cell] = str(error)
    for row in reading.absent:
        number = values.get(row.label) if label_type == "class" else None
        findings.bad_in[row.split, None if number == -1 else number] += 1
    if reasons:
        findings.bad += [Bad(row.where, reasons[row.label]) for row in rows if row.label in reasons]
        rows = [row for row in rows if row.label in values]
    for row in rows:
        row.label = values[row.label]
    return rows, names


def is_unlabelled(label: Any) -> bool:
    return math.isnan(label) if isinstance(label, float) else label in (-1, None)


def as_list(cell: Cell) -> list[Any] | None:
    """The items of a list, or of text such as `['a', 'b']`. None for any other cell."""
    if isinstance(cell, list | tuple):
        return list(cell)
    if isinstance(cell, str) and cell[:1] == "[" and cell[-1] == "]" and len(cell) < 100_000:
        try:
            items = ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return None
        return items if isinstance(items, list) else None
    return None


def class_map(counts: Counts, known: Sequence[str], where: str) -> ClassMap:
    """Whole numbers stay as they are, and names are sorted, unless the classes are `known`."""
    labels = [c for c in counts if c in known or not is_no_label(c)]
    worded = sum(counts[label] for label in labels if whole(label) is None)
    # A few words among many numbers are slips. Taking them for names would renumber all.
    if worded > counts.total() / 10 or (known and set(known).issuperset(labels)):
        names = list(known) or sorted(labels)
        return ClassMap(names, {name: number for number, name in enumerate(names)})
    own = {label: n for label in labels if (n := whole(label)) is not None and n >= 0}
    check_class_count(count := max(own.values(), default=-1) + 1, where)
    return ClassMap([*known, *map(str, range(len(known), count))], own, are_numbers=True)


def _keep_whole(rows: list[Row], everyone: Sequence[Row]) -> None:
    """A table with one label a row gives whole labels, which are not to be cut at spaces."""
    examples = {(row.name, row.start, row.end) for row in rows}
    # Rows that repeat their labels, as one for each caption does, say nothing of this.
    given = {(row.name, row.start, row.end, row.label) for row in rows}
    texts = [row for row in everyone if isinstance(row.label, str)]
    if len(examples) < 0.9 * len(given) and not any(re.search("[;|,]", r.label) for r in texts):
        for row in texts:
            row.label = (row.label,)


def _classes(
    cells: collections.Counter[Any],
    rows: Sequence[Row],
    reading: Reading,
    label_type: str,
    media: Media,
    findings: Findings,
) -> tuple[list[str], Callable[[Any], Any]]:
    """The names of the classes, and what gives the value of a cell."""
    folders, published = reading.folders.classes if reading.folders else [], _known(reading, rows)
    labels = _labels_in(cells, {*folders, *published}, is_multiple=label_type == "classes")
    counts = Counts(dict.fromkeys(folders, 0))
    for cell, names in labels.items():
        for name in names:
            counts[name] += cells[cell]

    def where(label: str) -> str:
        return next((row.where for row in rows if label in labels[row.label]), label)

    in_train = {row.label for row in rows if row.split == "train"} if folders else set()
    spelling = {} if published else _unify_spellings(counts, in_train, findings)
    known = published or _folder_classes([name for name in folders if name not in spelling])
    found = _numbered(counts, known, where, reading, media, findings)
    if not (media.config.label_type or published):
        findings.doubts += doubts.twins(counts, in_train, where) + doubts.unmatched(rows)
    if media.source.earlier:
        found = found.as_before(media.source.earlier.classes)

    def value_of(cell: Any) -> Any:
        own = [found.number(spelling.get(name, name)) for name in labels[cell]]
        if label_type != "classes":
            return own[0] if own else -1
        return None if cell is None else tuple(n for n in dict.fromkeys(own) if n >= 0)

    return found.names, value_of


def _known(reading: Reading, rows: Sequence[Row]) -> list[str]:
    """The classes that a publisher gives, or the columns of 0 and 1."""
    column = next((r.sheet.roles.get("label", "") for r in rows if r.sheet and r.label), "")
    one_hot = list(dict.fromkeys(name for sheet in reading.sheets for name in sheet.one_hot))
    return reading.known.get(column) or reading.known.get("") or one_hot


def _numbered(
    counts: Counts,
    known: list[str],
    where: Where,
    reading: Reading,
    media: Media,
    findings: Findings,
) -> ClassMap:
    """Where no classes are `known`, a file may name them. Without one, the labels are in doubt."""
    asks = not (media.config.label_type or known)
    if counts.keys() == {"-1", "1"} and not (known or media.config.unlabeled):
        if asks:  # They may be the two classes, as for a support vector machine.
            findings.doubts.append(
                f"The labels are -1 and 1, as at {where('-1')}. If -1 means no label, set "
                f'`unlabeled` to "keep", or set `unlabeled` to "drop". {doubts.ONE_EACH}'
            )
        return class_map(counts, ["-1", "1"], "")
    highest = max(counts, key=lambda label: whole(label) or 0, default="")
    found, given = class_map(counts, known, f"The label at {where(highest)}"), []
    if found.are_numbers and found.numbers and not known:
        used = found.numbers.values()
        given = class_names.for_numbers(media, min(used), max(used), findings)
        found.names[: len(given)] = given
    if asks and not given:
        may_be_years = found.are_numbers and not any(sheet.is_list for sheet in reading.sheets)
        findings.doubts += doubts.other_kinds(counts, highest if may_be_years else None, where)
    return found


def _labels_in(cells: Iterable[Any], known: set[str], is_multiple: bool) -> dict[Any, list[str]]:
    texts = [cell for cell in cells if isinstance(cell, str) and as_list(cell) is None]
    # These may be parts of a name too, as in `N/A`, unless what they join are labels.
    joining = (m for m in "+/&" for cell in texts if m in cell and set(cell.split(m)) <= {*texts})
    separator = next((mark for mark in ";|," if any(mark in cell for cell in texts)), None)
    separator = separator or (next(joining, None) if is_multiple else None)

    def labels_in(cell: Any) -> list[str]:
        items = as_list(cell)
        if cell in known:
            items = [cell]
        elif is_multiple and cell and items is None:
            items = cell.split(separator)
        elif not is_multiple and (items is None or len(items) != 1):
            items = [";".join(cell) if isinstance(cell, tuple) else cell or ""]
        names = (item if item in known else class_name(item) for item in map(str, items or ()))
        return list(filter(None, names))

    return {cell: labels_in(cell) for cell in cells}


def _unify_spellings(counts: Counts, in_train: set[str], findings: Findings) -> dict[str, str]:
    """`Cat` is `cat`, if train's folder or most rows say so. But `Aa` may be no `aa`."""
    spelling = {}
    for own in doubts.alike(counts):
        name, *others = sorted(own, key=lambda label: (label not in in_train, -counts[label]))
        for other in others if len(name) > 2 else ():
            spelling[other] = name
            counts[name] += counts.pop(other)
    if merged := [f"{other} is {name}" for other, name in spelling.items()]:
        findings.remarks.append(f"Labels in two spellings are one class: {some_of(merged, 3)}.")
    return spelling


def _folder_classes(folders: list[str]) -> list[str]:
    """Folders that are named by class numbers, and not by years or ids, keep those numbers."""
    by_number = {int(name): name for name in folders if re.fullmatch("[0-9]{1,9}", name)}
    if len(by_number) == len(folders) > 0 and not doubts.are_sparse(max(by_number), len(folders)):
        return class_names.in_order(by_number, "The class folders")
    return folders
