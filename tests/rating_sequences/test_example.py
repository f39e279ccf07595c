import ast
import re
import runpy

import numpy as np
import pytest
import torch

from tests.helpers import CHECKOUT, build
from tests.rating_sequences.logs import write
from tfds_ingest import RatingSequences


@pytest.fixture
def one_thread():
    """Threads only wait for each other on so small a model."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)  # The example sets it, and Hypothesis refuses to run with it.


@pytest.mark.usefixtures("one_thread")
def test_sasrec_learns_an_order_that_popularity_cannot(tmp_path, capsys):
    starts = np.random.default_rng(0).integers(0, 60, 64)
    rows = [(user, (start + n) % 60, 5, n) for user, start in enumerate(starts) for n in range(12)]
    (tmp_path / "log").mkdir()
    build(RatingSequences, write(tmp_path / "log", rows), tmp_path, split_by="leave_one_out")
    main = runpy.run_path(str(CHECKOUT / "examples/next_item.py"))["main"]
    main(["rating_sequences/test", "--data-dir", str(tmp_path), "--epochs", "60"])
    printed = dict(re.findall(r"(.*) (\{.*\})", capsys.readouterr().out))
    model, popular = (ast.literal_eval(printed[f"{n}, all items"]) for n in ("SASRec", "popular"))
    assert model["hit_rate"] > 0.8 > 0.3 > popular["hit_rate"]
    assert model["hit_rate"] >= model["ndcg"] >= model["mrr"]


@pytest.mark.usefixtures("one_thread")
def test_a_user_s_later_events_stay_among_the_rivals_of_a_label(tmp_path, capsys):
    rows = [(1, "a", 5, 1), (1, "b", 5, 2), (2, "c", 5, 1), (2, "d", 5, 2)]
    rows += [(2, "e", 5, 20), (2, "a", 5, 21)]
    (tmp_path / "log").mkdir()
    cuts = {"split_by": "time", "validation_from": 10, "test_from": 20}
    build(RatingSequences, write(tmp_path / "log", rows), tmp_path, **cuts)
    main = runpy.run_path(str(CHECKOUT / "examples/next_item.py"))["main"]
    main(["rating_sequences/test", "--data-dir", str(tmp_path), "--epochs", "1"])
    popular = ast.literal_eval(re.findall(r"popular, all items (.*)", capsys.readouterr().out)[0])
    assert popular["mrr"] == pytest.approx((1 / 3 + 1 / 2) / 2, abs=1e-4)  # `a` outranks `e`.
