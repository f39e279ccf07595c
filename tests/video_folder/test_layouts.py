"""Which videos go to which split with which label. Plans open no video, so these are stubs."""

import collections
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests import helpers
from tests.video_folder.clips import touch
from tfds_ingest import IngestError, VideoFolder


def planned(root, /, **options):
    plan = helpers.plan(VideoFolder, root, **options)
    return plan, sorted((work.split, work.name, work.label) for work in plan.work)


def listed(root, options=None, **lists):
    for name, text in lists.items():
        (root / name.replace("_", ".")).write_bytes(
            text.encode() if isinstance(text, str) else text
        )
    return planned(root, **options or {})


@pytest.fixture
def root(tmp_path):
    return touch(tmp_path, "clips/a.mp4", "clips/drinking (31).mp4", "clips/é.avi", "f/1.jpg")


SOME = {"unlabeled": "drop"}  # For a table that names only some of them.


LIST = "clips/a.mp4 2\nclips/drinking (31).mp4 1\nclips/é.avi 0\n"
TABLE = (
    "path,label,start,end\nclips/a.mp4,2,0.5,1.5\nclips/drinking (31).mp4,1,,\nclips/é.avi,0,,\n"
)
EXPECTED = [
    ("train", "clips/a.mp4", 2),
    ("train", "clips/drinking (31).mp4", 1),
    ("train", "clips/é.avi", 0),
]
AS_SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "trailing spaces": lambda text: text.replace("\n", " \t \n"),
    "no final newline": str.rstrip,
    "backslashes": lambda text: text.replace("/", "\\"),
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
    "dot slash": lambda text: text.replace("clips", "./clips"),
}
LIST_FORMS = {
    "tabs": LIST.replace("4 ", "4\t").replace("i ", "i\t"),
    "commas": LIST.replace("4 ", "4,").replace("i ", "i, "),
    "quoted": LIST.replace("clips", '"clips').replace("4 ", '4" ').replace("i ", 'i" '),
    "header and comment": "# made by a script\npath label\n" + LIST,
    "float labels": LIST.replace("\n", ".0\n"),
}
TABLE_WAYS = ["clean", "utf-16", "blank lines", "trailing spaces", "backslashes", "dot slash"]
TABLE_FORMS = {
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".5", ",5"),
    "tabs": TABLE.replace(",", "\t"),
    "quoted": "".join(
        f'"{line.replace(",", chr(34) + "," + chr(34))}"\n' for line in TABLE.splitlines()
    ),
    "header case": TABLE.replace("path,label", "Path, LABEL"),
    "title": "Clips of March\n\n" + TABLE,
    "extra columns": TABLE.replace("\n", ",note\n"),
    "clock times": TABLE.replace("0.5,1.5", "0:00.5,0:00:01.5"),
}


@pytest.mark.parametrize(
    "text",
    [*(save(LIST) for save in AS_SAVED.values()), *LIST_FORMS.values()],
    ids=[*AS_SAVED, *LIST_FORMS],
)
def test_a_list_reads_the_same_however_it_was_saved(root, text):
    plan, work = listed(root, train_txt=text)
    assert (work, plan.bad, plan.classes) == (EXPECTED, [], ["0", "1", "2"])


@pytest.mark.parametrize(
    "text",
    [*(AS_SAVED[way](TABLE) for way in TABLE_WAYS), *TABLE_FORMS.values()],
    ids=[*TABLE_WAYS, *TABLE_FORMS],
)
def test_a_table_reads_the_same_however_it_was_saved(root, text):
    plan, work = listed(root, SOME, clips_csv=text)
    assert (work, plan.bad) == (EXPECTED, [])
    assert plan.work[0].args.window[:2] == (0.5, 1.5)


@pytest.mark.parametrize(
    "row",
    ["f,1,x,", "f,1,3,2", "f,1", "f,1,,,extra", ",1,,", "x" * (16 << 20) + "y"],
    ids=range(6),
)
def test_one_malformed_row_is_bad_input_with_its_line(root, row):
    plan, work = listed(root, SOME, train_csv=TABLE.replace("\n", f"\n{row}\n", 1))
    assert (work, [bad.source for bad in plan.bad]) == (EXPECTED, ["train.csv:2"])


def test_names_share_one_sorted_map_though_a_split_lacks_a_class(root):
    plan, work = listed(
        root, train_txt="clips/a.mp4 using segway\nf Zoo", val_txt="clips/é.avi ant"
    )
    assert plan.classes == ["Zoo", "ant", "using segway"]
    assert work == [
        ("train", "clips/a.mp4", 2),
        ("train", "f", 0),
        ("validation", "clips/é.avi", 1),
    ]
    assert plan.unused == 1


