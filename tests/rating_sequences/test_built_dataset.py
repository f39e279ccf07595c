"""Real builds: reading, padding, the original ids and the classic export."""

import csv
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.helpers import CHECKOUT, DUMMY, UPDATE, build, read, report
from tests.rating_sequences.logs import write
from tfds_ingest import (
    RatingSequences,
    interactions,
    item_ids,
    item_table,
    pad_collate,
    padded_batch,
    user_ids,
)
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.export import export

LISTS = ("items", "ratings", "timestamps")


class RatingSequencesTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = RatingSequences
    EXAMPLE_DIR = DUMMY / "rating_sequences"
    SPLITS = {"train": 39, "validation": 16, "test": 10}


@pytest.fixture(scope="module")
def dummy(tmp_path_factory):
    source, data_dir = DUMMY / "rating_sequences", tmp_path_factory.mktemp("data")
    return build(RatingSequences, source, data_dir, split_by="leave_one_out")


@pytest.fixture(scope="module")
def dummy_log():
    """Each user's (film, rating, time), oldest first."""
    users = {}
    with (DUMMY / "rating_sequences/ratings.csv").open() as file:
        for user, film, rating, time in sorted(list(csv.reader(file))[1:], key=lambda r: r[3]):
            users.setdefault(user, []).append((film, float(rating), int(time)))
    return users


@pytest.fixture(scope="module")
def with_item_zero(tmp_path_factory):
    source = write(tmp_path_factory.mktemp("log"), [("a", i, 0, 0) for i in (5, 0, 0, 2**40)])
    options = {"reindex": False, "dedupe": "none", "prefixes": True, "split_by": "none"}
    data_dir = tmp_path_factory.mktemp("data")
    return build(RatingSequences, source, data_dir, file_format="array_record", **options)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    visits = [*(("u", n) for n in range(5)), ("v", 4), ("v", 0)]
    rows = [(user, "abcde"[n], ("view", "cart")[n % 2], n + 0.5) for user, n in visits]
    source = write(tmp_path_factory.mktemp("log"), rows, header=("user", "item", "event", "price"))
    write(source, zip("edcba", "EDCBA", strict=True), "catalogue.csv", ("item", "title"))
    options = {"fields": "event:class,price:float", "item_table": "catalogue.csv"}
    data_dir = tmp_path_factory.mktemp("data")
    return build(
        RatingSequences, source, data_dir, file_format="array_record", split_by="none", **options
    )


@pytest.mark.parametrize(("split", "at"), [("train", -3), ("validation", -2), ("test", -1)])
def test_loaded_examples_are_the_log(dummy, dummy_log, split, at):
    ids = item_ids(tfds.builder_from_directory(dummy.data_dir))
    assert ids == ["", *(str(film) for film in range(10, 301, 10))]
    examples = {example["user_id"].decode(): example for example in read(dummy, split)}
    assert examples.keys() == dummy_log.keys()
    for user, e in examples.items():
        history = zip(
            [ids[item] for item in e["items"]], e["ratings"], e["timestamps"], strict=True
        )
        assert list(history) == dummy_log[user][:at]
        assert user_ids(dummy)[e["user"]] == user
        assert e["item_len"] == len(dummy_log[user][:at])
        assert (ids[e["label"]], e["label_rating"], e["label_timestamp"]) == dummy_log[user][at]


@pytest.mark.parametrize(
    ("splits", "part"),
    [(("train",), slice(-2)), ("test", slice(-1, None)), (("train", "validation"), slice(-1))],
)
def test_interactions_count_the_events_of_their_splits(dummy, dummy_log, splits, part):
    users, items = user_ids(dummy), item_ids(dummy)
    expected = np.zeros((len(users), len(items)), np.float32)
    for user, events in dummy_log.items():
        for film, _, _ in events[part]:
            expected[users.index(user), items.index(film)] += 1
    found = interactions("rating_sequences/test", splits, dummy.data_dir_root)
    assert (found.format, found.indices.dtype) == ("csr", np.int32)
    np.testing.assert_array_equal(found.toarray(), expected, strict=True)


