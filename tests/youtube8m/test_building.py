"""Built datasets hold what TensorFlow itself parses from the shards."""

import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.helpers import DUMMY, UPDATE, build, plan, read, records, report
from tests.youtube8m.shards import frames, video, write_shard
from tfds_ingest import IngestError, Youtube8m, Youtube8mFrames
from tfds_ingest.cli.main import main

PREFIXES = {"train": "train", "validation": "validate", "test": "test"}
INTEGERS = tf.io.RaggedFeature(tf.int64)


def shard_records(folder, split):
    return tf.data.TFRecordDataset(sorted(map(str, folder.glob(f"{PREFIXES[split]}*.tfrecord"))))


def parse_videos(folder, split, id_key="id"):
    schema = {
        id_key: tf.io.FixedLenFeature([], tf.string),
        "labels": INTEGERS,
        "mean_rgb": tf.io.FixedLenFeature([1024], tf.float32),
        "mean_audio": tf.io.FixedLenFeature([128], tf.float32),
    }
    parsed = shard_records(folder, split).map(lambda data: tf.io.parse_single_example(data, schema))
    return {example.pop(id_key): example for example in parsed.as_numpy_iterator()}


def parse_frames(folder, split):
    context = {
        "id": tf.io.FixedLenFeature([], tf.string),
        "labels": INTEGERS,
        "segment_labels": INTEGERS,
        "segment_start_times": INTEGERS,
        "segment_scores": tf.io.RaggedFeature(tf.float32),
    }
    lists = dict.fromkeys(["rgb", "audio"], tf.io.FixedLenSequenceFeature([], tf.string))
    videos = {}
    for data in shard_records(folder, split):
        values, steps = tf.io.parse_single_sequence_example(data, context, lists)
        values |= {key: tf.io.decode_raw(steps[key], tf.uint8) for key in lists}
        values["num_frames"] = tf.shape(steps["rgb"], tf.int64)[0]
        id = values.pop("id").numpy()
        videos[id] = {key: value.numpy() for key, value in values.items()}
    return videos


def assert_same_bits(examples, expected):
    assert sorted(example["id"] for example in examples) == sorted(expected)
    for example in examples:
        for key, wanted in expected[example["id"]].items():
            got = np.asarray(example[key], None if np.size(example[key]) else wanted.dtype)
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), key
            assert got.tobytes() == wanted.tobytes(), key


def youtube_ids(examples):
    return {example["id"].decode(): example["youtube_id"].decode() for example in examples}


def names_without_our_package(builder):
    program = (
        "import json, sys; sys.modules['tfds_ingest'] = None; import tensorflow_datasets as tfds;"
        "print(json.dumps(tfds.builder_from_directory(sys.argv[1]).info.features['labels'].names))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", program, builder.data_dir]))


def assert_serialized_as_tfds_would(builder):
    features = builder.info.features
    for split in records(builder).values():
        for record in split:
            again = features.serialize_example(tfds.as_numpy(features.deserialize_example(record)))
            assert tf.train.Example.FromString(record) == tf.train.Example.FromString(again)


def test_video_level(tmp_path):
    builder = build(Youtube8m, DUMMY / "youtube8m", tmp_path)
    examples = {split: read(builder, split) for split in PREFIXES}
    for split in PREFIXES:
        assert_same_bits(examples[split], parse_videos(DUMMY / "youtube8m", split))
    assert_serialized_as_tfds_would(builder)
    assert youtube_ids(examples["validation"]) == {"d2aa": "madeUp-0005", "f4aa": ""}
    stats = {"release": "2018", "videos": 7, "with_youtube_id": 5, "gone": 1, "repeated_ids": 0}
    assert (report(builder)["stats"], report(builder)["warnings"]) == (stats, [])


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_frame_level_and_segments(tmp_path, file_format):
    source = DUMMY / "youtube8m_frames"
    builder = build(Youtube8mFrames, source, tmp_path, file_format=file_format)
    for split in PREFIXES:
        is_tf = file_format == "tfrecord"
        examples = read(builder, split) if is_tf else list(builder.as_data_source(split))
        assert_same_bits(examples, parse_frames(source, split))
    assert_serialized_as_tfds_would(builder)


def test_segment_shards_build_with_the_segment_vocabulary(tmp_path):
    segments = {"segment_labels": [1831, 3], "segment_start_times": [0, 5]}
    rated = frames("aaaa", [3861, 3], segment_scores=[1.0, 0.0], **segments)
    write_shard(tmp_path / "in/validate0.tfrecord", [rated, frames("bbbb", rgb=[], audio=[])])
    (tmp_path / "in/vocabulary.csv").write_text("Index,Name\n3,Three\n1831,Last\n")
    builder = build(Youtube8mFrames, tmp_path / "in", tmp_path / "out")
    first, empty = sorted(read(builder, "validation"), key=lambda example: example["id"])
    assert first["labels"].tolist() == [3861, 3]
    name = builder.info.features["segment_labels"].int2str
    assert [name(label) for label in first["segment_labels"]] == ["Last", "Three"]
    assert (empty["num_frames"], empty["rgb"].shape) == (0, (0, 1024))


