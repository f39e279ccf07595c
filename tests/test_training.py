"""Real PyTorch and Grain loaders."""

import json
import os
import subprocess
import sys

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import RatingSequences, VideoFolder


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Eight copies of one video, so that equal clips would mean equal random draws."""
    source, data_dir = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("data")
    for number in range(8):
        clips.write_frames(source / str(number), clips.counting(30))
    helpers.build(VideoFolder, source, data_dir, file_format="array_record", storage="h264")
    ratings = helpers.DUMMY / "rating_sequences"
    helpers.build(RatingSequences, ratings, data_dir, file_format="array_record")
    return data_dir


@pytest.fixture(scope="module")
def seen(data_dir):
    command = [sys.executable, helpers.CHECKOUT / "tests/loaders.py", data_dir]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return json.loads(subprocess.check_output(command, env=environment, timeout=300))


@pytest.mark.parametrize("library", ["torch", "grain"])
def test_loaders_with_two_workers_read_clips_and_sequences(data_dir, seen, library):
    batches = seen[library]
    assert not seen["tensorflow"] and not any(batch["tensorflow"] for batch in batches)
    assert len({batch["pid"] for batch in batches[:2]}) == 2
    drawn = [batch["clips"] for batch in batches]
    assert drawn[0] != drawn[1], "workers draw alike"
    assert drawn[:2] != drawn[2:], "epochs repeat"
    assert all(second == first + 1 for own in drawn for first, second in own)
    source = tfds.data_source("rating_sequences", split="train", data_dir=data_dir)
    histories = [own for batch in batches for own in batch["histories"]]
    assert histories == [source[index]["items"].tolist() for index in range(8)] * 2
