"""Records are read exactly, and any departure from the schema is bad input."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.youtube8m.shards import frames, video, write_shard
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.store.serializer import example
from tfds_ingest.errors import BadInput
from tfds_ingest.youtube8m.encoding import Expected, encode_shard
from tfds_ingest.youtube8m.options import Youtube8mConfig
from tfds_ingest.youtube8m.records import RELEASE_2018, Record

GOOD = {"video": video("good"), "frame": frames("good")}


def encode(folder, level, records):
    write_shard(folder / "train.tfrecord", records)
    work = Work("train.tfrecord", args=Expected(level, RELEASE_2018, 10, True, ()))
    return [example for _, example in encode_shard(work, Job(Youtube8mConfig(), str(folder)))]


def test_every_bit_of_a_float_is_kept():
    special = [0x7FA00001, 0xFFC00000, 0x80000000, 0x00000001, 0x7F800000]  # NaNs, -0, tiny, inf.
    bits = np.resize(np.array(special, "<u4"), 1024).tobytes()
    data = video("abcd").replace(np.full(1024, 0.5, "<f4").tobytes(), bits)
    assert Record(data, 0).vector("mean_rgb", 1024) == bits


@given(st.lists(st.binary(min_size=2, max_size=4), max_size=5))
def test_frames_are_read_if_and_only_if_all_have_the_size(values):
    record = Record(frames("abcd", rgb=values), 0)
    if all(len(value) == 3 for value in values):
        assert [bytes(row) for row in record.frames("rgb", 3)] == values
    else:
        with pytest.raises(BadInput):
            record.frames("rgb", 3)


@pytest.mark.parametrize(
    ("level", "record", "fault"),
    [
        ("video", b"\xff\xff", "is not a tf.train.Example"),
        ("video", example({"image": b"x"}), r"has neither `id` nor `video_id` \(its keys: image"),
        ("video", video(b"\xff"), "has an id that is not"),
        ("video", video("a\nb"), "has an id that is not"),
        ("video", video(7), "has `id` as int64_list"),
        ("video", video("abcd", [1.0]), "has `labels` as float_list"),
        ("video", video("abcd", mean_rgb=[0.5] * 1023), "has no `mean_rgb` of 1024 floats"),
        ("video", video("abcd", mean_audio=bytes(512)), "has no `mean_audio` of 128 floats"),
        ("frame", frames("abcd", audio=[bytes(127)]), "has no `audio` of 128 bytes"),
        ("frame", frames("abcd", audio=[bytes(128)] * 2), "has 1 frames of `rgb` but 2"),
        ("frame", frames("abcd", segment_labels=[1]), "has segment lists of different lengths"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_outside_the_schema_is_named_by_its_offset(tmp_path, level, record, fault):
    with pytest.raises(BadInput, match=f"at byte {len(GOOD[level]) + 16} {fault}"):
        encode(tmp_path, level, [GOOD[level], record])


@given(st.integers(0, 60), st.binary(min_size=1, max_size=3))
def test_a_garbled_record_gives_values_or_bad_input(start, garbage):
    data = frames("abcd", rgb=[b"abc"], audio=[b"d"])
    with contextlib.suppress(BadInput):
        record = Record(data[:start] + garbage + data[start + len(garbage) :], 0)
        assert record.id.isprintable()
        assert all(isinstance(label, int) for label in record.integers("labels"))
        assert record.frames("rgb", 3).shape[1:] == (3,)
