"""Real processes, stopped part-way."""

import signal

import psutil
import pytest

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError

# The slow file ends a batch, so the three before the gate are finished work.
STALLING = {"b/3.txt": "SLOW", "b/4.txt": "before GATE after"}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_at_the_gate(source, data_dir, signal_number):
    process = toy.start(toy.write(source, STALLING), data_dir)
    toy.wait_until((source.parent / "waiting").exists)
    toy.wait_until(
        lambda: "SLOW" in "".join(p.read_text("latin-1") for p in data_dir.rglob("*.records"))
    )
    toy.wait_until(
        lambda: sum(p.read_bytes().count(b'"rows"') for p in data_dir.rglob("*.index")) == 3
    )
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert len(descendants) == 2  # The worker, and a process that its encode started.
    process.send_signal(signal_number)
    process.communicate(timeout=60)
    assert process.returncode == {signal.SIGTERM: 143}.get(signal_number, -signal_number)
    if signal_number != signal.SIGKILL:
        assert not [*data_dir.rglob("scratch"), *data_dir.rglob("incomplete*")]
    toy.wait_until(lambda: all(map(is_gone, descendants)))
    toy.calls(source)
    (source.parent / "open").touch()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_build_redoes_only_unfinished_work(source, data_dir, tmp_path, signal_number):
    stop_at_the_gate(source, data_dir, signal_number)
    resumed = helpers.build(Toy, source, data_dir)
    assert toy.calls(source) == ["b/4.txt", "c/3.txt", "c/test.txt"]
    whole = helpers.build(Toy, source, tmp_path / "whole")
    assert helpers.records(resumed) == helpers.records(whole)
    assert helpers.report(resumed) == helpers.report(whole)
    assert not toy.leftovers(data_dir)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.records", lambda data: data[:-1]),
        ("*.records", lambda data: data[:-1] + b"?"),
        ("*.index", lambda data: data[:-3]),
        ("*.index", lambda data: data.replace(b'"count": 1', b'"count": 0')),
    ],
)
def test_a_half_written_cache_entry_is_never_trusted(tmp_path, data_dir, pattern, damage):
    source = toy.write(tmp_path / "source", {"a/1.txt": "kept", "a/2.txt": "BAD"})
    with pytest.raises(IngestError):
        helpers.build(Toy, source, data_dir)
    for path in data_dir.glob(f"toy/.work-default/cache-*/{pattern}"):
        path.write_bytes(damage(path.read_bytes()))
    toy.calls(source)
    (source / "a/2.txt").unlink()
    assert helpers.read(helpers.build(Toy, source, data_dir), "train")[0]["word"] == b"kept"
    assert toy.calls(source) == ["a/1.txt"]


def test_a_file_edited_since_the_failed_run_is_encoded_again(source, data_dir):
    with pytest.raises(IngestError):
        helpers.build(Toy, toy.write(source, {"b/0.txt": "BAD"}), data_dir)
    toy.calls(source)
    builder = helpers.build(
        Toy, toy.write(source, {"b/0.txt": "ok", "c/test.txt": "FIVE"}), data_dir
    )
    assert toy.calls(source) == ["b/0.txt", "c/test.txt"]
    assert helpers.read(builder, "test")[0]["word"] == b"FIVE"


def test_a_second_build_waits_and_then_reuses_the_first(source, data_dir):
    first = toy.start(toy.write(source, {"b/4.txt": "GATE"}), data_dir)
    toy.wait_until((source.parent / "waiting").exists)
    second = toy.start(source, data_dir)
    assert any(line.startswith("Waiting for another build") for line in second.stdout)
    (source.parent / "open").touch()
    assert "Built toy" in first.communicate()[0]
    assert "Reusing" in second.communicate()[0]
    assert len(toy.calls(source)) == 5
