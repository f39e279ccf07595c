"""With `on_damage="keep"`, what decodes is stored and the file is listed."""

import numpy as np
import pytest

from tests import helpers
from tests.video_folder import awkward, clips
from tfds_ingest import VideoFolder

GLITCHED = [f"{fault}-{name}" for fault in ("cut", "hole") for name in awkward.DAMAGED]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("source")
    awkward.write_bad_files(root)
    for name, (codec, options) in awkward.DAMAGED.items():
        clips.write_video(root / f"whole-{name}", clips.noise(30), codec, **options)
    np.save(root / "cut.npy", clips.counting(10))
    (root / "cut.npy").write_bytes((root / "cut.npy").read_bytes()[: -32 * 32 * 4])
    data_dir = tmp_path_factory.mktemp("data")
    return helpers.build(VideoFolder, root, data_dir, on_damage="keep", max_bad_fraction=1)


@pytest.fixture(scope="module")
def videos(built):
    return {video["filename"]: video for video in clips.stored(built)}


@pytest.mark.parametrize("name", GLITCHED)
def test_the_frames_before_a_glitch_are_those_of_the_whole_file(videos, name):
    kept, whole = videos[name], videos[f"whole-{name.partition('-')[2]}"]
    assert kept["video"][0] == whole["video"][0]
    assert 5 <= kept["num_frames"] <= 30


def test_reading_goes_on_after_a_hole(videos):
    assert videos["hole-a.mp4"]["timestamps"][-1] == pytest.approx(2.9)


def test_a_torn_picture_leaves_a_gap_in_time(videos):
    np.testing.assert_allclose(videos["torn"]["timestamps"], [0, 2 / 25])


def test_a_cut_array_keeps_its_whole_frames(videos):
    assert clips.numbers(clips.pixels(videos["cut.npy"])) == list(range(8))


def test_exactly_the_damaged_files_are_listed(built):
    report = helpers.report(built)
    kept = report["stats"]["damaged_but_kept"]
    assert kept.keys() == {*GLITCHED, "between.mp4", "torn", "cut.npy"}
    assert "cut short" in kept["cut-a.mkv"]
    assert any(remark.startswith("15 damaged video(s)") for remark in report["remarks"])


def test_what_has_no_frame_to_keep_is_still_bad(built):
    bad = {bad["source"] for bad in helpers.report(built)["bad"]}
    assert bad >= {"empty.mp4", "page.mp4", "no-moov.mp4", "audio.mp4", "sizes"}
