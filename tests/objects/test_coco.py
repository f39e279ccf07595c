"""COCO's JSON, as COCO and the labelling tools write it."""

import json

import pytest

from tests.objects import sources
from tests.objects.sources import boxes, classes, coco, plan, remarked, splits, stop

CAT, DOG = (1, [8, 4, 16, 20]), (5, [40, 10, 40, 30])
A_CAT, A_DOG = ("cat", [8, 4, 24, 24]), ("dog", [40, 10, 80, 40])


def test_the_publishers_layout_gives_splits_boxes_ids_and_captions(tmp_path):
    val = coco({"3.jpg": [(*DOG, {"iscrowd": 1, "segmentation": {"counts": [1], "size": [1, 1]}})]})
    captions = [{"image_id": 100, "id": n, "caption": text} for n, text in enumerate("ab")]
    made = plan(
        tmp_path,
        "train2017/1.jpg train2017/2.jpg val2017/3.jpg test2017/4.jpg",
        {
            "annotations/instances_train2017.json": coco({"1.jpg": [CAT, DOG], "2.jpg": []}),
            "annotations/instances_val2017.json": val,
            "annotations/captions_val2017.json": {"images": val["images"], "annotations": captions},
            "annotations/person_keypoints_val2017.json": coco({"3.jpg": [CAT]}),
            "annotations/image_info_test2017.json": {"images": [{"id": 9, "file_name": "4.jpg"}]},
        },
    )
    assert boxes(made) == {
        "train2017/1.jpg": [A_CAT, A_DOG],
        "train2017/2.jpg": [],
        "val2017/3.jpg": [A_DOG],
        "test2017/4.jpg": [],
    }
    assert sorted(splits(made).values()) == ["test", "train", "train", "validation"]
    fields = {work.name[-5]: work.fields for work in made.work}
    assert fields["3"]["objects"]["is_crowd"].tolist() == [True]
    size = {"original_height": 40, "original_width": 80}
    assert fields["3"]["meta"] == {**size, "image_id": 100, "captions": ["a", "b"]}
    assert fields["4"]["meta"] == {**size, "image_id": 9, "captions": []}
    assert made.metadata == {"category_ids": [1, 5]}
    assert made.class_counts["train"] == {"cat": 1, "dog": 1}
    assert remarked(made, "not stored", "1 polygons") and not made.bad


def test_the_file_of_a_split_that_was_not_downloaded_is_passed_over(tmp_path):
    files = {
        "annotations/instances_train2017.json": coco({"1.jpg": [CAT]}),
        "annotations/instances_val2017.json": coco({"3.jpg": [DOG]}),
    }
    made = plan(tmp_path, "val2017/3.jpg", files)
    assert splits(made) == {"val2017/3.jpg": "validation"} and not made.bad
    assert remarked(made, "instances_train2017.json", "none of its images")


@pytest.mark.parametrize("parent", ["pets", "cat"])
def test_roboflows_parent_category_is_no_class(tmp_path, parent):
    categories = [{"id": 0, "name": parent, "supercategory": "none"}]
    categories += [
        {"id": id, "name": n, "supercategory": parent} for id, n in [(1, "cat"), (5, "dog")]
    ]
    files = {
        "train/_annotations.coco.json": coco({"1.jpg": [CAT]}, categories),
        "valid/_annotations.coco.json": coco({"1.jpg": [DOG]}, categories),
        "README.dataset.txt": "# Pets > v1\nhttps://example.com/pets\n",
        "README.roboflow.txt": "Pets - v1\n====\n",
    }
    made = plan(tmp_path, "train/1.jpg valid/1.jpg", files)
    assert boxes(made) == {"train/1.jpg": [A_CAT], "valid/1.jpg": [A_DOG]}
    assert splits(made) == {"train/1.jpg": "train", "valid/1.jpg": "validation"}
    assert classes(made) == ["cat", "dog"] and made.metadata["category_ids"] == [1, 5]


def test_files_that_number_their_categories_differently_are_joined_by_name(tmp_path):
    files = {
        "train.json": coco({"1.jpg": [CAT]}),
        "val.json": coco({"2.jpg": [(1, DOG[1])]}, {1: "dog"}),
    }
    made = plan(tmp_path, "images/1.jpg images/2.jpg", files)
    assert boxes(made)["images/2.jpg"] == [A_DOG]
    assert made.metadata["category_ids_by_split"] == {"train": [1, 5], "validation": [None, 1]}


