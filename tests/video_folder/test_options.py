"""Each option, through a real build."""

import itertools

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import IngestError, VideoFolder
from tfds_ingest.video_folder.clip import Window
from tfds_ingest.video_folder.decode import timeline
from tfds_ingest.video_folder.decode.video import Timed


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The same 2.5 s, at 10 frames a second, as a file and as a folder."""
    root = tmp_path_factory.mktemp("source")
    clips.write_video(root / "file.mp4", clips.counting(25, 48, 64))
    clips.write_frames(root / "folder", clips.counting(25, 48, 64))
    return root


def examples(source, data_dir, **options):
    built = helpers.build(VideoFolder, source, data_dir, **options)
    return [example | {"video": clips.pixels(example)} for example in clips.stored(built)]


@pytest.mark.parametrize(
    ("options", "expected", "shape"),
    [
        ({"fps": 4, "short_side": 24}, [[0, 3, 5, 8, 10, 13, 15, 18, 20, 23]], (24, 32)),
        ({"fps": 60, "short_side": 500}, [list(range(25))], (48, 64)),
        ({"max_frames": 3}, [[0, 1, 2]], (48, 64)),
        ({"clip_seconds": 1, "fps": 2}, [[0, 5], [10, 15], [20]], (48, 64)),
        (
            {"storage": "h264", "clip_seconds": 1, "fps": 5, "max_frames": 4, "short_side": 25},
            [[0, 2, 4, 6], [10, 12, 14, 16], [20, 22, 24]],
            (24, 32),
        ),
    ],
)
def test_sampling_and_resizing(source, tmp_path, options, expected, shape):
    videos = examples(source, tmp_path, frame_rate=10, **options)
    for name in ("file.mp4", "folder"):
        found = [video for video in videos if video["filename"] == name]
        assert sorted(clips.numbers(video["video"]) for video in found) == expected
        for video in found:
            numbers = np.array(clips.numbers(video["video"]))
            np.testing.assert_allclose(video["timestamps"], (numbers - numbers[0]) / 10, atol=1e-6)
            assert video["video"].shape[1:3] == (video["height"], video["width"]) == shape


def test_start_and_end_are_an_example_s_seconds_in_its_video(source, tmp_path):
    videos = examples(source, tmp_path, frame_rate=10, clip_seconds=1, fps=2)
    assert [(video["start"], video["end"]) for video in videos] == [(0, 1), (1, 2), (2, 2.5)] * 2


def test_a_short_tail_can_be_dropped_and_is_accounted_for(tmp_path):
    for name, count in {"exact": 20, "long": 29, "short": 9}.items():
        clips.write_video(tmp_path / f"source/{name}.mp4", clips.counting(count))
    options = {"clip_seconds": 1, "drop_short_tail": True, "fps": 2}
    built = helpers.build(VideoFolder, tmp_path / "source", tmp_path, **options)
    found = [(video["filename"], video["start"]) for video in clips.stored(built)]
    assert found == [("exact.mp4", 0), ("exact.mp4", 1), ("long.mp4", 0), ("long.mp4", 1)]
    report = helpers.report(built)
    assert (report["stats"]["short_tails_dropped"], report["inputs"]["unused"]) == (1, 1)
    assert report["unused"][0]["examples"] == ["short.mp4"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"audio": True}, '`audio` needs `storage` "h264"'),
        ({"crf": 25}, '`crf` needs `storage` "h264"'),
        ({"storage": "h264", "jpeg_quality": 80}, '`jpeg_quality` needs `storage` "jpeg"'),
        ({"drop_short_tail": True}, "`drop_short_tail` needs `clip_seconds`"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused_by_name(options, message):
    with pytest.raises(IngestError, match=message):
        VideoFolder.builder_config_cls(name="test", **options)


def test_frames_that_fps_spares_from_decoding_change_no_picture(tmp_path):
    frames = [np.roll(clips.noise(1)[0], shift, 1) for shift in range(60)]
    path = clips.write_video(tmp_path / "source/a.mp4", frames, rate=30)
    with av.open(path) as container:
        assert av.video.frame.PictureType.B in {f.pict_type for f in container.decode(video=0)}
    (every,) = examples(path.parent, tmp_path)
    (some,) = examples(path.parent, tmp_path, fps=5)
    np.testing.assert_array_equal(some["video"], every["video"][::6])


def test_start_and_end_cut_a_window_from_each_kind_of_file(tmp_path):
    names = {"a.mp4": "libx264", "a.mkv": "libx264", "a.avi": "mpeg4", "a.ts": "libx264"}
    for name, codec in names.items():
        clips.write_video(
            tmp_path / "source" / name,
            clips.counting(30),
            codec,
            rate=5,
            setup=lambda stream: setattr(stream.codec_context, "gop_size", 4),
        )
    rows = [f"{name},{window}" for name in names for window in (",0.4", "4,4.6", "5.6,8", "9,10")]
    (tmp_path / "source/train.csv").write_text("\n".join(["path,start,end", *rows]))
    builder = helpers.build(VideoFolder, tmp_path / "source", tmp_path, max_bad_fraction=1)
    found = sorted(clips.numbers(clips.pixels(video)) for video in clips.stored(builder))
    assert found == sorted([[0, 1], [20, 21, 22], [28, 29]] * 4)
    assert {bad["reason"] for bad in helpers.report(builder)["bad"]} == {
        "it has no frames in the part from 9 s"
    }
    assert helpers.report(builder)["stats"]["spans_past_end"] == 4
    assert "a.avi (to 8 s of 6.00 s)" in " ".join(helpers.report(builder)["remarks"])
    assert {video["end"] for video in clips.stored(builder) if video["start"] > 5} == {6}


def test_kinetics_cuts_only_a_file_that_was_not_trimmed(tmp_path):
    clips.write_video(tmp_path / "source/whole.mp4", clips.counting(30), rate=1)
    clips.write_video(tmp_path / "source/trimmed.mp4", clips.counting(11), rate=1)
    rows = "label,youtube_id,time_start,time_end\na,whole,3,13\nb,trimmed,3,13\n"
    (tmp_path / "source/k_train.csv").write_text(rows)
    found = {v["label"]: clips.numbers(v["video"]) for v in examples(tmp_path / "source", tmp_path)}
    assert found == {0: list(range(3, 13)), 1: list(range(11))}


def test_frame_glob_picks_one_series(tmp_path):
    clips.write_frames(tmp_path / "source/a", clips.counting(3), "img_{}.jpg")
    clips.write_frames(tmp_path / "source/a", clips.noise(3), "x_{}.jpg")
    with pytest.raises(IngestError, match="frame_glob"):
        examples(tmp_path / "source", tmp_path)
    (video,) = examples(tmp_path / "source", tmp_path, frame_glob="img_*")
    assert clips.numbers(video["video"]) == [0, 1, 2]


def test_a_lower_quality_stores_less(tmp_path):
    clips.write_video(tmp_path / "source/a.mp4", clips.noise(3))
    low, high = (
        helpers.build(VideoFolder, tmp_path / "source", tmp_path, name=f"q{q}", jpeg_quality=q)
        for q in (30, 95)
    )
    assert low.info.dataset_size < high.info.dataset_size / 2


def test_a_long_video_is_refused_with_the_options_that_help(tmp_path):
    clips.write_video(tmp_path / "source/a.mp4", clips.noise(40))
    with pytest.raises(IngestError, match=r"a\.mp4.*max_example_mb.*fps.*short_side.*clip_seconds"):
        examples(tmp_path / "source", tmp_path, max_example_mb=0.05, max_bad_fraction=1)
    assert len(examples(tmp_path / "source", tmp_path, max_example_mb=0.05, clip_seconds=0.5)) == 8


@pytest.mark.parametrize(
    ("loader", "recorded"),
    [("numpy:load", "numpy:load"), (lambda path: np.load(path), f"{__name__}:<lambda>")],
)
def test_a_loader_gets_files_of_any_type(tmp_path, loader, recorded):
    root = clips.touch(tmp_path / "source", "x/broken.npy", "README.md")
    np.save(root / "x/rgb.npy", clips.counting(4))
    np.save(root / "x/grey.npy", np.array(clips.counting(4))[..., :1])
    builder = helpers.build(VideoFolder, root, tmp_path, loader=loader, max_bad_fraction=0.4)
    assert [clips.numbers(clips.pixels(v)) for v in clips.stored(builder)] == [[0, 1, 2, 3]] * 2
    report = helpers.report(builder)
    assert report["options"]["loader"] == recorded
    assert [bad["source"] for bad in report["bad"]] == ["x/broken.npy"]


def test_a_loader_of_floats_is_refused_not_stored_black(source, tmp_path):
    with pytest.raises(IngestError, match=r"returned float64.*uint8"):
        examples(source, tmp_path, loader=lambda path: np.ones((2, 8, 8, 3)))


def test_a_mistyped_loader_is_refused_in_the_plan(source):
    with pytest.raises(IngestError, match="numpy:lod, which cannot be imported"):
        helpers.plan(VideoFolder, source, loader="numpy:lod")


@given(st.lists(st.none() | st.integers(-50, 500), max_size=40), st.sampled_from([0, 4, 16]))
def test_times_ascend_and_frames_keep_their_order_whatever_the_stamps(stamps, depth):
    frames = [(None if s is None else s / 25, i) for i, s in enumerate(stamps)]
    result = list(timeline.ascending(frames, 1 / 25, depth))
    assert [frame for _, frame in result] == list(range(len(stamps)))
    assert all(a < b for (a, _), (b, _) in itertools.pairwise(result))


def test_a_clock_that_restarts_carries_on():
    stamps = [*range(100), *range(100)]
    times = [time for time, _ in timeline.ascending(((s / 25, s) for s in stamps), 1 / 25, 4)]
    np.testing.assert_allclose(times, np.arange(200) / 25)


@given(st.sampled_from([10, 24, 25, 30, 60]), st.integers(1, 70), st.integers(1, 3))
def test_sampling_takes_the_first_frame_at_or_after_each_tick(rate, fps, seconds):
    frames = [Timed(i / rate, (i + 1) / rate, i) for i in range(rate * 4 + 1)]
    chosen = list(timeline.Selection(frames, Window(), fps, seconds, None))
    expected = sorted({-(-k * rate // fps) for k in range(fps * 4 + 1)})
    if rate * fps < 1000:  # Or a frame may fall within the millisecond allowed for rounding.
        assert [(n, f.picture) for n, f in chosen] == [(i // (rate * seconds), i) for i in expected]
    assert len(chosen) == len(expected)


def test_an_edited_loader_of_the_same_name_is_a_change(source, tmp_path):
    examples(source, tmp_path, loader=lambda path: np.zeros((2, 8, 8, 3), np.uint8))
    edited = {"loader": lambda path: np.zeros((5, 8, 8, 3), np.uint8)}
    with pytest.raises(IngestError, match="was edited"):
        examples(source, tmp_path, **edited)
    updated = examples(source, tmp_path, download_config=helpers.UPDATE, **edited)
    assert {video["num_frames"] for video in updated} == {5}
