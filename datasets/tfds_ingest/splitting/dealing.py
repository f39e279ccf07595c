"""Deals sets of media to the splits, in a seeded order, so that each class gets its share."""

import collections
import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

from tfds_ingest.core.store.results import each
from tfds_ingest.splitting import ties

Counts = dict[int, int]  # Media by class.


def drawn(names: Iterable[str], seed: int) -> np.ndarray:
    """Where each name first comes, in a seeded order that other names do not change."""
    salted = (f"{seed}/{name}".encode(errors="surrogateescape") for name in names)
    keys = np.fromiter((hashlib.sha256(own).digest() for own in salted), "S16")
    return np.unique(keys, return_index=True)[1]


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """The names in the order of `drawn`."""
    given = list(names)
    return [given[place] for place in each(drawn(given, seed))]


def share(count: int, ratio: float) -> int:
    """Rounds down, but not for the error of floats, in which 0.29 * 100 is just under 29."""
    return int(count * ratio + 1e-9)


def deal(
    sets: np.ndarray,
    labels: np.ndarray,
    settled: Mapping[int, str],
    ratios: Mapping[str, float],
    class_size: int | None = None,
) -> list[str | None]:
    """The split of each set, by its number. One that has None stays in train.

    A split first takes the sets that fit in what its classes still lack, so single media fill it
    exactly. It then takes those that bring it nearer, and last the smallest set of any class that
    it has none of. Train keeps some of each class.

    Args:
      sets, labels: The set and the class of each medium, in the order in which they are drawn.
      settled: The sets that have a split already.
      ratios: The share of each class for each split that is held out.
      class_size: What the shares are shares of, if not each class's own size.
    """
    dealt: list[str | None] = [None] * (max([sets.max(initial=0), *settled]) + 1)
    contents, in_train = _contents(sets, labels, len(dealt)), collections.Counter(each(labels))
    shares = {
        split: {label: share(class_size or size, ratio) for label, size in in_train.items()}
        for split, ratio in ratios.items()
    }
    lacking = {split: dict(own) for split, own in shares.items()}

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
        dealt[number] = split
        if split in ratios:
            give(number, split)
    numbers = sets[np.sort(np.unique(sets, return_index=True)[1])]
    for wants in (fits, nears, begins):
        if wants is begins:
            numbers = numbers[np.argsort(np.bincount(sets)[numbers], kind="stable")]
        for split in ratios:
            for number in each(numbers) if any(n > 0 for n in lacking[split].values()) else ():
                counts = contents[number]
                is_wanted = not dealt[number] and wants(split, counts)
                if is_wanted and all(in_train[c] > n for c, n in counts.items()):
                    give(number, split)
    return dealt


def _contents(sets: np.ndarray, labels: np.ndarray, count: int) -> list[Counts]:
    """The sets of one medium share their counts, or they would take most of a plan's memory."""
    one_of = {label: {label: 1} for label in set(each(labels))}
    contents: list[Counts] = [{}] * count
    for number, label, size in zip(*map(each, (sets, labels, ties.sizes(sets))), strict=True):
        if size == 1:
            contents[number] = one_of[label]
        else:
            counts = contents[number] = contents[number] or {}
            counts[label] = counts.get(label, 0) + 1
    return contents
