"""A build encodes the images that it expects to choose. A wrong guess must change nothing."""

import collections
import re
import shutil

import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from tests import helpers
from tests.balanced_images.trees import classes, photo, write
from tests.core import toy
from tests.files import packing
from tests.formats.test_images import saved
from tfds_ingest import BalancedImages, IngestError
from tfds_ingest.core.build import estimate, writing
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.workers.pool import Pool

OPTIONS = {"top_n": 2, "max_bad_fraction": 0.5}
SHARDS = {"num_shards": 4}


def misleading(fault):
    """Counted as files, `a` and `b` are the largest classes."""
    files = classes(a=30, b=24, c=21, d=3)
    if fault == "the quota falls":
        files |= {f"b/{i}.jpg": files[f"b/{i}.jpg"][:-6] for i in (3, 11)}
    elif fault == "a class is replaced":
        files |= {f"a/{i}.jpg": f"<html>{i}</html>".encode() for i in range(12)}
    elif fault == "copies":
        files |= {"b/0.jpg": files["b/1.jpg"], "a/2.jpg": files["b/2.jpg"]}
    return files


def noise(number):
    return saved(np.random.default_rng(number).integers(0, 256, (64, 64, 3), np.uint8), "JPEG")


def stored(builder):
    names = builder.info.features["label"].names
    return {
        (split, example["filename"].decode(), names[example["label"]])
        for split in builder.info.splits
        for example in helpers.read(builder, split)
    }


def planned(source):
    """What `check` chooses. It examines every image before it does, and guesses nothing."""
    plan = helpers.plan(BalancedImages, source, **OPTIONS)
    return {(work.split, work.name, plan.classes[work.label]) for work in plan.work}


def watch(monkeypatch):
    """Counts, by file, the times that a worker is handed it to encode or to probe."""
    handed, run = collections.Counter(), Pool.run

    def running(pool, spec, items, *args, **kwargs):
        handed.update(work.name for _, work in items if work.name.endswith(".jpg"))
        return run(pool, spec, items, *args, **kwargs)

    monkeypatch.setattr(Pool, "run", running)
    return handed


@pytest.mark.parametrize("packed", ["", "a.zip", "a.tar.gz"])
@pytest.mark.parametrize("fault", ["none", "the quota falls", "a class is replaced", "copies"])
def test_the_build_holds_what_check_chooses(tmp_path, data_dir, fault, packed):
    files = misleading(fault)
    folder = write(tmp_path / "source", files)
    source = packing.write(tmp_path / packed, files) if packed else folder
    builder = helpers.build(BalancedImages, source, data_dir, **OPTIONS)
    assert stored(builder) == planned(folder)
    kept, quota = {
        "none": ("ab", 24),
        "the quota falls": ("ab", 22),
        "a class is replaced": ("bc", 21),
        "copies": ("ab", 22),
    }[fault]
    assert collections.Counter(name for *_, name in stored(builder)) == dict.fromkeys(kept, quota)
    assert not toy.leftovers(data_dir)


def test_beam_gives_the_same_records_after_a_wrong_guess(tmp_path):
    source = write(tmp_path / "source", misleading("a class is replaced"))
    on_beam = {"beam_options": PipelineOptions(["--runner=FnApiRunner"])}
    beam = helpers.build(BalancedImages, source, tmp_path / "a", download_config=on_beam, **OPTIONS)
    local = helpers.build(BalancedImages, source, tmp_path / "b", **OPTIONS)
    assert helpers.records(beam) == helpers.records(local)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_each_good_photo_of_an_archive_is_handed_out_once(tmp_path, data_dir, monkeypatch, name):
    files = {f"{'ab'[n % 2]}/{n}.jpg": noise(n) for n in range(40)}
    handed = watch(monkeypatch)
    builder = helpers.build(BalancedImages, packing.write(tmp_path / name, files), data_dir)
    assert len(stored(builder)) == 40
    assert handed == dict.fromkeys(files, 1)


def test_a_build_that_is_stopped_while_writing_resumes_after_a_wrong_guess(
    tmp_path, data_dir, monkeypatch
):
    source, free = write(tmp_path / "source", misleading("the quota falls")), Cache.free
    monkeypatch.setattr(writing, "_SMALLEST_WAVE_BYTES", 0)
    monkeypatch.setattr(estimate, "_LARGE_BYTES", 0)

    def stop(*args):
        free(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Cache, "free", stop)
        helpers.build(BalancedImages, source, data_dir, download_config=SHARDS, **OPTIONS)
    resumed, fresh = (
        helpers.build(BalancedImages, source, folder, download_config=SHARDS, **OPTIONS)
        for folder in (data_dir, tmp_path / "fresh")
    )
    assert helpers.records(resumed) == helpers.records(fresh)
    assert helpers.report(resumed)["bad"] == helpers.report(fresh)["bad"] != []
    assert not toy.leftovers(data_dir)


def test_an_update_equals_a_fresh_build(tmp_path, data_dir):
    source = write(tmp_path / "source", misleading("none"))
    helpers.build(BalancedImages, source, data_dir, **OPTIONS)
    write(source, misleading("a class is replaced") | {"c/new.jpg": photo("new")})
    updated = helpers.build(
        BalancedImages, source, data_dir, download_config=helpers.UPDATE, **OPTIONS
    )
    fresh = helpers.build(BalancedImages, source, tmp_path / "fresh", **OPTIONS)
    assert helpers.records(updated) == helpers.records(fresh)


def test_what_will_not_fit_is_refused_after_a_sample(tmp_path, data_dir, monkeypatch):
    files = {f"{'ab'[n % 2]}/{n}.jpg": noise(n) for n in range(600)}
    source = write(tmp_path / "source", files)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("u", "free")(1000))
        handed = watch(patch)
        with pytest.raises(IngestError, match=r"1\.0 kB is free.*`short_side`") as refusal:
            helpers.build(BalancedImages, source, data_dir)
    assert 0 < len(handed) <= 128
    expected = float(re.search(r"about (\S+) MB", str(refusal.value))[1]) * 1e6
    assert expected == pytest.approx(sum(map(len, files.values())), rel=0.15)
