"""Whole builds with tables, read back through both of TFDS's readers."""

import io
import math
import os

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests import helpers
from tests.balanced_images.trees import photo
from tests.labels.sources import write
from tests.video_folder.clips import counting, numbers, write_video
from tfds_ingest import BalancedImages, ImageFolder, IngestError, VideoFolder
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.image_folder.export import export


class ImageFolderTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = ImageFolder
    EXAMPLE_DIR = helpers.DUMMY / "image_folder"
    SPLITS = {"train": 9, "test": 3}


def by_name(examples):
    return {example["filename"].decode(): example for example in examples}


def test_both_readers_give_several_labels_and_every_kind_of_field(tmp_path):
    rows = [
        {"id": "a", "labels": ["y", "x"], "n": 7, "f": 0.5, "words": ["é"], "at": [1.5], "k": "v"},
        {"id": "b", "labels": []},
    ]
    source = write(tmp_path / "s", "", {"a.jpg": photo(1), "b.jpg": photo(2), "t.json": rows})
    options = {"label_type": "classes", "fields": "n,f,words,at,id,k:class"}
    loaded = helpers.read(helpers.build(ImageFolder, source, tmp_path / "a", **options), "train")
    builder = helpers.build(
        ImageFolder, source, tmp_path / "b", file_format="array_record", **options
    )
    stored = tfds.builder_from_directory(builder.data_dir)
    assert stored.info.features["label"].names == ["x", "y"]
    assert stored.info.features["meta"]["k"].names == ["v"]
    full = {"n": 7, "f": 0.5, "words": ["é".encode()], "at": [1.5], "id": b"a", "k": 0}
    bare = {"n": -1, "f": math.nan, "words": [], "at": [], "id": b"b", "k": -1}
    for examples in map(by_name, (loaded, stored.as_data_source("train"))):
        for name, label, meta in (("a.jpg", [1, 0], full), ("b.jpg", [], bare)):
            assert list(examples[name]["label"]) == label
            values = {k: np.asarray(v).tolist() for k, v in examples[name]["meta"].items()}
            np.testing.assert_equal(values, meta)
    with pytest.raises(IngestError, match="one class an image"):
        export(StoredDataset(builder.data_dir), tmp_path)


def test_every_valid_image_is_kept(tmp_path):
    grey = io.BytesIO()
    Image.new("L", (30, 20), 90).save(grey, "PNG")
    latin = os.fsdecode(b"train/caf\xe9/1.jpg")
    files = {
        "train/a/1.jpg": photo(1),
        "train/a/grey.png": grey.getvalue(),
        "train/a/cut.jpg": photo(2)[:-6],
        latin: photo(3),
        "train/caf\\xe9/1.jpg": photo(4),
        "test/new.jpg": photo(5),
    }
    source = write(tmp_path / "s", "", files)
    builder = helpers.build(ImageFolder, source, tmp_path, max_bad_fraction=0.5, short_side=10)
    train, (test,) = (helpers.read(builder, split) for split in ("train", "test"))
    assert sorted(example["label"] for example in train) == [0, 0, 1, 2]
    assert (by_name(train)["train/a/grey.png"]["image"] == np.full((10, 15, 3), 90)).all()
    report = helpers.report(builder)
    assert (test["label"], [bad["source"] for bad in report["bad"]]) == (-1, ["train/a/cut.jpg"])


def test_balanced_images_takes_its_classes_from_a_table(tmp_path):
    sizes = {"7": 6, "2": 5, "10": 1}
    labels = [label for label, size in sizes.items() for _ in range(size)]
    files = {f"train_images/{n:04}.jpg": photo(n) for n in range(12)}
    table = "image_id,label,n\n" + "".join(
        f"{n:04},{label},{n}\n" for n, label in enumerate(labels)
    )
    source = write(
        tmp_path / "s", "", files | {"test_images/0000.jpg": photo("t"), "train.csv": table}
    )
    builder = helpers.build(BalancedImages, source, tmp_path, top_n=2)
    report, names = helpers.report(builder), builder.info.features["label"].names
    assert (report["splits"], names) == ({"train": 8, "validation": 2, "test": 1}, ["2", "7"])
    for example in helpers.read(builder, "train"):
        number = example["meta"]["n"]
        assert example["filename"].decode() == f"train_images/{number:04}.jpg"
        assert names[example["label"]] == labels[number]
    assert "`top_n` (2) drops 1 of 3 classes" in report["warnings"][0]
    assert [entry["count"] for entry in report["unused"]] == [1, 1]


def test_editing_labels_and_captions_encodes_no_video_again(tmp_path, capsys):
    source = write_video(tmp_path / "s/v/a.mp4", counting(20)).parent.parent
    table = "video,score,start,end,caption\na,{},0,0.3,{}\na,2,1.8,3,late\n"
    for score, caption in ((0.5, "first"), (4.25, "second")):
        (source / "clips.csv").write_text(table.format(score, caption))
        builder = helpers.build(
            VideoFolder, source, tmp_path, label_type="number", download_config=helpers.UPDATE
        )
        found = [
            (e["label"], e["meta"]["caption"].decode(), numbers(e["video"]))
            for e in helpers.read(builder, "train")
        ]
        assert sorted(found) == sorted([(score, caption, [0, 1, 2]), (2, "late", [18, 19])])
    assert "Reused 2 " in capsys.readouterr().out
    assert helpers.report(builder)["stats"]["spans_past_end"] == 1
