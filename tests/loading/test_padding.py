"""The Loader, `pad_collate` and `padded_batch` pad alike, and as a plain loop does."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import helpers
from tfds_ingest import (
    Dataset,
    IngestError,
    Loader,
    RatingSequences,
    Youtube8mFrames,
    pad_collate,
    padded_batch,
)

HISTORIES = ("items", "ratings", "timestamps", "price")


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Histories of 1 to 9 events, in which 0 is an item, and YouTube-8M's frames."""
    log, data_dir = tmp_path_factory.mktemp("log"), tmp_path_factory.mktemp("data")
    rows = [f"{u},{(u * t) % 5},{t % 4 + 1},{t},{t + 0.5}" for u in range(9) for t in range(u + 2)]
    (log / "log.csv").write_text("\n".join(["user,item,rating,timestamp,price", *rows]))
    options = {"fields": "price:float", "split_by": "none", "reindex": False}
    helpers.build(RatingSequences, log, data_dir, **options)
    helpers.build(Youtube8mFrames, helpers.DUMMY / "youtube8m_frames", data_dir)
    return data_dir


def three_ways(data, **options):
    """One batch of all the examples."""
    examples = list(data)
    ds = tf.data.Dataset.from_generator(
        lambda: examples, output_signature=data.info.features.get_tensor_spec()
    )
    in_graph = padded_batch(ds, len(data), **options)
    mask = "item_mask" if "items" in examples[0] else "frame_mask"
    assert in_graph.element_spec[mask].shape.as_list() == [None, options["max_length"]]
    loader = Loader(data, len(data), workers=0, **options)
    return [*loader, pad_collate(examples, **options), *tfds.as_numpy(in_graph)]


def assert_padded(found, rows, max_length, side):
    width = max_length or max(map(len, rows))
    wanted = np.zeros((len(rows), width, *rows[0].shape[1:]), rows[0].dtype)
    for own, row in zip(wanted, rows, strict=True):
        own[slice(len(row)) if side == "right" else slice(width - len(row), None)] = row
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("max_length", [None, 4, 12])
def test_histories_keep_their_latest_events(data_dir, side, max_length):
    data = Dataset("rating_sequences/test", "train", data_dir=data_dir, cache=side == "left")
    assert any(0 in example["items"] for example in data)
    wanted = {key: [own[key][-(max_length or 99) :] for own in data] for key in HISTORIES}
    wanted["item_mask"] = [np.ones(len(own), np.int32) for own in wanted["items"]]
    wanted["targets"] = [
        np.append(own[1:], example["label"])
        for own, example in zip(wanted["items"], data, strict=True)
    ]
    for batch in three_ways(data, max_length=max_length, side=side, targets=True):
        for key, rows in wanted.items():
            assert_padded(batch[key], rows, max_length, side)
        assert batch["item_len"].tolist() == list(map(len, wanted["items"]))
        assert batch["label"].tolist() == data.table["label"].to_list()


@pytest.mark.parametrize(("max_length", "side"), [(None, "left"), (2, "right"), (300, "right")])
def test_frames_keep_their_start(data_dir, max_length, side):
    data = Dataset("youtube8m_frames", "train", data_dir=data_dir)
    wanted = {key: [own[key][:max_length] for own in data] for key in ("rgb", "audio")}
    wanted["frame_mask"] = [np.ones(len(own), np.int32) for own in wanted["rgb"]]
    for batch in three_ways(data, max_length=max_length, side=side):
        for key, rows in wanted.items():
            assert_padded(batch[key], rows, max_length, side)
        assert batch["num_frames"].tolist() == list(map(len, wanted["rgb"]))
        labels = [own[own >= 0].tolist() for own in batch["labels"]]
        assert labels == data.table["labels"].to_list()


def test_buckets_hold_similar_lengths(data_dir):
    ds = tfds.load("rating_sequences/test", split="train", data_dir=data_dir)
    batches = list(tfds.as_numpy(padded_batch(ds, 8, 7, "left", bucket_boundaries=[3, 6])))
    lengths = sorted(sorted(batch["item_len"].tolist()) for batch in batches)
    assert lengths == [[1, 2], [3, 4, 5], [6, 7, 7, 7]]
    for batch in batches:
        assert batch["items"].shape[1] == batch["item_len"].max()
        assert batch["item_mask"][:, -1].all()


def test_histories_are_padded_after_a_transform(data_dir):
    def shortened(example, rng):
        return example | {"items": example["items"][:2]}

    data = Dataset("rating_sequences/test", "train", data_dir=data_dir)
    [batch] = Loader(data, 9, workers=0, transform=shortened, features=["items"])
    assert sorted(batch["item_mask"].sum(1)) == [1, *[2] * 8]
    with pytest.raises(IngestError, match="differ in length"):
        list(Loader(data, 9, workers=0, transform=shortened))


@pytest.mark.parametrize("side", ["right", "left"])
def test_padded_batch_refuses_histories_that_differ_in_length(data_dir, side):
    ds = tfds.load("rating_sequences/test", split="train", data_dir=data_dir)
    ds = ds.map(lambda example: example | {"items": example["items"][-2:]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ in length"):
        list(padded_batch(ds, 9, 2, side))


@pytest.mark.parametrize("pooled", [["rgb"], ["rgb", "audio"]])
def test_pooled_frames_are_not_taken_for_a_sequence(data_dir, pooled):
    def pool(example, rng=None):
        return example | {name: example[name].mean(0) for name in pooled}

    data = Dataset("youtube8m_frames", "train", data_dir=data_dir)
    examples = list(map(pool, data))
    [loaded] = Loader(data, len(data), workers=0, max_length=300, transform=pool)
    for batch in loaded, pad_collate(examples, 300):
        np.testing.assert_array_equal(batch["rgb"], [own["rgb"] for own in examples], strict=True)
        assert batch["num_frames"].tolist() == data.table["num_frames"].to_list()
        assert ("frame_mask" in batch) == ("audio" not in pooled)


def test_padding_refuses_what_it_cannot_batch(data_dir):
    builder = tfds.builder("rating_sequences/test", data_dir=data_dir)
    with pytest.raises(IngestError, match="as_supervised"):
        padded_batch(builder.as_dataset(split="train", as_supervised=True), 2)
    with pytest.raises(IngestError, match="unbatched"):
        padded_batch(builder.as_dataset(split="train", batch_size=2), 2)
    with pytest.raises(IngestError, match="`side`"):
        pad_collate([{"items": [1]}], side="top")