def test_numbers_are_stored_unchanged_and_a_missing_label_is_minus_one(root):
    plan, work = listed(root, train_txt="clips/a.mp4 7\nf 1 3", test_txt="clips/drinking (31).mp4")
    assert [label for _, _, label in work] == [-1, 7, 3]
    assert len(plan.classes) == 8


def test_two_spellings_of_a_name_are_one_class(root):
    plan, _ = listed(root, train_txt="clips/a.mp4 café noir\nf cafe\u0301\xa0noir")
    assert plan.classes == ["café noir"]


def test_a_slip_among_numbers_does_not_renumber_the_classes(tmp_path):
    touch(tmp_path, *(f"{i}.mp4" for i in range(12)))
    lines = "".join(f"{i}.mp4 {i}\n" for i in range(11)) + "11.mp4 l1\nMy list of clips\n"
    plan, work = listed(tmp_path, train_txt=lines)
    assert all(name == f"{label}.mp4" for _, name, label in work)
    assert plan.bad[1].source == "train.txt:12"
    assert "train.txt:13" in plan.bad[0].reason


@pytest.mark.parametrize("line", ["f 2 5 127", "clips/a.mp4 1 2"])
def test_several_numbers_are_an_error_naming_the_line(root, line):
    with pytest.raises(IngestError, match=r"train\.txt:2: cannot tell"):
        listed(root, train_txt=f"clips/é.avi 0\n{line}\n")


def test_a_missing_file_is_bad_input_and_keeps_its_class(root):
    plan, work = listed(root, train_txt="clips/not here.mp4 ant\nclips/a.mp4 bee\n")
    assert work == [("train", "clips/a.mp4", 1)]
    assert plan.bad == [
        ("clips/not here.mp4", "no such file or frame folder (listed at train.txt:1)")
    ]


def test_a_repeated_line_is_left_out_and_a_second_label_is_bad(root):
    plan, work = listed(root, {"label_type": "class"}, train_txt="f 0\nf 0\nf 1\n")
    assert work == [("train", "f", 0)]
    assert [bad.source for bad in plan.bad] == ["train.txt:3"]


def test_an_id_for_a_label_is_refused_at_once(root):
    with pytest.raises(IngestError, match=r"train\.txt:1 needs 99,999,999,999 classes"):
        listed(root, train_txt="f 99999999998")


def test_root_and_list_files_reach_outside_the_source(root, tmp_path_factory):
    lists = tmp_path_factory.mktemp("lists")
    (lists / "one.lst").write_text("a.mp4 x\n")
    plan, _ = planned(lists, root=str(root / "clips"), list_files={"val": "one.lst"})
    assert [(work.split, work.args.filename) for work in plan.work] == [("validation", "a.mp4")]


def test_list_files_leaves_out_the_other_lists(root):
    (root / "train.txt").write_text("clips/a.mp4 x\n")
    (root / "val.txt").write_text("f x\n")
    plan, _ = planned(root, list_files={"train": "train.txt"})
    assert [(work.split, work.name) for work in plan.work] == [("train", "clips/a.mp4")]


def test_a_split_column_names_the_splits(root):
    _, work = listed(root, SOME, all_csv="path,split\nf,Val\nclips/a.mp4,holdout\n")
    assert work == [("holdout", "clips/a.mp4", -1), ("validation", "f", -1)]


def test_ucf101_has_one_zero_based_map_in_the_publisher_s_order(tmp_path):
    touch(
        tmp_path, "UCF-101/Zebra/v_Z_g01.avi", "UCF-101/Ant/v_A_g01.avi", "UCF-101/Ant/v_A_g02.avi"
    )
    lists = tmp_path / "ucfTrainTestlist"
    lists.mkdir()
    (lists / "classInd.txt").write_bytes(b"1 Zebra\r\n2 Ant\r\n")
    (lists / "trainlist02.txt").write_bytes(b"Zebra/v_Z_g01.avi 1\r\nAnt/v_A_g09.avi 2\r\n")
    (lists / "testlist02.txt").write_bytes(b"Ant/v_A_g01.avi\r\n")
    plan, work = planned(tmp_path, fold=2)
    assert work == [
        ("test", "UCF-101/Ant/v_A_g01.avi", 1),
        ("train", "UCF-101/Zebra/v_Z_g01.avi", 0),
    ]
    assert (plan.classes, plan.unused, len(plan.bad)) == (["Zebra", "Ant"], 1, 1)
    with pytest.raises(IngestError, match="trainlist01"):
        planned(tmp_path)


