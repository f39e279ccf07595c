"""Negatives, ranks and metrics for whole batches. Column n is item n, and 0 is padding."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tfds_ingest.errors import IngestError

if TYPE_CHECKING:
    from scipy import sparse

_CACHED_SCORES = 1 << 18


def sample_negatives(
    seen: Any, count: int, rng: np.random.Generator | int, weights: ArrayLike | None = None
) -> np.ndarray:
    """Draws int64 `[rows, count]` items that the row of `seen` lacks, and never 0.

    Each is drawn on its own, so a row can hold an item twice. No draw is tried again: a user who
    has had nearly every item costs no more than any other.

    Args:
      seen: A matrix `[rows, items + 1]`, sparse or not, such as `interactions(name)[users]`.
      count: How many to draw for each row.
      rng: A NumPy generator, or a seed.
      weights: `[items + 1]` relative chances, such as each item's popularity. Default: equal ones.
    """
    seen = _pattern(seen)
    rows, width = seen.shape
    if count < 0:
        raise IngestError(f"`count` accepts 0 or more, but got {count}.")
    # The items lie end to end on a line, each as long as its weight. Every row has its own copy of
    # the line, with its seen items cut out. A draw is a point on what is left.
    starts = None if weights is None else _starts(weights, width, rows)
    items = seen.indices.astype(np.int64)
    first, last = (items - 1, items) if starts is None else (starts[items], starts[items + 1])
    whole = width - 1 if starts is None else starts[-1]
    cut = np.append(0, np.cumsum(last - first))
    cut_above = cut[seen.indptr]
    left = whole - np.diff(cut_above)
    if len(full := np.flatnonzero(left <= 0)):
        which = "item" if starts is None else "item that has a weight"
        raise IngestError(f"Row {full[0]} of `seen` has every {which}, so it has no negative.")
    offsets = np.arange(rows) * whole
    gaps = np.repeat(offsets, np.diff(seen.indptr)) + first - cut[:-1]
    rng = np.random.default_rng(rng)
    # Points that are in order are looked up several times faster, so they are shuffled afterwards.
    points = (np.sort(rng.random((rows, count))) * left[:, None]).astype(np.int64)
    np.minimum(points, left[:, None] - 1, out=points)  # A product may be rounded up.
    points += (offsets - cut_above[:-1])[:, None]
    points += cut[np.searchsorted(gaps, points, "right")] - offsets[:, None]
    drawn = points + 1 if starts is None else np.searchsorted(starts, points, "right") - 1
    return rng.permuted(drawn, axis=1, out=drawn)


def _starts(weights: ArrayLike, width: int, rows: int) -> np.ndarray:
    """Where each item starts on the line. With whole numbers, no rounding can hit a seen item."""
    shares = np.asarray(weights, np.float64).ravel()
    if len(shares) != width:
        raise IngestError(
            f"`weights` needs one number for each of the {width:,} columns of `seen`, "
            f"with that of padding first, but it has {len(shares):,}."
        )
    shares = shares[1:]
    if not (shares.min(initial=0) >= 0 and 0 < (total := shares.sum()) < np.inf):
        raise IngestError("`weights` must be finite, not negative, and not all 0.")
    starts = np.zeros(width + 1, np.int64)
    np.ceil(shares / total * (2.0**61 / max(rows, 1)), out=starts[2:], casting="unsafe")
    return np.cumsum(starts, out=starts)


def ranks(scores: ArrayLike, labels: ArrayLike, seen: Any = None) -> np.ndarray:
    """Each label's rank from 1, as int64 `[rows]`, among all items but 0 and those seen.

    An item that ties with the label ranks above it. The label itself is never left out.

    Args:
      scores: `[rows, items + 1]`, higher for a likelier item. NaN is an error.
      labels: `[rows]` item numbers.
      seen: A matrix of the shape of `scores`, sparse or not, with the items to leave out.
    """
    scores, labels = np.asarray(scores), np.asarray(labels)
    if scores.ndim != 2 or labels.shape != scores.shape[:1]:
        raise IngestError(
            "`ranks` needs `scores` of the shape [rows, items + 1] and `labels` of the shape "
            f"[rows], but they have {scores.shape} and {labels.shape}."
        )
    rows, width = scores.shape
    if not rows:
        return np.zeros(0, np.int64)
    if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < width:
        raise IngestError(
            f"`labels` must be whole numbers below {width:,}, the width of `scores`, "
            f"but they are {labels.dtype} from {labels.min()} to {labels.max()}."
        )
    own = scores[np.arange(rows), labels]
    found = (labels == 0).astype(np.int64)  # Any other label counts itself below.
    step = max(_CACHED_SCORES // width, 1)
    for start in range(0, rows, step):
        block = scores[(some := slice(start, start + step))]
        if np.isnan(block.max()):
            row, item = np.argwhere(np.isnan(block))[0]
            raise IngestError(f"`scores` is NaN for item {item} in row {start + row}.")
        # Counting packed bits is several times faster than adding up truths.
        is_above = np.packbits(block[:, 1:] >= own[some, None], axis=1)
        found[some] += np.bitwise_count(is_above).sum(axis=1, dtype=np.int64)
    if seen is not None:
        seen = _pattern(seen)
        if seen.shape != scores.shape:
            raise IngestError(
                f"`seen` has the shape {seen.shape}, and `scores` {scores.shape}. "
                'Give the rows of this batch, as in `seen[batch["user"]]`.'
            )
        row, item = np.repeat(np.arange(rows), np.diff(seen.indptr)), seen.indices
        was_counted = (scores[row, item] >= own[row]) & (item != labels[row])
        found -= np.bincount(row[was_counted], minlength=rows)
    return found


def ranking_metrics(ranks: ArrayLike, k: int = 10) -> dict[str, float]:
    """`hit_rate`, `ndcg` and `mrr` at `k`: means over all ranks, where one beyond `k` counts 0."""
    ranks = np.asarray(ranks, np.float64)
    if not ranks.size or not ranks.min() >= 1:
        raise IngestError("`ranking_metrics` needs at least one rank, and ranks count from 1.")
    if k < 1:
        raise IngestError(f"`k` accepts at least 1, but got {k}.")
    hits = ranks[ranks <= k]
    gains = {"hit_rate": len(hits), "ndcg": np.sum(1 / np.log2(hits + 1)), "mrr": np.sum(1 / hits)}
    return {name: float(gain / ranks.size) for name, gain in gains.items()}


def _pattern(seen: Any) -> "sparse.csr_array":
    """A copy that lists each row's items once and in order, without padding."""
    from scipy import sparse  # It is slow to import.

    if np.ndim(seen) != 2:
        raise IngestError(f"`seen` needs the shape [rows, items + 1], not {np.shape(seen)}.")
    if not sparse.issparse(seen):
        seen = np.asarray(seen)
        if seen.dtype.kind in "iu" and seen.max(initial=0) >= seen.shape[1]:
            raise IngestError(
                f"`seen` needs a column for each item, but it holds {seen.max()} in a width of "
                f"{seen.shape[1]}, as lists of items would. Give `interactions(name)[users]` or, "
                "if these are counts, `seen > 0`."
            )
        seen = seen != 0
    seen = sparse.csr_array(seen, copy=True)
    seen.sum_duplicates()
    seen.data[seen.indices == 0] = 0
    seen.eliminate_zeros()
    return seen
