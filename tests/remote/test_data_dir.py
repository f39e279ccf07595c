"""A bucket as the data directory: the commands, the commit and the lock."""

import contextlib
import json
import os
import tempfile
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.files import packing
from tests.remote import words
from tests.remote.words import Words
from tfds_ingest import Dataset
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.cli.main import main
from tfds_ingest.core.build.bucket_workspace import workspace_of
from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.verify import find_damage
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.files.buckets import lease, paths

OLD = words.files(6, ("cat", "dog"))
NEW = OLD | words.files(3, ("ant",))  # A class that takes the first number.
HOME = "data/words/default/1.0.0"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Nothing is left in the temporary folder."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("tfds-ingest*"))


def write(folder, files):
    return toy.write(folder, {name: data.decode() for name, data in files.items()})


def strays(bucket):
    """Whatever is neither a file of the dataset nor the builder's own."""
    recorded = json.loads(bucket.get(f"{HOME}/checksums.json"))
    own = {f"{HOME}/{name}" for name in [*recorded["shards"], *recorded["files"], "checksums.json"]}
    return [key for key in bucket.keys("data/") if key not in own and "/.config/" not in key]


@pytest.mark.parametrize("name", BUILDERS)
def test_every_builder_gives_the_same_from_bucket_to_bucket(bucket, tmp_path, name):
    number = list(BUILDERS).index(name)
    url = f"{'gs' if number % 3 == 1 else 's3'}://{bucket.name}"
    file_format = "array_record" if number % 2 else "tfrecord"
    bucket.upload(helpers.DUMMY / name, "source")
    local = helpers.build(BUILDERS[name], helpers.DUMMY / name, tmp_path / "data")
    remote = helpers.build(BUILDERS[name], f"{url}/source", f"{url}/data", file_format=file_format)
    assert helpers.records(remote) == helpers.records(local)
    assert helpers.report(remote) == helpers.report(local)
    stored = packing.files_of(bucket.download("data", tmp_path / "copy"))
    assert not [name for name in stored if ".work" in name]
    assert not [name for name, data in stored.items() if b"dummy-" in data]
    assert tfds.builder_from_directory(tmp_path / "copy" / local.info.full_name).info.splits


def test_the_commands(bucket, tmp_path, capsys):
    source, there = bucket.upload(helpers.DUMMY / "image_folder", "source"), f"{bucket.url}/data"

    def run(*arguments):
        status, (out, errors) = main([*arguments, "--data-dir", there]), capsys.readouterr()
        assert not status or arguments[0] == "verify", errors
        return status, out

    def shards():
        return [key for key in bucket.keys("data/") if "tfrecord-" in key]

    assert run("build", "image_folder", source, "--val-ratio", "0.4", "--name", "a")[0] == 0
    assert "Reusing s3://" in run("build", "image_folder", source, "--val-ratio=0.4", "--name=a")[1]
    first = shards()
    update = "build", "image_folder", source, "--name", "a", "--update", "--keep-old-shards"
    assert run(*update, "--val-ratio", "0.7")[0] == 0
    assert set(first) < set(shards())
    assert f"Removed {len(first)} old shard" in run("clean", "image_folder/a")[1]
    assert not set(first) & set(shards())
    assert "train" in run("inspect", "image_folder/a")[1]
    for page in str(tmp_path / "a.html"), f"{bucket.url}/a.html":
        assert run("inspect", "image_folder/a", "--html", page)[0] == 0
    assert bucket.get("a.html") == (tmp_path / "a.html").read_bytes()
    for out in str(tmp_path / "out"), f"{bucket.url}/out":
        assert run("export", "image_folder/a", out)[0] == 0
    exported = packing.files_of(tmp_path / "out")
    assert exported and packing.files_of(bucket.download("out", tmp_path / "copy")) == exported

    assert run("verify", "image_folder/a")[0] == 0
    bucket.proxy.fault = lambda request: 503 if "tfrecord-" in request.key else None
    assert run("verify", "image_folder/a") == (1, "")  # A fault, and no word of damage.
    bucket.proxy.reset()
    bucket.put(shards()[0], bucket.get(shards()[0])[::-1])
    assert "other contents" in run("verify", "image_folder/a")[1]
    assert run(*update)[0] == run("verify", "image_folder/a")[0] == 0