def test_a_record_of_both_levels_suits_both_builders(tmp_path):
    means = {"mean_rgb": [0.25] * 1024, "mean_audio": [0.0] * 128}
    record = frames("/videos/my clip.mp4", rgb=[bytes([7] * 1024)], **means)
    write_shard(tmp_path / "in/train0.tfrecord", [record])
    for builder_cls, key, value in ((Youtube8mFrames, "rgb", 7), (Youtube8m, "mean_rgb", 0.25)):
        (example,) = read(build(builder_cls, tmp_path / "in", tmp_path / "out"), "train")
        assert example[key].ravel().tolist() == [value] * 1024


def test_labels_from_frame_shards_dropping_the_unresolved_and_then_updating(tmp_path):
    source = shutil.copytree(DUMMY / "youtube8m_frames", tmp_path / "in")
    options = {"features": False, "drop_unresolved": True}
    builder = build(Youtube8m, source, tmp_path / "out", **options)
    examples = read(builder, "train")
    assert set(examples[0]) == {"id", "youtube_id", "labels"}
    found = {"aaAA": "madeUp-0001", "aaaa": "madeUp_0002", "c1aa": "madeUp-0004"}
    assert youtube_ids(examples) == found
    (source / "more").mkdir()
    (source / "more/youtube_ids.csv").write_text("id,youtube_id\nb0aa,madeUp-0003\n")
    with pytest.raises(IngestError, match=r"youtube_ids\.csv"):
        build(Youtube8m, source, tmp_path / "out", **options)
    builder = build(Youtube8m, source, tmp_path / "out", download_config=UPDATE, **options)
    assert youtube_ids(read(builder, "train")) == found | {"b0aa": "madeUp-0003"}


def test_the_2017_release_has_real_ids_except_in_test(tmp_path):
    write_shard(tmp_path / "in/traina0.tfrecord", [video("madeUp-0001", [4715], "video_id")])
    write_shard(tmp_path / "in/testa0.tfrecord", [video("100000007", [], "video_id")])
    builder = build(Youtube8m, tmp_path / "in", tmp_path / "out")
    examples = read(builder, "train+test")
    assert youtube_ids(examples) == {"madeUp-0001": "madeUp-0001", "100000007": ""}
    assert sorted(example["labels"].tolist() for example in examples) == [[], [4715]]


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    source = tmp_path_factory.mktemp("messy")
    (source / "vocabulary.csv").write_text("Index,Name\n0,Same\n1,\n2,Same\n3,\n4,Last\n")
    write_shard(source / "train0.tfrecord", map(video, ["aaaa", "bbbb", "aaaa", "AAAA"]))
    write_shard(source / "validate0.tfrecord", [video("bbbb")])
    whole = write_shard(source / "train1.tfrecord", map(video, ["lost", "lose"])).read_bytes()
    (source / "train1.tfrecord").write_bytes(whole[:-100])
    (source / "train2.tfrecord").write_bytes(whole[:-100] + b"?" + whole[-99:])
    (source / "test0.tfrecord").touch()
    return build(
        Youtube8m, source, tmp_path_factory.mktemp("out"), max_bad_fraction=1, keep_repeats=True
    )


def test_a_damaged_shard_is_named_with_its_offset_and_gives_no_records(messy):
    second = len(video("lost")) + 16
    reasons = {bad["source"]: bad["reason"] for bad in report(messy)["bad"]}
    assert f"at byte {second} is cut short" in reasons.pop("train1.tfrecord")
    assert f"at byte {second} is damaged" in reasons.pop("train2.tfrecord")
    assert reasons == {"test0.tfrecord": "the file is empty"}
    ids = sorted(example["id"] for example in read(messy, "train"))
    assert ids == [b"AAAA", b"aaaa", b"aaaa", b"bbbb"]


def test_repeated_ids_stop_until_they_are_asked_for(tmp_path, capsys):
    for name in ("train0", "validate0"):
        write_shard(tmp_path / f"in/{name}.tfrecord", [video("bbbb"), video(name[:4])])
    message = r"1 id.* bbbb in train0\.tfrecord, validate0\.tfrecord.*`keep_repeats`"
    with pytest.raises(IngestError, match=message):
        build(Youtube8m, tmp_path / "in", tmp_path / "out", name="own")
    assert main(["check", "youtube8m", str(tmp_path / "in")]) == 1
    assert re.search(message, capsys.readouterr().err)
    kept = report(
        build(Youtube8m, tmp_path / "in", tmp_path / "out", name="own", keep_repeats=True)
    )
    assert (kept["splits"], kept["stats"]["repeated_ids"]) == ({"train": 2, "validation": 2}, 1)