def test_interactions_count_an_event_once_however_many_examples_hold_it(with_item_zero):
    found = interactions(with_item_zero)
    assert found.shape == (1, 2**40 + 1)
    assert (found.indices.tolist(), found.data.tolist()) == ([0, 5, 2**40], [2, 1, 1])
    with pytest.raises(IngestError, match="`splits` accepts"):
        interactions(with_item_zero, ["val"])


def test_records_are_what_tfds_would_serialize(dummy):
    stored = StoredDataset(dummy.data_dir)
    for record, example in zip(stored.records("test"), stored.examples("test"), strict=True):
        stock = dummy.info.features.serialize_example(example)
        assert tf.train.Example.FromString(record) == tf.train.Example.FromString(stock)


def test_the_report_counts_rows(dummy, dummy_log):
    rows = sum(map(len, dummy_log.values()))
    inputs = {"found": rows + 1, "used": rows, "unused": 0, "ignored": 1, "bad": 0}
    assert report(dummy)["inputs"] == inputs


def test_too_many_bad_rows_fail_the_build(tmp_path):
    (tmp_path / "log").mkdir()
    source = write(tmp_path / "log", [(1, 1, 5, 1), (1, 2, 5, 2), (1, 3, "x", 3)])
    with pytest.raises(IngestError, match=r"(?s)log.csv:4") as error:
        build(RatingSequences, source, tmp_path / "data")
    assert "max_bad_fraction" in str(error.value)


def test_an_item_numbered_zero_is_not_masked(with_item_zero):
    examples = sorted(with_item_zero.as_data_source(split="train"), key=lambda e: e["item_len"])
    signature = with_item_zero.info.features.get_tensor_spec()
    ds = tf.data.Dataset.from_generator(lambda: examples, output_signature=signature)
    for batch in (pad_collate(examples), *tfds.as_numpy(padded_batch(ds, 3))):
        assert batch["items"].tolist() == [[5, 0, 0], [5, 0, 0], [5, 0, 0]]
        assert batch["item_mask"].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
        assert batch["label"].tolist() == [0, 0, 2**40]
    with pytest.raises(IngestError, match="original ids already"):
        item_ids(tfds.builder_from_directory(with_item_zero.data_dir))


def read_classic(path):
    def parse(record):
        context, steps = tf.io.parse_single_sequence_example(
            record,
            {name: tf.io.FixedLenFeature([], tf.int64) for name in ("item_len", "labels")},
            {name: tf.io.FixedLenSequenceFeature([], tf.int64) for name in ("items", "ratings")},
        )
        return {**context, **steps, "item_mask": tf.ones([context["item_len"]], tf.int32)}

    [batch] = tf.data.TFRecordDataset(str(path)).map(parse).padded_batch(100).as_numpy_iterator()
    order = np.argsort(-batch["item_len"], kind="stable")
    return {name: values[order].tolist() for name, values in batch.items()}


def test_export_gives_the_classic_batch(tmp_path):
    for name in ("log", "out"):
        (tmp_path / name).mkdir()
    (tmp_path / "log/s.jsonl").write_text(
        '{"items": [1, 2, 3, 4], "ratings": [5, 5, 5, 5]}\n'
        '{"items": [1, 2, 3], "ratings": [6, 6, 6]}'
    )
    builder = build(RatingSequences, tmp_path / "log", tmp_path / "data", split_by="none")
    export(StoredDataset(builder.data_dir), tmp_path / "out")
    assert read_classic(tmp_path / "out/train.tfrecord") == {
        "items": [[1, 2, 3, 4], [1, 2, 3, 0]],
        "ratings": [[5, 5, 5, 5], [6, 6, 6, 0]],
        "labels": [4, 3],
        "item_len": [4, 3],
        "item_mask": [[1, 1, 1, 1], [1, 1, 1, 0]],
    }


def test_export_restores_ids_and_needs_a_scale_for_half_stars(dummy, dummy_log, tmp_path):
    with pytest.raises(IngestError, match="--rating-scale"):
        export(StoredDataset(dummy.data_dir), tmp_path)
    export(StoredDataset(dummy.data_dir), tmp_path, rating_scale=2)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["test.tfrecord", "train.tfrecord", "validation.tfrecord"]
    batch = read_classic(tmp_path / "test.tfrecord")
    rows = zip(batch["items"], batch["ratings"], batch["item_len"], strict=True)
    exported = [list(zip(items, ratings, strict=True))[:n] for items, ratings, n in rows]
    expected = [[(int(film), 2 * stars) for film, stars, _ in log] for log in dummy_log.values()]
    assert sorted(exported) == sorted(expected)


