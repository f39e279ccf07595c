"""Makes labels, as they were written, into the values to store: a class, several, or a number."""

import ast
import collections
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Bad, check_class_count, storable_names
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels import class_names, numbers
from tfds_ingest.labels.layout import Cell, Findings, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name, likeness
from tfds_ingest.labels.numbers import whole

Counts = collections.Counter[str]  # Every label, with 0 for those of absent media.

_NO_LABEL = numbers.NOT_A_NUMBER - {"none"}
_JOINED = re.compile(r".[;|].|\S,\S|^\[.*,.*\]$")
_ONE_EACH = 'If each is one class as written, set `label_type` to "class".'


class Labels(NamedTuple):
    """The rows whose label could be read, and what their labels mean."""

    rows: list[Row]
    label_type: str
    classes: list[str]
    features: dict[str, Any]


class ClassMap(NamedTuple):
    """The classes in order, and the number of each label that has one."""

    names: list[str]
    numbers: dict[str, int]
    are_numbers: bool = False

    def number(self, label: str) -> int:
        if label in self.numbers:
            return self.numbers[label]
        if whole(label) == -1 or label.lower() in _NO_LABEL:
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


def assign(rows: list[Row], reading: Reading, media: Media, findings: Findings) -> Labels:
    """Numbers the classes alike for all splits. A row whose label cannot be read is bad input."""
    everyone = (*rows, *reading.absent)
    for row in everyone:
        if isinstance(row.label, list | dict):
            row.label = tuple(str(item) for item in row.label if item is not None)
    label_type = reading.label_type or media.config.label_type or _one_hot_type(rows, media)
    if label_type == "classes":
        _keep_whole(rows, everyone)
    counts = collections.Counter(row.label for row in rows)
    counts.update({row.label: 0 for row in reading.absent})
    names, features = list[str](), dict[str, Any]()
    if label_type == "number":
        features["label"] = np.float32
        commas = any(numbers.has_decimal_commas(sheet) for sheet in reading.sheets)
        value_of: Callable[[Any], Any] = lambda cell: numbers.as_number(cell, commas)  # noqa: E731
    else:
        names, value_of = _classes(counts, everyone, reading, label_type, media, findings)
    if label_type == "classes":
        feature = tfds.features.ClassLabel(names=storable_names(names))
        features["label"] = tfds.features.Sequence(feature)
    values, reasons = {}, {}
    for cell in counts:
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
    return Labels(rows, label_type, names, features)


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
    labels = [c for c in counts if c in known or (whole(c) != -1 and c.lower() not in _NO_LABEL)]
    worded = sum(counts[label] for label in labels if whole(label) is None)
    # A few words among many numbers are slips. Taking them for names would renumber all.
    if worded > counts.total() / 10 or (known and set(known).issuperset(labels)):
        names = list(known) or sorted(labels)
        return ClassMap(names, {name: number for number, name in enumerate(names)})
    own = {label: n for label in labels if (n := whole(label)) is not None and n >= 0}
    check_class_count(count := max(own.values(), default=-1) + 1, where)
    return ClassMap([*known, *map(str, range(len(known), count))], own, are_numbers=True)


def _one_hot_type(rows: list[Row], media: Media) -> str:
    """By how many classes the rows have. An update changes the type only if it is told to."""
    marked = [row for row in rows if row.sheet and row.sheet.one_hot and row.label != ""]
    odd = next((row for row in marked if row.label is not None and len(row.label) != 1), None)
    stored = json.loads((marked and media.source.previous("features.json")) or "{}")
    before = stored.get("featuresDict", {}).get("features", {}).get("label", {})
    if odd and "classLabel" in before:
        media.source.doubts.append(
            f"The earlier dataset has one class an example, but {odd.where} gives {len(odd.label)}."
            ' Mend it, or to store every `label` as a list set `label_type` to "classes".'
        )
    return "classes" if odd or "sequence" in before else "class"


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
    counts: collections.Counter[Any],
    rows: Sequence[Row],
    reading: Reading,
    label_type: str,
    media: Media,
    findings: Findings,
) -> tuple[list[str], Callable[[Any], Any]]:
    """The names of the classes, and what gives the value of a cell."""
    column = next((r.sheet.roles.get("label") for r in rows if r.sheet and r.label), None)
    one_hot = list(dict.fromkeys(name for sheet in reading.sheets for name in sheet.one_hot))
    known = reading.known.get(column or "") or reading.known.get("") or one_hot
    labels = _labels_in(counts, set(known), is_multiple=label_type == "classes")
    each = Counts(dict.fromkeys(known if reading.shape else (), 0))
    for cell, names in labels.items():
        for name in names:
            each[name] += counts[cell]

    def where(label: str) -> str:
        return next((row.where for row in rows if label in labels[row.label]), label)

    in_train = {row.label for row in rows if row.split == "train"} if reading.shape else set()
    spelling = _spellings(each, in_train) if reading.shape or not known else {}
    if spelling:
        merged = [f"{other} is {name}" for other, name in spelling.items()]
        findings.remarks.append(f"Labels in two spellings are one class: {some_of(merged, 3)}.")
        known = [name for name in known if name not in spelling]
        for other, name in spelling.items():
            each[name] += each.pop(other)
    if each.keys() == {"-1", "1"} and not (known or media.config.unlabeled):
        known = ["-1", "1"]  # They may be the two classes, as for a support vector machine.
        if not media.config.label_type:
            findings.doubts.append(
                f"The labels are -1 and 1, as at {where('-1')}. If -1 means no label, set "
                f'`unlabeled` to "keep", or set `unlabeled` to "drop". {_ONE_EACH}'
            )
    highest = max(each, key=lambda label: whole(label) or 0, default="")
    if reading.shape and _are_numbered(known):
        found = _numbered_folders(known)
    else:
        found = class_map(each, known, f"The label at {where(highest)}")
    if found.are_numbers and not known and found.numbers:
        used = found.numbers.values()
        given = class_names.for_numbers(media, min(used), max(used), findings)
        found.names[: len(given)] = known = given
    if earlier := media.source.earlier:
        found = found.as_before(earlier.classes)
    if not media.config.label_type:
        is_listed = any(sheet.is_list for sheet in reading.sheets)
        findings.doubts += _twins(each, in_train, where) if reading.shape or not known else []
        findings.doubts += _unmatched(rows) if reading.shape or not known else []
        findings.doubts += _other_kinds(found, each, where, is_listed) if not known else []

    def value_of(cell: Any) -> Any:
        own = [found.number(spelling.get(name, name)) for name in labels[cell]]
        if label_type != "classes":
            return own[0] if own else -1
        return None if cell is None else tuple(n for n in dict.fromkeys(own) if n >= 0)

    return found.names, value_of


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


