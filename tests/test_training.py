"""Real PyTorch and Grain loaders, and the builder of docs/own_builder.md."""

import json
import os
import re
import subprocess
import sys
import wave

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.video_folder import clips
from tfds_ingest import RatingSequences, VideoFolder


def run_python(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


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


@pytest.mark.parametrize("library", ["torch", "grain"])
def test_loaders_with_two_workers_read_clips_and_sequences(data_dir, library):
    seen = json.loads(run_python(helpers.CHECKOUT / "tests/loaders.py", library, data_dir))
    assert not seen["tensorflow"]
    first, second = seen["epochs"]
    assert len({batch["pid"] for batch in first}) == 2
    starts = [[clip[0] for batch in epoch for clip in batch["clips"]] for epoch in (first, second)]
    assert starts[0] != starts[1], "epochs repeat"
    assert first[0]["clips"] != first[1]["clips"], "workers draw alike"
    assert all(clip[1] == clip[0] + 1 for batch in first for clip in batch["clips"])
    source = tfds.data_source("rating_sequences", split="train", data_dir=data_dir)
    assert sorted(seen["histories"]) == sorted(example["items"].tolist() for example in source)


def test_the_stock_command_builds_the_builder_in_the_docs(tmp_path):
    page = (helpers.CHECKOUT / "docs/own_builder.md").read_text()
    (tmp_path / "spoken_words.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    for label, word in enumerate(["no", "yes"]):
        (tmp_path / "words" / word).mkdir(parents=True)
        for take in range(10):
            with wave.open(str(tmp_path / f"words/{word}/{take}.wav"), "wb") as file:
                file.setparams((1, 2, 100, 0, "NONE", ""))
                file.writeframes(np.full(150, label, np.int16).tobytes())
    (tmp_path / "words/no/broken.wav").write_text("not audio")
    command = [helpers.command("tfds"), "build", "spoken_words.py", "--manual_dir", "words"]
    subprocess.run([*command, "--data_dir", "data"], cwd=tmp_path, check=True)
    builder = tfds.builder_from_directory(tmp_path / "data/spoken_words/default/1.0.0")
    examples = list(tfds.as_numpy(builder.as_dataset(split="train", as_supervised=True)))
    assert len(examples) == 20
    assert all(audio.tolist() == [label] * 100 for audio, label in examples)
    assert [bad["source"] for bad in helpers.report(builder)["bad"]] == ["no/broken.wav"]
