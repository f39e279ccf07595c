"""YOLO's and Darknet's label files, with the YAML or the lists beside them."""

import hypothesis
import pytest
from hypothesis import strategies as st

from tests.objects import sources
from tests.objects.sources import boxes, classes, plan, remarked, splits, stop

LINE, BOX = "1 0.2 0.35 0.2 0.5\n", [8, 4, 24, 24]


@pytest.mark.parametrize(
    ("place", "yaml"),
    [
        (
            "{kind}/{split}",
            "path: ../pets\ntrain: images/train\nval: images/valid\nnames:\n 0: cat\n 1: dog",
        ),
        (
            "{split}/{kind}",
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
            "names: ['cat', 'dog']",
        ),
        (
            "pets/{split}/{kind}",
            "train: C:\\pets\\train\\images\nval: /content/valid\nnames: [cat, dog]",
        ),
        (
            "{kind}/{split}",
            "train: gone\nval:\nnames: [cat, dog]\ndownload: |\n  import os; os.abort()",
        ),
        ("{kind}/{split}", "train: images/train\nval: images/train\nnames: {1: dog, 0: cat}"),
    ],
)
def test_both_layouts_are_read_whatever_the_yamls_paths(tmp_path, place, yaml):
    def path(kind, split, name):
        return f"{place.format(kind=kind, split=split)}/{name}"

    images = [
        path("images", *own) for own in (("train", "1.jpg"), ("train", "2.jpg"), ("valid", "1.jpg"))
    ]
    files = {path("labels", "train", "1.txt"): LINE, path("labels", "valid", "1.txt"): LINE * 2}
    made = plan(tmp_path, " ".join(images), files | {"data.yaml": yaml})
    assert [boxes(made)[name] for name in images] == [[("dog", BOX)], [], [("dog", BOX)] * 2]
    assert [splits(made)[name] for name in images] == ["train", "train", "validation"]
    assert classes(made) == ["cat", "dog"] and not made.classes and not made.bad


def test_the_yaml_says_which_folders_and_lists_are_which_split(tmp_path):
    files = {f"labels/{name}.txt": LINE for name in ("day/1", "night/2", "rain/3", "rain/4")}
    files["held.txt"] = "./images/rain/3.jpg\n"
    files["data.yaml"] = "train: [images/day, images/night]\nval: held.txt\nnames: [no, 010]"
    made = plan(
        tmp_path, "images/day/1.jpg images/night/2.jpg images/rain/3.jpg images/rain/4.jpg", files
    )
    assert sorted((name[-5], split) for name, split in splits(made).items()) == [
        ("1", "train"),
        ("2", "train"),
        ("3", "validation"),
    ]
    assert classes(made) == ["no", "010"] and not made.classes


@pytest.mark.parametrize("names", ["obj.names", "obj/classes.txt", "obj/_darknet.labels"])
def test_darknets_file_beside_an_image_is_never_a_caption(tmp_path, names):
    files = {"obj/1.txt": LINE, "obj/2.txt": "", names: "cat\r\ndog\r\n\r\n"}
    files |= {"train.txt": "data/obj/1.jpg\n", "valid.txt": "data/obj/2.jpg\n"}
    made = plan(tmp_path, "obj/1.jpg obj/2.jpg", files)
    assert boxes(made) == {"obj/1.jpg": [("dog", BOX)], "obj/2.jpg": []}
    assert splits(made) == {"obj/1.jpg": "train", "obj/2.jpg": "validation"}
    assert "caption" not in made.features["meta"]


def test_captions_beside_images_stay_captions(tmp_path):
    made = plan(tmp_path, "1.jpg 2.jpg", {"1.txt": "2 cats on 1 mat", "2.txt": "A dog"})
    assert list(made.features) == ["meta"] and list(made.features["meta"]) == ["caption"]


def test_without_names_a_class_keeps_its_number(tmp_path):
    made = plan(tmp_path, "images/1.jpg", {"labels/1.txt": "10 0.2 0.35 0.2 0.5"})
    assert classes(made) == [str(number) for number in range(11)]
    assert made.work[0].fields["objects"]["label"].tolist() == [10]


def test_a_polygon_gives_its_box_and_keypoints_are_no_polygon(tmp_path):
    files = {"labels/1.txt": "0 0.1 0.1 0.3 0.2 0.2 0.6\n", "data.yaml": "names: [cat]"}
    made = plan(tmp_path, "images/1.jpg", files)
    assert boxes(made) == {"images/1.jpg": [("cat", BOX)]} and remarked(made, "1 polygons")
    files = {"labels/1.txt": "0 0.2 0.35 0.2 0.5 0.9 0.9 2 0 0 0\n"}
    made = plan(tmp_path, "", files | {"data.yaml": "names: [cat]\nkpt_shape: [2, 3]"})
    assert boxes(made) == {"images/1.jpg": [("cat", BOX)]} and remarked(made, "1 keypoint")


