"""Whole builds, read back through TFDS and through the classic export."""

import collections
import io
import os

import av
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from google.protobuf import descriptor_pb2, text_format
from PIL import Image, ImageOps

from tests import helpers
from tests.balanced_images.trees import classes, photo, write
from tests.formats.test_images import AS_STORED, UPRIGHT, saved
from tfds_ingest import BalancedImages, IngestError
from tfds_ingest.balanced_images.export import export
from tfds_ingest.core.dataset.stored import StoredDataset


class BalancedImagesTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = BalancedImages
    EXAMPLE_DIR = helpers.DUMMY / "balanced_images"
    SPLITS = {"train": 12, "validation": 3}


def odd_pictures():
    """Files that all show UPRIGHT, but for the last two."""
    files = {}
    for orientation, stored in AS_STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        files[f"turned/{orientation}.JPG"] = saved(stored, "JPEG", exif=exif, quality=95)
    image = Image.fromarray(UPRIGHT)
    return files | {
        "kinds/png.jpg": saved(image, "PNG"),
        "kinds/webp.jpg": saved(image, "WEBP"),
        "kinds/cmyk.jpeg": saved(image.convert("CMYK"), "JPEG"),
        "kinds/palette.png": saved(image.quantize(), "PNG"),
        **{f"kinds/a.{kind}": saved(image, kind) for kind in ("tiff", "bmp", "gif", "heif")},
        "other/100.png": saved(np.full((64, 96), 100 * 257, np.uint16), "PNG"),
        "other/255.png": saved(np.zeros((64, 96, 4), np.uint8), "PNG"),
    }


ALL = {"balance": False, "val_ratio": 0}


def test_both_readers_give_upright_rgb_for_every_kind_of_file(tmp_path):
    source = write(tmp_path / "source", files := odd_pictures())
    examples = helpers.read(helpers.build(BalancedImages, source, tmp_path / "a", **ALL), "train")
    helpers.build(BalancedImages, source, tmp_path / "b", file_format="array_record", **ALL)
    examples += tfds.data_source("balanced_images/test", data_dir=tmp_path / "b")["train"]
    assert sorted(e["filename"].decode() for e in examples) == sorted([*files] * 2)
    for example in examples:
        folder, name = example["filename"].decode().split("/")
        expected = int(name[:3]) if folder == "other" else UPRIGHT
        assert example["image"].shape == (example["height"], example["width"], 3) == (64, 96, 3)
        assert np.abs(example["image"].astype(int) - expected).mean() < 6, name


NAMES = ["<script>", 'a"b\\', "crème [1] #&;"]


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """Three classes, the smallest with 15 usable images, among all that a real folder collects."""
    folder = tmp_path_factory.mktemp("untidy")
    script, quote, accents = NAMES
    files = classes(**{script: 17, quote: 12})
    files[f"{quote}/lossless.PNG"] = saved(UPRIGHT, "PNG")
    files[os.fsdecode(quote.encode() + b"/latin\xe9.jpg")] = photo("latin")
    bad = {f"{quote}/cut.jpg": photo("cut")[:-6], f"{quote}/page.jpg": b"<html>404</html>"}
    junk = [".ipynb_checkpoints/a.jpg", "__MACOSX/a.jpg", ".DS_Store", "notes.txt"]
    junk += [f"{quote}/._a.jpg", f"{quote}/Thumbs.db"]
    source = write(folder / "source", files | bad | {name: photo(name) for name in junk})
    elsewhere = write(folder / "elsewhere", classes(linked=16, single=1))
    (source / accents).symlink_to(elsewhere / "linked")
    (source / quote / "link.jpg").symlink_to(elsewhere / "single/0.jpg")
    (source / quote / "broken.jpg").symlink_to(elsewhere / "gone.jpg")
    return source, helpers.build(BalancedImages, source, folder / "data", max_bad_fraction=0.1)


def test_an_untidy_folder_is_exactly_balanced_and_accounted_for(untidy):
    _, builder = untidy
    assert builder.info.features["label"].names == NAMES
    for split, count in {"train": 12, "validation": 3}.items():
        examples = helpers.read(builder, split)
        assert collections.Counter(e["label"] for e in examples) == dict.fromkeys(range(3), count)
        assert all(e["filename"].decode().startswith(NAMES[e["label"]]) for e in examples)
    report = helpers.report(builder)
    assert report["inputs"] == {"found": 57, "used": 45, "unused": 3, "ignored": 6, "bad": 3}
    reasons = {bad["source"].split("/")[1]: bad["reason"] for bad in report["bad"]}
    assert "cut short" in reasons["cut.jpg"]
    assert "HTML" in reasons["page.jpg"]
    assert "cannot be read" in reasons["broken.jpg"]


def test_records_are_what_tfds_would_have_serialized(untidy):
    stored = StoredDataset(untidy[1].data_dir)
    features = untidy[1].info.features
    pairs = zip(stored.records("train"), stored.examples("train"), strict=True)
    for record, example in pairs:
        parse = tf.train.Example.FromString
        assert parse(record) == parse(features.serialize_example(example))


