import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import VideoFolder
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.video_folder.export import export

SOURCE = helpers.DUMMY / "video_folder"


class TestVideoFolder(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = VideoFolder
    EXAMPLE_DIR = SOURCE
    SPLITS = {"train": 4, "validation": 2, "test": 1}


@pytest.mark.parametrize("storage", ["jpeg", "h264"])
def test_one_worker_and_two_give_identical_records(tmp_path, monkeypatch, storage):
    one = helpers.build(VideoFolder, SOURCE, tmp_path / "one", storage=storage)
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "2")
    two = helpers.build(VideoFolder, SOURCE, tmp_path / "two", storage=storage)
    assert helpers.records(one) == helpers.records(two)
    assert helpers.report(one) == helpers.report(two)


def test_stock_readers_give_the_bytes_of_an_mp4(tmp_path):
    built = helpers.build(VideoFolder, SOURCE, tmp_path / "a", storage="h264")
    (loaded,) = helpers.read(built, "test")
    helpers.build(VideoFolder, SOURCE, tmp_path / "b", storage="h264", file_format="array_record")
    (indexed,) = tfds.data_source("video_folder/test", split="test", data_dir=tmp_path / "b")
    assert loaded["video"] == indexed["video"]
    shape = loaded["num_frames"], loaded["height"], loaded["width"], 3
    assert clips.pixels(loaded).shape == shape


def test_the_classic_export_is_sequence_examples_of_the_stored_frames(tmp_path):
    dataset = StoredDataset(helpers.build(VideoFolder, SOURCE, tmp_path / "data").data_dir)
    (out := tmp_path / "out").mkdir()
    sizes = [sum(map(len, video["video"])) for video in dataset.examples("train")]
    export(dataset, out, max_shard_bytes=sum(sizes[:3]))
    assert sorted(str(path.relative_to(out)) for path in out.glob("*/*")) == [
        "test/0-shard0.tfrecord",
        "train/0-shard0.tfrecord",
        "train/0-shard1.tfrecord",
        "val/0-shard0.tfrecord",
    ]
    numbers = ("label", "temporal", "height", "width", "depth")
    context = {key: tf.io.FixedLenFeature([], tf.int64) for key in numbers}
    context["filename"] = tf.io.FixedLenFeature([], tf.string)
    frames = {"video_frames": tf.io.FixedLenSequenceFeature([], tf.string)}
    shards = [list(tf.data.TFRecordDataset(out / f"train/0-shard{k}.tfrecord")) for k in (0, 1)]
    assert [len(shard) for shard in shards] == [3, 1]
    parsed = [tf.io.parse_single_sequence_example(r, context, frames) for s in shards for r in s]
    by_name = {values["filename"].numpy(): (values, lists) for values, lists in parsed}
    values, lists = by_name[b"down/4"]
    assert [int(values[key]) for key in numbers] == [1, 18, 48, 64, 3]
    originals = [(SOURCE / f"down/4/{number}.jpg").read_bytes() for number in range(1, 19)]
    assert list(lists["video_frames"].numpy()) == originals


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("folder", "classes", "bad", "frames"),
    [
        ("", 5, 0, {"train": [72, 123, 240, 251, 303], "validation": [25, 332], "test": [48, 52]}),
        ("ucf101", 101, 13_317, {"train": [240, 251], "test": [141]}),
        ("hmdb51", 51, 5_098, {"train": [72], "test": [48]}),
        ("kinetics", 400, 19_904, {"validation": [303, 332]}),
        ("odd", 0, 1, {"train": [3, 3, 25, 30, 40, 46, 52, 125, 300]}),
    ],
)
def test_real_clips_give_their_known_frame_counts(
    real_data, tmp_path, folder, classes, bad, frames
):
    builder = helpers.build(VideoFolder, real_data / "video" / folder, tmp_path, max_bad_fraction=1)
    stored = StoredDataset(builder.data_dir)
    assert frames == {
        s: sorted(len(v["video"]) for v in stored.examples(s)) for s in stored.info.splits
    }
    assert stored.info.features["label"].num_classes == classes
    assert stored.report["inputs"]["bad"] == bad
