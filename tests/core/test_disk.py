"""A build says how large it will be, stops if that cannot fit, and frees its cache as it writes."""

import collections
import random
import re
import shutil

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError
from tfds_ingest.core.build import estimate, writing
from tfds_ingest.core.build.survey import survey
from tfds_ingest.core.store.cache import Cache

SHARDS = {"num_shards": 8}


@pytest.fixture
def source(tmp_path):
    """Files of very different sizes, more of them than a sample takes."""
    draw = random.Random(0)
    files = {
        f"a/{i}.txt": " ".join(["w" * 2000] * int(draw.lognormvariate(1, 1) + 1))
        for i in range(400)
    }
    return toy.write(tmp_path / "source", files)


@pytest.fixture(autouse=True)
def waves_as_for_a_large_dataset(monkeypatch):
    monkeypatch.setattr(writing, "_SMALLEST_WAVE_BYTES", 0)
    monkeypatch.setattr(estimate, "_SMALL_WAVE_BYTES", 0)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def after_freeing(monkeypatch, act):
    free = Cache.free
    monkeypatch.setattr(Cache, "free", lambda *args: act(lambda: free(*args)))


def test_the_peak_is_little_over_the_dataset_and_the_estimate_is_close(
    source, data_dir, monkeypatch, capsys
):
    peaks = []
    after_freeing(monkeypatch, lambda free: (peaks.append(size_of(data_dir)), free()))
    builder = helpers.build(Toy, source, data_dir, download_config=SHARDS)
    assert len(peaks) == 4
    assert max(peaks) < 1.35 * size_of(data_dir)  # The index weighs more here than at 1 GB.
    printed = float(re.search(r"about (\S+) MB", capsys.readouterr().out)[1]) * 1e6
    spec = builder.build_spec(tfds.download.DownloadConfig(manual_dir=source))
    for expected in (printed, survey(spec, measure=True).size):
        assert expected == pytest.approx(int(builder.info.dataset_size), rel=0.1)


def test_a_build_that_will_not_fit_stops_early_and_can_be_overridden(source, data_dir, monkeypatch):
    usage = collections.namedtuple("usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(1_000_000))
    with pytest.raises(IngestError, match=r"needs \S+ MB more .* 1\.0 MB is free.*--ignore-space"):
        helpers.build(Toy, source, data_dir)
    assert len(toy.calls(source)) < 400
    monkeypatch.setenv("TFDS_INGEST_IGNORE_SPACE", "1")
    assert helpers.build(Toy, source, data_dir).info.splits


@pytest.mark.parametrize("then", ["nothing", "an edit", "a damaged shard"])
def test_a_build_that_is_stopped_while_writing_keeps_its_shards(
    source, data_dir, tmp_path, monkeypatch, then
):
    def stop(free):
        free()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_freeing(patch, stop)
        helpers.build(Toy, source, data_dir, download_config=SHARDS)
    (first,) = data_dir.rglob("train-0")
    inode = first.stat().st_ino
    toy.calls(source)
    if then == "an edit":
        toy.write(source, {"a/0.txt": "edited"})
    elif then == "a damaged shard":
        first.write_bytes(first.read_bytes().replace(b"ww", b"w?", 1))
    resumed = helpers.build(Toy, source, data_dir, download_config=SHARDS)
    if then == "nothing":
        assert toy.calls(source) == []
        assert next(data_dir.rglob("*-00000-of-00008")).stat().st_ino == inode
    fresh = helpers.build(Toy, source, tmp_path / "fresh", download_config=SHARDS)
    assert helpers.records(resumed) == helpers.records(fresh)
    assert not toy.leftovers(data_dir)