def test_converters_spellings_give_the_same_boxes(tmp_path):
    contents = coco({"C:\\work\\images\\1.jpg": [("1", ["8", "4", "16", "20.0"])], "": [DOG]})
    contents["images"][1] = {"id": 101.0, "coco_url": "http://example.com/images/2.jpg"}
    contents["annotations"][1] |= {
        "bbox": [],
        "segmentation": [[40, 10, 50, 12, 44, 20], [80, 40] * 3],
    }
    written = json.dumps(contents).encode("utf-16")
    made = plan(tmp_path, "images/1.jpg images/2.jpg", {"result.json": written})
    assert boxes(made) == {"images/1.jpg": [A_CAT], "images/2.jpg": [A_DOG]}


def test_boxes_without_area_are_left_out_and_overhanging_ones_clipped(tmp_path):
    objects = [(1, [5, 5, 0, 9]), (1, [90, 5, 9, 9]), (5, [-4, 30, 20, 20]), DOG]
    made = plan(tmp_path, "1.jpg", {"a.json": coco({"1.jpg": objects})})
    assert boxes(made) == {"1.jpg": [("dog", [0, 30, 16, 40]), A_DOG]}
    assert (made.stats["boxes_without_area"], made.stats["boxes_clipped"]) == (2, 1)
    assert remarked(made, "Left out 2") and remarked(made, "Clipped 1")


def test_a_missing_image_or_a_broken_box_is_bad_input(tmp_path):
    contents = coco({"1.jpg": [CAT], "2.jpg": [CAT, (1, [1, 2, None, 4])], "3.jpg": [DOG]})
    made = plan(tmp_path, "1.jpg 2.jpg", {"a.json": contents})
    assert list(boxes(made)) == ["1.jpg"]
    assert sorted(bad.reason[:23] for bad in made.bad) == [
        "in a.json, annotation 3",
        "its image 3.jpg is miss",
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda own: own["annotations"][0].update(category_id=0), "category id(s) 0"),
        (lambda own: own["annotations"][0].update(image_id=7), "`images` lack (7)"),
        (lambda own: own["images"][1].update(id=100), "one id to several images"),
    ],
)
def test_ids_that_do_not_fit_stop(tmp_path, change, words):
    change(contents := coco({"1.jpg": [CAT], "2.jpg": []}))
    assert words in stop(tmp_path, "1.jpg 2.jpg", {"a.json": contents})


def test_a_file_that_is_cut_short_stops(tmp_path):
    cut = json.dumps(coco({"1.jpg": [CAT]}))[:-30]
    assert "a.json:1 is not valid JSON" in stop(tmp_path, "1.jpg", {"a.json": cut})


def test_images_that_the_file_lacks_stop_until_unlabeled_settles_them(tmp_path):
    message = stop(tmp_path, "images/1.jpg images/2.jpg", {"a.json": coco({"1.jpg": [CAT]})})
    assert "images/2.jpg" in message and "`unlabeled`" in message
    assert boxes(plan(tmp_path, unlabeled="keep"))["images/2.jpg"] == []
    assert list(boxes(plan(tmp_path, unlabeled="drop"))) == ["images/1.jpg"]


def test_fractions_stop_until_box_format_says_so(tmp_path):
    contents = coco({"1.jpg": [(1, [0.1, 0.1, 0.2, 0.5])]})
    assert "`box_format` to xywh_fractions" in stop(tmp_path, "1.jpg", {"a.json": contents})
    assert boxes(plan(tmp_path, box_format="xywh_fractions")) == {"1.jpg": [A_CAT]}


@pytest.mark.parametrize(
    ("box", "box_format"), [([40, 10, 80, 40], "xyxy"), ([60, 25, 40, 30], "cxcywh")]
)
def test_a_few_boxes_of_another_spelling_stop_until_box_format_says_so(tmp_path, box, box_format):
    message = stop(tmp_path, "1.jpg", {"a.json": coco({"1.jpg": [(5, box)] * 3})})
    assert f"would fit as {box_format}. Set `box_format`" in message
    assert boxes(plan(tmp_path, box_format=box_format)) == {"1.jpg": [A_DOG] * 3}
    assert plan(tmp_path, box_format="xywh").stats["boxes_clipped"] == 3


def test_many_boxes_outside_their_picture_stop(tmp_path):
    contents = coco({"1.jpg": [(5, [70, 10, 60, 9])] * 20})
    assert "20 of 20 boxes" in stop(tmp_path, "1.jpg", {"a.json": contents})


def test_a_size_in_the_place_of_vocs_corners_stops_until_box_format_says_so(tmp_path):
    files = {"1.xml": sources.voc(("cat", CAT[1]), *[("dog", DOG[1])] * 3)}
    assert "would fit as xywh" in stop(tmp_path, "1.jpg", files)
    assert boxes(plan(tmp_path, box_format="xywh")) == {"1.jpg": [A_CAT, *[A_DOG] * 3]}


