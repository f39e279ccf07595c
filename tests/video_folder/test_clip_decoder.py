import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import ClipDecoder, IngestError, VideoFolder


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Custom configs, so that TFDS reads them without our builder."""
    source, data_dir = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("data")
    clips.write_frames(source / "train/long", clips.counting(30))
    clips.write_frames(source / "val/short", clips.counting(3))
    clips.write_frames(source / "test/wide", [clips.quadrants(48, 96)], "{}.png")
    clips.write_frames(source / "test/tall", [clips.quadrants(75, 50)], "{}.png")
    for file_format in ("tfrecord", "array_record"):
        helpers.build(VideoFolder, source, data_dir, file_format=file_format, name=file_format)
    return data_dir


@pytest.fixture(params=["tfrecord", "array_record"])
def read(request, data_dir):
    """Gives a function that reads one epoch of one dataset object."""

    def open_split(split, **options):
        reader = tfds.load if request.param == "tfrecord" else tfds.data_source
        decoders = {"video": ClipDecoder(**options)}
        data = reader(
            f"video_folder/{request.param}", split=split, data_dir=data_dir, decoders=decoders
        )
        return lambda: [np.asarray(example["video"]) for example in data]

    return open_split


@pytest.mark.parametrize(
    ("split", "options", "expected"),
    [
        ("train", {}, list(range(7, 23))),
        ("train", {"num_frames": 4, "stride": 3}, [10, 13, 16, 19]),
        ("train", {"num_frames": 4, "stride": 12}, [0, 12, 24, 29]),
        ("train", {"num_frames": 4, "mode": "uniform"}, [0, 10, 19, 29]),
        ("train", {"num_frames": 1, "mode": "uniform"}, [14]),
        *(
            ("validation", {"num_frames": 5, "mode": mode}, [0, 1, 2, 2, 2])
            for mode in ("center", "random", "uniform")
        ),
    ],
)
def test_the_frames_of_a_clip(read, split, options, expected):
    (clip,) = read(split, **options)()
    assert (clip.dtype, clip.shape) == (np.uint8, (len(expected), 32, 32, 3))
    assert clips.numbers(clip) == expected


def test_size_resizes_the_short_side_and_crops_the_centre(read):
    for clip in read("test", num_frames=2, size=16)():
        assert clip.shape == (2, 16, 16, 3)
        inner = clip[0][[6, 9]][:, [6, 9]].astype(int)  # Just off the quadrants' meeting point.
        assert np.abs(inner - clips.COLORS).max() <= 12


@pytest.mark.parametrize("seed", [None, 3])
def test_random_clips_differ_by_epoch_and_reach_every_start(read, seed):
    epoch = read("train", num_frames=14, stride=2, mode="random", seed=seed)
    drawn = [clips.numbers(epoch()[0]) for _ in range(80)]
    assert {tuple(clip) for clip in drawn} == {tuple(range(s, s + 28, 2)) for s in range(4)}


def test_a_seed_repeats_the_run_and_crops_move(read):
    def run(seed):
        epoch = read("test", num_frames=1, mode="random", size=16, seed=seed)
        return [epoch()[0].tobytes() for _ in range(8)]

    assert run(1) == run(1) != run(2)
    assert len(set(run(1))) > 2


def test_clips_of_any_video_batch_with_a_static_shape(data_dir):
    decoders = {"video": ClipDecoder(4, size=20)}
    dataset = tfds.load(
        "video_folder/tfrecord",
        split="all",
        data_dir=data_dir,
        decoders=decoders,
        as_supervised=True,
    )
    assert dataset.element_spec[0].shape == (4, 20, 20, 3)
    assert next(iter(dataset.batch(4)))[0].shape == (4, 4, 20, 20, 3)


@pytest.mark.parametrize(
    "options", [{"num_frames": 0}, {"stride": 1.5}, {"size": 0}, {"mode": "x"}]
)
def test_a_bad_argument_is_refused_by_name(options):
    with pytest.raises(IngestError, match=next(iter(options))):
        ClipDecoder(**options)
