"""Negatives and ranks at a million items, against what one would write in NumPy instead."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks import rates
from benchmarks.harness import Bench

ITEMS, ROWS, SEEN, NEGATIVES = 1_000_000, 128, 200, 100


def batches(items: int, function: Callable[..., Any]) -> Iterator[int]:
    """Calls `function` with one batch, over and over."""
    import numpy as np
    from scipy import sparse

    rng = np.random.default_rng(0)
    weights = 1 / (np.arange(items + 1) + 30)
    had = rng.choice(items + 1, ROWS * SEEN, p=weights / weights.sum())
    rows = np.repeat(np.arange(ROWS), SEEN)
    batch = {
        "seen": sparse.csr_matrix((np.ones(len(had)), (rows, had)), (ROWS, items + 1)),
        "scores": rng.random((ROWS, items + 1), np.float32),
        "labels": rng.integers(1, items + 1, ROWS),
        "weights": weights,
    }
    for _ in itertools.count():
        function(batch, rng)
        yield ROWS


def our_ranks(batch: dict, rng: Any) -> Any:
    from tfds_ingest import ranks

    return ranks(batch["scores"], batch["labels"], batch["seen"])


def plain_ranks(batch: dict, rng: Any) -> Any:
    """It overwrites the scores to save a copy, and does not look for NaN."""
    scores, places = batch["scores"], (range(ROWS), batch["labels"])
    own = scores[places]
    scores[batch["seen"].nonzero()] = scores[:, 0] = -float("inf")
    scores[places] = own
    return (scores >= own[:, None]).sum(1)


def our_negatives(batch: dict, rng: Any) -> Any:
    from tfds_ingest import sample_negatives

    return sample_negatives(batch["seen"], NEGATIVES, rng)


def our_weighted(batch: dict, rng: Any) -> Any:
    from tfds_ingest import sample_negatives

    return sample_negatives(batch["seen"], NEGATIVES, rng, batch["weights"])


def plain_negatives(batch: dict, rng: Any) -> Any:
    return _by_rejection(batch, lambda count: rng.integers(1, len(batch["weights"]), count))


def plain_weighted(batch: dict, rng: Any) -> Any:
    ends = batch["weights"][1:].cumsum()
    return _by_rejection(batch, lambda count: ends.searchsorted(rng.random(count) * ends[-1]) + 1)


def _by_rejection(batch: dict, draw: Callable[[int], Any]) -> Any:
    """Draws for the whole batch at once, and then again for those that were seen."""
    import numpy as np

    drawn, left = np.zeros(ROWS * NEGATIVES, np.int64), np.arange(ROWS * NEGATIVES)
    while len(left):
        drawn[left] = draw(len(left))
        left = left[np.ravel(batch["seen"][left // NEGATIVES, drawn[left]]) > 0]
    return drawn.reshape(ROWS, NEGATIVES)


def run(bench: Bench) -> None:
    items, rejection = max(round(ITEMS * bench.scale), 10 * SEEN), "Batched rejection in NumPy"
    works = {
        "`ranks`": (10_000, our_ranks, plain_ranks, "Masking and comparing in NumPy"),
        f"{NEGATIVES} negatives": (1_000_000, our_negatives, plain_negatives, rejection),
        f"{NEGATIVES} weighted negatives": (1_000_000, our_weighted, plain_weighted, rejection),
    }
    for work, (users, ours, theirs, baseline) in works.items():
        readers = {f.__name__: rates.Reader(batches, (items, f)) for f in (ours, theirs)}
        timings = rates.measure(bench, users, readers).values()
        bench.compare(f"{work} for {users:,} users, among {items:,} items", baseline, *timings)