def test_a_file_may_repeat_another_but_not_contradict_it(tmp_path):
    files = {
        "all.json": coco({"1.jpg": [CAT], "2.jpg": [DOG]}),
        "train.json": coco({"1.jpg": [CAT]}),
        "val.json": coco({"2.jpg": [DOG]}),
    }
    assert splits(plan(tmp_path, "1.jpg 2.jpg", files)) == {"1.jpg": "train", "2.jpg": "validation"}
    message = stop(tmp_path, "", {"all.json": coco({"1.jpg": [DOG], "2.jpg": [DOG]})})
    (choice,) = sources.advised(message, "annotations")
    assert boxes(plan(tmp_path, annotations=choice)) == {"1.jpg": [A_CAT], "2.jpg": [A_DOG]}


def test_two_formats_must_agree(tmp_path):
    files = {
        "annotations/train.json": coco({"1.jpg": [CAT, (*DOG, {"iscrowd": 1})]}),
        "labels/1.txt": "0 0.2 0.35 0.2 0.5\n",
        "xml/1.xml": sources.voc(("cat", [9, 5, 24, 24])),
        "data.yaml": "names: [cat, dog]",
    }
    assert boxes(plan(tmp_path, "images/1.jpg", files)) == {"images/1.jpg": [A_CAT, A_DOG]}
    message = stop(tmp_path, "", {"labels/1.txt": "1 0.2 0.35 0.2 0.5\n"})
    as_coco, as_yolo = sources.advised(message, "annotations")
    assert boxes(plan(tmp_path, annotations=as_coco))["images/1.jpg"] == [A_CAT, A_DOG]
    assert boxes(plan(tmp_path, annotations=as_yolo))["images/1.jpg"] == [("dog", A_CAT[1])]


def test_a_source_without_boxes_keeps_its_features(tmp_path):
    classified = {"images": [{"id": 1, "file_name": "cat/1.jpg"}], "categories": []}
    files = {"info.json": classified, "cat/1.xml": "<xmp/>", "train.yaml": "epochs: 3"}
    made = plan(tmp_path, "cat/1.jpg dog/2.jpg", files)
    assert not made.features and not made.metadata and list(made.classes) == ["cat", "dog"]


def test_a_trainval_file_puts_no_validation_image_in_train(tmp_path):
    lists = {"train": "a", "val": "b", "trainval": "abc"}
    files = {
        f"{name}.json": coco({f"{stem}.jpg": [CAT] for stem in stems})
        for name, stems in lists.items()
    }
    made = plan(tmp_path, "a.jpg b.jpg c.jpg", files)
    assert sorted((work.name, work.split) for work in made.work) == [
        ("a.jpg", "train"),
        ("b.jpg", "validation"),
        ("c.jpg", "train"),
    ]


def test_boxes_of_renamed_images_stop(tmp_path):
    old = coco({"old.jpg": [CAT]})
    assert "old.jpg" in stop(tmp_path / "a", "images/new.jpg", {"boxes.json": old})
    assert "objects" not in plan(tmp_path / "a", box_format="none").features
    files = {"train.json": old, "test.json": coco({"gone.jpg": [CAT]})}
    assert "gone.jpg" in stop(tmp_path / "b", "train/old.jpg test/new.jpg", files)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"shapes": [{"label": "cat", "points": [[1, 2], [5, 6]]}]}},
        {"b.json": [{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": {}}]}]},
        {"all.xml": '<annotations><image name="a.jpg"><box label="cat"/></image></annotations>'},
        {"via.json": {"a.jpg9": {"regions": [{"shape_attributes": {"name": "rect", "x": 1}}]}}},
        {"tasks.json": [{"annotations": [{"result": [{"value": {"rectanglelabels": ["cat"]}}]}]}]},
        {"ann/a.jpg.json": {"objects": [{"points": {"exterior": [[1, 2], [5, 6]]}}]}},
        {"det.json": [{"name": "a.jpg", "labels": [{"category": "car", "box2d": {"x1": 1}}]}]},
        {"calib/a.txt": "P0: 7.2e+02 0 0 0", "label_2/a.txt": "Car 0.00 0 -1.58 5.1 7.3 9.1 20.1"},
        {"labelTxt/a.txt": "gsd:0.1\r\n1 2 9 2 9 8 1 8 small-vehicle 0\r\n"},
    ],
)
def test_a_format_that_is_not_read_stops(tmp_path, files):
    assert "Export them as COCO" in stop(tmp_path, "a.jpg", files)
    assert len(plan(tmp_path, box_format="none").work) == 1
