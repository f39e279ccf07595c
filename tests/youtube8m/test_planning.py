"""What is decided, or refused, before any shard is encoded."""

import json

import pytest

from tests.helpers import plan
from tests.youtube8m.shards import frames, video, write_shard
from tfds_ingest import IngestError, Youtube8m, Youtube8mFrames

VOCABULARY = 'Index,Count,Name\n1,5,"Tea, iced"\n0,9,Café\n2,1,\n'
NAMES = ["Café", "Tea, iced", ""]


@pytest.fixture
def source(tmp_path):
    write_shard(tmp_path / "train0.tfrecord", [video("aaaa")])
    return tmp_path


def numbered(count):
    return "Index,Name\n" + "".join(f"{index},name {index}\n" for index in range(count))


def test_splits_come_from_file_names_at_any_depth(source):
    for name in ["a/b/validate7.tfrecord", "train/TESTx.TFRECORD"]:
        write_shard(source / name, [video(name)])
    (source / "._train0.tfrecord").write_bytes(b"junk")
    (source / "2_video_train_download_plan.json").write_text("{}")
    planned = plan(Youtube8m, source)
    assert {work.name: work.split for work in planned.work} == {
        "train0.tfrecord": "train",
        "a/b/validate7.tfrecord": "validation",
        "train/TESTx.TFRECORD": "test",
    }


def test_a_shard_of_no_split_stops_until_it_is_renamed(source):
    stray = write_shard(source / "other.tfrecord", [video("bbbb")])
    with pytest.raises(IngestError, match=r"split of other\.tfrecord is unknown"):
        plan(Youtube8m, source)
    stray.rename(source / "val_other.tfrecord")
    assert [work.split for work in plan(Youtube8m, source).work] == ["train", "validation"]


def test_a_folder_without_shards_shows_what_is_accepted(tmp_path):
    (tmp_path / "vocabulary.csv").write_text(VOCABULARY)
    with pytest.raises(IngestError, match=r"(?s)vocabulary\.csv.*train\*\.tfrecord"):
        plan(Youtube8m, tmp_path)


def test_a_folder_of_error_pages_names_the_first(tmp_path):
    (tmp_path / "train0.tfrecord").write_text("<html>Service unavailable</html>")
    with pytest.raises(IngestError, match=r"train0\.tfrecord: the record at byte 0"):
        plan(Youtube8m, tmp_path)


def test_the_wrong_level_names_the_keys_and_the_builder(source):
    with pytest.raises(IngestError, match=r"id, labels, mean_audio, mean_rgb.*Build youtube8m "):
        plan(Youtube8mFrames, source)
    write_shard(source / "z/train0.tfrecord", [frames("aaaa")])
    with pytest.raises(IngestError, match=r"audio, id, labels, rgb.*Build youtube8m_frames"):
        plan(Youtube8m, source)
    assert len(plan(Youtube8m, source, name="labels").work) == 2


def test_two_releases_are_not_mixed(source):
    write_shard(source / "old/traina0.tfrecord", [video("madeUp-0001", id_key="video_id")])
    with pytest.raises(IngestError, match=r"traina0\.tfrecord is of the 2017 release"):
        plan(Youtube8m, source)


@pytest.mark.parametrize(("id_key", "own", "other"), [("id", 3862, 4716), ("video_id", 4716, 3862)])
def test_each_release_has_its_own_classes(source, id_key, own, other):
    write_shard(source / "train0.tfrecord", [video("aaaa", id_key=id_key)])
    assert plan(Youtube8m, source).classes == [str(index) for index in range(own)]
    (source / "vocabulary.csv").write_text(numbered(other))
    with pytest.raises(IngestError, match=f"has the {other:,} classes of the 201. release"):
        plan(Youtube8m, source)


@pytest.mark.parametrize(
    "content",
    [
        VOCABULARY.encode(),
        VOCABULARY.replace("\n", "\r\n").encode(),
        VOCABULARY.encode("utf-16"),
        "Classes\n\nNAME;index\nTea, iced;1,0\nCafé;0.0\n;2\n".encode("utf-8-sig"),
    ],
)
def test_names_go_by_index_however_the_file_was_saved(source, content):
    (source / "Vocabulary.CSV").write_bytes(content)
    planned = plan(Youtube8m, source)
    assert (planned.classes, planned.bad, planned.remarks) == (NAMES, [], [])


def test_sparse_indices_keep_their_values(source):
    (source / "segment_vocabulary.csv").write_text('Index,Name\n3,Three\n"1,831",Last\n')
    planned = plan(Youtube8m, source)
    assert planned.classes[2:5] == ["2", "Three", "4"]
    assert (planned.classes[1831], len(planned.classes)) == ("Last", 3862)
    assert json.loads(planned.attachments["vocabulary.json"]) == {"3": "Three", "1831": "Last"}
    (source / "vocabulary.csv").write_text(VOCABULARY)
    assert plan(Youtube8m, source).classes == NAMES


def test_malformed_rows_are_named_with_file_and_line(source):
    (source / "vocabulary.csv").write_text(VOCABULARY + "-1,0,Minus\n3\n")
    (source / "youtube_ids.csv").write_text("id,youtube_id\naaaa,short\n")
    planned = plan(Youtube8m, source)
    assert [bad.source for bad in planned.bad] == ["vocabulary.csv:5", "vocabulary.csv:6"]
    assert "youtube_ids.csv:2" in planned.remarks[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VOCABULARY + "1,0,Other\n", r"vocabulary\.csv:5 calls index 1 'Other'"),
        (VOCABULARY + "99999999999,0,Far\n", r"vocabulary\.csv:5 needs .* the limit is 1,000,000"),
        ("Index,Name\n", "lists no class"),
        ("<html>Not found</html>", "has no header"),
    ],
)
def test_an_unusable_vocabulary_is_refused(source, content, message):
    (source / "vocabulary.csv").write_bytes(content.encode())
    with pytest.raises(IngestError, match=message):
        plan(Youtube8m, source)


def test_copies_of_the_vocabulary_must_agree(source):
    (source / "copy").mkdir()
    (source / "vocabulary.csv").write_text(numbered(3))
    (source / "copy/vocabulary.csv").write_text(numbered(3))
    assert len(plan(Youtube8m, source).classes) == 3
    (source / "copy/vocabulary.csv").write_text(numbered(4))
    with pytest.raises(IngestError, match="name the classes differently"):
        plan(Youtube8m, source)


def test_dropping_without_any_look_up_names_the_command(source):
    with pytest.raises(IngestError, match="tfds-ingest resolve-ids"):
        plan(Youtube8m, source, drop_unresolved=True)
