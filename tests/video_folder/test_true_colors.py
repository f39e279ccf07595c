"""HDR, wide-gamut, interlaced and deep video is stored as a player shows it."""

import io

import av
import numpy as np
import pytest
from PIL import Image

from tests import helpers
from tests.formats import lights
from tests.video_folder import clips
from tfds_ingest import IngestError, VideoFolder

WIDE = {"pq": ("bt2020", 9, "pq"), "hlg": ("bt2020", 9, "hlg"), "p3": ("p3", 12, "srgb")}


def write_wide(path, primaries, number, transfer):
    values = lights.encoded(clips.quadrants(), primaries, transfer) * 255
    frame = clips.yuv_frame(values, 709, False, 10)
    frame.color_primaries, frame.color_trc = number, lights.TRANSFERS[transfer]

    def tag(stream):
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(stream.codec_context, name, getattr(frame, name))

    clips.write_video(path, [frame] * 2, setup=tag)


def bar(field):
    picture = np.full((48, 256, 3), 30, np.uint8)
    picture[:, 4 * field : 4 * field + 8] = 220
    return picture


def write_interlaced(path, codec="libx264"):
    """A bar that moves on with each field. The bottom field comes first."""
    frames = [bar(2 * number + 1) for number in range(30)]
    for number, frame in enumerate(frames):
        frame[1::2] = bar(2 * number)[1::2]
    options = {"crf": "5", "x264-params": "bff=1:keyint=5:scenecut=0"}
    if codec != "libx264":  # Only the container says that it is interlaced.
        options = {"field_order": "bb", "qmax": "2"}
        frames = [av.VideoFrame.from_ndarray(f).reformat(format="yuvj422p") for f in frames]

    def interlace(stream):
        stream.codec_context.options = options

    clips.write_video(path, frames, codec, rate=5, setup=interlace)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = tmp_path_factory.mktemp("source")
    for name, kind in WIDE.items():
        write_wide(root / f"{name}.mp4", *kind)
    write_interlaced(root / "interlaced.mp4")
    write_interlaced(root / "interlaced.mov", "mjpeg")
    p3 = (lights.encoded(clips.quadrants(), "p3", "srgb") * 255).round().astype(np.uint8)
    first, profile = Image.fromarray(p3), {"icc_profile": lights.p3_profile()}
    (root / "frames").mkdir()
    first.save(root / "frames/1.jpg", quality=100, **profile)
    first.save(root / "moving.png", save_all=True, append_images=[first.rotate(180)], **profile)
    parts = [
        clips.write_video(root / "turning.h264", [picture] * 2).read_bytes()
        for picture in (clips.quadrants(48, 96), clips.quadrants(96, 48))
    ]
    (root / "turning.h264").write_bytes(b"".join(parts))
    return root


@pytest.fixture(scope="module", params=[{"storage": "jpeg"}, {"storage": "h264", "crf": 5}])
def built(source, tmp_path_factory, request):
    return helpers.build(VideoFolder, source, tmp_path_factory.mktemp("data"), **request.param)


@pytest.fixture(scope="module")
def videos(built):
    return {video["filename"]: clips.pixels(video) for video in clips.stored(built)}


@pytest.mark.parametrize("name", ["pq.mp4", "hlg.mp4", "p3.mp4", "frames", "moving.png"])
def test_colours_come_out_as_srgb(videos, name):
    assert np.abs(clips.corners(videos[name][0]) - clips.COLORS).max() <= 7


def test_a_stored_mp4_no_longer_claims_to_be_hdr(built):
    for video in clips.stored(built):
        if isinstance(video["video"], bytes):
            with av.open(io.BytesIO(video["video"])) as container:
                frame = next(container.decode(video=0))
            assert (frame.color_primaries, frame.color_trc) == (1, 1)


@pytest.mark.parametrize("name", ["interlaced.mp4", "interlaced.mov"])
def test_interlaced_video_loses_its_combs_and_no_frame(videos, name):
    frames = videos[name].astype(int)
    assert len(frames) == 30
    assert np.abs(np.diff(frames, axis=1))[:, 2:-2].max() < 40  # A comb is 190 levels deep.
    assert [int((frame[24, :, 0] > 125).argmax()) for frame in frames] == list(range(0, 240, 8))


def test_frames_of_another_shape_are_fitted_and_not_stretched(videos):
    last = videos["turning.h264"][-1]
    assert last.shape == (48, 96, 3)
    assert last[:, :30].max() < 10
    assert np.abs(clips.corners(last[:, 36:60]) - clips.COLORS).max() <= 12


def test_the_report_counts_what_was_converted(built):
    report = helpers.report(built)
    counts = {key: count for key, count in report["stats"].items() if key.startswith("videos_")}
    assert counts == {"videos_tone_mapped": 2, "videos_deinterlaced": 2, "videos_changing_size": 1}
    assert not report["warnings"]


def test_a_segment_of_interlaced_video_has_the_frames_of_the_whole(tmp_path):
    write_interlaced(tmp_path / "source/a.mp4")
    (tmp_path / "source/train.csv").write_text("file,label,start,end\na.mp4,x,0,6\na.mp4,x,3,4\n")
    built = helpers.build(VideoFolder, tmp_path / "source", tmp_path / "data")
    whole, segment = (list(video["video"]) for video in clips.stored(built))
    assert segment == whole[15:20]


def test_twelve_bit_video_stops_until_white_level_is_set(tmp_path):
    values = np.repeat([np.array([0, 1000, 4095], np.uint16).repeat(16)], 16, axis=0)
    page = Image.fromarray(values)
    for name in ("frames/a", "pages"):
        (tmp_path / "source" / name).mkdir(parents=True)
    page.save(tmp_path / "source/frames/a/1.png")
    page.save(tmp_path / "source/pages/a.tif", save_all=True, append_images=[page])
    frame = av.VideoFrame.from_ndarray(values, "gray16le")
    clips.write_video(tmp_path / "source/video/a.mkv", [frame], "ffv1")
    for source in (tmp_path / "source").iterdir():
        with pytest.raises(IngestError, match=r"a\S* has 16-bit .* `white_level`"):
            helpers.build(VideoFolder, source, tmp_path / "data")
    built = helpers.build(VideoFolder, tmp_path / "source", tmp_path / "data", white_level=4095)
    levels = [clips.pixels(video)[0, 8, 8::16, 0] for video in clips.stored(built)]
    np.testing.assert_allclose(levels, [[0, 62, 255]] * 3, atol=2)
