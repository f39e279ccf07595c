"""Deals sets of media to the splits, in a seeded order, so that each class gets its share."""

import collections
import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence

Counts = dict[Hashable, int]  # Media by class.


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """A seeded order, in which two names keep their order whatever is added or removed."""

    def key(name: str) -> bytes:
        return hashlib.sha256(f"{seed}/{name}".encode(errors="surrogateescape")).digest()

    return sorted(names, key=key)


def share(count: int, ratio: float) -> int:
    """Rounds down, but not for the error of floats, in which 0.29 * 100 is just under 29."""
    return int(count * ratio + 1e-9)


def deal(
    sets: Sequence[int],
    labels: Sequence[Hashable],
    settled: Mapping[int, str],
    ratios: Mapping[str, float],
    class_size: int | None = None,
) -> dict[int, str]:
    """The split of each set that is held out. All others are in train.

    A split first takes the sets that fit in what its classes still lack, so single media fill it
    exactly. It then takes those that bring it nearer, and last the smallest set of any class that
    it has none of. Train keeps some of each class.

    Args:
      sets, labels: The set and the class of each medium, in the order in which they are drawn.
      settled: The sets that have a split already.
      ratios: The share of each class for each split that is held out.
      class_size: What the shares are shares of, if not each class's own size.
    """
    contents, in_train = _contents(sets, labels), collections.Counter(labels)
    shares = {
        split: {label: share(class_size or size, ratio) for label, size in in_train.items()}
        for split, ratio in ratios.items()
    }
    lacking = {split: dict(own) for split, own in shares.items()}
    dealt: dict[int, str] = {}

    def give(number: int, split: str) -> None:
        dealt[number] = split
        for label, count in contents[number].items():
            lacking[split][label] -= count
            in_train[label] -= count

    def fits(split: str, counts: Counts) -> bool:
        lacks = lacking[split]
        return all(count <= lacks[label] for label, count in counts.items())

    def nears(split: str, counts: Counts) -> bool:
        lacks = lacking[split]
        return sum(abs(lacks[c]) - abs(lacks[c] - count) for c, count in counts.items()) > 0

    def begins(split: str, counts: Counts) -> bool:
        return any(0 < shares[split][label] == lacking[split][label] for label in counts)

    for number, split in settled.items():
        if split in ratios and number in contents:
            give(number, split)
    free = [number for number in contents if number not in settled]
    for wants in (fits, nears, begins):
        if wants is begins:
            free.sort(key=lambda number: sum(contents[number].values()))
        for split in ratios:
            for number in free if any(n > 0 for n in lacking[split].values()) else ():
                counts = contents[number]
                if wants(split, counts) and all(in_train[c] > n for c, n in counts.items()):
                    give(number, split)
            free = [number for number in free if number not in dealt]
    return dealt


def _contents(sets: Sequence[int], labels: Sequence[Hashable]) -> dict[int, Counts]:
    """The sets of one medium share their counts, or they would take most of a plan's memory."""
    one_of = {label: {label: 1} for label in set(labels)}
    contents: dict[int, Counts] = {}
    for number, label in zip(sets, labels, strict=True):
        if (counts := contents.get(number)) is None:
            contents[number] = one_of[label]
            continue
        if counts is one_of[next(iter(counts))]:
            counts = contents[number] = dict(counts)
        counts[label] = counts.get(label, 0) + 1
    return contents
