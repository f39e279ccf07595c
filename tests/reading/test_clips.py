"""ClipDecoder gives exactly the frames and the crops asked for, in both storages and readers."""

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import helpers
from tests.reading import ramps
from tests.video_folder import clips
from tfds_ingest import ClipDecoder, IngestError
from tfds_ingest.reading import pictures

# `tfds.load` decodes H.264 by calling what `data_source` calls, so few tests need that as well.
each_decoding = pytest.mark.parametrize(
    ("storage", "file_format"),
    [("jpeg", "tfrecord"), ("jpeg", "array_record"), ("h264", "array_record")],
)


@pytest.mark.parametrize(
    ("split", "options", "expected"),
    [
        ("train", {}, list(range(7, 23))),
        ("train", {"num_frames": 4, "stride": 3}, [10, 13, 16, 19]),
        ("train", {"num_frames": 4, "stride": 12}, [0, 12, 24, 29]),
        ("train", {"num_frames": 4, "mode": "uniform"}, [0, 10, 19, 29]),
        ("train", {"num_frames": 1, "mode": "uniform"}, [14]),
        ("train", {"num_frames": None}, list(range(30))),
        ("train", {"num_frames": None, "stride": 7}, [0, 7, 14, 21, 28]),
        ("validation", {"num_frames": 5, "mode": "segments"}, [0, 1, 2, 2, 2]),
    ],
)
@each_decoding
def test_the_frames_of_a_clip(open_video, split, options, expected):
    clip = open_video(split, ClipDecoder(**options))()
    assert (clip.dtype, clip.shape) == (np.uint8, (len(expected), 32, 32, 3))
    assert clips.numbers(clip) == expected


@pytest.mark.parametrize("file_format", ["array_record"])
@pytest.mark.parametrize("mode", ["center", "random", "uniform"])
def test_a_short_video_holds_its_last_frame_in_any_mode(open_video, mode):
    assert clips.numbers(open_video("validation", ClipDecoder(5, mode=mode))()) == [0, 1, 2, 2, 2]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(length=st.integers(1, 8), stride=st.integers(1, 14), seed=st.integers(0, 1000))
def test_a_clip_is_exact_wherever_it_falls_among_key_frames(stored, length, stride, seed):
    numbers = clips.numbers(
        ClipDecoder(length, stride, "random", 8, seed).decode_example_np(stored)
    )
    assert numbers == [min(numbers[0] + step * stride, 29) for step in range(length)]
    assert numbers[0] == 0 or numbers[0] + (length - 1) * stride <= 29


def test_only_the_frames_that_are_needed_are_decoded(stored, storage, monkeypatch):
    packets, packet_of, as_rgb = [], pictures.packet_of, pictures._as_rgb
    monkeypatch.setattr(pictures, "packet_of", lambda data: packets.append(1) or packet_of(data))
    monkeypatch.setattr(pictures, "_as_rgb", lambda *args: packets.append(1) or as_rgb(*args))
    assert clips.numbers(ClipDecoder(2, mode="uniform").decode_example_np(stored)) == [0, 29]
    # In H.264, frame 0 is a key frame, and 29 comes from 25, which comes from the key frame 17.
    assert len(packets) == {"jpeg": 2, "h264": 4}[storage]


def test_every_frame_can_be_read_alone(stored):
    views = ClipDecoder(1, views=(30, 1)).decode_example_np(stored)
    assert clips.numbers(views) == list(range(30))
    decoder = ClipDecoder(1, mode="random", seed=0)
    alone = {clips.numbers(decoder.decode_example_np(stored))[0] for _ in range(300)}
    assert alone == set(range(30))


@each_decoding
def test_segments_draw_one_frame_from_each_part(open_video):
    epoch = open_video("train", ClipDecoder(8, mode="segments", seed=0))
    drawn = np.array([clips.numbers(epoch()) for _ in range(60)])
    edges = [0, 3, 7, 11, 15, 18, 22, 26, 30]
    assert [sorted(set(part)) for part in drawn.T] == [*map(list, map(range, edges, edges[1:]))]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("center", [[0, 2, 4], [12, 14, 16], [25, 27, 29]]),
        ("uniform", [[1, 11, 21], [5, 15, 25], [8, 18, 28]]),
    ],
)
def test_views_spread_their_clips(open_video, mode, expected):
    views = open_video("train", ClipDecoder(3, 2, mode, size=8, views=(3, 2)))()
    assert views.shape == (6, 3, 8, 8, 3)
    assert [clips.numbers(view) for view in views] == [clip for clip in expected for _ in range(2)]


