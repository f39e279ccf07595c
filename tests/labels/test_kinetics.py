"""Kinetics, as CVDF's download scripts leave it."""

import gzip
import shutil

import pytest

from tests import helpers
from tests.labels.sources import advice, labels, pack, placed, videos
from tests.sources import write
from tfds_ingest import IngestError, VideoFolder

HEADER = "label,youtube_id,time_start,time_end,split,is_cc\n"
A, B, C, D = (f"{letter * 11}_000001_000011.mp4" for letter in "abcd")
REPLACED = f"k400_targz/replacement/replacement_for_corrupted_k400/{B}"


def row(label, clip, split):
    return f"{label},{clip[:11]},1,11,{split},0\n"


@pytest.fixture
def k400(tmp_path):
    tables = {
        "train": row("yoga", A, "train") + row("ice fishing", B, "train"),
        "val": row("yoga", C, "val"),
        "test": row("yoga", D, "test"),
    }
    parts = {"train/part_0": A, "train/part_1": B, "val/part_0": C, "test/part_0": D}
    files = {f"k400/annotations/{split}.csv": HEADER + rows for split, rows in tables.items()}
    for part, clip in parts.items():
        files[f"k400_targz/{part}.tar.gz"] = gzip.compress(pack({f"./{clip}": "x"}))
    replacement = gzip.compress(pack({f"replacement_for_corrupted_k400/{B}": "y"}))
    files["k400_targz/replacement/replacement_for_corrupted_k400.tgz"] = replacement
    return write(tmp_path, "README.md k400_downloader.sh k400/annotations/readme.md", files)


def test_the_parent_of_both_halves_builds_and_a_replacement_wins(k400):
    plan = videos(k400)
    assert placed(plan) == {
        f"k400_targz/train/part_0/{A}": ("train", "yoga"),
        REPLACED: ("train", "ice fishing"),
        f"k400_targz/val/part_0/{C}": ("validation", "yoga"),
        f"k400_targz/test/part_0/{D}": ("test", "yoga"),
    }
    assert (plan.bad, plan.warnings, plan.remarks, plan.unused) == ([], [], [], 1)


def test_the_extracted_clips_build_too(k400):
    clips = [f"train/{A}", f"train/{B}", f"val/{C}", f"test/{D}"]
    replaced = f"replacement/replacement_for_corrupted_k400/{B}"
    write(k400 / "k400", [*clips, replaced])
    assert sorted(labels(videos(k400 / "k400"))) == sorted([clips[0], replaced, *clips[2:]])


@pytest.mark.parametrize("half", ["k400", "k400/annotations", "k400_targz", "k400_targz/train"])
def test_either_half_alone_stops_and_suggests_the_parent(k400, half):
    with pytest.raises(IngestError, match=rf"holds both: {k400}\."):
        videos(k400 / half)


def test_the_clips_alone_can_be_built_without_labels(k400):
    with pytest.raises(IngestError) as raised:
        videos(k400 / "k400_targz/train")
    plan = videos(k400 / "k400_targz/train", **advice(raised.value)[0])
    assert list(labels(plan).values()) == [None, None]


def test_two_versions_in_one_folder_stop(k400):
    with pytest.raises(IngestError, match=r"k400/annotations/val\.csv, k600/") as raised:
        videos(k400, "", {"k600/annotations/val.csv": HEADER + row("tea", C, "val")})
    assert videos(k400, **advice(raised.value)[0]).classes == ["ice fishing", "yoga"]


@pytest.mark.parametrize(("folder", "has_test"), [("", False), ("annotations/", True)])
def test_kinetics_600_s_listing_gives_each_clip_the_class_of_its_heading(
    tmp_path, folder, has_test
):
    listing = f"val:\nyoga\ntraining dog\nunseen\n\nval/yoga:\n{A}\n\nval/training dog:\n{B}\n"
    tables = {f"{folder}val.txt": listing}
    if has_test:
        tables[f"{folder}test.csv"] = f"youtube_id,time_start,time_end,split\n{C[:11]},1,11,test\n"
    plan = videos(tmp_path, [f"val/{A}", f"val/{B}", *[f"test/{C}"] * has_test], tables)
    assert (plan.classes, plan.bad) == (["training dog", "unseen", "yoga"], [])
    assert placed(plan)[f"val/{A}"] == ("validation", "yoga")
    assert placed(plan)[f"val/{B}"] == ("validation", "training dog")


@pytest.mark.real_data
def test_the_real_listing_of_kinetics_600(real_data, tmp_path):
    listing = (real_data / "annotations/kinetics600/val.txt").read_text()
    clips = [f"val/{line}" for line in listing.splitlines() if line.endswith(".mp4")]
    plan = videos(tmp_path, clips, {"annotations/val.txt": listing})
    found = labels(plan)
    assert (len(found), len(set(found.values())), len(plan.classes)) == (249, 5, 600)
    assert found["val/NqB7GiNE-ig_000054_000064.mp4"] == "swinging baseball bat"


@pytest.mark.real_data
def test_the_real_table_and_clips_of_kinetics_400_build(real_data, tmp_path):
    folder, root = real_data / "video/kinetics", tmp_path / "kinetics-dataset"
    lines = (folder / "kinetics-400_val.csv").read_text().splitlines()
    for number, path in enumerate(sorted(folder.glob("*.mp4"))):
        _, id, start, end, *_ = next(line for line in lines if path.stem in line).split(",")
        part = pack({f"./{id}_{int(start):06}_{int(end):06}.mp4": path.read_bytes()})
        write(root, "", {f"k400_targz/val/part_{number}.tar.gz": gzip.compress(part)})
    (root / "k400/annotations").mkdir(parents=True)
    shutil.copy(folder / "kinetics-400_val.csv", root / "k400/annotations/val.csv")
    options = {"storage": "h264", "max_frames": 4, "max_bad_fraction": 1}
    built = helpers.build(VideoFolder, root, tmp_path / "data", **options)
    assert helpers.report(built)["splits"] == {"validation": 2}
    assert built.info.features["label"].num_classes == 400
