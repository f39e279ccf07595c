"""Random clips differ by epoch, repeat with a seed, and survive copying and checkpoints."""

import copy
import pickle
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.reading import ramps
from tests.video_folder import clips
from tfds_ingest import ClipDecoder, ImageDecoder, IngestError


def pickled(decoder):
    return pickle.loads(pickle.dumps(decoder))


@pytest.mark.parametrize(
    ("storage", "passed_on"), [("jpeg", lambda own: own), ("h264", copy.copy), ("h264", pickled)]
)
def test_clips_differ_by_epoch_and_reach_every_start(open_video, passed_on):
    epoch = open_video("train", passed_on(ClipDecoder(14, 2, "random", seed=3)))
    drawn = {tuple(clips.numbers(epoch())) for _ in range(30)}
    assert drawn == {tuple(range(start, start + 28, 2)) for start in range(4)}


@pytest.mark.parametrize("storage", ["h264"])
def test_a_seed_repeats_the_run_and_crops_move(open_video):
    def run(seed):
        epoch = open_video("test", ClipDecoder(1, mode="random", size=16, seed=seed))
        return [epoch().tobytes() for _ in range(6)]

    first = run(1)
    assert first == run(1) != run(None)
    assert len(set(first)) > 2


def crops_of(epoch):
    return [epoch().tobytes() for _ in range(4)]


def random_crops(seed=None):
    return ClipDecoder(1, size=16, scale=(0.1, 1), seed=seed)


@pytest.mark.parametrize("storage", ["h264"])
@pytest.mark.parametrize(
    ("file_format", "variable", "value"),
    [
        ("array_record", "RANK", "{}"),
        ("array_record", "SLURM_PROCID", "{}"),
        ("tfrecord", "TF_CONFIG", '{{"task": {{"index": {}}}}}'),
    ],
)
def test_ranks_with_one_seed_draw_different_crops(open_video, monkeypatch, variable, value):
    def run(rank):
        monkeypatch.setenv(variable, value.format(rank))
        return crops_of(open_video("test", random_crops(seed=0)))

    first = run(0)
    assert first == run(0)
    assert not set(first) & set(run(1))


def test_a_spawned_worker_keeps_the_rank_of_its_parents_process_group(monkeypatch):
    import torch.distributed

    decoder, copies = ImageDecoder(8, scale=(0.1, 1), seed=0), []
    for rank in (0, 1, 1):
        with monkeypatch.context() as patch:
            patch.setattr(torch.distributed, "is_initialized", lambda: True)
            patch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
            patch.setattr(torch.distributed, "get_world_size", lambda: 2)
            copies.append(pickle.dumps(decoder))
    crops = [pickle.loads(data).decode(ramps.ramp(50, 50)).tobytes() for data in copies]
    assert crops[0] != crops[1] == crops[2]


@pytest.mark.parametrize("storage", ["h264"])
def test_a_decoder_without_a_seed_follows_torch(open_video):
    import torch

    def run(seed):
        decoder = random_crops()
        torch.manual_seed(seed)
        return crops_of(open_video("test", decoder))

    first = run(0)
    assert first == run(0) != run(1)
    assert len(set(first)) == 4


def test_without_torch_decoders_without_a_seed_differ(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    first, second = (ImageDecoder(8, scale=(0.1, 1)).decode(ramps.ramp(200, 200)) for _ in "ab")
    assert not np.array_equal(first, second)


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
