"""Workers, forks and real ranks."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from tests import helpers
from tests.loading.numbered import assert_same
from tfds_ingest import ImageDecoder, IngestError, Loader

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
CROPS = {"image": ImageDecoder(6, scale=(0.1, 0.9), flip=True)}


def have_ended(processes):
    def is_running(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, processes))


def test_workers_give_the_callers_batches_through_jumps_and_errors(opened, tmp_path):
    fail = tmp_path / "fail"

    def transform(example, rng):
        if example["number"] == 7 and fail.exists():
            raise KeyError("a slip")
        large = np.full(1 << 18, rng.random(), np.float32)  # Stays in shared memory.
        return example | {"large": large, "process": os.getpid()}

    data = opened("train", decoders=CROPS, cache=True)
    options = {"shuffle": True, "remainder": "keep", "transform": transform}
    here, there = (Loader(data, 5, workers=workers, **options) for workers in (0, 2))
    processes = set()
    for epoch, count in (0, 11), (1, 3), (1, 11), (9, 2), (0, 4):
        for own in here, there:
            own.set_epoch(epoch)
        found, wanted = (list(itertools.islice(own, count)) for own in (there, here))
        processes |= {int(batch.pop("process")[0]) for batch in found}
        assert_same(found, [{k: v for k, v in own.items() if k != "process"} for own in wanted])
        assert type(found[0]["large"]) is np.ndarray and found[0]["large"].flags.writeable
        assert there.state_dict() == here.state_dict()
    assert len(processes - {os.getpid()}) == 2
    fail.touch()
    there.set_epoch(20)
    with pytest.raises(IngestError, match=r"é 7\.png .*KeyError: 'a slip'"):
        list(there)
    fail.unlink()
    there.set_epoch(30)
    files = psutil.Process().num_fds()
    kept = [batch["index"] for _ in range(4) for batch in there]
    assert len(kept) == 44 and psutil.Process().num_fds() < files + 30
    workers = list(map(psutil.Process, processes))
    workers[0].kill()
    with pytest.raises(IngestError, match="worker of the Loader died"):
        list(there), list(there)
    assert have_ended(workers)
    assert found[0]["large"].min() == wanted[0]["large"].min()


def test_a_script_needs_no_guard_nor_tensorflow_and_may_fork(built, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import os, signal, sys
import tfds_ingest

print("started", flush=True)
for name in "numbered", "numbered/random_access":
    data = tfds_ingest.Dataset(name, "train", data_dir={str(built)!r})
    numbers = [example["number"] for example in data]
    if not os.fork():
        signal.alarm(60)
        again = tfds_ingest.Dataset(name, "train", data_dir={str(built)!r})
        os._exit([example["number"] for example in [*data, *again]] != numbers * 2)
    assert os.wait()[1] == 0

def transform(example, rng):
    is_slow = bool({{"tensorflow", "jax"}} & set(sys.modules))
    return {{"is_slow": is_slow, "large": bytearray(1 << 18)}}

loader = tfds_ingest.Loader(data, 8, workers=1, transform=transform)
batch = next(iter(loader))  # It is in shared memory, and lives until Python exits.
assert not batch["is_slow"].any()
assert not {{"tensorflow", "polars", "pandas"}} & set(sys.modules)
""")
    command = [sys.executable, tmp_path / "script.py"]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "started\n", "")


def test_ranks_that_are_killed_resume_on_another_number(built, opened, tmp_path):
    @contextlib.contextmanager
    def job(workers, hang_at):
        """Gives its output and its processes, and then kills its ranks.

        Gloo's ranks find each other through a file, and talk on loopback.
        """
        script, meeting = helpers.CHECKOUT / "tests/loading/rank.py", tmp_path / f"{len(workers)}"
        command = [sys.executable, script, built, meeting, *map(str, (hang_at, *workers))]
        loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        with psutil.Popen(command, env=ENVIRONMENT | loopback, stdout=subprocess.PIPE) as first:
            ranks = [first]
            try:
                ranks = list(map(psutil.Process, json.loads(first.stdout.readline())))
                yield map(json.loads, first.stdout), first
            finally:
                for rank in ranks:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        rank.kill()

    with job([1, 0], hang_at=6) as (batches, first):
        before = list(itertools.islice(batches, 6))
        children = first.children()
    assert len(children) > 1 and have_ended(children), "a worker outlives its rank"
    assert json.loads((tmp_path / "state.json").read_text())["step"] == 2
    with job([0, 0, 0], hang_at=-1) as (batches, _):
        after = list(batches)
    unbroken = Loader(opened("train", decoders=CROPS), 12, shuffle=True, workers=0)
    wanted = [[own["index"].tolist(), own["image"].tolist()] for _ in range(3) for own in unbroken]
    assert before + after == wanted
