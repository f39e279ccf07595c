"""What cells become: labels of each kind, spans, and the values under `meta`."""

import math

import numpy as np
import pytest

from tests.labels.sources import labels, meta, placed, remarked, spans, videos
from tfds_ingest import IngestError


def column(root, cells, header="label", extra=None, **options):
    """A plan of videos 0.mp4, 1.mp4 and so on, whose table has these cells in one column."""
    names = [f"{n}.mp4" for n in range(len(cells))]
    rows = "".join(f'{name}\t"{cell}"\n' for name, cell in zip(names, cells, strict=True))
    return videos(root, names, {"t.tsv": f"file\t{header}\n{rows}", **(extra or {})}, **options)


def in_order(by_name):
    return [value for _, value in sorted(by_name.items())]


@pytest.mark.parametrize("cell", ["b;a", "b | a", "b,a", "b a", "['b', 'a']", "b;a;b"])
def test_several_labels_may_be_joined_in_any_way(tmp_path, cell):
    plan = column(tmp_path, [cell, "a", "b", ""], label_type="classes")
    assert (in_order(labels(plan)), plan.classes) == ([["b", "a"], ["a"], ["b"], []], ["a", "b"])
    with pytest.raises(IngestError, match='`label_type` to "classes"'):
        videos(tmp_path)


def test_several_labels_may_be_lists_or_rows(tmp_path):
    rows = [{"id": "a", "labels": ["sea lion", "dog"]}, {"id": "b", "labels": ["dog"]}]
    expected = {"a.mp4": ["sea lion", "dog"], "b.mp4": ["dog"]}
    for name, table in {"t.json": rows, "t.csv": "id,label\na,sea lion\nb,dog\na,dog\n"}.items():
        plan = videos(tmp_path / name[2:], "a.mp4 b.mp4", {name: table}, label_type="classes")
        assert labels(plan) == expected


def test_a_list_may_have_several_numbers_after_a_path(tmp_path):
    with pytest.raises(IngestError, match=r'train\.txt:1: .*`label_type` to "classes"'):
        videos(tmp_path, "a.mp4 b.mp4", {"train.txt": "a.mp4 1 3 5\nb.mp4 0\n"})
    plan = videos(tmp_path, label_type="classes")
    assert (labels(plan), len(plan.classes)) == ({"a.mp4": ["1", "3", "5"], "b.mp4": ["0"]}, 6)
    lines = {"train.txt": "f 2 3 5\n"}
    plan = videos(tmp_path / "frames", "f/1.jpg f/2.jpg", lines, label_type="classes")
    assert labels(plan) == {"f": ["3", "5"]}


def test_a_label_may_be_a_number(tmp_path):
    plan = column(
        tmp_path,
        ["3.5", "-1", "2,25", "", "good", "1,234"],
        "MOS",
        label_type="number",
        unlabeled="keep",
    )
    assert in_order(labels(plan)) == [3.5, -1.0, 2.25, None]
    assert [bad.source for bad in plan.bad] == ["t.tsv:6", "t.tsv:7"]
    assert plan.features == {"label": np.float32}


def test_labels_that_differ_in_case_are_one_class(tmp_path):
    plan = column(tmp_path, ["dog", "Dog", "dog", "cat"])
    assert in_order(labels(plan)) == ["dog", "dog", "dog", "cat"]
    assert remarked(plan, "Dog is dog")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1,0,0", "0,0,1"], ["rust", "scratch"]),
        (["True,False,False", "False,True,False"], ["rust", "dent"]),
        (["1.0,1.0,0.0", "0.0,0.0,1.0"], [["rust", "dent"], ["scratch"]]),
        (["0,0,0", "0,1,0"], [[], ["dent"]]),
    ],
)
def test_a_column_of_0_and_1_for_each_class_gives_one_label_or_several(tmp_path, rows, expected):
    table = f"file,width,rust,dent,scratch\na.mp4,9,{rows[0]}\nb.mp4,9,{rows[1]}\n"
    plan = videos(tmp_path, "a.mp4 b.mp4", {"train.csv": table})
    assert (in_order(labels(plan)), plan.classes) == (expected, ["rust", "dent", "scratch"])
    assert meta(plan)["a.mp4"] == {"width": 9}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("is_valid", ("False", "True"), ("train", "validation")),
        ("is_train", ("1", "0"), ("train", "test")),
        ("is_holdout", ("N", "Y"), ("train", "test")),
        ("is_valid", ("", "1"), ("train", "validation")),
        ("stage", ("train", "eval"), ("train", "eval")),
        ("isTest", ("no", "yes"), ("train", "test")),
        ("is_train,is_val", ("0,0", "0,1"), ("test", "validation")),
        ("data set", ("Train", "dev"), ("train", "validation")),
        ("subset", ("train", "holdout"), ("train", "holdout")),
        ("use", ("training", "testing"), ("train", "test")),
    ],
)
def test_a_split_column_may_be_a_flag_or_have_another_name(tmp_path, header, cells, expected):
    table = f"file,label,{header}\na.mp4,x,{cells[0]}\nb.mp4,y,{cells[1]}\n"
    plan = videos(tmp_path, "a.mp4 b.mp4", {"labels.csv": table})
    assert tuple(split for split, _ in in_order(placed(plan))) == expected
    assert "meta" not in plan.features


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("1.200;1,5\n15.000;2.002,25", [(1200, 1.5), (15000, 2002.25)]),
        ("1.200;x\n98;y", [("1.200", "x"), ("98", "y")]),
        ("1.200;x\n0.5;y", [(1.2, "x"), (0.5, "y")]),
    ],
)
def test_a_point_beside_decimal_commas_sets_off_thousands(tmp_path, table, expected):
    rows = [f"{name};x;{row}" for name, row in zip("ab", table.splitlines(), strict=True)]
    plan = videos(tmp_path, "a.mp4 b.mp4", {"train.csv": "\n".join(["id;label;u;v", *rows])})
    assert [tuple(own.values()) for own in in_order(meta(plan))] == expected


