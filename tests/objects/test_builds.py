"""Whole datasets with boxes and masks: built, updated, scored and trained on."""

import collections
import json
import re
import runpy
import shutil
import sys

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests import helpers
from tests.objects import sources
from tests.objects.sources import build, coco, write
from tfds_ingest import Dataset, ImageFolder

DUMMY = helpers.DUMMY / "objects"


def average_precision(data, truth):
    """Writes a dataset's own boxes back as predictions, as docs/objects.md shows."""
    ids, predictions = data.info.metadata["category_ids"], []
    for example in data:
        meta, objects = example["meta"], example["objects"]
        size = [meta["original_height"], meta["original_width"]] * 2
        for box, label in zip(objects["bbox"] * size, objects["label"], strict=True):
            top, left, bottom, right = box.tolist()
            own = {"image_id": int(meta["image_id"]), "category_id": ids[label], "score": 1}
            predictions.append(own | {"bbox": [left, top, right - left, bottom - top]})
    truth = COCO(truth)
    truth.dataset.setdefault("info", {})
    scorer = COCOeval(truth, truth.loadRes(predictions), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[0]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return helpers.build(ImageFolder, DUMMY, tmp_path_factory.mktemp("data"), short_side=37)


def test_a_datasets_own_boxes_score_an_ap_of_one(shapes):
    data = Dataset("image_folder/test", "train", data_dir=shapes.data_dir_root)
    assert average_precision(data, DUMMY / "annotations/instances_train.json") == pytest.approx(1)


def test_editing_a_box_encodes_no_picture_and_classes_keep_their_numbers(
    tmp_path, data_dir, capsys
):
    files = {"1.xml": sources.voc(("dog", [8, 4, 24, 24])), "2.xml": sources.voc(size=(40, 80))}
    files |= {"2.jpg": sources.photo("2.jpg", orientation=6), "1_mask.png": sources.stripes(0, 1)}
    source = write(tmp_path / "source", "1.jpg", files)
    build(source, data_dir)
    respelled = [("Dog", [0, 0, 80, 40])] * 2
    write(source, "", {"2.xml": sources.voc(("cat", [0, 0, 20, 10]), *respelled)})
    builder = helpers.build(
        ImageFolder, source, data_dir, name="test", download_config=helpers.UPDATE
    )
    assert "Reused 2 work item(s)" in capsys.readouterr().out
    assert builder.info.features["objects"]["label"].names == ["Dog", "cat"]
    data = Dataset("image_folder/test", "train", data_dir=data_dir)
    (objects,) = (example["objects"] for example in data if example["filename"] == "2.jpg")
    assert objects["label"].tolist() == [1, 0, 0]
    assert objects["bbox"].tolist() == [[0, 0.75, 0.25, 1], [0, 0, 1, 1], [0, 0, 1, 1]]


def test_ratios_split_the_images_and_copies_stay_together(tmp_path, data_dir):
    names = [f"{number}.jpg" for number in range(20)]
    files = {name: sources.photo(str(number // 2)) for number, name in enumerate(names)}
    files["a.json"] = coco({name: [(1, [8, 4, 16, 20])] for name in names})
    builder = helpers.build(
        ImageFolder, write(tmp_path / "source", "", files), data_dir, val_ratio=0.3
    )
    held = Dataset("image_folder/test", "validation", data_dir=data_dir).table["filename"]
    assert set(collections.Counter(int(name[:-4]) // 2 for name in held).values()) == {2}
    counts = helpers.report(builder)["classes"]
    assert counts["validation"]["cat"] == len(held) == 20 - counts["train"]["cat"]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_the_records_of_its_folder(shapes, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "shapes", kind, DUMMY)
    built = helpers.build(ImageFolder, archive, tmp_path / "data", short_side=37)
    assert helpers.records(built) == helpers.records(shapes)


def test_the_example_learns(shapes, monkeypatch, capsys):
    data_dir = str(shapes.data_dir_root)
    arguments = ["image_folder/test", "--data-dir", data_dir, "--workers=0", "--epochs=10"]
    torch.set_num_threads(1)  # Threads wait for each other on a busy machine.
    monkeypatch.setattr(sys, "argv", ["detector.py", *arguments])
    runpy.run_path(str(helpers.CHECKOUT / "examples/detector.py"), run_name="__main__")
    first, last = map(float, re.search(r"loss: (\S+) -> (\S+)", capsys.readouterr().out).groups())
    assert last < first / 2


def counted(plan):
    """The images and the objects of each split."""
    images = collections.Counter(work.split for work in plan.work)
    return {
        split: (count, sum(plan.class_counts[split].values())) for split, count in images.items()
    }


@pytest.mark.real_data
def test_real_coco_scores_an_ap_of_one(real_data, data_dir):
    source = real_data / "objects/coco"
    helpers.build(ImageFolder, source, data_dir, name="test")
    data = Dataset("image_folder/test", "validation", data_dir=data_dir)
    objects = [example["objects"] for example in data]
    assert len(data) == 50 and sum(not len(own["label"]) for own in objects) == 2
    crowds = np.concatenate([own["is_crowd"] for own in objects])
    assert (len(crowds), crowds.sum()) == (382, 5)
    assert sum(len(example["meta"]["captions"]) for example in data) == 250
    truth = source / "annotations/instances_val2017.json"
    ids = [category["id"] for category in json.loads(truth.read_text())["categories"]]
    assert data.info.metadata["category_ids"] == ids and len(ids) == 80
    assert average_precision(data, truth) == pytest.approx(1)


@pytest.mark.real_data
def test_real_sources_give_their_publishers_counts(real_data):
    bccd, yolo, camvid, pets = (
        helpers.plan(ImageFolder, real_data / name)
        for name in ("objects/bccd", "objects/yolo", "objects/camvid", "faults/pets_with_masks")
    )
    assert {s: n for s, (n, _) in counted(bccd).items()} == {
        "train": 205,
        "validation": 87,
        "test": 72,
    }
    totals = sum(map(collections.Counter, bccd.class_counts.values()), collections.Counter())
    assert totals == {"RBC": 4153, "WBC": 372, "Platelets": 361}
    assert bccd.stats["boxes_without_area"] == 2
    assert counted(yolo) == {"train": (12, 54), "validation": (12, 95)}
    assert len(sources.classes(yolo)) == 80
    assert sorted(sources.splits(camvid).values()) == ["train"] * 4 + ["validation"] * 4
    assert camvid.metadata["mask_classes"] == [str(value) for value in range(12)]
    assert len(pets.work) == 12 and len(pets.classes) == 3 and all(sources.masks(pets).values())