def test_a_shard_that_is_there_twice_stops_the_plan(tmp_path):
    for name, id in ("train0", "aaaa"), ("train1", "bbbb"), ("again/train0", "aaaa"):
        write_shard(tmp_path / f"{name}.tfrecord", [video(id)])
    (tmp_path / "test0.tfrecord").write_text("<html>")
    (tmp_path / "test1.tfrecord").write_text("<html>")
    with pytest.raises(IngestError, match=r"1 shard.*train0\S+ equals \S*train0.*`keep_repeats`"):
        plan(Youtube8m, tmp_path)
    assert len(plan(Youtube8m, tmp_path, keep_repeats=True).work) == 5


def test_tables_in_another_encoding_stop_until_it_is_named(tmp_path):
    write_shard(tmp_path / "in/train0.tfrecord", [video("aaaa", [1])])
    (tmp_path / "in/vocabulary.csv").write_bytes("Index,Name\n0,猫\n1,犬\n".encode("shift_jis"))
    ids = "id,youtube_id,題\naaaa,madeUp-0001,犬\n"
    (tmp_path / "in/youtube_ids.csv").write_bytes(ids.encode("shift_jis"))
    with pytest.raises(IngestError, match=r"vocabulary\.csv.*`encoding`"):
        build(Youtube8m, tmp_path / "in", tmp_path / "out")
    builder = build(Youtube8m, tmp_path / "in", tmp_path / "out", encoding="shift_jis")
    assert builder.info.features["labels"].names == ["猫", "犬"]
    assert youtube_ids(read(builder, "train")) == {"aaaa": "madeUp-0001"}


def test_empty_and_repeated_names_keep_their_places_after_reloading(messy):
    names = ["Same", "unnamed (1)", "Same (2)", "unnamed (3)", "Last"]
    assert names_without_our_package(messy) == names
    own = json.loads((messy.data_path / "vocabulary.json").read_text())
    assert own == {"0": "Same", "1": "", "2": "Same", "3": "", "4": "Last"}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (video("bbbb", [0, 2]), r"bbbb in train1\.tfrecord has the label 2, .*the other release"),
        (video("bbbb", [-1]), "has the label -1"),
        (frames("bbbb"), r"train1\.tfrecord is a frame-level shard"),
    ],
    ids=["high label", "negative label", "level"],
)
def test_a_mistake_in_a_later_shard_cannot_be_skipped(tmp_path, record, message):
    write_shard(tmp_path / "in/train0.tfrecord", [video("aaaa")])
    write_shard(tmp_path / "in/train1.tfrecord", [record])
    (tmp_path / "in/vocabulary.csv").write_text("Index,Name\n0,Zero\n1,One\n")
    with pytest.raises(IngestError, match=message):
        build(Youtube8m, tmp_path / "in", tmp_path / "out", max_bad_fraction=1)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.real_data
def test_real_2018_shards(real_data, tmp_path):
    source = real_data / "youtube8m/v2"
    builder = build(Youtube8m, source, tmp_path)
    examples = read(builder, "validation")
    assert len(examples) == 889
    assert_same_bits(examples, parse_videos(source, "validation"))
    found = {id: value for id, value in youtube_ids(examples).items() if value}
    assert len(found) == 840
    assert found.items() <= {tuple(row.values()) for row in read_csv(source / "youtube_ids.csv")}
    rows = read_csv(source / "vocabulary.csv")
    names = names_without_our_package(builder)
    assert (len(names), names[0], names[2]) == (3862, "Game", "Vehicle")
    assert names == [row["Name"].strip() or f"unnamed ({row['Index']})" for row in rows]


@pytest.mark.real_data
def test_real_2017_shards(real_data, tmp_path):
    source = real_data / "youtube8m/v1"
    builder = build(Youtube8m, source, tmp_path)
    assert report(builder)["splits"] == {"validation": 368, "test": 163}
    assert report(builder)["stats"]["with_youtube_id"] == 368
    for split in ["validation", "test"]:
        assert_same_bits(read(builder, split), parse_videos(source, split, "video_id"))


@pytest.mark.real_data
def test_real_segment_vocabulary(real_data, tmp_path):
    write_shard(tmp_path / "validate0.tfrecord", [frames("aaaa")])
    rows = read_csv(
        shutil.copy(real_data / "youtube8m/segment_vocabulary.csv", tmp_path / "vocabulary.csv")
    )
    classes = plan(Youtube8mFrames, tmp_path).classes
    assert len(rows) == 1000
    assert [classes[int(row["Index"])] for row in rows] == [row["Name"].strip() for row in rows]
