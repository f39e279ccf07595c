"""Datasets as released still open whole, and a builder's records change only with its version."""

import io
import json
import shutil

import av
import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests.stored import add
from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.dataset.verify import find_damage

EXPECTED = json.loads(add.EXPECTED.read_text())


def pixels(value):
    """Decodes a stored picture, a list of them, or an MP4, with libraries other than TFDS."""
    if isinstance(value, list):
        return np.stack([pixels(frame) for frame in value])
    if not isinstance(value, bytes):
        return np.asarray(value, int)
    if value[4:8] == b"ftyp":
        with av.open(io.BytesIO(value)) as file:
            return np.array([f.to_ndarray(format="rgb24") for f in file.decode(video=0)], int)
    return np.asarray(Image.open(io.BytesIO(value)), int)


def assert_alike(found, stored, tolerance):
    """`found` has all the values of `stored`. Pictures may differ by a library's rounding."""
    for ours, theirs in zip(found, stored, strict=True):
        for key, value in theirs.items():
            if key in ("image", "video"):
                error = np.abs(pixels(ours[key]) - pixels(value)).mean((-3, -2, -1))
                assert error.max() < tolerance, printable(str(theirs.get("filename")))
            elif key == "mask":
                np.testing.assert_equal(pixels(ours[key]).squeeze(), pixels(value))
            elif key == "objects":
                for name in value:
                    np.testing.assert_equal(np.ravel(ours[key][name]), np.ravel(value[name]))
            else:
                np.testing.assert_equal(ours[key], value)


def assert_same_examples(directory, released):
    ours, theirs = StoredDataset(directory), StoredDataset(released)
    assert list(ours.info.splits) == list(theirs.info.splits)
    for split in theirs.info.splits:
        assert_alike(ours.examples(split), theirs.examples(split), tolerance=1)


@pytest.mark.parametrize("full_name", EXPECTED)
def test_a_released_dataset_opens_whole_with_no_version_given(full_name, tmp_path):
    directory = shutil.copytree(add.DATA_DIR / full_name, tmp_path / full_name)
    assert add.digests(directory) == EXPECTED[full_name]
    assert not Existing(tfds.core.Path(directory)).damage
    name, stored = full_name.rpartition("/")[0], StoredDataset(directory)
    assert tfds.builder(name, data_dir=tmp_path).info.full_name == full_name
    for split in stored.info.splits:
        if stored.info.file_format.value == "tfrecord":
            loaded = tfds.as_numpy(tfds.load(name, split=split, data_dir=tmp_path))
        else:
            loaded = tfds.data_source(name, split=split, data_dir=tmp_path)
        assert_alike(loaded, stored.examples(split), tolerance=3)


@pytest.mark.parametrize("full_name", EXPECTED)
def test_a_released_dataset_is_reused_and_updates_to_the_same_examples(tmp_path, capsys, full_name):
    dataset, released = full_name.rpartition("/")[0], add.DATA_DIR / full_name
    shutil.copytree(released, tmp_path / full_name)
    add.build(dataset, tmp_path)
    assert "Reusing" in capsys.readouterr().out
    updated = add.build(dataset, tmp_path, update=True)
    assert tfds.builder(dataset, data_dir=tmp_path).version == updated.VERSION
    assert_same_examples(updated.data_dir, released)


@pytest.mark.parametrize("dataset", add.CONFIGS)
def test_the_records_of_a_version_never_change(tmp_path, dataset):
    built = add.build(dataset, tmp_path)
    assert_same_examples(built.data_dir, add.DATA_DIR / built.info.full_name)


def test_an_update_of_a_stored_dataset_encodes_no_video_again(tmp_path, capsys):
    """It fails if a change to the code has changed the ids of work items."""
    shutil.copytree(add.DATA_DIR / "video_folder/h264", tmp_path / "video_folder/h264")
    add.build("video_folder/h264", tmp_path, update=True)
    assert "Reused 7 work" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["video_folder/default/1.0.0", "video_folder/small/1.0.0"])
def test_damage_is_found_without_digests(tmp_path, name):
    directory = tfds.core.Path(shutil.copytree(add.DATA_DIR / name, tmp_path / name))
    assert not find_damage(Existing(directory))
    cut, flipped, _ = sorted(directory.glob("video_folder-*"))
    cut.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes().replace(b"JFIF", b"JFIf"))
    assert list(Existing(directory).damage) == [cut.name]
    assert set(find_damage(Existing(directory))) == {cut.name, flipped.name}
    (directory / "label.labels.txt").write_text("")
    assert "label.labels.txt" in Existing(directory).damage