def test_export_maps_ids_that_are_not_whole_numbers_and_writes_no_formula(tmp_path):
    for name in ("log", "out"):
        (tmp_path / name).mkdir()
    ratings = {'"b,c"': 3.7, "007": 0.1, "'x": 1, "=1+1": 1, "@SUM(1)": 1}
    write(tmp_path / "log", [(1, *rated, time) for time, rated in enumerate(ratings.items())])
    builder = build(RatingSequences, tmp_path / "log", tmp_path / "data", split_by="none")
    export(StoredDataset(builder.data_dir), tmp_path / "out", rating_scale=10)
    batch = read_classic(tmp_path / "out/train.tfrecord")
    assert (batch["items"], batch["ratings"]) == ([[5, 2, 1, 3, 4]], [[37, 1, 10, 10, 10]])
    mapping = (tmp_path / "out/item_ids.csv").read_text().splitlines()
    assert mapping == ["item,id", "1,''x", "2,007", "3,'=1+1", "4,'@SUM(1)", '5,"b,c"']
    ids = json.loads((tmp_path / "out/item_ids.json").read_text())
    assert ids == ["", "'x", "007", "=1+1", "@SUM(1)", "b,c"]


@pytest.mark.parametrize("side", ["right", "left"])
def test_both_helpers_pad_fields_and_give_targets(shop, side):
    source = tfds.data_source("rating_sequences/test", split="train", data_dir=shop.data_dir_root)
    examples = sorted(source, key=lambda example: example["user_id"])
    ds = tf.data.Dataset.from_generator(
        lambda: examples, output_signature=shop.info.features.get_tensor_spec()
    )
    collated = pad_collate(examples, 3, side, targets=True)
    [batch] = tfds.as_numpy(padded_batch(ds, 2, 3, side, targets=True))
    for name in batch.keys() | collated.keys():
        np.testing.assert_array_equal(batch[name], collated[name], strict=True)
    padded = {"items": [[2, 3, 4], [5]], "targets": [[3, 4, 5], [1]], "event": [[1, 2, 1], [2]]}
    for name, (long, short) in (padded | {"price": [[1.5, 2.5, 3.5], [4.5]]}).items():
        assert batch[name].tolist() == [long, [0, 0, *short] if side == "left" else [*short, 0, 0]]
    assert shop.info.features["label_event"].int2str(batch["label_event"][0]) == "view"


def test_the_item_table_is_found_by_name(shop, dummy):
    name, data_dir = "rating_sequences/test", shop.data_dir_root
    assert item_ids(name, data_dir) == ["", *"abcde"]
    assert item_table(name, data_dir)["title"].to_list() == [None, *"ABCDE"]
    with pytest.raises(IngestError, match="has no item table"):
        item_table(dummy)
    with pytest.raises(IngestError, match="rating_sequences/other"):
        item_ids("rating_sequences/other", data_dir)


def test_an_update_of_a_released_dataset_keeps_its_item_numbers_and_options(tmp_path):
    released = "data/rating_sequences/default/1.0.0"
    shutil.copytree(CHECKOUT / "tests/stored" / released, tmp_path / released)
    before = item_ids("rating_sequences", tmp_path / "data")
    with pytest.raises(IngestError, match="--update"):
        interactions("rating_sequences", data_dir=tmp_path / "data")
    source = shutil.copytree(DUMMY / "rating_sequences", tmp_path / "log")
    with (source / "ratings.csv").open("a") as file:
        file.write(f"new,1,5,1500000001\nnew,{before[7]},5,1500000002\n")
    builder = build(RatingSequences, source, tmp_path / "data", download_config=UPDATE)
    assert item_ids(builder) == [*before, "1"]
    [example] = (e for e in read(builder, "train") if e["user_id"] == b"new")
    assert (example["items"].tolist(), example["label"]) == ([len(before)], 7)
    options = report(builder)["options"]
    assert (options["split_by"], options["dedupe"]) == ("leave_one_out", "none")
    assert interactions(builder, "test").sum() == 40
