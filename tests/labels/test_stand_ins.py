"""Folders and columns that look like a class or a split, and are none."""

import pytest

from tests import helpers
from tests.labels.sources import advice, images, pack, placed, videos
from tests.sources import write
from tests.splitting.pictures import photo
from tfds_ingest import ImageFolder, IngestError

TRAIN = "train/cat/1.jpg train/dog/2.jpg"


@pytest.mark.parametrize("folder", ["unknown", "images", "test_images", "Unlabeled", "all_classes"])
def test_the_only_folder_of_an_unlabelled_test_is_no_class(tmp_path, folder):
    plan = images(tmp_path, f"{TRAIN} test/{folder}/3.jpg")
    assert list(plan.classes) == ["cat", "dog"]
    assert placed(plan)[f"test/{folder}/3.jpg"] == ("test", None)


@pytest.mark.parametrize("other", ["train/unknown/4.jpg", "test/cat/4.jpg"])
def test_unknown_is_a_class_in_train_or_beside_others(tmp_path, other):
    plan = images(tmp_path, f"{TRAIN} test/unknown/3.jpg {other}")
    assert placed(plan)["test/unknown/3.jpg"] == ("test", "unknown")


def test_a_flag_that_holds_for_every_row_never_empties_train_unasked(tmp_path):
    table = "file,label,{}\n1.jpg,cat,True\n2.jpg,dog,True\n"
    assert images(tmp_path, "1.jpg 2.jpg", {"train.csv": table.format("valid")}).examples == {
        "train": 2
    }
    with pytest.raises(IngestError, match="`is_valid`") as stop:
        images(tmp_path, "", {"train.csv": table.format("is_valid")})
    found = [images(tmp_path, **options).examples for options in advice(stop.value)]
    assert found == [{"validation": 2}, {"train": 2}]


def across(name, folders):
    """Two folders, and a table whose labels are neither's."""
    media = [f"{folder}/{folder}{n}.jpg" for folder in folders.split() for n in (0, 1)]
    rows = [f"{path},{label}" for path, label in zip(media, ["cat", "dog"] * 2, strict=True)]
    return media, {name: "\n".join(["file,label", *rows])}


@pytest.mark.parametrize(
    ("name", "folders"),
    [
        ("shots.csv", "day1 day2"),
        ("shots.csv", "cam_a cam_b"),
        ("shots.csv", "LeftCam RightCam"),
        ("shots.csv", "2024-03-01 2024-03-02"),
        ("data.csv", "garden kitchen"),
        ("images.csv", "01 02"),
    ],
)
def test_folders_that_may_only_be_places_beside_a_table_of_other_classes_are_a_doubt(
    tmp_path, name, folders
):
    with pytest.raises(IngestError, match=", ".join(folders.split())) as stop:
        images(tmp_path, *across(name, folders))
    table, by_folder = (images(tmp_path, **options).classes for options in advice(stop.value))
    assert (table, by_folder[-2:]) == (["cat", "dog"], folders.split())


@pytest.mark.parametrize(
    "folders", ["garden kitchen", "class_a class_b", "black_bear polar_bear", "c0 c1", "0-2 4-6"]
)
def test_other_folders_go_before_a_table_of_an_odd_name(tmp_path, folders):
    assert images(tmp_path, *across("guesses.csv", folders)).classes == folders.split()


@pytest.mark.parametrize(
    ("stems", "are_classes"),
    [("web-abc web-abd", False), ("web-3f web-a0", False), ("pet_cat pet_dog", True)],
)
def test_shards_that_are_counted_by_letters_are_no_classes(tmp_path, stems, are_classes):
    tars = {f"{s}.tar": pack({f"{s}1.jpg": "x", f"{s}1.txt": "A photo"}) for s in stems.split()}
    assert list(images(tmp_path, "", tars).classes) == stems.split() * are_classes


def test_an_update_changes_the_type_of_one_hot_labels_only_if_told_to(tmp_path, data_dir):
    def update(row, **options):
        table = {"train.csv": f"file,a,b\n0.jpg,{row}\n1.jpg,0,1\n2.jpg,1,0\n"}
        source = write(tmp_path / "s", "", table | {f"{n}.jpg": photo(str(n)) for n in range(3)})
        options |= {"download_config": helpers.UPDATE, "name": "test"}
        return helpers.build(ImageFolder, source, data_dir, **options).info.features["label"].shape

    assert update("1,0") == ()
    with pytest.raises(IngestError, match=r"train\.csv:2 gives 2") as stop:
        update("1,1")
    assert update("1,1", **advice(stop.value)[0]) == (None,)


def test_a_class_may_not_lose_all_its_training_images_to_bad_input(tmp_path):
    names = [*(f"cat{n}.jpg" for n in range(30)), "emu0.jpg"]
    train = "".join(f"{name},{name[:3]}\n" for name in [*names[:-1], "emu1.jpg"])
    tables = {"train.csv": f"file,label\n{train}", "val.csv": "file,label\nemu0.jpg,emu\n"}
    source = write(tmp_path / "s", "", tables | {name: photo(name) for name in names})
    with pytest.raises(IngestError, match=r"1 of 1 in train's class `emu`"):
        helpers.build(ImageFolder, source, tmp_path / "data")


def test_a_video_far_from_its_list_is_stored_without_its_folders(tmp_path):
    near = write(tmp_path / "near", "a.mp4") / "a.mp4"
    # The same file, by a way that climbs to the top and so spells its absolute path.
    far = "../" * len(tmp_path.parts) + str(write(tmp_path / "home", "b.mp4") / "b.mp4")[1:]
    plan = videos(tmp_path / "source", "", {"train.txt": f"{near} 0\n{far} 1\n"})
    names = [work.args.filename for work in plan.work]
    assert names[0] == "../near/a.mp4"
    assert names[1].endswith("/b.mp4")
    assert tmp_path.name not in names[1]
