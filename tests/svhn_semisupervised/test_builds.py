"""Whole builds from a folder, read back through TFDS and through the classic export."""

import pathlib
import tempfile

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import helpers
from tests.svhn_semisupervised.mats import write_svhn
from tfds_ingest import IngestError, SvhnSemisupervised
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.svhn_semisupervised.export import export


class SvhnSemisupervisedTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = SvhnSemisupervised
    BUILDER_CONFIG_NAMES_TO_TEST = [SvhnSemisupervised.builder_config_cls(name="few", dev_size=5)]
    SPLITS = {"train": 55, "dev": 5, "test": 7, "unlabeled": 12}

    @classmethod
    def setUpClass(cls):
        """The dummy data's 4,100 rows would take TFDS's checks most of a minute."""
        cls.EXAMPLE_DIR = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_svhn(cls.EXAMPLE_DIR)
        super().setUpClass()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("svhn")
    parts = write_svhn(folder / "source" / "unpacked", train=1100)
    options = {"dev_size": 70, "seed": 3, "num_labeled": 200}
    return parts, helpers.build(SvhnSemisupervised, folder / "source", folder / "data", **options)


def test_every_row_is_stored_once_with_its_exact_pixels_and_digit(built):
    parts, builder = built
    ids = {}
    for split in ("train", "dev", "test", "unlabeled"):
        examples = helpers.read(builder, split)
        ids[split] = sorted(example["id"].decode() for example in examples)
        for example in examples:
            part, row = example["id"].decode().split("_")
            image, label = (values[int(row)] for values in parts[part])
            np.testing.assert_array_equal(example["image"], image)
            assert example["true_label"] == (0 if label == 10 else label)
            assert example["label"] == (-1 if split == "unlabeled" else example["true_label"])
    assert [len(found) for found in ids.values()] == [200, 70, 7, 830 + 12]
    assert len(set().union(*ids.values())) == 1100 + 7 + 12
    dev = np.random.RandomState(3).permutation(1100)[:70]
    assert ids["dev"] == [f"train_{row:06d}" for row in sorted(dev)]


def test_records_are_what_tfds_would_have_serialized(built):
    stored = StoredDataset(built[1].data_dir)
    features = built[1].info.features
    for record, example in zip(stored.records("dev"), stored.examples("dev"), strict=True):
        parse = tf.train.Example.FromString
        assert parse(record) == parse(features.serialize_example(example))


def test_files_that_are_not_the_official_ones_are_reported(built):
    report = helpers.report(built[1])
    assert ["not the official" in remark for remark in report["remarks"]] == [True] * 3
    assert report["inputs"] == {"found": 3, "used": 3, "unused": 0, "ignored": 0, "bad": 0}


def shards(folder, subset, count):
    paths = [folder / f"{subset}-{shard:05d}-of-{count:05d}" for shard in range(count)]
    assert sorted(folder.glob(f"{subset}-*")) == paths
    records = list(tf.data.TFRecordDataset([str(path) for path in paths]).as_numpy_iterator())
    sizes = np.cumsum([0, *(len(record) + 16 for record in records)])
    bounds = [len(records) * shard // count for shard in range(count + 1)]
    assert [path.stat().st_size for path in paths] == np.diff(sizes[bounds]).tolist()
    return records


def test_export_is_noisy_students_layout(built, tmp_path):
    builder = built[1]
    assert export(StoredDataset(builder.data_dir), tmp_path) == []
    for split, subset, count in [
        ("train", "train", 128),
        ("dev", "dev", 64),
        ("test", "test", 64),
        ("unlabeled", "unlabeled/extra", 128),
    ]:
        spec = {
            "image/encoded": tf.io.FixedLenFeature([], tf.string),
            "image/class/label": tf.io.FixedLenFeature([], tf.int64),
        }
        zeros = {
            "probabilities": tf.io.FixedLenFeature([10], tf.float32),
            "label": tf.io.FixedLenFeature([], tf.int64),
            "prob": tf.io.FixedLenFeature([], tf.float32),
        }
        spec |= zeros if split == "unlabeled" else {}
        records = shards(tmp_path, subset, count)
        assert set(tf.train.Example.FromString(records[0]).features.feature) == set(spec)
        parsed = tf.io.parse_example(records, spec)
        assert not any(parsed[key].numpy().any() for key in zeros if key in parsed)
        stored = helpers.read(builder, split)
        assert list(parsed["image/class/label"].numpy()) == [e["true_label"] + 1 for e in stored]
        assert tf.io.is_jpeg(parsed["image/encoded"][-1])
        image = tf.io.decode_jpeg(parsed["image/encoded"][-1], dct_method="INTEGER_ACCURATE")
        assert np.abs(image.numpy().astype(int) - stored[-1]["image"]).max() <= 4


def test_without_dev_and_extra_train_is_whole_and_exports_as_full(tmp_path):
    write_svhn(tmp_path / "source", extra=0)
    options = {"dev_size": 0, "use_extra": False}
    builder = helpers.build(SvhnSemisupervised, tmp_path / "source", tmp_path / "data", **options)
    assert helpers.report(builder)["splits"] == {"train": 60, "test": 7}
    out = tmp_path / "out"
    out.mkdir()
    assert "copy of test" in export(StoredDataset(builder.data_dir), out)[0]
    assert len(shards(out, "train_full", 128)) == 60
    assert shards(out, "dev_full", 64) == shards(out, "test_full", 64)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:-2000], "cut short"),
        (lambda data: b"<html>Not found</html>", "not a MATLAB 5 file"),
        (lambda data: data[:900] + bytes(50) + data[950:], "damaged"),
    ],
)
def test_a_damaged_file_fails_the_build_by_name(tmp_path, damage, reason):
    write_svhn(tmp_path / "source", extra=200)
    path = tmp_path / "source" / "extra_32x32.mat"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(IngestError, match=f"extra_32x32.mat cannot be used: .*{reason}"):
        helpers.build(SvhnSemisupervised, path.parent, tmp_path / "data", dev_size=5)
