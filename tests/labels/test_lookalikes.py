"""Folders, tables and columns that look like something that they are not."""

import pytest

from tests.labels.sources import images, labels, meta, placed, remarked, videos


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("caption", ("a dent", "whole"), ("invalid", "valid")),
        ("label", ("invalid", "valid"), ("invalid", "valid")),
        ("label", ("0", "1"), ("0", "1")),
    ],
)
def test_a_class_with_a_split_s_name_stays_in_train(tmp_path, column, cells, expected):
    table = f"file,{column}\ninvalid/a.jpg,{cells[0]}\nvalid/b.jpg,{cells[1]}\n"
    plan = images(tmp_path, "invalid/a.jpg valid/b.jpg", {"labels.csv": table})
    assert placed(plan) == {
        "invalid/a.jpg": ("train", expected[0]),
        "valid/b.jpg": ("train", expected[1]),
    }


def test_a_labelled_train_folder_is_no_class_beside_a_larger_folder(tmp_path):
    media = ["train/a.jpg", "train/b.jpg", *(f"unlabeled/{n}.jpg" for n in "cdefg")]
    plan = images(tmp_path, media, {"train.csv": "id,label\na,cat\nb,dog\n"})
    assert (labels(plan), plan.unused) == ({"train/a.jpg": "cat", "train/b.jpg": "dog"}, 5)


@pytest.mark.parametrize("names", ["a.jpg b.jpg c.jpg", "11 12 13"])
def test_a_spare_annotation_table_names_no_classes(tmp_path, names):
    a, b, c = names.split()
    table = f"id,label\n{a},0\n{b},1\n{c},1\n"
    media = [f"{name.removesuffix('.jpg')}.jpg" for name in (a, b, c)]
    plan = images(tmp_path, media, {"train.csv": table, "labels.csv": table})
    assert list(plan.classes) == ["0", "1"]
    assert remarked(plan, "Not used", "labels.csv")


@pytest.mark.parametrize(
    "table",
    [
        "classes\ncat\ndog\n",
        "# By hand\nclass_names\ncat\ndog\n",
        "Our pets\nsep=,\nid,name\n0,cat\n1,dog\n",
        "Our pets\nof March\n0 cat\n1 dog\n",
        "name,description\ncat,It purrs\ndog,It barks\n",
        "name,count\ncat,70\ndog,30\n",
        'id,name,colour\n1,dog,"0,0,9"\n0,cat,red\n',
        "wnid;label;class_name\nn07;1;dog\nn09;0;cat\n",
    ],
)
def test_a_class_table_s_header_and_other_columns_are_no_names(tmp_path, table):
    tables = {"train.csv": "id,label\na,0\nb,1\n", "classes.csv": table}
    assert labels(videos(tmp_path, "a.mp4 b.mp4", tables)) == {"a.mp4": "cat", "b.mp4": "dog"}


def test_labels_joined_by_spaces_are_cut_though_captions_repeat_them(tmp_path):
    table = "id,labels,caption\na,haze road,one\na,haze road,two\nb,road,three\n"
    plan = images(tmp_path, "a.jpg b.jpg", {"train.csv": table}, label_type="classes")
    assert labels(plan) == {"a.jpg": ["haze", "road"], "b.jpg": ["road"]}


def test_headers_that_differ_in_a_sign_are_two_columns_and_an_empty_one_is_no_split(tmp_path):
    plan = images(tmp_path, "a.jpg", {"train.csv": "id,label,CD4+,CD4-,phase\na,x,3,5,\n"})
    assert meta(plan) == {"a.jpg": {"CD4+": 3, "CD4-": 5, "phase": ""}}


@pytest.mark.parametrize("names", [["none", "1 finger", "2 fingers"], ["bus", "2 door", "4 door"]])
def test_a_class_above_names_that_start_with_numbers_is_no_title(tmp_path, names):
    tables = {"train.csv": "file,label\na,0\nb,2", "classes.txt": "\n".join(names)}
    assert images(tmp_path, "a.jpg b.jpg", tables).classes == names
