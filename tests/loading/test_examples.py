"""The training examples, on the dummy data. They run in this process, to import less."""

import re
import runpy
import sys

import pytest
import torch

from tests import helpers
from tfds_ingest import BalancedImages, Dataset, VideoFolder


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    helpers.build(VideoFolder, helpers.DUMMY / "video_folder", data_dir, storage="h264")
    helpers.build(BalancedImages, helpers.DUMMY / "balanced_images", data_dir)
    return data_dir


@pytest.fixture
def run(data_dir, monkeypatch):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, [*arguments, "--data-dir", data_dir])])
        return runpy.run_path(str(helpers.CHECKOUT / "examples" / script))

    return run


@pytest.mark.parametrize(
    "command",
    [
        "video_classifier.py video_folder/test --epochs 4",
        "video_loop.py video_folder/test --workers 0",
        "image_loop.py balanced_images --workers 0",
        "jax_loop.py balanced_images --workers 0",
    ],
)
def test_an_example_trains(run, capsys, command):
    run(*command.split())
    output = capsys.readouterr().out
    before, after = map(float, re.search(r"loss: (\S+) -> (\S+)", output).groups())
    assert after < before
    assert "validation accuracy" in output


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_lightning_resumes_to_the_weights_of_an_unbroken_run(run, data_dir, tmp_path):
    def weights(folder, steps):
        options = "--checkpoints", tmp_path / folder, "--steps", steps, "--save-every", 1
        model = run("lightning_loop.py", "balanced_images", *options, "--workers", 0)["model"]
        return torch.cat([own.flatten() for own in model.parameters()])

    epoch = len(Dataset("balanced_images", "train", data_dir=data_dir)) // 4
    assert epoch > 1
    for steps in epoch + 1, 2 * epoch:  # In mid-epoch, and at an epoch's end.
        stopped = weights("broken", steps)
    resumed = weights("broken", 3 * epoch + 1)
    assert torch.equal(resumed, weights("unbroken", 3 * epoch + 1))
    assert not torch.equal(resumed, stopped)
