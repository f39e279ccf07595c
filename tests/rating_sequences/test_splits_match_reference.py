"""Every option against a plain implementation of the rules, written from the manual."""

import collections
import itertools
import json
import re
import tempfile
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rating_sequences.logs import examples_of, make_plan, write
from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import delimited
from tfds_ingest.rating_sequences import shelf, work
from tfds_ingest.rating_sequences.encode import encode_chunk
from tfds_ingest.rating_sequences.events import in_order
from tfds_ingest.rating_sequences.log import load
from tfds_ingest.rating_sequences.log.values import natural_order

SPLITS = ("train", "validation", "test")
Event = collections.namedtuple("Event", "user item rating time")


def natural(text):
    return re.sub(r"[0-9]+", lambda run: f"{int(run[0]):050}", text), text


def reference_filter(log, options):
    times = [[e.time for e in log if e.user == user] for user in {e.user for e in log}]
    turns = [b - a for own in times for a, b in itertools.pairwise(own)]
    fewest = 1 if any(turns) else 3
    turns = turns if any(turns) else [b.time - a.time for a, b in itertools.pairwise(log)]
    falls = sum(turn < 0 for turn in turns)
    is_newest_first = falls >= fewest and falls > 9 * sum(turn > 0 for turn in turns)
    log = sorted(log[::-1] if is_newest_first else log, key=lambda event: event.time)
    log = [e for e in log if options["min_rating"] is None or e.rating >= options["min_rating"]]
    if options["dedupe"] in ("first", "last"):
        places = collections.defaultdict(list)
        for place, event in enumerate(log):
            places[event.user, event.item].append(place)
        kept = {p[0] if options["dedupe"] == "first" else p[-1] for p in places.values()}
        log = [event for place, event in enumerate(log) if place in kept]
    while True:
        users = collections.Counter(event.user for event in log)
        items = collections.Counter(event.item for event in log)
        frequent = [
            event
            for event in log
            if users[event.user] >= options["min_user_events"]
            and items[event.item] >= options["min_item_events"]
        ]
        if options["filter"] == "once" or frequent == log:
            return frequent
        log = frequent


def reference_splits(events, log, options):
    """The split that each of one user's events would be a label of."""
    if "time" in options["split_by"]:
        times = [event.time for event in log]
        cuts = [options["validation_from"], options["test_from"]]
        cuts = [times[int(Fraction(str(c)) * len(times))] if c < 1 else c for c in cuts]
        return [("train", "validation", "test")[sum(e.time >= c for c in cuts)] for e in events]
    if options["split_by"] == "leave_one_out" and len(events) >= 3:
        return ["train"] * (len(events) - 2) + ["validation", "test"]
    return ["train"] * len(events)


def reference(log, options):
    log = reference_filter(log, options)
    number = {item: n for n, item in enumerate(sorted({e.item for e in log}, key=natural), 1)}
    result = collections.defaultdict(list)
    for user_number, user in enumerate(sorted({event.user for event in log}, key=natural)):
        events = [event for event in log if event.user == user]
        splits = reference_splits(events, log, options)
        for place, (label, split) in enumerate(zip(events, splits, strict=True)):
            window = options.get("window") if split == "train" else None
            later = splits[place + 1 :].count("train")
            if place == 0 or (later % (window or 1 if options["prefixes"] or window else 99)):
                continue
            is_last = split not in splits[place + 1 :]
            if options["split_by"] == "time_last" and split != "train" and not is_last:
                continue
            history = events[:place][-(window or options["max_length"] or place) :]
            result[split].append(
                {
                    "user": user_number,
                    "user_id": user,
                    "items": [number[event.item] for event in history],
                    "ratings": [event.rating for event in history],
                    "timestamps": [event.time for event in history],
                    "item_len": len(history),
                    "label": number[label.item],
                    "label_rating": label.rating,
                    "label_timestamp": label.time,
                }
            )
    seen = {item for e in result["train"] for item in [*e["items"], e["label"]]}
    if options["drop_cold_items"]:
        for split in ("validation", "test"):
            result[split] = [example for example in result[split] if example["label"] in seen]
    return {split: examples for split, examples in result.items() if examples}


@st.composite
def logs(draw):
    """Few ids and times, for many ties and repeats. A rating identifies its event."""
    users = st.sampled_from(["1", "2", "10", "ann", "Bo"])
    items = st.sampled_from(["7", "007", "10", "9", "a2", "a10", "b", "0"])
    rows = draw(st.lists(st.tuples(users, items, st.integers(1, 12)), min_size=8, max_size=45))
    ratings = draw(st.permutations(range(len(rows))))
    return [Event(u, i, r / 2, t) for (u, i, t), r in zip(rows, ratings, strict=True)]