def test_pixels_stop_until_box_format_says_what_they_are(tmp_path):
    message = stop(tmp_path, "images/1.jpg", {"labels/1.txt": "0 16 14 16 20\n"})
    assert "labels/1.txt" in message and "`box_format` to cxcywh" in message
    assert boxes(plan(tmp_path, box_format="cxcywh")) == {"images/1.jpg": [("0", BOX)]}


def test_an_unknown_class_number_stops_with_its_line(tmp_path):
    files = {"labels/1.txt": f"0{LINE[1:]}{LINE}", "data.yaml": "names: [cat]"}
    assert "class 1 at labels/1.txt:2" in stop(tmp_path, "images/1.jpg", files)
    assert "class -1 at labels/1.txt:1" in stop(tmp_path, "", {"labels/1.txt": f"-{LINE}"})


def test_an_image_with_a_broken_line_is_bad_input_and_not_stored_with_fewer_boxes(tmp_path):
    files = {"labels/1.txt": LINE, "labels/2.txt": LINE + "1 0.5 0.5\n", "labels/3.txt": LINE}
    made = plan(tmp_path, "images/1.jpg images/2.jpg", files)
    assert list(boxes(made)) == ["images/1.jpg"]
    assert sorted(bad.source for bad in made.bad) == ["images/2.jpg", "labels/3.txt"]


def test_a_split_with_no_label_file_at_all_stops(tmp_path):
    message = stop(tmp_path, "images/train/1.jpg images/val/2.jpg", {"labels/train/1.txt": LINE})
    assert "images/val/2.jpg" in message and "`unlabeled`" in message


def test_yaml_tags_are_refused_and_aliases_not_expanded(tmp_path):
    marker, files = tmp_path / "ran", {"labels/1.txt": LINE}
    files["data.yaml"] = f"names: !!python/object/apply:os.mkdir ['{marker}']"
    assert "data.yaml:1 has a YAML tag" in stop(tmp_path, "images/1.jpg", files)
    assert not marker.exists()
    nested = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
    message = stop(tmp_path, "", {"data.yaml": f"a0: &a0 [x]\n{nested}names: *a20"})
    assert "`names` must be a list of names" in message


def test_yamls_that_name_the_classes_differently_stop_until_one_is_chosen(tmp_path):
    files = {"labels/1.txt": LINE, "a.yaml": "names: [cat, dog]", "b.yaml": "names: [dog, cat]"}
    (choice,) = sources.advised(stop(tmp_path, "images/1.jpg", files), "annotations")
    assert boxes(plan(tmp_path, annotations=choice)) == {"images/1.jpg": [("dog", BOX)]}


@hypothesis.settings(max_examples=15)
@hypothesis.given(
    st.lists(
        st.tuples(st.integers(0, 39), st.integers(0, 19), st.integers(1, 40), st.integers(1, 20)),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([" ", "\t", "  ", ", "]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
    st.sampled_from(["{:.6f}", "{:e}", "{}"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_lines_are_read_however_they_are_typed(tmp_path_factory, drawn, gap, end, form, encoding):
    lines = [(0, (x + w / 2) / 80, (y + h / 2) / 40, w / 80, h / 40) for x, y, w, h in drawn]
    written = end.join(gap.join(map(form.format, line)) for line in lines).encode(encoding)
    made = plan(tmp_path_factory.mktemp("yolo"), "1.jpg", {"1.txt": written})
    assert boxes(made)["1.jpg"] == [("0", [x, y, x + w, y + h]) for x, y, w, h in drawn]


@pytest.mark.parametrize(
    "line",
    [
        "0.2 0.35 0.2 0.5 0.15 0.2 0.25 0.3 0.2 0.5 0 0",
        "0.2 0.35 0.2 0.5 0.15 0.2 2 0 0 0",
        "0.2 0.35 0.2 0.5 0.15 0.2 1 0.25 0.5 1",
        "0.3 0.6 0.3 0.3 0.2 0.1 0.1 0.3 0.1 0.6",
        "0.3 0.6 0.1 0.6 0.1 0.1 0.3 0.1",
    ],
)
def test_poses_and_polygons_are_told_apart_without_a_yaml(tmp_path, line):
    lines = "\n".join(f"0 {line.replace(' ', f'0000{n} ', 1)}" for n in range(3))
    made = plan(tmp_path, "images/1.jpg", {"labels/1.txt": lines})
    assert boxes(made) == {"images/1.jpg": [("0", BOX)] * 3}


def test_a_folder_outside_the_images_is_not_taken_for_background(tmp_path):
    message = stop(tmp_path, "images/1.jpg images/a/2.jpg pool/3.jpg", {"labels/1.txt": LINE})
    assert "pool/3.jpg" in message and "2.jpg" not in message
    assert list(boxes(plan(tmp_path, unlabeled="drop"))) == ["images/1.jpg", "images/a/2.jpg"]
