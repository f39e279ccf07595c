"""An update replaces a dataset whole or not at all, and encodes only what changed."""

import random

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError
from tfds_ingest.core.build import workspace

CHANGES = {"a/new.txt": "a class that sorts first", "b/2.txt": "THREE"}


def contents(data_dir):
    return {path.name: path.read_bytes() for path in (data_dir / "toy/test/1.0.0").iterdir()}


@pytest.mark.parametrize(("old", "new"), [("tfrecord", "array_record"), ("array_record", None)])
def test_an_update_encodes_only_changes_and_equals_a_fresh_build(source, tmp_path, old, new):
    toy.write(source, {f"c/{i}.txt": "x" * 997 * i for i in range(1, 30)})
    shards = {"num_shards": 3}
    helpers.build(Toy, source, tmp_path / "data", file_format=old, download_config=shards)
    toy.calls(source)
    (toy.write(source, CHANGES) / "c/7.txt").unlink()
    (source / "b/1.txt").touch()
    for expected_calls in (sorted(CHANGES), []):  # The second reads what the first recorded.
        updated = helpers.build(
            Toy, source, tmp_path / "data", file_format=new, download_config=helpers.UPDATE
        )
        assert toy.calls(source) == expected_calls
    fresh = helpers.build(Toy, source, tmp_path / "fresh")
    assert helpers.records(updated) == helpers.records(fresh)
    assert helpers.report(updated) == helpers.report(fresh)
    assert updated.info.metadata["fingerprint"] == fresh.info.metadata["fingerprint"]
    assert updated.info.features["label"].names == ["a", "b", "c"]
    assert updated.info.file_format.value == (new or old)
    assert not toy.leftovers(tmp_path / "data")


def test_an_update_with_other_options_reuses_nothing(source, data_dir):
    helpers.build(Toy, source, data_dir, name="test")
    builder = helpers.build(Toy, source, data_dir, download_config=helpers.UPDATE, repeat=2)
    assert helpers.read(builder, "test")[0]["word"] == b"fivefive"


def test_a_failed_update_leaves_the_old_dataset_and_its_builder_whole(source, data_dir):
    helpers.build(Toy, source, data_dir, name="test")
    before = contents(data_dir)
    builder = helpers.make_builder(Toy, data_dir, name="test")
    for broken in (source / "typo", toy.write(source, {"a/0.txt": "BAD"})):
        config = tfds.download.DownloadConfig(manual_dir=broken, **helpers.UPDATE)
        with pytest.raises(IngestError):
            builder.download_and_prepare(download_config=config)
        assert contents(data_dir) == before
        assert builder.info.features["label"].names == ["b", "c"]
        assert len(list(builder.as_dataset(split="train"))) == 4


@pytest.mark.parametrize(
    ("limit", "file_format"),
    [(10_000, "array_record"), *((300_000, f) for f in ("array_record", "tfrecord"))],
)
def test_a_disk_that_fills_fails_the_update_and_loses_nothing(
    source, data_dir, monkeypatch, limit, file_format
):
    """No file may pass the limit: the low one stops the cache, the high one a shard."""
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "2")
    noise = random.Random(0).randbytes
    toy.write(source, {f"c/{i}.txt": noise(20_000).hex() for i in range(30)})
    helpers.build(Toy, source, data_dir, name="test")
    before = contents(data_dir)
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    toy.write(source, {"c/new.txt": noise(20_000).hex()})
    process = toy.start(
        source, data_dir, limited, update=True, max_bad_fraction=1, file_format=file_format
    )
    assert "OSError" in process.communicate()[0].strip().splitlines()[-1]
    assert contents(data_dir) == before


# Looks at the dataset before each step that touches a file: what a kill there would leave.
WATCH = """
import os, sys
folder, seen, busy = {folder!r}, [], []
def watch(event, arguments):
    if not busy and (event == "open" or event.startswith(("os.", "shutil.", "ctypes."))):
        busy.append(1)
        state = sorted((e.name, e.stat().st_size, e.inode()) for e in os.scandir(folder))
        if state not in seen:
            seen.append(state)
            print("STATE", state)
        busy.clear()
sys.addaudithook(watch)
"""


def test_at_every_step_of_an_update_the_dataset_is_the_old_or_the_new(source, data_dir):
    folder = helpers.build(Toy, source, data_dir, name="test").data_dir
    process = toy.start(
        toy.write(source, CHANGES), data_dir, WATCH.format(folder=folder), update=True, name="test"
    )
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert output.count("STATE") == 2


@pytest.mark.parametrize("step", ["publish", "_exchange"])
def test_a_kill_on_either_side_of_the_swap_leaves_a_whole_dataset(source, data_dir, step):
    helpers.build(Toy, source, data_dir, name="test")
    before = {
        "publish": "w.Workspace.publish = die",
        "_exchange": "swap = w._exchange; w._exchange = lambda *paths: die(swap(*paths))",
    }[step]
    setup = "import os, tfds_ingest.core.build.workspace as w\n"
    setup += f"die = lambda *_: os.kill(os.getpid(), 9)\n{before}"
    process = toy.start(toy.write(source, CHANGES), data_dir, setup, update=True, name="test")
    process.communicate()
    assert process.returncode == -9
    builder = helpers.make_builder(Toy, data_dir, name="test")
    assert len(helpers.records(builder)["train"]) == (4 if step == "publish" else 9)
    again = helpers.UPDATE if step == "publish" else None
    builder = helpers.build(Toy, source, data_dir, download_config=again, name="test")
    assert (len(helpers.records(builder)["train"]), toy.leftovers(data_dir)) == (9, [])


def test_without_an_atomic_swap_a_kill_between_renames_is_undone(source, data_dir, monkeypatch):
    monkeypatch.setattr(workspace, "_exchange", lambda *paths: False)
    helpers.build(Toy, source, data_dir, name="test")
    helpers.build(
        Toy, toy.write(source, CHANGES), data_dir, download_config=helpers.UPDATE, name="test"
    )
    before = contents(data_dir)
    (data_dir / "toy/.work-test").mkdir()
    (data_dir / "toy/test/1.0.0").rename(data_dir / "toy/.work-test/previous-1.0.0")
    assert len(helpers.records(helpers.build(Toy, None, data_dir, name="test"))["train"]) == 9
    assert contents(data_dir) == before


def test_an_update_takes_neither_the_shared_default_folder_nor_a_subfolder(source, data_dir):
    helpers.build(Toy, source, data_dir)
    toy.write(data_dir / "downloads/manual", {"other/dataset.txt": "x"})
    for slip, message in (
        (None, "needs the source"),
        (source / "b", "folder above"),
        ("", "empty"),
    ):
        with pytest.raises(IngestError, match=message):
            helpers.build(Toy, slip, data_dir, download_config=helpers.UPDATE)