OPTIONS = st.fixed_dictionaries(
    {
        "min_rating": st.sampled_from([None, 1, 2.5]),
        "dedupe": st.sampled_from(["repeats", "first", "last"]),
        "min_user_events": st.integers(1, 4),
        "min_item_events": st.integers(1, 3),
        "filter": st.sampled_from(["iterative", "once"]),
        "prefixes": st.booleans(),
        "window": st.sampled_from([None, None, 1, 2, 3]),
        "drop_cold_items": st.booleans(),
        "max_length": st.sampled_from([None, 1, 3]),
    }
)
CUTS = st.sampled_from([(0.8, 0.9), (0.3, 0.6), (0.5, 0.5), (4, 9), (6.5, 20), (0, 7)])


@pytest.mark.parametrize("split_by", ["leave_one_out", "time", "time_last", "none"])
@settings(max_examples=16)
@given(log=logs(), options=OPTIONS, cuts=CUTS, size=st.sampled_from([7, 25, 10**5]))
def test_examples_equal_the_reference(split_by, log, options, cuts, size):
    """With a small size, the log has many partitions, and most of them go to disk."""
    options = {**options, "split_by": split_by}
    if window := options["window"]:
        options |= {"prefixes": False, "max_length": options["max_length"] and window + 1}
    if "time" in split_by:
        options |= {"validation_from": cuts[0], "test_from": cuts[1]}
    expected = reference(log, options)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), log)
        kept = reference_filter(log, options)
        is_reversed = "time" in split_by and cuts == (0, 7) and kept and kept[0].time > 7
        if not expected or is_reversed:
            with pytest.raises(IngestError, match=r"after read|is later than"):
                make_plan(folder, **options)
            return
        with (
            mock.patch.object(delimited, "BLOCK_BYTES", 10 * size),
            mock.patch.multiple(load, CHUNK_EVENTS=size, PARTITION_EVENTS=size),
            mock.patch.object(shelf, "MEMORY_BYTES", 30 * size),
            mock.patch.object(work, "CHUNK_EVENTS", size),
        ):
            plan = make_plan(folder, **options)
    splits = examples_of(plan)
    assert splits == expected
    assert plan.stats["events"] == len(kept)
    assert plan.stats["examples"] == {s: len(expected.get(s, [])) for s in plan.splits}
    stored = {
        r for own in expected.values() for e in own for r in [*e["ratings"], e["label_rating"]]
    }
    assert (plan.used, plan.unused) == (len(stored), len(log) - len(stored))
    events = pl.read_parquet(plan.attachments["events.parquet"]).rows()
    users, items = (json.loads(plan.attachments[f"{role}_ids.json"]) for role in ("user", "item"))
    assert [(users[u], items[i], SPLITS[s]) for u, i, s in events] == [
        (user, event.item, split)
        for user in users
        for own in [[event for event in kept if event.user == user]]
        for event, split in zip(own, reference_splits(own, kept, options), strict=True)
    ]
    if window and split_by == "none":
        targets = [r for e in splits["train"] for r in [*e["ratings"][1:], e["label_rating"]]]
        assert len(targets) == len(set(targets)) == len(kept) - len({e.user for e in kept})

    for example in (example for examples in splits.values() for example in examples):
        assert example["label_rating"] not in example["ratings"]
    if "time" in split_by:
        trained_on = [
            t for e in splits.get("train", []) for t in [*e["timestamps"], e["label_timestamp"]]
        ]
        held_out = [e["label_timestamp"] for s in ("validation", "test") for e in splits.get(s, [])]
        assert max(trained_on, default=0) < min(held_out, default=99)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2))))
def test_events_of_any_time_are_sorted_and_ties_keep_their_order(pairs):
    users = np.array([user for user, _ in pairs], np.uint32)
    times = np.array([time for _, time in pairs], np.int64)
    events = in_order({"user": users, "time": times, "item": np.arange(len(pairs))}, np.zeros(1))
    assert events["item"].tolist() == sorted(range(len(pairs)), key=pairs.__getitem__)


@given(st.lists(st.text("0019a-é", min_size=1, max_size=30), min_size=1, unique=True))
def test_ids_sort_with_their_digits_as_numbers(ids):
    assert [ids[i] for i in natural_order(pl.Series(ids))] == sorted(ids, key=natural)


def test_no_work_item_holds_all_the_prefixes_of_a_long_history(tmp_path):
    write(tmp_path, [(1, item, 5, item) for item in range(2000)])
    plan = make_plan(tmp_path, prefixes=True, split_by="none")
    keys = []
    for item in plan.work:
        records = dict(encode_chunk(item, None))
        assert sum(map(len, records.values())) <= 2 * 20 * work.CHUNK_EVENTS
        keys += records
    assert keys == list(range(1, 2000))