def _alike(labels: Iterable[str]) -> list[list[str]]:
    alike = collections.defaultdict(list)
    for label in labels:
        if whole(label) is None and label.lower() not in _NO_LABEL:
            alike[likeness(label)].append(label)
    return [own for own in alike.values() if len(own) > 1]


def _spellings(each: Counts, in_train: set[str]) -> dict[str, str]:
    """`Cat` is `cat`, if train's folder or most rows say so. But `Aa` may be no `aa`."""
    twins = [
        sorted(own, key=lambda label: (label not in in_train, -each[label])) for own in _alike(each)
    ]
    return {other: own[0] for own in twins if len(own[0]) > 2 for other in own[1:]}


def _are_numbered(folders: Sequence[str]) -> bool:
    """Whether folders are named by class numbers, and not by years or ids."""
    found = {int(name) for name in folders if re.fullmatch("[0-9]{1,9}", name)}
    return len(found) == len(folders) > 0 and not _are_sparse(max(found), len(found))


def _are_sparse(highest: int, count: int) -> bool:
    return highest > max(100, 10 * count)


def _numbered_folders(folders: Sequence[str]) -> ClassMap:
    by_number = {int(name): name for name in folders}
    names = class_names.in_order(by_number, "The class folders")
    return ClassMap(names, {name: number for number, name in by_number.items()})


def _twins(each: Counts, apart: set[str], where: Callable[[str], str]) -> list[str]:
    """Folders `a` and `A` side by side are meant as two."""
    return [
        f"The labels {' and '.join(f'`{label}` ({where(label)})' for label in own)} differ only "
        f"in spelling. If they are one class, spell them alike. {_ONE_EACH}"
        for own in _alike(each)
        if not apart.issuperset(own)
    ][:1]


def _other_kinds(
    found: ClassMap, each: Counts, where: Callable[[str], str], is_listed: bool
) -> list[str]:
    """The doubt about labels that look like measurements, or like several in one."""
    words = [label for label in each if each[label] and whole(label) is None]
    fractions = [word for word in words if numbers.is_fraction(word)]
    joined = [word for word in words if _JOINED.search(word)] or _joined_by_spaces(words, each)
    measured = 'If they are measurements, set `label_type` to "number".'
    several = 'If they are several, set `label_type` to "classes".'
    if fractions and 2 * len(fractions) > len(words):
        label, problem = fractions[0], f"are not whole numbers. {measured}"
        problem += f" {several}" * (label in joined)
    elif joined:
        label, problem = joined[0], f"look like several in one. {several}"
    elif found.are_numbers and _are_sparse(len(found.names) - 1, len(each)) and not is_listed:
        label = max(found.numbers, key=found.numbers.__getitem__)
        problem = (
            f"would make {len(found.names):,} classes, of which {len(each):,} occur. {measured}"
        )
    else:
        return []
    return [f"Labels such as `{label}` ({where(label)}) {problem} {_ONE_EACH}"]


def _joined_by_spaces(words: list[str], each: Counts) -> list[str]:
    """Labels that are made of others. Among many names, a `sea lion` may be so by chance."""
    spaced = {word: parts for word in words if len(parts := re.split(r"[\s,+/&]+", word)) > 1}
    joined = [word for word, own in spaced.items() if all(p in each or p.isdecimal() for p in own)]
    # Tags that never stand alone show in how few words make up labels of several lengths.
    lengths = {*map(len, spaced.values()), *(1 for word in words if word not in spaced)}
    if len(lengths) > 2 and len(set().union(*spaced.values())) <= len(spaced) + 1:
        return list(spaced)
    return joined if 4 * len(joined) > len(spaced) else []


def _unmatched(rows: Sequence[Row]) -> list[str]:
    """The doubt about splits that name their classes differently: `cats` or `0` for `cat`."""
    by_split = collections.defaultdict(set)
    for split, label in {(row.split, row.label) for row in rows if isinstance(row.label, str)}:
        if label and whole(label) != -1 and label.lower() not in _NO_LABEL:
            by_split[split].add(likeness(label))
    train = by_split.pop("train", set())
    for split, own in sorted(by_split.items()):
        lost, new = sorted(train - own), sorted(own - train)
        kinds = [{label.isdecimal() for label in side} for side in (train, own)]
        plurals = {label.rstrip("s") for label in lost} & {label.rstrip("s") for label in new}
        if lost and (plurals or kinds[0].isdisjoint(kinds[1])):
            return [
                f"Only train has the classes {some_of(lost, 3)}, and only {split} has "
                f"{some_of(new, 3)}. If they are the same, name them alike. {_ONE_EACH}"
            ]
    return []
