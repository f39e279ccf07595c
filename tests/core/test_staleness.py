"""Old data is never passed off as new, and nothing else counts as a change."""

import os
import shutil

import pytest

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    source = toy.write(root / "source", {"a/1.txt": "one", "b/2.txt": "two words"})
    helpers.build(Toy, source, root / "data", name="test")
    toy.calls(source)
    return root


@pytest.fixture
def rebuild(original, tmp_path):
    """Builds again, over a copy of the dataset, from a copy of its source."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)

    def build(source=tmp_path / "source", **arguments):
        return helpers.build(Toy, source, tmp_path / "data", name="test", **arguments)

    return build


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: toy.write(s, {"a/new.txt": "x"}), r"1 file\(s\) added: a/new\.txt"),
        (lambda s: (s / "b/2.txt").unlink(), r"removed: b/2\.txt"),
        (lambda s: toy.write(s, {"a/1.txt": "longer"}), r"edited: a/1\.txt"),
        (lambda s: toy.write(s, {"a/1.txt": "uno"}), r"edited: a/1\.txt"),
        (lambda s: (s / "a").rename(s / "c"), r"(?s)added: c/1\.txt.*removed: a/1\.txt"),
    ],
)
def test_a_changed_source_is_refused_with_what_changed(rebuild, tmp_path, change, message):
    change(tmp_path / "source")
    with pytest.raises(IngestError, match=message) as refusal:
        rebuild()
    assert "reuse_cache_if_exists" in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"repeat": 2}, "`repeat` was 1, and is now 2"),
        ({"repeat": 2, "source": None}, "`repeat` was 1, and is now 2"),
        ({"file_format": "array_record"}, "format was tfrecord, and is now array_record"),
        ({"download_config": {"max_examples_per_split": 1}}, "was None, and is now 1"),
        ({"source": "/no/such/folder"}, "does not exist"),
    ],
)
def test_a_changed_request_is_refused(rebuild, arguments, message):
    with pytest.raises(IngestError, match=message):
        rebuild(**arguments)


def test_moving_touching_junk_and_bounds_are_no_change(rebuild, tmp_path, monkeypatch):
    moved = (tmp_path / "source").rename(tmp_path / "moved")
    os.utime(moved / "a/1.txt", (5, 5))
    toy.write(moved, {".DS_Store": "x", "a/notes.pdf": "x"})
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "3")
    builder = rebuild(moved, max_bad_fraction=0, timeout_s=9, max_example_mb=9)
    assert (toy.calls(moved), builder.info.splits["train"].num_examples) == ([], 3)


def test_without_a_source_the_dataset_is_reused(rebuild, tmp_path):
    shutil.rmtree(tmp_path / "source")
    toy.write(tmp_path / "data/downloads/manual", {"other/dataset.txt": "x"})
    assert rebuild(None).info.splits["train"].num_examples == 3


def test_a_capped_build_stops_early_and_is_not_reused_as_whole(source, data_dir):
    builder = helpers.build(Toy, source, data_dir, download_config={"max_examples_per_split": 1})
    assert helpers.report(builder)["splits"] == {"train": 1, "test": 1}
    assert toy.calls(source) == ["b/1.txt", "c/test.txt"]
    with pytest.raises(IngestError, match="max_examples_per_split was 1, and is now None"):
        helpers.build(Toy, source, data_dir)


def test_tfds_s_default_folder_is_watched_when_it_was_the_source(tmp_path):
    source = toy.write(tmp_path / "downloads/manual", {"a/1.txt": "one"})
    helpers.build(Toy, None, tmp_path)
    with pytest.raises(IngestError, match="added"):
        helpers.build(Toy, toy.write(source, {"a/2.txt": "two"}) and None, tmp_path)


def test_the_fingerprint_follows_contents_not_place_or_time(rebuild, tmp_path):
    stored = rebuild().info.metadata["fingerprint"]
    source = toy.write(tmp_path / "elsewhere", {"b/2.txt": "two words", "a/1.txt": "one"})
    inside = source / "data"  # A data directory within the source is not part of it.
    assert helpers.build(Toy, source, inside).info.metadata["fingerprint"] == stored
    assert helpers.build(Toy, source, inside).info.metadata["fingerprint"] == stored
    edited = rebuild(
        toy.write(tmp_path / "source", {"a/1.txt": "uno"}), download_config=helpers.UPDATE
    )
    assert edited.info.metadata["fingerprint"] != stored


def test_an_empty_version_folder_is_not_a_dataset(source, data_dir):
    (data_dir / "toy/default/1.0.0").mkdir(parents=True)
    assert helpers.build(Toy, source, data_dir).info.splits["train"].num_examples == 4
