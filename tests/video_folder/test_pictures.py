"""Stored frames are what a player shows. One build a storage holds every awkward input."""

import shutil

import numpy as np
import pytest

from tests import helpers
from tests.video_folder import awkward, clips
from tests.video_folder.awkward import ALPHA, COLOR_CASES, DAMAGED, MID_GOP, NOT_UTF8, ODD_NAMES
from tfds_ingest import VideoFolder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root, elsewhere = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("elsewhere")
    awkward.write_good_files(root)
    awkward.write_unusual_files(root)
    awkward.write_bad_files(root)
    (root / "linked.mp4").symlink_to(shutil.copy(root / "UPPER.MP4", elsewhere))
    (root / "linked").symlink_to(shutil.copytree(root / "grey", elsewhere / "frames"))
    return root


@pytest.fixture(scope="module", params=["jpeg", "h264"])
def built(source, tmp_path_factory, request):
    options = {"storage": "h264", "crf": 5} if request.param == "h264" else {}
    data_dir = tmp_path_factory.mktemp("data")
    return helpers.build(VideoFolder, source, data_dir, max_bad_fraction=1, **options)


@pytest.fixture(scope="module")
def videos(built):
    return {v["filename"]: v | {"video": clips.pixels(v)} for v in clips.stored(built)}


@pytest.fixture(scope="module")
def side(built):
    """What becomes of a side of so many pixels: H.264 has only even ones."""
    return lambda pixels: pixels - pixels % 2 * (built.builder_config.storage == "h264")


@pytest.fixture(scope="module")
def remarks(built):
    """The remark that names each video."""
    lines = (line.rstrip(".").rpartition(": ") for line in helpers.report(built)["remarks"])
    return {
        name: text for text, _, names in lines if "video(s)" in text for name in names.split(", ")
    }


@pytest.fixture(scope="module")
def reasons(built):
    return {bad["source"]: bad["reason"] for bad in helpers.report(built)["bad"]}


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_display_rotation_is_applied(videos, degrees, mirror):
    video = videos[f"turn{degrees}{mirror}.mp4"]
    expected = np.rot90(clips.quadrants(), degrees // 90)[:, :: -1 if mirror else 1]
    assert video["video"].shape[1:3] == (video["height"], video["width"]) == expected.shape[:2]
    assert np.abs(clips.corners(video["video"][0]) - clips.corners(expected)).max() <= 5


@pytest.mark.parametrize(("matrix", "full", "bits", "width"), COLOR_CASES)
def test_range_matrix_and_depth_give_the_source_colours(videos, side, matrix, full, bits, width):
    frame = videos[f"{matrix}-{full}-{bits}-{width}.mp4"]["video"][0]
    assert frame.shape == (48, side(width), 3)
    assert np.abs(clips.corners(frame) - clips.COLORS).max() <= 4


def test_bt709_with_halved_chroma_gives_the_source_colours(videos):
    assert np.abs(clips.corners(videos["709-420.mp4"]["video"][0]) - clips.COLORS).max() <= 3


def test_odd_sizes_with_halved_chroma_keep_their_size(videos, side):
    frame = videos["odd420.webm"]["video"][0]
    assert frame.shape == (side(47), side(63), 3)
    assert np.abs(clips.corners(frame) - clips.COLORS).max() <= 5


def test_only_files_with_something_amiss_get_a_remark(remarks):
    assert remarks.keys() == {"constant-luminance.mp4", *MID_GOP}


@pytest.mark.parametrize("name", ALPHA)
def test_what_is_transparent_in_a_video_is_white(videos, name):
    over_white = clips.COLORS.copy()
    over_white[0, 0] = 255
    assert np.abs(clips.corners(videos[name]["video"][0]) - over_white).max() <= 6


def test_the_unused_fourth_byte_of_32_bit_avi_is_not_alpha(videos):
    assert np.abs(clips.corners(videos["padded.avi"]["video"][0]) - clips.COLORS).max() <= 4


def test_a_clean_aperture_hides_the_border(videos):
    frame = videos["aperture.mp4"]["video"][0].astype(int)
    assert frame.shape == (32, 48, 3)
    assert np.abs(frame - 128).max() <= 8


def test_matrices_that_ffmpeg_does_not_convert_are_read(videos, remarks):
    assert np.abs(clips.corners(videos["ycgco.mp4"]["video"][0]) - clips.COLORS).max() <= 4
    assert clips.numbers(videos["constant-luminance.mp4"]["video"]) == [16]
    assert "constant-luminance" in remarks["constant-luminance.mp4"]


@pytest.mark.parametrize("name", MID_GOP)
def test_packets_before_the_first_key_frame_are_passed_over(videos, remarks, name):
    assert clips.numbers(videos[name]["video"]) == list(range(10, 30))
    assert videos[name]["timestamps"][0] == videos[name]["start"] == 0
    assert "before a key frame" in remarks[name]


def test_transport_streams_joined_end_to_end_are_one_video(videos):
    assert clips.numbers(videos["joined.ts"]["video"]) == [*range(15), *range(15)]
    np.testing.assert_allclose(videos["joined.ts"]["timestamps"], np.arange(30) / 10, atol=1e-4)


def test_a_name_that_is_not_utf8_and_the_name_that_it_prints_as_are_two_videos(built):
    found = [video for video in clips.stored(built) if video["filename"] == "caf\\xe9.mp4"]
    assert sorted(video["num_frames"] for video in found) == [2, 3]


def test_pixels_are_made_square_unless_they_nearly_are(videos):
    assert videos["wide.mp4"]["video"].shape == (1, 48, 384, 3)
    assert videos["near.mp4"]["video"].shape == (1, 48, 256, 3)


def test_only_real_frames_are_stored_with_their_real_times(videos):
    assert clips.numbers(videos["sparse.mp4"]["video"]) == list(range(20))
    np.testing.assert_allclose(videos["sparse.mp4"]["timestamps"], np.arange(20) / 10, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "count"),
    [("uncounted.webm", 9), ("miscounted.avi", 9), ("raw.h264", 9), ("b-frames.avi", 24)],
)
def test_frames_are_counted_by_decoding_and_times_ascend(videos, name, count):
    assert videos[name]["num_frames"] == count
    assert clips.numbers(videos[name]["video"]) == list(range(count))
    np.testing.assert_allclose(videos[name]["timestamps"], np.arange(count) / 10, atol=2e-3)


