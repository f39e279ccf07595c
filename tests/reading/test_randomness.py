"""Random clips differ by epoch, repeat with a seed, and survive copying and checkpoints."""

import copy
import pickle

import pytest
import tensorflow_datasets as tfds

from tests.video_folder import clips
from tfds_ingest import ClipDecoder, IngestError


@pytest.mark.parametrize(
    "passed_on", [lambda d: d, copy.copy, copy.deepcopy, lambda d: pickle.loads(pickle.dumps(d))]
)
def test_clips_differ_by_epoch_and_reach_every_start(open_video, passed_on):
    epoch = open_video("train", passed_on(ClipDecoder(14, 2, "random", seed=3)))
    drawn = {tuple(clips.numbers(epoch())) for _ in range(30)}
    assert drawn == {tuple(range(start, start + 28, 2)) for start in range(4)}


def test_a_seed_repeats_the_run_and_crops_move(open_video):
    def run(seed):
        epoch = open_video("test", ClipDecoder(1, mode="random", size=16, seed=seed))
        return [epoch().tobytes() for _ in range(6)]

    first = run(1)
    assert first == run(1) != run(None)
    assert len(set(first)) > 2


def test_under_grain_random_map_repeats_and_resumes(videos, storage):
    import grain

    decoder = ClipDecoder(2, mode="random", size=8)
    name = f"video_folder/{storage}_array_record"
    source = tfds.data_source(name, split="train", data_dir=videos, decoders=decoder.deferred())
    dataset = grain.MapDataset.source(source).repeat(12).random_map(decoder.random_map, seed=0)
    dataset = dataset.map(lambda example: clips.numbers(example["video"]))
    epochs = list(dataset)
    assert list(dataset) == epochs
    assert len({start for start, _ in epochs}) > 6
    iterator, resumed = iter(dataset), iter(dataset)
    for _ in range(5):
        next(iterator)
    resumed.set_state(iterator.get_state())
    assert list(resumed) == epochs[5:]


def test_random_map_refuses_frames_that_are_decoded_already(videos):
    source = tfds.data_source("video_folder/jpeg_array_record", split="train", data_dir=videos)
    with pytest.raises(IngestError, match=r"deferred\(\)"):
        ClipDecoder().random_map(source[0], None)