def test_a_kill_at_any_write_leaves_the_old_dataset_or_the_new(bucket, tmp_path, monkeypatch):
    """Before each write of one update, the bucket is as a kill there would leave it."""
    there, one_at_a_time, states, contents = f"{bucket.url}/data", threading.Lock(), [], {}
    helpers.build(Words, write(tmp_path / "old", OLD), there)

    def look(request):
        if request.method in ("PUT", "POST", "DELETE") and (HOME in request.key or not request.key):
            with one_at_a_time:
                states.append(state := bucket.tags("data/"))
                for key, tag in state.items():
                    contents[tag] = contents[tag] if tag in contents else bucket.get(key)

    bucket.proxy.fault = look
    helpers.build(Words, write(tmp_path / "new", NEW), there, download_config=helpers.UPDATE)
    bucket.proxy.reset()
    assert not strays(bucket)

    def restore(state, prefix):
        now = bucket.tags(prefix)
        for key in now.keys() - state.keys():
            bucket.delete(key)
        for key, tag in state.items() - now.items():
            if key.startswith(prefix):
                bucket.put(key, contents[tag])

    def seen_by_readers(state):
        return {key: data for key, data in state.items() if key.startswith(HOME)}

    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.2)
    distinct = [
        s for n, s in enumerate(states) if seen_by_readers(s) != seen_by_readers(states[n - 1])
    ]
    found = []
    for state in distinct:
        restore(state, HOME)
        directory = lookup.find("words", there)
        assert not find_damage(Existing(directory))
        found.append([words.expected(OLD), words.expected(NEW)].index(words.found(directory)))
    assert found == sorted(found) and found.count(0) > 1 and found.count(1) > 1

    for state in distinct[found.index(1) - 1 : found.index(1) + 1]:  # Either side of the commit.
        restore(state, "data/")
        is_new = f"{HOME}/.next/dataset_info.json" in state
        helpers.build(Words, tmp_path / ("new" if is_new else "old"), there)
        assert not strays(bucket)
        assert words.found(directory) == words.expected(NEW if is_new else OLD)


@pytest.mark.parametrize("fails", ["/shards-", "/features.json"])
def test_a_first_build_that_fails_is_no_dataset_and_is_resumed(bucket, fails):
    source, there = words.put(bucket, OLD), f"{bucket.url}/data"
    bucket.proxy.fault = lambda request: (
        403 if request.method == "PUT" and fails in request.key else None
    )
    with pytest.raises(StorageFault, match=" 403 "):
        helpers.build(Words, source, there)
    assert not bucket.keys(HOME)
    with pytest.raises(IngestError, match="is not built"):
        lookup.find("words", there)
    bucket.proxy.reset()
    assert words.found(helpers.build(Words, source, there).data_dir) == words.expected(OLD)
    assert not bucket.proxy.fetched("source/") and not strays(bucket)


@pytest.mark.parametrize("name", ["image_folder", "rating_sequences"])  # Raw, and compressed.
def test_array_record_is_read_by_ranges(bucket, tmp_path, name):
    helpers.build(BUILDERS[name], helpers.DUMMY / name, tmp_path / "a", file_format="array_record")
    there = bucket.upload(tmp_path / "a", "data")
    local, remote = (Dataset(name, "train", data_dir=own) for own in (tmp_path / "a", there))
    np.testing.assert_equal([remote[n] for n in (0, 4, 8)], [local[n] for n in (0, 4, 8)])
    assert all("range" in r.headers for r in bucket.proxy.fetched() if "array_record-" in r.key)