def test_unpadded_frame_numbers_are_in_numeric_order(videos):
    assert clips.numbers(videos["numbered"]["video"]) == list(range(12))
    np.testing.assert_allclose(videos["numbered"]["timestamps"], np.arange(12) / 25, atol=1e-6)


def test_suitable_jpegs_are_stored_as_they_are(built, source):
    is_there = (source / "numbered/7.jpg").read_bytes() in b"".join(helpers.records(built)["train"])
    assert is_there == (built.builder_config.storage == "jpeg")


def test_png_grey_and_rgba_frames_become_right_rgb(videos):
    assert np.abs(clips.corners(videos["png"]["video"][0]) - clips.COLORS).max() <= 3
    assert clips.numbers(videos["grey"]["video"]) == [0, 1, 2]
    over_white = clips.COLORS.copy()
    over_white[0, 0] = 255
    assert np.abs(clips.corners(videos["rgba"]["video"][0]) - over_white).max() <= 3


@pytest.mark.parametrize("name", [*ODD_NAMES, "latin-title.avi", "linked.mp4", "linked"])
def test_odd_names_and_links_are_read(videos, name):
    assert clips.numbers(videos[name]["video"]) == [0, 1, 2]
    assert videos[name]["label"] == -1


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("empty.mp4", "empty"),
        ("page.mp4", "not a video"),
        ("dangling.mp4", "broken link"),
        ("no-moov.mp4", "moov atom not found"),
        ("audio.mp4", "no video stream"),
        ("between.mp4", "cut short"),
        ("flow", "frame_glob"),
        ("sizes", "32x32 and 64x48"),
        ("torn", "frame 2.jpg"),
        ("ictcp.mp4", "colour matrix"),
        ("huge.y4m", "200 megapixels"),
        *((f"cut-{name}", "cut short") for name in DAMAGED),
        *((f"hole-{name}", "damaged") for name in DAMAGED),
    ],
)
def test_a_bad_input_is_named_with_its_reason(videos, reasons, name, reason):
    assert reason in reasons[name]
    assert name not in videos


def test_every_input_is_accounted_for(built, source, videos, reasons):
    assert videos.keys() | reasons.keys() | {NOT_UTF8} == {path.name for path in source.iterdir()}
    inputs = helpers.report(built)["inputs"]
    assert (inputs["used"], inputs["bad"]) == (len(videos) + 1, len(reasons))


def test_frames_in_a_photo_s_orientation_are_made_upright(videos):
    assert np.abs(clips.corners(videos["turned"]["video"][0]) - clips.COLORS).max() <= 5
