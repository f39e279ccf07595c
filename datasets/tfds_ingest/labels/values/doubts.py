"""Doubts labels that may not be one class each as they are written. `label_type` settles them."""

import collections
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Row
from tfds_ingest.labels.names import likeness
from tfds_ingest.labels.numbers import is_fraction, is_no_label, whole

Where = Callable[[str], str]  # The place of a label's first row.

ONE_EACH = 'If each is one class as written, set `label_type` to "class".'
_MEASURED = 'If they are measurements, set `label_type` to "number".'
_SEVERAL = 'If they are several, set `label_type` to "classes".'
_JOINED = re.compile(r".[;|].|\S,\S|^\[.*,.*\]$")


def alike(labels: Iterable[str]) -> list[list[str]]:
    """The sets of names that differ only in spelling."""
    found = collections.defaultdict(list)
    for label in labels:
        if whole(label) is None and not is_no_label(label):
            found[likeness(label)].append(label)
    return [own for own in found.values() if len(own) > 1]


def are_sparse(highest: int, count: int) -> bool:
    """Whether numbers would leave most classes empty, as years and ids do."""
    return highest > max(100, 10 * count)


def twins(labels: Iterable[str], folders: set[str], where: Where) -> list[str]:
    """Folders `a` and `A` side by side are meant as two."""
    return [
        f"The labels {' and '.join(f'`{label}` ({where(label)})' for label in own)} differ only "
        f"in spelling. If they are one class, spell them alike. {ONE_EACH}"
        for own in alike(labels)
        if not folders.issuperset(own)
    ][:1]


def unmatched(rows: Sequence[Row]) -> list[str]:
    """Splits may name their classes differently: `cats` or `0` for `cat`."""
    by_split = collections.defaultdict(set)
    for split, label in {(row.split, row.label) for row in rows}:
        if label and isinstance(label, str) and not is_no_label(label):
            by_split[split].add(likeness(label))
    train = by_split.pop("train", set())
    for split, own in sorted(by_split.items()):
        lost, new = sorted(train - own), sorted(own - train)
        kinds = [{label.isdecimal() for label in side} for side in (train, own)]
        plurals = {label.rstrip("s") for label in lost} & {label.rstrip("s") for label in new}
        if lost and (plurals or kinds[0].isdisjoint(kinds[1])):
            return [
                f"Only train has the classes {some_of(lost, 3)}, and only {split} has "
                f"{some_of(new, 3)}. If they are the same, name them alike. {ONE_EACH}"
            ]
    return []


def other_kinds(counts: Mapping[str, int], highest: str | None, where: Where) -> list[str]:
    """Labels may be measurements, or several in one. `highest` is the last class's number."""
    words = [label for label in counts if counts[label] and whole(label) is None]
    fractions = [word for word in words if is_fraction(word)]
    joined = [word for word in words if _JOINED.search(word)] or _joined_by_spaces(words, counts)
    if fractions and 2 * len(fractions) > len(words):
        label, problem = fractions[0], f"are not whole numbers. {_MEASURED}"
        problem += f" {_SEVERAL}" if label in joined else ""
    elif joined:
        label, problem = joined[0], f"look like several in one. {_SEVERAL}"
    elif highest and are_sparse(last := whole(highest) or 0, len(counts)):
        label = highest
        problem = f"would make {last + 1:,} classes, of which {len(counts):,} occur. {_MEASURED}"
    else:
        return []
    return [f"Labels such as `{label}` ({where(label)}) {problem} {ONE_EACH}"]


def _joined_by_spaces(words: list[str], labels: Collection[str]) -> list[str]:
    """Labels that are made of others. Among many names, a `sea lion` may be so by chance."""
    spaced = {word: parts for word in words if len(parts := re.split(r"[\s,+/&]+", word)) > 1}
    joined = [w for w, parts in spaced.items() if all(p in labels or p.isdecimal() for p in parts)]
    # Tags that never stand alone show in how few words make up labels of several lengths.
    lengths = {*map(len, spaced.values()), *(1 for word in words if word not in spaced)}
    if len(lengths) > 2 and len(set().union(*spaced.values())) <= len(spaced) + 1:
        return list(spaced)
    return joined if 4 * len(joined) > len(spaced) else []