def test_hmdb51_s_numbers_are_split_flags(tmp_path):
    touch(tmp_path, "wave/a.avi", "wave/b.avi", "wave/c.avi", "clap/a.avi")
    (tmp_path / "wave_test_split1.txt").write_text("a.avi 1 \nb.avi 2 \nc.avi 0 \n")
    (tmp_path / "clap_test_split1.txt").write_text("a.avi 2 \n")
    plan, work = planned(tmp_path)
    assert work == [
        ("test", "clap/a.avi", 0),
        ("test", "wave/b.avi", 1),
        ("train", "wave/a.avi", 1),
    ]
    assert plan.unused == 1


def test_kinetics_files_are_found_by_either_name(tmp_path):
    touch(tmp_path, "x/-aB_000003_000013.mp4", "-ab.mp4", "q.mkv")
    plan, work = listed(
        tmp_path,
        train_csv='label,youtube_id,time_start,time_end\n"b c",-aB,3,13\na,-ab,0,10',
        test_csv="youtube_id,time_start,time_end\nq,0,10\n",
    )
    assert plan.stats["layout"] == "kinetics"
    assert work == [
        ("test", "q.mkv", -1),
        ("train", "-ab.mp4", 0),
        ("train", "x/-aB_000003_000013.mp4", 1),
    ]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.mp4", "b/1.jpg"], [("train", "a.mp4", -1), ("train", "b", -1)]),
        (["y/a.mp4", "x/b/1.png"], [("train", "x/b", 0), ("train", "y/a.mp4", 1)]),
        (["car/a.mp4", "train/b.mp4"], [("train", "car/a.mp4", 0), ("train", "train/b.mp4", 1)]),
        (
            ["Train/y/a.mp4", "val/x/b.mp4", "test/c.mp4"],
            [
                ("test", "test/c.mp4", -1),
                ("train", "Train/y/a.mp4", 1),
                ("validation", "val/x/b.mp4", 0),
            ],
        ),
    ],
)
def test_folders_give_splits_and_classes(tmp_path, names, expected):
    assert planned(touch(tmp_path, *names))[1] == expected


def test_junk_and_thumbnails_change_no_class_or_count(tmp_path):
    clean = planned(touch(tmp_path, "x/a.mp4", "y/b/1.jpg"))
    junk = ["x/._a.mp4", ".DS_Store", "__MACOSX/x/a.mp4", ".ipynb_checkpoints/a.mp4", "y/b/._1.jpg"]
    plan, work = planned(touch(tmp_path, *junk, "y/b/Thumbs.db", "x/poster.jpg", "notes.txt"))
    assert (work, plan.classes, plan.bad) == (clean[1], ["x", "y"], [])
    assert plan.work[1].files == ("y/b/1.jpg",)


def test_a_stray_video_is_bad_input_not_an_unlabelled_example(tmp_path):
    plan, work = planned(touch(tmp_path, "x/a.mp4", "y/b.mp4", "stray.mp4"))
    assert (len(work), [bad.source for bad in plan.bad]) == (2, ["stray.mp4"])


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ([], "is empty"),
        (["data/x/a.mp4", "data/y/b.mp4"], "data/x/a.mp4"),
        (["1.jpg", "2.jpg"], "2 .jpg"),
        (["clips.pdf"], "1 .pdf"),
    ],
)
def test_a_wrong_source_shows_what_was_found_and_the_layouts(tmp_path, names, found):
    with pytest.raises(IngestError, match=rf"(?s){found}.*<class>/<video>"):
        planned(touch(tmp_path, *names))


def test_a_missing_source_shows_the_layouts(tmp_path):
    with pytest.raises(IngestError, match=r"(?s)does not exist.*<class>/<video>"):
        planned(tmp_path / "typo")


@pytest.mark.parametrize("option", [{"fold": 2}, {"root": "x"}])
def test_an_option_that_the_layout_would_ignore_is_refused(tmp_path, option):
    with pytest.raises(IngestError, match="does not apply"):
        planned(touch(tmp_path, "a.mp4"), **option)