@pytest.mark.parametrize(
    ("size", "box"),
    [
        (21, [0, 1, 1 / 4, 3 / 4]),
        ((128, 64), [0, 1, 3 / 8, 5 / 8]),
        ((32, 128), [1 / 4, 3 / 4, 0, 1]),
    ],
)
@each_decoding
def test_size_covers_the_result_and_crops_the_centre(open_video, size, box):
    clip = open_video("test", ClipDecoder(2, size=size))()
    assert clip.shape == (2, *np.broadcast_to(size, 2), 3)
    assert ramps.box_of(clip[1]) == pytest.approx(box, abs=0.025)


@each_decoding
def test_views_spread_their_crops_along_the_long_side(open_video):
    views = open_video("test", ClipDecoder(1, size=64, views=(1, 3)))()
    boxes = [[0, 1, left, left + 0.5] for left in (0, 0.25, 0.5)]
    np.testing.assert_allclose([ramps.box_of(view[0]) for view in views], boxes, atol=0.025)


@each_decoding
def test_resize_leaves_a_border_around_the_views(open_video):
    views = open_video("test", ClipDecoder(1, size=48, resize=64, views=(1, 3)))()
    boxes = [[1 / 8, 7 / 8, left, left + 3 / 8] for left in (0, 5 / 16, 5 / 8)]
    np.testing.assert_allclose([ramps.box_of(view[0]) for view in views], boxes, atol=0.025)


@each_decoding
def test_a_random_resized_crop_and_a_flip_hold_for_the_whole_clip(open_video):
    epoch = open_video("test", ClipDecoder(2, size=32, seed=0, scale=(0.2, 0.4), flip=True))
    drawn = [epoch() for _ in range(30)]
    boxes, seconds = (np.array([ramps.box_of(clip[i]) for clip in drawn]) for i in (0, 1))
    np.testing.assert_allclose(boxes, seconds, atol=0.02)
    heights, widths = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 2]
    areas = heights * abs(widths)
    assert 0.17 < areas.min() < 0.25 and 0.34 < areas.max() < 0.43
    assert 7 < (widths < 0).sum() < 23
    assert boxes[:, 2:].min() < 0.1 and boxes[:, 2:].max() > 0.9


@pytest.mark.parametrize(
    ("options", "shape"), [({}, (4, 20, 20, 3)), ({"views": (2, 3)}, (6, 4, 20, 20, 3))]
)
def test_clips_of_any_video_batch_with_a_static_shape(videos, storage, options, shape):
    dataset = tfds.load(
        f"video_folder/{storage}_tfrecord",
        split="all",
        data_dir=videos,
        decoders={"video": ClipDecoder(4, size=20, **options)},
        as_supervised=True,
    )
    assert dataset.element_spec[0].shape == shape
    assert next(iter(dataset.batch(3)))[0].shape == (3, *shape)


def test_jpeg_clips_need_no_python_so_that_other_machines_can_run_the_graph(videos):
    decoders = {"video": ClipDecoder(4, size=20)}
    dataset = tfds.load("video_folder/jpeg_tfrecord", data_dir=videos, decoders=decoders)["train"]
    graph = dataset._as_serialized_graph().numpy()
    assert b"DecodeJpeg" in graph
    assert b"PyFunc" not in graph


def test_a_dataset_of_the_first_release_gives_clips_of_its_frames():
    builder = tfds.builder_from_directory(
        helpers.CHECKOUT / "tests/stored/data/video_folder/default/1.0.0"
    )
    wholes = tfds.as_numpy(builder.as_dataset("train"))
    cut = builder.as_dataset("train", decoders={"video": ClipDecoder(2, mode="uniform")})
    for whole, example in zip(wholes, tfds.as_numpy(cut), strict=True):
        np.testing.assert_array_equal(example["video"], whole["video"][[0, -1]])


@pytest.mark.parametrize("storage", ["jpeg"])
def test_fps_on_jpeg_frames_names_the_build_option(open_video):
    with pytest.raises(IngestError, match='storage="h264"'):
        open_video("train", ClipDecoder(fps=5))()


@pytest.mark.parametrize(
    "options",
    [
        {"num_frames": 0},
        {"num_frames": None, "mode": "segments"},
        {"stride": 1.5},
        {"stride": 2, "fps": 5},
        {"size": 0},
        {"size": (1, 2, 3)},
        {"size": "224"},
        {"mode": "x"},
        {"views": 3},
        {"views": (1, 3)},
        {"views": (2, 1), "mode": "random"},
        {"views": (2, 1), "num_frames": None},
        {"scale": (0.5, 1)},
        {"scale": (256, 320), "size": 224},
        {"resize": 256},
        {"flip": 0.5},
        {"fps": 0},
        {"fps": 5, "mode": "uniform"},
        {"audio_rate": 16_000},
    ],
)
def test_a_bad_argument_is_refused_by_name(options):
    with pytest.raises(IngestError, match=f"`{next(iter(options))}`"):
        ClipDecoder(**options)