def test_class_names_may_have_spaces_and_commas(tmp_path):
    names = ["lion", "sea lion", "tench, Tinca tinca"]
    assert column(tmp_path, names).classes == names


@pytest.mark.parametrize(
    "names",
    [
        {"classes.txt": "zebra\nsea lion\nant\n"},
        {"classes.txt": "2 ant\r\n0 zebra\r\n1 sea lion"},
        {"meta/classes.csv": "id,name\n0,zebra\n1,sea lion\n2,ant\n"},
        {"category.txt": "zebra\t0\nsea lion\t1\nant\t2\n"},
        {"label_map.json": {"zebra": 0, "sea lion": 1, "ant": 2}},
        {"class_names.json": ["zebra", "sea lion", "ant"]},
    ],
)
def test_a_class_table_names_whole_numbers(tmp_path, names):
    plan = column(tmp_path, ["1", "0.0"], extra=names)
    assert (in_order(labels(plan)), len(plan.classes)) == (["sea lion", "zebra"], 3)
    assert (plan.warnings, plan.ignored) == ([], 0)


def test_a_class_table_that_is_too_short_names_nothing(tmp_path):
    plan = column(tmp_path, ["0", "2"], extra={"classes.txt": "cat\ndog\n"})
    assert plan.classes == ["0", "1", "2"]
    assert remarked(plan, "classes.txt", "labels reach 2")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3", "", "NA"], [3, -1, -1]),
        (["3", "0.5", ""], [3.0, 0.5, math.nan]),
        (["-1", ""], [-1.0, math.nan]),
        (["007", "7", ""], ["007", "7", ""]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["[1, 2]", "[]", ""], [[1, 2], [], []]),
        (["['a b']", "['c', 'd']"], [["a b"], ["c", "d"]]),
        (["[music]", "[applause]"], ["[music]", "[applause]"]),
    ],
)
def test_a_column_s_values_decide_its_kind_and_what_stands_for_a_missing_one(
    tmp_path, cells, expected
):
    values = [own["note"] for own in in_order(meta(column(tmp_path, cells, "note")))]
    assert repr(values) == repr(expected)


def test_fields_picks_columns_and_sets_their_kinds(tmp_path):
    table = {"t.csv": "id,label,Noun,year,junk\na,0,pot,1999,x\nb,1,cup,2001,y\nc,1,,2002,z\n"}
    plan = videos(tmp_path, "a.mp4 b.mp4 c.mp4", table, fields="noun:class, year:text, id")
    assert meta(plan)["a.mp4"] == {"noun": 1, "year": "1999", "id": "a"}
    assert meta(plan)["c.mp4"]["noun"] == -1
    assert plan.features["meta"]["noun"].names == ["cup", "pot"]
    assert "meta" not in videos(tmp_path, fields="").features


def test_the_captions_of_one_image_become_a_list(tmp_path):
    table = {"captions.txt": "image,caption,width\na.mp4,One,9\na.mp4,Two,9\nb.mp4,Three,8\n"}
    assert meta(videos(tmp_path, "a.mp4 b.mp4", table)) == {
        "a.mp4": {"caption": ["One", "Two"], "width": 9},
        "b.mp4": {"caption": ["Three"], "width": 8},
    }


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start,duration", "1,0.6"),
        ("start_time,end_time", "1,1.6"),
        ("from_timestamp,to_timestamp", "0:01,0:01.6"),
        ("Onset (s),Offset (s)", "1,1.6"),
        ("begin_ms,end_ms", "1000,1600"),
        ("start_sec,length_sec", "1,0.6"),
        ("start_ms,duration", "1000,0.6"),
        ("start,duration_ms", "1,600"),
        ("segment", '"[1, 1.6]"'),
        ("range", "00:01-00:01.6"),
        ("start,end,duration", "1,1.6,99"),
        ("start_frame,end_frame,t_start,t_end", "25,40,1,1.6"),
    ],
)
def test_a_span_may_be_spelled_in_many_ways(tmp_path, header, cells):
    plan = videos(tmp_path, "a.mp4", {"train.csv": f"path,label,{header}\na.mp4,x,{cells}\n"})
    assert spans(plan) == [("a.mp4", "train", "x", 1, 1.6)]


def test_dates_and_a_lone_duration_are_no_span(tmp_path):
    table = "path,label,start_time,end_time,duration\na.mp4,x,2024-03-01,2024-03-02,9\n"
    assert spans(videos(tmp_path, "a.mp4", {"train.csv": table})) == [
        ("a.mp4", "train", "x", 0, None)
    ]


def test_a_span_that_ends_before_it_starts_is_counted(tmp_path):
    table = "video,label,start_time,end_time\na,x,0,1.5\na,y,0:02,0:03\na,x,5,4\n"
    plan = videos(tmp_path, "a.mp4", {"train.csv": table})
    assert spans(plan) == [("a.mp4", "train", "x", 0, 1.5), ("a.mp4", "train", "y", 2, 3)]
    assert (plan.bad[0].source, plan.stats["spans_ending_before_start"]) == ("train.csv:4", 1)
