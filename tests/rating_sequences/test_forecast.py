"""A large log that cannot fit is refused as its reading starts, and one that may fit is not."""

import collections
import gzip
import random
import re
import shutil

import polars as pl
import pyarrow as pa
import pytest

from tests import helpers
from tfds_ingest import IngestError, RatingSequences
from tfds_ingest.formats import text
from tfds_ingest.rating_sequences import filters, forecast, shelf
from tfds_ingest.rating_sequences.filters import apply_filters

USERS, EACH = 1000, 400


class Read(Exception):
    """The build read the whole log."""


@pytest.fixture(scope="module")
def log():
    draw = random.Random(0)
    rows = [
        (1000 + user, draw.randrange(1000, 9999), draw.randrange(10**9, 2 * 10**9))
        for user in range(USERS)
        for _ in range(EACH)
    ]
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def save(log, folder, name):
    folder.mkdir()
    path = folder / name
    if name == "parts":
        for number, part in enumerate(log.iter_slices(len(log) // 8)):
            part.write_csv(folder / f"part-{number}.csv")
        log.head(0).write_csv(folder / "part-8.csv")
    elif name == "lists.jsonl":
        log.group_by("user").agg(items="item").write_ndjson(path)
    elif name.endswith(".gz"):
        path.write_bytes(gzip.compress(log.write_csv().encode(), 1))
    elif name.endswith(".zst"):
        path.write_bytes(pa.compress(log.write_csv().encode(), "zstd", asbytes=True))
    else:
        writers = {".csv": log.write_csv, ".jsonl": log.write_ndjson, ".parquet": log.write_parquet}
        writers[path.suffix](path)
    return folder


def with_free_space(monkeypatch, free):
    def stop(*args):
        raise Read

    monkeypatch.setattr(forecast, "_LARGE_BYTES", 0)
    monkeypatch.setattr(filters, "apply_filters", stop)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("u", "free")(free))


@pytest.mark.parametrize(
    "name", ["a.csv", "a.csv.gz", "a.csv.zst", "a.jsonl", "a.parquet", "lists.jsonl", "parts"]
)
def test_the_events_are_counted_from_the_start_of_any_format(
    log, tmp_path, data_dir, monkeypatch, name
):
    source = save(log, tmp_path / "source", name)
    with_free_space(monkeypatch, 1_000_000)
    monkeypatch.setattr(text, "_GUESS_BYTES", 6 << 20 if name.endswith(".zst") else 1 << 21)
    message = r"about 0\.4 million events.* at least (\S+) MB .* 1\.0 MB is free.*`max_length`"
    with pytest.raises(IngestError, match=message) as refusal:
        helpers.build(RatingSequences, source, data_dir)
    # Three splits hold each event's 20 bytes, and a dataset this small is held twice at the peak.
    needed = float(re.search(message, str(refusal.value))[1]) * 1e6
    assert needed == pytest.approx(2 * 3 * 20 * USERS * EACH, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 5},
        {"min_item_events": 60},
        {"dedupe": "last"},
        {"where": "item < 1010"},
        {"file_format": "array_record"},
    ],
)
def test_what_may_shrink_the_records_leaves_the_verdict_to_the_plan(
    log, tmp_path, data_dir, monkeypatch, options
):
    with_free_space(monkeypatch, 1_000_000)
    with pytest.raises(Read):
        helpers.build(RatingSequences, save(log, tmp_path / "s", "a.csv"), data_dir, **options)


def test_users_with_one_event_need_no_room(log, tmp_path, data_dir, monkeypatch):
    lone = log.with_columns(user=pl.int_range(pl.len()).clip(lower_bound=100))
    with_free_space(monkeypatch, 10_000_000)
    monkeypatch.setattr(filters, "apply_filters", apply_filters)
    builder = helpers.build(RatingSequences, save(lone, tmp_path / "s", "a.csv"), data_dir)
    assert builder.info.splits["test"].num_examples == 1


def test_events_that_memory_cannot_hold_need_room_whatever_is_kept(
    log, tmp_path, data_dir, monkeypatch
):
    source = save(log, tmp_path / "source", "a.csv")
    with_free_space(monkeypatch, 1_000_000)
    monkeypatch.setattr(shelf, "MEMORY_BYTES", 0)
    with pytest.raises(IngestError, match=r"at least 6\.4 MB"):
        helpers.build(RatingSequences, source, data_dir, max_length=5)
    monkeypatch.setenv("TFDS_INGEST_IGNORE_SPACE", "1")
    with pytest.raises(Read):
        helpers.build(RatingSequences, source, data_dir, max_length=5)


@pytest.mark.parametrize(("options", "megabytes"), [({}, 24), ({"max_length": 5}, 2.4)])
def test_the_events_that_filters_keep_need_room_before_they_are_written(
    log, tmp_path, data_dir, monkeypatch, options, megabytes
):
    source = save(log, tmp_path / "source", "a.csv")
    with_free_space(monkeypatch, 1_000_000)
    monkeypatch.setattr(filters, "apply_filters", apply_filters)
    monkeypatch.setattr(shelf.Shelf, "write", None)
    with pytest.raises(IngestError, match=rf"0\.2 million events.* at least {megabytes}(\.0)? MB"):
        helpers.build(RatingSequences, source, data_dir, where="user < 1500", **options)
