"""A real Dask scheduler and two workers build from a bucket into a bucket, and one is killed."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tests import helpers
from tfds_ingest import ImageFolder
from tfds_ingest.cli.main import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("this system gives no network namespace")
    folder = tmp_path_factory.mktemp("cluster")
    for number in range(60):
        path = folder / f"source/{'abc'[number % 3]}/{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(256, size=(24, 24, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path)
    (folder / "source/a/bad.jpg").write_text("no picture")
    result = subprocess.run(
        ["unshare", "-rn", sys.executable, "-m", "tests.remote.on_a_cluster", folder],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert result.returncode == 0, result.stderr[-5000:]
    return folder, json.loads(result.stdout)


def test_the_dataset_is_that_of_a_local_build_though_a_worker_was_killed(run):
    folder, outcomes = run
    assert outcomes["build"][0] == 0, outcomes["build"][1]
    assert (outcomes["busy"], outcomes["workers left"]) == ([True, True], 1)
    local = helpers.build(ImageFolder, folder / "source", folder / "local")
    built = tfds.builder_from_directory(folder / "built" / local.info.full_name)
    assert helpers.records(built) == helpers.records(local)
    assert helpers.report(built) == helpers.report(local)
    assert helpers.report(built)["inputs"]["bad"] == 1
    assert not list((folder / "built").rglob(".work*"))


def test_a_worker_that_lacks_the_package_is_named(run):
    status, said = run[1]["lacking"]
    assert status == 1 and "No tfds_ingest" in said and "tfds-ingest[cluster]" in said


def test_a_worker_that_cannot_see_the_source_is_named(run):
    status, said = run[1]["blind"]
    assert status == 1 and said.count(f"does not see {run[0]}/source") == 1


def test_a_password_in_the_address_is_not_shown(capsys, data_dir):
    arguments = "image_folder", str(helpers.DUMMY / "image_folder"), "--data-dir", str(data_dir)
    assert main(["build", *arguments, "--dask-scheduler", "tcp://me:hunter2@127.0.0.1:1"]) == 1
    assert "hunter2" not in "".join(capsys.readouterr())


_PROFILED = """
import gc, sys, threading, time
from tfds_ingest.core.workers.beam import _Run

def start_threads():
    while True:
        threading.Thread(target=time.sleep, args=(0.002,), daemon=True).start()

_Run("", {}, "").setup()
threading.Thread(target=start_threads, daemon=True).start()
gc.callbacks.append(lambda *args: time.sleep(0))  # As Dask's, it lets other threads run.
gc.set_threshold(1, 1 << 30)
end = time.monotonic() + 1
while time.monotonic() < end:
    sys._current_frames()
assert gc.isenabled()
gc.callbacks.clear()
"""


def test_a_worker_does_not_hang_when_it_is_profiled_as_threads_start():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", _PROFILED], env=environment, check=True, timeout=120)
