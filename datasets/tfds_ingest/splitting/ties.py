"""Sets of items that belong together, as arrays.

A tie has a number for each item, below the count of items. Items with one number belong together.
"""

from collections.abc import Hashable, Iterable

import numpy as np


def by_key(keys: Iterable[Hashable | None]) -> np.ndarray:
    """Ties the items that have the same key. One whose key is None stands alone."""
    first: dict[Hashable, int] = {}
    numbers = (i if key is None else first.setdefault(key, i) for i, key in enumerate(keys))
    return np.fromiter(numbers, np.int64)


def joined(tie: np.ndarray, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The tie with the set of each of `these` items joined to that of one of `those`."""
    is_new = tie[these] != tie[those]
    if not is_new.any():
        return tie
    from scipy import sparse  # Slow to import, and most sources have nothing to join.

    ends = tie[these[is_new]], tie[those[is_new]]
    graph = sparse.coo_matrix((np.ones(len(ends[0]), bool), ends), shape=(len(tie), len(tie)))
    return sparse.csgraph.connected_components(graph, directed=False)[1][tie].astype(np.int64)


def merged(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Ties the items that any chain of these ties connects."""
    items = np.arange(len(first))
    for tie in others:
        member = np.empty_like(items)
        member[tie] = items
        first = joined(first, items, member[tie])
    return first


def sizes(tie: np.ndarray) -> np.ndarray:
    """For each item, the size of its set."""
    return np.bincount(tie)[tie]


def sets(tie: np.ndarray) -> list[list[int]]:
    """The sets of two items or more, in the order of their first items."""
    shared = np.flatnonzero(sizes(tie) > 1)
    members: dict[int, list[int]] = {}
    for item, number in zip(shared.tolist(), tie[shared].tolist(), strict=True):
        members.setdefault(number, []).append(item)
    return list(members.values())


def differs(tie: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each item, whether its set has two different `values`. Negative ones do not count."""
    highest = np.full(len(tie), -1)
    np.maximum.at(highest, tie, values)
    is_mixed = np.zeros(len(tie), bool)
    is_mixed[tie[(values >= 0) & (values != highest[tie])]] = True
    return is_mixed[tie]