def test_export_is_the_tf_slim_layout(untidy, tmp_path):
    source, builder = untidy
    assert "1 lossless" in export(StoredDataset(builder.data_dir), tmp_path)[0]
    numbers = ["height", "width", "channels", "class/label"]
    texts = ["colorspace", "format", "class/synset", "filename", "encoded"]
    spec = {f"image/{key}": tf.io.FixedLenFeature([], tf.int64) for key in numbers}
    spec |= {f"image/{key}": tf.io.FixedLenFeature([], tf.string) for key in texts}
    for split, sizes in {"train": [4] * 9 + [0], "validation": [1] * 9 + [0]}.items():
        paths = sorted((tmp_path / split).iterdir())
        assert [path.name for path in paths] == [f"{split}-0000{i}-of-00010" for i in range(10)]
        shards = [list(tf.data.TFRecordDataset(str(path))) for path in paths]
        assert [len(shard) for shard in shards] == sizes
        for record in (record for shard in shards for record in shard):
            parsed = tf.io.parse_single_example(record, spec)
            height, width, channels, label, space, format, synset, name, data = (
                parsed[key].numpy() for key in spec
            )
            assert (space, format, synset.decode()) == (b"RGB", b"JPEG", NAMES[label - 1])
            assert label >= 1
            assert tuple(tf.io.extract_jpeg_shape(data)) == (height, width, channels)
            if name[:1].isdigit():
                original = Image.open(source / synset.decode() / name.decode())
                assert Image.open(io.BytesIO(data)).tobytes() == original.tobytes()

    lines = (tmp_path / "label.pbtxt").read_text(encoding="utf-8").splitlines()
    for index, name in enumerate(NAMES):
        start, field, number, display, end = lines[5 * index : 5 * index + 5]
        assert (start, number, end) == ("item {", f"  id: {index + 1}", "}")
        assert display == field.replace("name", "display_name")
        # Any message with a `name` field shows how protobuf reads the string.
        assert text_format.Parse(field, descriptor_pb2.DescriptorProto()).name == name


def test_a_capped_build_has_every_class_and_shrinks_only_larger_images(tmp_path):
    source = helpers.DUMMY / "balanced_images"
    capped = {"max_examples_per_split": 6}
    builder = helpers.build(BalancedImages, source, tmp_path, download_config=capped, short_side=56)
    examples = helpers.read(builder, "train")
    assert sorted(example["label"] for example in examples) == [0, 0, 1, 1, 2, 2]
    sides = [min(Image.open(source / e["filename"].decode()).size) for e in examples]
    assert min(sides) < 56 < max(sides)
    assert [min(e["image"].shape[:2]) for e in examples] == [min(side, 56) for side in sides]
    assert all(e["image"].shape[:2] == (e["height"], e["width"]) for e in examples)
    assert helpers.report(builder)["inputs"]["used"] == 9


@pytest.mark.parametrize("folder", ["missing", "."])
def test_a_missing_or_empty_source_shows_the_layouts(tmp_path, folder):
    with pytest.raises(IngestError, match="<class>/<image>"):
        helpers.plan(BalancedImages, tmp_path / folder)


@pytest.mark.real_data
def test_real_photos_are_balanced_and_keep_their_pixels(real_data, tmp_path):
    source = real_data / "images/clothing"
    stored = StoredDataset(helpers.build(BalancedImages, source, tmp_path, top_n=5).data_dir)
    assert stored.info.features["label"].names == [
        "dress",
        "longsleeve",
        "pants",
        "shirt",
        "t-shirt",
    ]
    for split, count in {"train": 24, "validation": 5}.items():
        examples = list(stored.examples(split))
        assert np.bincount([e["label"] for e in examples]).tolist() == [count] * 5
        for example in examples[:20]:
            original = Image.open(source / example["filename"].decode())
            if "icc_profile" not in original.info:
                assert Image.open(io.BytesIO(example["image"])).tobytes() == original.tobytes()


@pytest.mark.real_data
def test_real_odd_files_look_right(real_data, tmp_path):
    source = real_data / "images/odd"
    examples = helpers.read(helpers.build(BalancedImages, source, tmp_path, **ALL), "train")
    assert len(examples) == len(list(source.glob("*/*")))
    for example in examples:
        name = example["filename"].decode()
        data = (source / name).read_bytes()
        if name.endswith(".png"):  # FFmpeg's decoder, which the build does not use.
            with av.open(io.BytesIO(data)) as container:
                rgba = next(container.decode()).to_ndarray(format="rgba")
        else:
            rgba = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA"))
        alpha = rgba[..., 3:] / np.float32(255)
        expected = rgba[..., :3] * alpha + 255 * (1 - alpha)
        assert example["image"].shape == expected.shape, name
        assert np.abs(example["image"] - expected).mean() < (1 if ".png" in name else 8), name