@settings(max_examples=12)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(1, 99), st.integers(0, 9))
def test_val_ratio_takes_its_share_of_each_class(sizes, percent, seed):
    assume(max(sizes) * percent >= 100)
    names = [f"c{c}/{i}.mp4" for c, size in enumerate(sizes) for i in range(size)]
    with tempfile.TemporaryDirectory() as folder:
        _, work = planned(touch(Path(folder), *names), val_ratio=percent / 100, seed=seed)
    assert sorted(name for _, name, _ in work) == sorted(names)
    moved = collections.Counter(label for split, _, label in work if split == "validation")
    assert [moved[c] for c in range(len(sizes))] == [size * percent // 100 for size in sizes]


def test_the_seed_decides_which_videos_move(tmp_path):
    touch(tmp_path, *(f"{i}.mp4" for i in range(20)))
    first, again, other = (planned(tmp_path, val_ratio=0.5, seed=seed)[1] for seed in (1, 1, 2))
    assert first == again != other


WORDS = st.lists(st.text("abcé&()[]", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)


@settings(max_examples=20)
@given(st.dictionaries(WORDS, WORDS, min_size=1, max_size=4), st.sampled_from([" ", "\t", ","]))
def test_paths_and_names_with_spaces_come_apart_rightly(labels, separator):
    labels = {f"{stem}.mp4": label for stem, label in labels.items()}
    with tempfile.TemporaryDirectory() as folder:
        text = "".join(f"{path}{separator}{label}\n" for path, label in labels.items())
        plan, work = listed(touch(Path(folder), *labels), train_txt=text)
    assert {name: plan.classes[label] for _, name, label in work} == labels


PIECES = ["path", "label", "split", "start", "f", "clips/a.mp4", "1", "-3", "²", "train", '"', "\0"]
SOUP = st.lists(
    st.sampled_from([*PIECES, *" ,;\t\n\n\r\\#:."]).map(str.encode) | st.binary(max_size=3)
)


@settings(max_examples=40)
@given(SOUP.map(b"".join), st.sampled_from(["train.txt", "train.csv", "a_test_split1.txt"]))
def test_any_list_ends_in_a_plan_or_a_clear_error(data, name):
    with tempfile.TemporaryDirectory() as folder:
        root = touch(Path(folder), "clips/a.mp4", "f/1.jpg")
        (root / name).write_bytes(data)
        try:
            plan, work = planned(root)
        except IngestError as error:
            assert name in str(error)
        else:
            assert all(-1 <= label < len(plan.classes) for _, _, label in work)


@pytest.mark.parametrize("text", ["clips/a.mp4,cat,test", "clips/a.mp4 30 cat\nclips/é.avi 31 cat"])
def test_more_columns_are_not_folded_into_the_class_name(root, text):
    with pytest.raises(IngestError, match=r"train\.txt:1: cannot tell"):
        listed(root, train_txt=text)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("f 4 cat", ["cat"]),
        ("f cat # blurry\nclips/a.mp4 #1", ["#1", "cat"]),
        ("f 3 point shot\nclips/a.mp4 dunk", ["3 point shot", "dunk"]),
        ('f "a, b"\nclips/a.mp4,path', ["a, b", "path"]),
    ],
)
def test_counts_and_comments_are_told_from_class_names(root, text, classes):
    assert listed(root, train_txt=text)[0].classes == classes


def test_frames_named_by_their_second_are_in_time_order(tmp_path):
    names = tuple(f"a/t_{time}.jpg" for time in ("0.0", "0.04", "0.2", "0.24", "1.0"))
    assert planned(touch(tmp_path, *names))[0].work[0].files == names


def test_cameras_that_take_turns_are_not_one_clip(tmp_path):
    plan, work = planned(touch(tmp_path, *(f"a/{n}_cam{c}.jpg" for n in range(3) for c in (0, 1))))
    assert (work, "frame_glob" in plan.bad[0].reason) == ([], True)


def test_frames_that_a_subfolder_hides_are_bad_input(tmp_path):
    touch(tmp_path, *(f"{d}/{n}.jpg" for d in ("x/a", "x/a/flow", "x/b", "y/c") for n in range(3)))
    assert "x/a" in [bad.source for bad in planned(tmp_path)[0].bad]


def test_a_second_copy_of_a_published_video_is_unused(tmp_path):
    touch(tmp_path, "x/b.avi", "y/b.avi")
    (tmp_path / "wave_test_split1.txt").write_text("b.avi 1\n")
    plan, work = planned(tmp_path)
    assert (work, plan.why_unused) == (
        [("train", "x/b.avi", 0)],
        {"another copy of it is used": ["y/b.avi"]},
    )


def test_no_span_is_cut_from_frames_with_gaps_unless_damage_is_kept(tmp_path):
    touch(tmp_path, *(f"f/{n}.jpg" for n in (1, 2, 3, 4, 6)))
    plan, work = listed(tmp_path, train_csv="path,label,start,end\nf,0,0.1,0.2\n")
    assert (work, "`on_damage`" in plan.bad[0].reason) == ([], True)
    assert len(planned(tmp_path, on_damage="keep")[1]) == 1


@pytest.mark.parametrize("name", ["train.txt", "train.csv", "clips.csv"])
def test_an_absolute_path_is_followed_and_not_stored(tmp_path, name):
    touch(tmp_path, "clips/a.mp4", "lists/.keep")
    header = "path,label\n" * name.endswith(".csv")
    (tmp_path / "lists" / name).write_text(f"{header}{tmp_path}/clips/a.mp4,x\n")
    (work,) = planned(tmp_path / "lists")[0].work
    assert (work.name, work.args.filename) == ("../clips/a.mp4", "../clips/a.mp4")
