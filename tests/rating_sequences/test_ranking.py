"""Negatives, ranks and metrics against plain loops."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tfds_ingest import IngestError, ranking_metrics, ranks, sample_negatives

SEEDS = st.integers(0, 2**32)
FORMS = st.sampled_from([np.asarray, np.float16, sparse.csr_matrix, sparse.coo_array])


@settings(max_examples=60)
@given(SEEDS, FORMS, st.booleans())
def test_negatives_are_all_the_unseen_items_and_no_other(seed, form, is_weighted):
    rng = np.random.default_rng(seed)
    seen = rng.random((5, 8)) < rng.random((5, 1))
    seen[:, (free := rng.integers(1, 8))] = False
    weights = rng.integers(0, 3, 8) + (np.arange(8) == free) if is_weighted else None
    drawn = sample_negatives(form(seen), 400, rng, weights)
    assert (drawn.shape, drawn.dtype) == ((5, 400), np.int64)
    for row, own in zip(seen, drawn, strict=True):
        assert set(own) == {
            i for i in range(1, 8) if not row[i] and (not is_weighted or weights[i])
        }


@pytest.mark.parametrize(
    ("weights", "shares"),
    [
        (None, [0, 1 / 3, 0, 1 / 3, 1 / 3]),
        ([9, 0.1, 1e6, 0.3, 0.6], [0, 0.1, 0, 0.3, 0.6]),
        ([0, 1e-300, 1e-300, 3e-300, 6e-300], [0, 0.1, 0, 0.3, 0.6]),
    ],
)
def test_negatives_are_drawn_by_their_weights(weights, shares):
    drawn = sample_negatives([[0, 1, 0, 1, 0], [0, 0, 1, 0, 0]], 80_000, 0, weights)[1, :40_000]
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), shares, atol=0.01)


def test_a_matrix_may_be_unsorted_with_repeats_and_zeros_and_is_left_as_it_is():
    seen = sparse.csr_matrix(([1, 0, 1, 1], [3, 2, 1, 3], [0, 4]), (1, 4))
    assert sample_negatives(seen, 3, np.random.default_rng(0)).tolist() == [[2, 2, 2]]
    assert ranks([[9, 8, 7, 6]], [3], seen).tolist() == [2]
    assert seen.indices.tolist() == [3, 2, 1, 3]


def test_the_last_unseen_item_of_a_million_is_found_at_once():
    seen = np.arange(1_000_001)[None] != 654_321
    for weights in (None, np.arange(1_000_001)):
        assert set(sample_negatives(seen, 100, 0, weights)[0]) == {654_321}


@settings(max_examples=100)
@given(SEEDS, FORMS | st.none(), st.sampled_from([np.float16, np.float32, np.int64]))
def test_ranks_equal_a_plain_loop(seed, form, dtype):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(0, 4, (6, 11)).astype(dtype), rng.integers(0, 11, 6)
    if dtype != np.int64:
        scores[scores == 0], scores[scores == 3] = -np.inf, np.inf
    seen = rng.random(scores.shape) < (0.4 if form else 0)
    expected = [
        1 + sum(row[i] >= row[label] for i in range(1, 11) if i != label and not had[i])
        for row, label, had in zip(scores, labels, seen, strict=True)
    ]
    assert ranks(scores, labels, form and form(seen)).tolist() == expected


def test_a_model_that_scores_all_alike_ranks_last():
    scores = np.broadcast_to(np.float32(0), (3, 300_001))
    assert ranks(scores, [1, 5, 300_000]).tolist() == [300_000] * 3


@given(st.lists(st.integers(1, 30), min_size=1), st.integers(1, 20))
def test_metrics_equal_a_plain_loop(own, k):
    gains = {
        "hit_rate": lambda r: 1,
        "ndcg": lambda r: 1 / math.log2(r + 1),
        "mrr": lambda r: 1 / r,
    }
    expected = {name: sum(f(r) for r in own if r <= k) / len(own) for name, f in gains.items()}
    assert ranking_metrics(own, k) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_negatives([[0, 1, 0], [0, 1, 1]], 1, 0), "Row 1 of `seen` has every item"),
        (lambda: sample_negatives([[0, 1, 0]], 1, 0, [1, 1, 0]), "every item that has a weight"),
        (lambda: sample_negatives([[0, 1, 0]], 1, 0, [1, 1]), "each of the 3 columns"),
        (lambda: sample_negatives([[0, 1, 0]], 1, 0, [1, np.nan, 1]), "finite"),
        (lambda: sample_negatives([0, 1, 0], 1, 0), r"\[rows, items \+ 1\]"),
        (lambda: sample_negatives([[17, 230, 0]], 1, 0), "as lists of items would"),
        (lambda: ranks([[0, 1, 2], [0, 1, np.nan]], [1, 1]), "NaN for item 2 in row 1"),
        (lambda: ranks([[0, 1, 2]], [3]), "below 3"),
        (lambda: ranks([[0, 1, 2]], [-1]), "below 3"),
        (lambda: ranks([[0, 1, 2]], [1], np.zeros((5, 3))), "rows of this batch"),
        (lambda: ranking_metrics([0, 1]), "count from 1"),
        (lambda: ranking_metrics([]), "at least one"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(IngestError, match=message):
        call()
