import json

import pytest

from tests.rating_sequences.logs import advice, examples_of, make_plan, read_events
from tfds_ingest import IngestError

pytestmark = pytest.mark.real_data
FIVE = {"min_user_events": 5, "min_item_events": 5}


@pytest.mark.parametrize(
    ("folder", "options", "counts"),
    [
        ("ml-latest-small", {}, (610, 9_724, 100_836)),
        ("ml-latest-small", FIVE, (610, 3_650, 90_274)),
        ("amazon_games", {}, (31_013, 23_715, 287_107)),
        ("amazon_games", {**FIVE, "filter": "once"}, (29_322, 12_111, 255_362)),
        ("amazon_games", FIVE, (24_303, 10_672, 231_780)),
    ],
)
def test_users_items_and_events(real_data, folder, options, counts):
    plan = make_plan(real_data / "ratings" / folder, **options)
    assert tuple(plan.stats[name] for name in ("users", "items", "events")) == counts
    assert plan.bad == []


def test_movielens_labels_and_ties(real_data):
    plan = make_plan(real_data / "ratings/ml-latest-small", split_by="leave_one_out")
    ids = json.loads(plan.attachments["item_ids.json"])
    labels = {
        split: ids[example["label"]]
        for split, examples in examples_of(plan).items()
        for example in examples
        if example["user_id"] == "1"
    }
    assert labels == {"test": "2492", "validation": "2012", "train": "2478"}
    assert plan.stats["tied_users"] == 94


def test_no_movielens_test_label_is_older_than_a_training_one(real_data):
    examples = examples_of(make_plan(real_data / "ratings/ml-latest-small"))
    train, test = ([e["label_timestamp"] for e in examples[split]] for split in ("train", "test"))
    assert max(train) < min(test)


def test_amazon_users_with_a_test_example(real_data):
    assert make_plan(real_data / "ratings/amazon_games").examples["test"] == 30_901


SESSIONS = {"columns": {"user": "session_id", "timestamp": "eventdate,timeframe"}}


@pytest.mark.parametrize(
    ("folder", "options", "counts"),
    [
        ("lastfm_sequences", {}, (1_090, 3_646, 52_551)),
        ("lastfm_tags", {}, (19, 645, 2_000)),
        ("otto", {}, (20, 510, 862)),
        ("amazon2018_csv", {"columns": "item,user,rating,timestamp"}, (535, 22, 546)),
        ("diginetica", SESSIONS, (2_986, 7_139, 12_391)),
    ],
)
def test_other_layouts(real_data, folder, options, counts):
    if options:
        with pytest.raises(IngestError) as error:
            make_plan(real_data / "ratings" / folder)
        assert options in advice(error.value)
    plan = make_plan(real_data / "ratings" / folder, **options)
    assert tuple(plan.stats[name] for name in ("users", "items", "events")) == counts
    assert plan.bad == []


def test_the_order_of_a_diginetica_session(real_data):
    events, _ = read_events(real_data / "ratings/diginetica", **SESSIONS)
    items = [9654, 33043, 32118, 12352, 35077, 36118, 81766, 129055, 31331, 32627]
    assert [int(item) for user, item, _, _ in events if user == "1"] == items
