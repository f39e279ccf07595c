"""A build says how large it will be, stops if that cannot fit, and frees its cache as it writes."""

import collections
import random
import re
import shutil

import pytest
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError, RatingSequences
from tfds_ingest.core.build import space, writing
from tfds_ingest.core.build.survey import survey
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.rating_sequences.log import load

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
    monkeypatch.setattr(space, "_LARGE_BYTES", 0)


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
    assert len(peaks) >= 4
    assert max(peaks) < 1.35 * size_of(data_dir)  # The index weighs more here than at 1 GB.
    printed = float(re.search(r"about (\S+) MB", capsys.readouterr().out)[1]) * 1e6
    spec = builder.build_spec(tfds.download.DownloadConfig(manual_dir=source))
    for expected in (printed, survey(spec, measure=True).size):
        assert expected == pytest.approx(int(builder.info.dataset_size), rel=0.1)


def test_a_compressed_format_is_estimated_and_cached_compressed(
    tmp_path, data_dir, monkeypatch, capsys
):
    draw = random.Random(0)
    files = {f"a/{i}.txt": draw.randbytes(10_000).hex() for i in range(300)}  # These halve.
    source, peaks = toy.write(tmp_path / "source", files), []
    after_freeing(monkeypatch, lambda free: (peaks.append(size_of(data_dir)), free()))
    few = {"num_shards": 4}  # array_record pads each shard to whole blocks of 64 KiB.
    builder = helpers.build(Toy, source, data_dir, download_config=few, file_format="array_record")
    assert size_of(data_dir) < 0.7 * int(builder.info.dataset_size)
    assert max(peaks) < 1.35 * size_of(data_dir)
    printed = float(re.search(r"about (\S+) MB", capsys.readouterr().out)[1]) * 1e6
    download = tfds.download.DownloadConfig(manual_dir=source)
    spec = builder.build_spec(download, file_format="array_record")
    for expected in (printed, survey(spec, measure=True).size):
        assert expected == pytest.approx(size_of(data_dir), rel=0.2)


@pytest.mark.parametrize("formats", [("array_record", "tfrecord"), ("tfrecord", "array_record")])
def test_a_build_resumes_in_another_file_format(source, data_dir, tmp_path, formats):
    toy.write(source, {"a/bad.txt": "BAD"})
    with pytest.raises(IngestError, match="Finished work is kept"):
        helpers.build(Toy, source, data_dir, file_format=formats[0], max_bad_fraction=0)
    toy.calls(source)
    toy.write(source, {"a/bad.txt": "mended"})
    resumed = helpers.build(Toy, source, data_dir, file_format=formats[1], max_bad_fraction=0)
    assert toy.calls(source) == ["a/bad.txt"]
    fresh = helpers.build(Toy, source, tmp_path / "fresh", file_format=formats[1])
    assert helpers.records(resumed) == helpers.records(fresh)


def test_beam_gives_an_estimate_and_frees_a_local_cache_in_waves(
    source, data_dir, monkeypatch, capsys
):
    peaks = []
    after_freeing(monkeypatch, lambda free: (peaks.append(size_of(data_dir)), free()))
    on_beam = {"num_shards": 4, "beam_options": PipelineOptions(["--runner=FnApiRunner"])}
    builder = helpers.build(Toy, source, data_dir, download_config=on_beam)
    assert max(peaks) < 1.45 * size_of(data_dir)  # The work's descriptions lie there too.
    printed = float(re.search(r"about (\S+) MB", capsys.readouterr().out)[1]) * 1e6
    assert printed == pytest.approx(int(builder.info.dataset_size), rel=0.1)


def test_a_log_s_partitions_are_deleted_as_they_are_encoded(tmp_path, data_dir, monkeypatch):
    rows = "".join(f"{n % 50},{n},{n}\n" for n in range(2000))
    source = toy.write(tmp_path / "source", {"log.csv": "user,item,timestamp\n" + rows})
    monkeypatch.setattr(load, "PARTITION_EVENTS", 200)
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "1")
    left, save = [], Cache.save

    def counting(*args):
        left.append(len(list(data_dir.rglob("partition-*"))))
        save(*args)

    monkeypatch.setattr(Cache, "save", counting)
    builder = helpers.build(RatingSequences, source, data_dir)
    assert left[0] == 10 > left[-1]
    assert builder.info.splits["test"].num_examples == 50


def test_a_build_that_will_not_fit_stops_early_and_can_be_overridden(source, data_dir, monkeypatch):
    usage = collections.namedtuple("usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(1_000_000))
    with pytest.raises(IngestError, match=r"needs \S+ MB more .* 1\.0 MB is free.*--ignore-space"):
        helpers.build(Toy, source, data_dir)
    assert len(toy.calls(source)) < 400
    monkeypatch.setenv("TFDS_INGEST_IGNORE_SPACE", "1")
    assert helpers.build(Toy, source, data_dir).info.splits


def test_a_full_disk_is_named_with_the_remedy_and_the_work_is_kept(tmp_path, data_dir, monkeypatch):
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "1")
    files = {f"a/{i}.txt": "FULL" if i == 9 else "word" for i in range(10)}
    source = toy.write(tmp_path / "source", files)
    spec = Toy(data_dir=data_dir).build_spec(tfds.download.DownloadConfig(manual_dir=source))
    with pytest.raises(OSError, match=r"No space left on device in .*set TMPDIR"):
        survey(spec, measure=True)
    with pytest.raises(OSError, match=f"No space left on device in {data_dir}. Make room"):
        helpers.build(Toy, source, data_dir)
    toy.calls(source)
    (tmp_path / "room").touch()
    assert helpers.build(Toy, source, data_dir).info.splits["train"].num_examples == 10
    assert "a/0.txt" not in toy.calls(source)


def test_a_resumed_build_first_frees_what_its_finished_shards_came_from(
    source, data_dir, monkeypatch
):
    def stop(free):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_freeing(patch, stop)
        helpers.build(Toy, source, data_dir, download_config=SHARDS)
    at_the_stop, peaks = size_of(data_dir), []
    after_freeing(monkeypatch, lambda free: (peaks.append(size_of(data_dir)), free()))
    helpers.build(Toy, source, data_dir, download_config=SHARDS)
    assert max(peaks) < 1.05 * at_the_stop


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
