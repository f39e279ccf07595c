"""Damage after a build is noticed, and an update mends it from the source."""

import errno
import shutil

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.verify import find_damage
from tfds_ingest.errors import StorageFault

FILES = {"b/1.txt": "one two", "c/2.txt": "three", "c/test.txt": "five"}
SMALL = ["checksums.json", "dataset_info.json", "features.json", "label.labels.txt"]
SMALL += ["metadata.json", "report.json", "sources.json"]
SMALL += ["sources.parquet", "splits.parquet", "work.parquet"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    source = toy.write(root / "source", FILES)
    return helpers.build(Toy, source, root / "data", repeat=2, file_format="array_record")


@pytest.fixture
def copy(original, tmp_path):
    shutil.copytree(original.data_dir_root.parent, tmp_path, dirs_exist_ok=True)
    toy.calls(tmp_path / "source")
    return helpers.make_builder(Toy, tmp_path / "data", name="test").data_path


def assert_an_update_mends_it(original, tmp_path):
    """Given no option and no file format, which it must find in what is left."""
    source = tmp_path / "source"
    mended = helpers.build(
        Toy, source, tmp_path / "data", download_config=helpers.UPDATE, name="test"
    )
    assert helpers.records(mended) == helpers.records(original)
    assert mended.info.features["label"].names == ["b", "c"]
    assert mended.info.file_format.value == "array_record"
    assert not find_damage(Existing(mended.data_path))


def test_every_file_has_a_checksum(copy):
    recorded = Existing(copy).checksums
    assert {*recorded.shards, *recorded.files, "checksums.json"} == {
        path.name for path in copy.iterdir()
    }


@pytest.mark.parametrize("name", ["checksums.json", "splits.parquet"])
def test_a_failing_disk_is_not_taken_for_damage(copy, tmp_path, monkeypatch, name):
    def failing(path, *arguments, real=open, **options):
        if str(path) == str(copy / name):
            raise OSError(errno.EIO, "Input/output error")
        return real(path, *arguments, **options)

    monkeypatch.setattr("builtins.open", failing)
    with pytest.raises(StorageFault, match=f"{name}: Input/output error"):
        helpers.build(Toy, tmp_path / "source", tmp_path / "data", repeat=2)


@pytest.mark.parametrize("name", [*SMALL, "toy-test.array_record-00000-of-00001"])
def test_an_emptied_file_is_not_reused_and_is_mended(original, copy, tmp_path, name):
    (copy / name).write_bytes(b"")
    with pytest.raises(IngestError, match=rf"(?s)is damaged:\n  {name} has .*To mend it"):
        helpers.build(Toy, tmp_path / "source", tmp_path / "data", repeat=2)
    assert_an_update_mends_it(original, tmp_path)


@pytest.mark.parametrize("name", ["checksums.json", "dataset_info.json", "toy-train.*"])
def test_a_lost_file_is_noticed_and_made_again(original, copy, tmp_path, name):
    (path,) = copy.glob(name)
    path.unlink()
    assert find_damage(Existing(copy)) == {path.name: "is lost"}
    assert_an_update_mends_it(original, tmp_path)


def test_only_the_inputs_of_a_shard_with_a_flipped_byte_are_encoded_again(original, copy, tmp_path):
    (shard,) = copy.glob("*-test.*")
    shard.write_bytes(shard.read_bytes().replace(b"five", b"f1ve"))
    assert list(find_damage(Existing(copy))) == [shard.name]
    assert_an_update_mends_it(original, tmp_path)
    assert toy.calls(tmp_path / "source") == ["c/test.txt"]


def test_mending_resets_no_option_and_takes_no_other_source(copy, tmp_path):
    (copy / "metadata.json").write_bytes(b"")
    with pytest.raises(IngestError, match=r"""'--config=\{"name": "test"\}'"""):
        helpers.build(Toy, tmp_path / "source", tmp_path / "data", name="test")
    toy.write(tmp_path / "data/downloads/manual", {"other/dataset.txt": "x"})
    with pytest.raises(IngestError, match="needs the source"):
        helpers.build(Toy, None, tmp_path / "data", download_config=helpers.UPDATE, name="test")


def test_lost_class_names_do_not_read_as_numbers(source, data_dir):
    (helpers.build(Toy, source, data_dir).data_path / "label.labels.txt").write_text("")
    with pytest.raises(IngestError, match="is damaged"):
        tfds.load("toy", data_dir=data_dir)


def test_tfds_s_own_rewriting_of_the_info_is_no_damage(source, data_dir, monkeypatch):
    helpers.build(Toy, source, data_dir)
    monkeypatch.setattr(Toy, "DESCRIPTION", "Words.")
    mode = {"download_mode": tfds.download.GenerateMode.UPDATE_DATASET_INFO}
    directory = helpers.build(Toy, None, data_dir, download_config=mode).data_path
    assert "Words." in (directory / "dataset_info.json").read_text()
    assert not find_damage(Existing(directory))


def test_the_command_that_mends_a_capped_dataset_keeps_its_cap(tmp_path):
    source, capped = toy.write(tmp_path / "source", FILES), {"max_examples_per_split": 1}
    built = helpers.build(Toy, source, tmp_path / "data", download_config=capped)
    next(built.data_path.glob("*-train.*")).unlink()
    with pytest.raises(IngestError, match=r"(?s)is damaged.*--max_examples_per_split=1"):
        helpers.build(Toy, source, tmp_path / "data")