def test_small_records_are_written_with_few_requests(bucket, tmp_path):
    files = {f"cat/{n}.txt": " ".join(map(str, range(n, 9000, 3))).encode() for n in range(3)}
    config = {"num_shards": 4}
    built = helpers.build(
        Words, write(tmp_path / "s", files), f"{bucket.url}/data", download_config=config
    )
    fetched = [request for request in bucket.proxy.fetched() if request.key.endswith(".records")]
    assert len(fetched) <= 3 * 4
    assert sum(request.size for request in fetched) < 2 * built.info.splits["train"].num_bytes
    assert words.found(built.data_dir) == words.expected(files)


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_lock_holds_while_it_is_renewed(bucket, monkeypatch, scheme):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 3)
    first, second = (lease.Lease(f"{scheme}://{bucket.name}/lock") for _ in range(2))
    assert first.acquire(blocking=False) and not second.acquire(blocking=False)
    waiting = threading.Thread(target=second.acquire)
    waiting.start()
    waiting.join(4 if scheme == "s3" else 0.5)
    assert waiting.is_alive()
    first.release()
    waiting.join()
    second.confirm()
    second.release()


def test_a_lock_outlasts_a_lost_answer_and_then_a_fault(bucket):
    held = lease.Lease(f"s3://{bucket.name}/lock")
    held.acquire()
    bucket.put("lock", bucket.get("lock") + b" ")  # A renewal whose answer never came.
    bucket.proxy.fault = lambda request: 403 if request.method == "GET" else None
    with pytest.raises(StorageFault, match=" 403 "):
        held.confirm()
    bucket.proxy.reset()
    held.confirm()
    held.release()
    assert bucket.get("lock") == b""


def test_a_build_that_lost_its_lock_leaves_the_local_files_of_the_next(bucket):
    home = paths.adopt(bucket.url) / HOME
    stalled, next_one = workspace_of(home), workspace_of(home)
    with contextlib.ExitStack() as later:
        with pytest.raises(StorageFault, match="Another build took over"), stalled.held():
            bucket.put("data/words/.config/default.lock", b"")  # As if it had expired.
            later.enter_context(next_one.held())
            next_one.staged.mkdir(parents=True)
        assert next_one.staged.exists()


def test_a_build_waits_for_the_lock_of_another_machine_to_expire(
    bucket, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
    holder = {"id": "theirs", "host": "elsewhere", "process": os.getpid()}
    bucket.put("data/words/.config/default.lock", json.dumps(holder).encode())
    built = helpers.build(Words, write(tmp_path / "old", OLD), f"{bucket.url}/data")
    assert "Waiting for another build" in "".join(capsys.readouterr())
    assert words.found(built.data_dir) == words.expected(OLD)


def test_a_build_that_lost_its_lock_as_it_committed_leaves_the_rest_to_the_next(bucket, tmp_path):
    there = f"{bucket.url}/data"
    built = helpers.build(Words, write(tmp_path / "old", OLD), there)
    info = bucket.get(f"{HOME}/dataset_info.json")

    def take_over(request):
        if request.method == "PUT" and request.key.endswith(".next/dataset_info.json"):
            bucket.put("data/words/.config/default.lock", b'{"id": "theirs"}')
            bucket.put("data/words/.work-default/scratch/theirs", b"work")

    bucket.proxy.fault = take_over
    with pytest.raises(StorageFault, match="Another build took over"):
        helpers.build(Words, write(tmp_path / "new", NEW), there, download_config=helpers.UPDATE)
    assert words.found(built.data_dir) == words.expected(NEW)
    assert bucket.get(f"{HOME}/dataset_info.json") == info
    assert bucket.get("data/words/.work-default/scratch/theirs") == b"work"


def test_a_build_that_lost_its_lock_commits_nothing(bucket, tmp_path):
    there = f"{bucket.url}/data"
    built = helpers.build(Words, write(tmp_path / "old", OLD), there)

    def take_over(request):
        if "/shards-" in request.key:
            bucket.put("data/words/.config/default.lock", b'{"id": "theirs"}')

    bucket.proxy.fault = take_over
    with pytest.raises(StorageFault, match="Another build took over"):
        helpers.build(Words, write(tmp_path / "new", NEW), there, download_config=helpers.UPDATE)
    assert words.found(built.data_dir) == words.expected(OLD)
    assert bucket.get("data/words/.config/default.lock") == b'{"id": "theirs"}'
