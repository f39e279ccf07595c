"""Copies in whole builds: where they go, what stops, and what the report and the page say."""

import collections
import shutil

import pytest

from tests import helpers
from tests.cli.html_page import Page
from tests.splitting.builds import splits_of, write
from tests.splitting.pictures import pan, photo
from tests.video_folder.clips import write_frames, write_video
from tfds_ingest import BalancedImages, ImageFolder, IngestError, VideoFolder
from tfds_ingest.cli.main import main

LEAKY = {f"train/{c}/{n}.jpg": photo(f"{c}{n}") for c in "ab" for n in range(5)} | {
    "test/a/same.jpg": photo("a0"),
    "test/a/twice.jpg": photo("a0"),
    "test/a/<i>.jpg": photo("b1", 2),
    "test/b/new.jpg": photo("new"),
    "val/b/new.jpg": photo("new", 1),
    "val/b/own.jpg": photo("own"),
}


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])
def test_given_splits_lose_the_copies_outside_test(tmp_path, data_dir, builder, capsys):
    source = write(tmp_path / "s", LEAKY)
    options = {"balance": False} if builder is BalancedImages else {}
    for copies, lost in [
        ("ignore", set()),
        ("identical", {"train/a/0.jpg"}),
        ("similar", {"train/a/0.jpg", "train/b/1.jpg", "val/b/new.jpg"}),
    ]:
        built = helpers.build(
            builder, source, data_dir, copies=copies, download_config=helpers.UPDATE, **options
        )
        assert LEAKY.keys() - splits_of(built).keys() == lost
        assert helpers.report(built)["inputs"]["unused"] == len(lost)
        assert ('copies="ignore"' in capsys.readouterr().out) == bool(lost)
    first, *others = helpers.report(built)["stats"]["clusters"]
    assert (first["labels_disagree"], len(others)) == (True, 2)
    assert first["members"] == [
        {"name": "test/a/<i>.jpg", "label": "a", "split": "test"},
        {"name": "train/b/1.jpg", "label": "b", "split": "train", "left_out": True},
    ]
    page = tmp_path / "page.html"
    assert not main(["inspect", f"{built.name}/test", f"--data-dir={data_dir}", f"--html={page}"])
    texts = [text for text in Page(page).texts if text]
    start = texts.index("The labels disagree.")
    names = [text for text in texts[start:] if text.endswith(".jpg")]
    assert names[:2] == ["test/a/<i>.jpg", "train/b/1.jpg"]
    assert page.read_text().partition("The labels disagree.")[2].count("base64,/9j/") == 7


@pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])
def test_copies_go_to_one_of_the_splits_that_we_make(tmp_path, data_dir, builder):
    files = {
        f"{c}/{n}-{v}.jpg": photo(f"{c}{n}", v) for c in "ab" for n in range(5) for v in (0, 1)
    }
    splits = splits_of(
        helpers.build(builder, write(tmp_path / "s", files), data_dir, val_ratio=0.4)
    )
    assert collections.Counter(splits.values()) == {"train": 12, "validation": 8}
    assert len({(name[:3], split) for name, split in splits.items()}) == 10


@pytest.mark.parametrize("storage", ["jpeg", "h264"])
def test_a_video_is_found_in_another_codec_size_or_rate_or_as_frames(tmp_path, data_dir, storage):
    source = tmp_path / "s"
    write_video(source / "test/a/0.mp4", pan(0, 14))
    shutil.copy(source / "test/a/0.mp4", write_video(source / "train/a/same.mp4", pan(0, 1)))
    write_video(source / "train/a/small.webm", pan(0, 14, size=(64, 48)), codec="libvpx-vp9")
    write_frames(source / "train/a/frames", pan(0, 35, rate=25))
    others = {"longer": pan(0, 20), "back": pan(0, 14)[::-1], "other": pan(1, 14)}
    for name, frames in others.items():
        write_video(source / f"train/a/{name}.mp4", frames)
    splits = splits_of(helpers.build(VideoFolder, source, data_dir, storage=storage))
    assert splits == {"test/a/0.mp4": "test"} | {f"train/a/{name}.mp4": "train" for name in others}


def test_losing_over_half_of_train_stops_and_the_next_run_encodes_nothing(
    tmp_path, data_dir, capsys
):
    files = {f"train/{'ab'[n % 2]}/{n}.jpg": photo(n) for n in range(3)}
    source = write(
        tmp_path / "s", files | {"test/a/0.jpg": photo(0, 1), "test/b/1.jpg": photo(1, 1)}
    )
    assert main(["check", "image_folder", str(source), f"--data-dir={data_dir}"]) == 1
    with pytest.raises(IngestError, match=r'2 of the 3 images in train.*`copies` to "identical"'):
        helpers.build(ImageFolder, source, data_dir, copies="similar")
    assert len(splits_of(helpers.build(ImageFolder, source, data_dir, copies="identical"))) == 5
    assert "Reused 5 " in capsys.readouterr().out


def test_a_cluster_of_over_a_tenth_of_a_large_dataset_stops(tmp_path, data_dir):
    files = {f"{'ab'[n % 2]}/{n}.jpg": photo(max(n, 20)) for n in range(200)}
    source = write(tmp_path / "s", files)
    with pytest.raises(IngestError, match=r'21 of the 200 images.*`copies` to "ignore"'):
        helpers.build(ImageFolder, source, data_dir, val_ratio=0.1)
    built = helpers.build(ImageFolder, source, data_dir, val_ratio=0.1, copies="ignore")
    assert helpers.report(built)["splits"] == {"train": 180, "validation": 20}


@pytest.mark.real_data
def test_real_scans_lose_their_leak(real_data, data_dir):
    report = helpers.report(helpers.build(ImageFolder, real_data / "images/scans", data_dir))
    clusters = [cluster["members"] for cluster in report["stats"]["clusters"]]
    leaked = [own for own in clusters if any(member.get("left_out") for member in own)]
    assert sum(member["split"] == "test" for own in leaked for member in own) >= 103
    assert report["splits"]["test"] == 105
    assert 395 - 113 <= report["splits"]["train"] <= 395 - 108


@pytest.mark.real_data
def test_real_photos_have_no_false_pair(real_data, tmp_path, data_dir):
    (tmp_path / "s").mkdir()
    for folder in ("images/clothing", "images/imagenet_sample", "objects/bccd/JPEGImages"):
        (tmp_path / "s" / folder.split("/")[1]).symlink_to(real_data / folder)
    report = helpers.report(helpers.build(ImageFolder, tmp_path / "s", data_dir))
    assert (report["splits"], report["stats"]["copies"]) == ({"train": 805}, 0)
