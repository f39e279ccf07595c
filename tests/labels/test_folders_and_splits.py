"""Class folders, what a table changes about them, and the splitter: alike for video and images."""

import os

import pytest

from tests.labels.sources import images, labels, meta, pack, placed, videos


@pytest.fixture(params=["mp4", "jpg"])
def plan_of(request, tmp_path):
    """Plans names without their extension, as videos or as images."""

    def plan_of(stems, **options):
        names = [f"{stem}.{request.param}" for stem in stems]
        plan = (videos if request.param == "mp4" else images)(tmp_path, names, **options)
        return plan, [placed(plan).get(name) for name in names]

    return plan_of


@pytest.mark.parametrize(
    "expected",
    [
        {"train/a": ("train", "train"), "car/c": ("train", "car")},
        {"train/cat/a": ("train", "cat"), "dev/dog/b": ("validation", "dog")},
        {"train/cat/a": ("train", "cat"), "val/Cat/b": ("validation", "cat")},
        {"train/sea_lion/a": ("train", "sea_lion"), "test/Sea Lion/b": ("test", "sea_lion")},
        {"a/x": ("train", "a"), "A/y": ("train", "A")},
        {"1999/x": ("train", "1999"), "2024/y": ("train", "2024")},
        {"part_0/a": ("train", None), "part_1/b": ("train", None)},
        {"train/shard-01/a": ("train", None), "val/shard-01/b": ("validation", None)},
        {"batch1/cat/a": ("train", "cat"), "batch2/dog/b": ("train", "dog")},
        {"cat/batch1/a": ("train", "cat"), "dog/batch1/b": ("train", "dog")},
        {"images/a": ("train", None), "images/b": ("train", None)},
        {
            "cat/train/a": ("train", "cat"),
            "cat/test/b": ("test", "cat"),
            "dog/train/c": ("train", "dog"),
        },
        {"bullet_train/a": ("train", "bullet_train"), "test_tube/b": ("train", "test_tube")},
        {"train/a": ("train", None), "test/b": ("test", None)},
        {"train_images/a": ("train", None), "TestImages/b": ("test", None)},
        {"a": ("train", None), "b": ("train", None)},
        {
            "seg_train/seg_train/sea/a": ("train", "sea"),
            "seg_train/seg_train/hill/b": ("train", "hill"),
            "seg_test/seg_test/sea/c": ("test", "sea"),
        },
        {"X_img_train/n01/a": ("train", "n01"), "X_img_train/n02/b": ("train", "n02")},
        {"train/train/a": ("train", "train"), "train/bus/b": ("train", "bus")},
        {
            "train/café/a": ("train", "café"),
            "train/tea/a": ("train", "tea"),
            "val/cafe\u0301/a": ("validation", "café"),
        },
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_folders_mean_the_same_for_video_and_images(plan_of, expected):
    plan, found = plan_of(expected)
    assert found == list(expected.values())
    assert plan.classes == sorted({label for _, label in expected.values() if label})


def test_decomposed_folders_keep_the_numbers_that_their_spelling_gives(plan_of):
    assert plan_of(["cafe\u0301/a", "caff/b"])[0].classes == ["café", "caff"]


TREE = "cat/a.jpg cat/b.jpg dog/c.jpg dog/d.jpg dog/e.jpg"
BY_FOLDER = {name: name[:3] for name in TREE.split()}


@pytest.mark.parametrize(
    "tables",
    [
        {"blurry.txt": "cat/a.jpg\n"},
        {"boxes.csv": "file,class,x\na.jpg,cat,1\na.jpg,cat,2\ngone.jpg,cat,3\n"},
        {"predictions.csv": "file,label\n" + "".join(f"{n}.jpg,dog\n" for n in "abcde")},
        {"guesses.csv": "file,label\n" + "".join(f"{n}.jpg,dog\n" for n in "abcde")},
        {"fixes.csv": "file,label\na.jpg,dog\n"},
        {"credits.csv": "file,author\n" + "".join(f"{n}.jpg,x\n" for n in "abcde")},
        {"pairs.csv": "one,other\na.jpg,c.jpg\nb.jpg,d.jpg\n"},
        {"one.csv": "file,x\na.jpg,1\n", "two.csv": "file,z\na.jpg,2\n"},
    ],
    ids=lambda tables: next(iter(tables)),
)
def test_a_table_on_the_side_leaves_class_folders_whole(tmp_path, tables):
    plan = images(tmp_path, TREE, tables)
    assert (labels(plan), plan.bad) == (BY_FOLDER, [])


def test_a_table_adds_captions_to_class_folders(tmp_path):
    plan = images(tmp_path, TREE, {"metadata.csv": "file_name,text\ncat/a.jpg,Asleep\n"})
    assert labels(plan) == BY_FOLDER
    assert [meta(plan)[f"cat/{n}.jpg"] for n in "ab"] == [{"text": "Asleep"}, {"text": ""}]


@pytest.mark.parametrize("names", [["0", "1", "2", "10", "11"], ["1", "2"], ["00000", "00007"]])
def test_a_numbered_folder_keeps_its_number(plan_of, names):
    plan, _ = plan_of([f"{name}/x" for name in names])
    assert {w.name.partition("/")[0]: w.label for w in plan.work} == {n: int(n) for n in names}


def test_a_table_may_spell_the_classes_of_the_folders_as_numbers(tmp_path):
    table = {"labels.csv": "id,label\na,1\nb,1\nc,0\nd,0\ne,0\n"}
    assert labels(images(tmp_path, TREE, table)) == dict(zip(BY_FOLDER, "11000", strict=True))


def test_a_table_gives_class_folders_their_splits(tmp_path):
    plan = images(tmp_path, TREE, {"splits.csv": "id,set\na,train\nb,test\nc,train\nd,dev\ne,test"})
    assert labels(plan) == BY_FOLDER
    splits = [placed(plan)[name][0] for name in BY_FOLDER]
    assert splits == ["train", "test", "train", "validation", "test"]


def test_a_row_s_label_tells_namesakes_in_class_folders_apart(tmp_path):
    table = {"labels.csv": "file,label,n\n1.jpg,cat,5\n1.jpg,dog,6\n"}
    plan = images(tmp_path, "cat/1.jpg dog/1.jpg", table)
    assert meta(plan) == {"cat/1.jpg": {"n": 5}, "dog/1.jpg": {"n": 6}}


def test_files_of_an_unknown_kind_among_class_folders_are_bad_input(tmp_path):
    others = "cat/download0 eel/x.dng cat/a.cr2 cat/notes.md cat/.hidden LICENSE tools/run.py"
    others += " cat/z.jpg:Zone.Identifier dog/x.npy"
    plan = images(tmp_path, f"{TREE} {others}")
    assert [bad.source for bad in plan.bad] == ["cat/download0", "eel/x.dng"]


def test_a_class_or_a_split_of_unknown_files_or_behind_a_broken_link_is_bad_input(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/ant").symlink_to(tmp_path / "unmounted")
    media = "train/cat/0.jpg train/cat/0.cr2 train/dog/0.jpg train/emu/0.svg test/cat/x.dcm"
    bad = [bad.source for bad in images(tmp_path, media).bad]
    assert bad == ["test/cat/x.dcm", "train/ant", "train/emu/0.svg"]


def test_a_cover_and_a_folder_to_predict_ask_no_question(tmp_path):
    media = "cover.jpg seg_pred/p.jpg seg_train/a/1.jpg seg_train/b/2.jpg seg_test/a/3.jpg"
    plan = images(tmp_path, media)
    assert (len(plan.work), plan.unused) == (3, 2)


@pytest.mark.parametrize("inside", ["cat/1.jpg dog/2.jpg", "train/cat/1.jpg test/dog/2.jpg"])
def test_the_only_archive_beside_a_cover_gives_its_classes(tmp_path, inside):
    tar = {"pets.tar": pack(dict.fromkeys(inside.split(), "x"))}
    plan = images(tmp_path, "cover.jpg", tar, archives=True)
    assert (plan.classes, len(plan.work), plan.unused) == (["cat", "dog"], 2, 1)


def test_a_table_labels_a_flat_validation_folder(tmp_path):
    media = "train/cat/a.jpg train/dog/b.jpg train/dog/c.jpg val/d.jpg"
    plan = images(tmp_path, media, {"val_labels.csv": "id,label\nd,dog\n"})
    assert (placed(plan)["val/d.jpg"], len(plan.work)) == (("validation", "dog"), 4)


def test_lists_of_class_and_name_give_splits_and_classes(tmp_path):
    tables = {"meta/train.txt": "pie/1\nsoup/2\n", "meta/test.txt": "pie/3\n"}
    plan = images(tmp_path, "images/pie/1.jpg images/soup/2.jpg images/pie/3.jpg", tables)
    assert sorted(placed(plan).values()) == [("test", "pie"), ("train", "pie"), ("train", "soup")]


def test_a_list_of_the_test_split_is_not_added_to(tmp_path):
    lists = {"train.txt": "train/a.mp4 0\n", "test.txt": "test/b.mp4 0\n"}
    plan = videos(tmp_path, "train/a.mp4 test/b.mp4 test/c.mp4", lists)
    assert (sorted(placed(plan)), plan.unused) == (["test/b.mp4", "train/a.mp4"], 1)


def test_a_folder_that_is_not_utf_8_is_a_class_of_its_own(plan_of):
    latin = os.fsdecode(b"caf\xe9")
    assert plan_of([f"{latin}/a", "café/a"])[0].classes == ["café", latin]
