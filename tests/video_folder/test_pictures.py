"""Stored frames are what a player shows. One build holds every awkward input."""

import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import VideoFolder

ODD_NAMES = ["UPPER.MP4", "a b [1]#&; é.mp4", "c:d%03d.mp4", '<script>a"b.mp4']
COLOR_CASES = [
    (matrix, full, bits, width)
    for matrix in (601, 709)
    for full in (False, True)
    for bits, width in ((8, 64), (10, 64), (8, 63))
]
DAMAGED = {
    "a.mp4": ("libx264", {"movflags": "faststart"}),
    "hevc.mp4": ("libx265", {"movflags": "faststart"}),
    "a.mkv": ("libx264", {}),
    "a.webm": ("libvpx-vp9", {}),
    "a.avi": ("mpeg4", {}),
    "a.ts": ("libx264", {}),
}


def tagged(frame):
    def setup(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_range = frame.colorspace, frame.color_range
        codec.color_trc = frame.color_trc

    return setup


def write_good_files(root):
    picture = clips.quadrants()
    for degrees in (90, 180, 270):
        for mirror in (False, True):
            clips.write_video(
                root / f"turn{degrees}{mirror}.mp4",
                [picture] * 2,
                setup=lambda s, d=degrees, m=mirror: s.set_display_rotation(d, hflip=m),
            )
    for matrix, full, bits, width in COLOR_CASES:
        frame = clips.yuv_frame(clips.quadrants(48, width), matrix, full, bits)
        clips.write_video(
            root / f"{matrix}-{full}-{bits}-{width}.mp4", [frame], setup=tagged(frame)
        )
    halved = clips.yuv_frame(picture, 709, False).reformat(format="yuv420p")
    clips.write_video(root / "709-420.mp4", [halved], setup=tagged(halved))
    hdr = clips.yuv_frame(picture, 709, False, 10)
    hdr.color_trc = 16
    clips.write_video(root / "hdr.mp4", [hdr], setup=tagged(hdr))
    clips.write_video(root / "odd420.webm", [clips.quadrants(47, 63)], "libvpx-vp9")
    for name, ratio in {"wide": Fraction(3, 2), "near": Fraction(201, 200)}.items():
        clips.write_video(
            root / f"{name}.mp4",
            [clips.quadrants(48, 256)],
            setup=lambda s, r=ratio: setattr(s.codec_context, "sample_aspect_ratio", r),
        )
    clips.write_video(root / "sparse.mp4", clips.counting(20), rate=30, pts=range(0, 60, 3))
    clips.write_video(root / "uncounted.webm", clips.counting(9), "libvpx-vp9", live="1")
    clips.write_video(root / "raw.h264", clips.counting(9))
    clips.write_video(root / "b-frames.avi", clips.counting(24))
    avi = clips.write_video(root / "miscounted.avi", clips.counting(9), "mpeg4")
    data = bytearray(avi.read_bytes())
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        assert data[at] == 9
        data[at] = 200
    avi.write_bytes(data)
    for name in ODD_NAMES:
        clips.write_video(root / name, clips.counting(3))
    clips.write_frames(root / "numbered", clips.counting(12))
    clips.write_frames(root / "png", [picture], "{}.PNG")
    clips.write_frames(root / "grey", clips.counting(3), "{}.png", "L")
    clear = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    clear[:24, :32, 3] = 0
    clips.write_frames(root / "rgba", [clear], "{}.png", "RGBA")


def write_bad_files(root):
    (root / "empty.mp4").touch()
    (root / "page.mp4").write_text("<html>Not found</html>")
    (root / "dangling.mp4").symlink_to(root / "nowhere")
    whole = clips.write_video(root / "no-moov.mp4", clips.noise(5)).read_bytes()
    (root / "no-moov.mp4").write_bytes(whole[: whole.rindex(b"moov") - 4])
    with av.open(root / "audio.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    for name, (codec, options) in DAMAGED.items():
        path = clips.write_video(root / f"cut-{name}", clips.noise(30), codec, **options)
        whole = path.read_bytes()
        middle, third = len(whole) // 2 | 1, len(whole) // 3
        path.write_bytes(whole[:middle])
        (root / f"hole-{name}").write_bytes(whole[:third] + bytes(third) + whole[2 * third :])
    path = clips.write_video(root / "between.mp4", clips.noise(30), movflags="faststart")
    with av.open(path) as container:
        boundary = list(container.demux())[20].pos
    path.write_bytes(path.read_bytes()[:boundary])
    for pattern in ("img_{}.jpg", "x_{}.jpg", "y_{}.jpg"):
        clips.write_frames(root / "flow", clips.counting(2), pattern)
    clips.write_frames(root / "sizes", [clips.quadrants(), clips.quadrants(32, 32)])
    torn = clips.write_frames(root / "torn", clips.noise(3)) / "2.jpg"
    torn.write_bytes(torn.read_bytes()[:2000])
    (root / "huge.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F10:1 Cmono\nFRAME\n" + bytes(99))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root, elsewhere = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("elsewhere")
    write_good_files(root)
    write_bad_files(root)
    (root / "linked.mp4").symlink_to(shutil.copy(root / "UPPER.MP4", elsewhere))
    (root / "linked").symlink_to(shutil.copytree(root / "grey", elsewhere / "frames"))
    return root


@pytest.fixture(scope="module")
def built(source, tmp_path_factory):
    return helpers.build(VideoFolder, source, tmp_path_factory.mktemp("data"), max_bad_fraction=1)


@pytest.fixture(scope="module")
def videos(built):
    return {video["filename"].decode(): video for video in helpers.read(built, "train")}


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
def test_range_matrix_and_depth_give_the_source_colours(videos, matrix, full, bits, width):
    frame = videos[f"{matrix}-{full}-{bits}-{width}.mp4"]["video"][0]
    assert frame.shape == (48, width, 3)
    assert np.abs(clips.corners(frame) - clips.COLORS).max() <= 4


def test_bt709_with_halved_chroma_gives_the_source_colours(videos):
    assert np.abs(clips.corners(videos["709-420.mp4"]["video"][0]) - clips.COLORS).max() <= 3


def test_odd_sizes_with_halved_chroma_keep_their_size(videos):
    frame = videos["odd420.webm"]["video"][0]
    assert frame.shape == (47, 63, 3)
    assert np.abs(clips.corners(frame) - clips.COLORS).max() <= 5


def test_hdr_is_built_with_a_warning(built, videos):
    assert videos["hdr.mp4"]["num_frames"] == 1
    (warning,) = helpers.report(built)["warnings"]
    assert warning.startswith("hdr.mp4: it is HDR")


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
    assert (source / "numbered/7.jpg").read_bytes() in b"".join(helpers.records(built)["train"])


def test_png_grey_and_rgba_frames_become_right_rgb(videos):
    assert np.abs(clips.corners(videos["png"]["video"][0]) - clips.COLORS).max() <= 3
    assert clips.numbers(videos["grey"]["video"]) == [0, 1, 2]
    over_white = clips.COLORS.copy()
    over_white[0, 0] = 255
    assert np.abs(clips.corners(videos["rgba"]["video"][0]) - over_white).max() <= 3


@pytest.mark.parametrize("name", [*ODD_NAMES, "linked.mp4", "linked"])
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
        ("huge.y4m", "200 megapixels"),
        *((f"cut-{name}", "cut short") for name in DAMAGED),
        *((f"hole-{name}", "damaged") for name in DAMAGED),
    ],
)
def test_a_bad_input_is_named_with_its_reason(videos, reasons, name, reason):
    assert reason in reasons[name]
    assert name not in videos


def test_every_input_is_accounted_for(built, source, videos, reasons):
    assert videos.keys() | reasons.keys() == {path.name for path in source.iterdir()}
    inputs = helpers.report(built)["inputs"]
    assert (inputs["used"], inputs["bad"]) == (len(videos), len(reasons))


def test_frames_in_a_photo_s_orientation_are_made_upright(tmp_path):
    (tmp_path / "source/turned").mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(clips.quadrants())).save(tmp_path / "source/turned/1.jpg", exif=exif)
    (video,) = helpers.read(helpers.build(VideoFolder, tmp_path / "source", tmp_path), "train")
    assert np.abs(clips.corners(video["video"][0]) - clips.COLORS).max() <= 5
