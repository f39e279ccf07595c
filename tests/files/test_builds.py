"""Builds from archives give what builds from the unpacked folders give."""

import os
import random

import pytest
import tensorflow_datasets as tfds

import tfds_ingest as ingest
from tests import helpers
from tests.core import toy
from tests.files import packing
from tests.files.packing import write
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.files.archives import listing


def outcome(builder):
    return helpers.records(builder), helpers.report(builder), builder.info.metadata["fingerprint"]


@pytest.mark.parametrize("name", BUILDERS)
def test_every_builder_reads_archives_as_it_reads_folders(tmp_path, name):
    expected = outcome(helpers.build(BUILDERS[name], helpers.DUMMY / name, tmp_path / "folder"))
    files = packing.files_of(helpers.DUMMY / name, "top/")
    kind = [".tar.gz", ".zip", ".tar.gz", ".tar"][list(BUILDERS).index(name) % 4]
    path = write(tmp_path / f"in/a{kind}", dict(reversed(files.items())))
    assert outcome(helpers.build(BUILDERS[name], path.parent, tmp_path / "data")) == expected
    assert not toy.leftovers(tmp_path / "data")


class Notes(ingest.IngestBuilder):
    """Reads each file by its path, after a probe."""

    BUILDER_CONFIGS = [ingest.IngestConfig()]
    _REUSES_RECORDS = True

    def features(self):
        return {"name": tfds.features.Text(), "text": tfds.features.Text()}

    def accepts(self, name):
        return name.endswith(".txt")

    def plan(self, source):
        found = zip(source.files, source.probe(is_wanted, list(source.files)), strict=True)
        return ingest.Plan(work=[ingest.Work(name) for name, wanted in found if wanted])

    @staticmethod
    def encode(work, job):
        text = job.path(work.name).read_text()
        toy.act(text, job, None)
        yield work.name, {"name": work.name, "text": text}


def is_wanted(work, job):
    return job.read_bytes(work.name) != b"unwanted"


def notes(builder):
    values = map(builder.info.features.deserialize_example_np, helpers.records(builder)["train"])
    return {example["name"].decode(): example["text"] for example in values}


def part(number):
    return {
        f"{i}.txt": random.Random(f"{number}/{i}").randbytes(999).hex().encode() for i in range(9)
    }


def test_staleness_and_update_read_only_the_archives_that_changed(tmp_path, monkeypatch):
    reads, source = packing.Reads(monkeypatch), tmp_path / "source"
    first = write(source / "a.tar.gz", part(0) | {"no.txt": b"unwanted"})
    second = write(source / "b.tar.gz", part(1))
    builder = helpers.build(Notes, source, tmp_path / "data")
    expected = {f"{p}/{name}": text for n, p in enumerate("ab") for name, text in part(n).items()}
    assert notes(builder) == expected
    assert round(reads.passes(first)) == 3  # Listing, probing and encoding.
    reads.passes(second)

    helpers.build(Notes, source, tmp_path / "data")
    assert reads.passes(first) == reads.passes(second) == 0

    write(second, part(1) | {"3.txt": part(2)["3.txt"]})
    with pytest.raises(ingest.IngestError, match=r"1 file\(s\) edited: b/3.txt"):
        helpers.build(Notes, source, tmp_path / "data")
    builder = helpers.build(Notes, source, tmp_path / "data", download_config=helpers.UPDATE)
    assert notes(builder) == expected | {"b/3.txt": part(2)["3.txt"]}
    assert reads.passes(first) == 0

    os.utime(first, (1, 1))
    helpers.build(Notes, source, tmp_path / "data")


def test_a_damaged_member_fails_the_build_however_many_bad_inputs_are_allowed(tmp_path):
    data = bytearray(packing.zipped(part(0)))
    data[len(data) // 2] ^= 1
    path = write(tmp_path / "a.zip", bytes(data))
    with pytest.raises(ingest.IngestError, match=r"a.zip is cut short or damaged: in 4.txt"):
        helpers.build(Notes, path, tmp_path / "data", max_bad_fraction=1)


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_a_member_that_expands_beyond_reason_is_a_bad_input(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(listing, "FREE_BYTES", 1 << 20)
    files = part(0) | {"noise": random.randbytes(999_999), "zeros.txt": bytes(99_999_999)}
    path = write(tmp_path / f"a{kind}", files)
    builder = helpers.build(Notes, path, tmp_path / "data", max_bad_fraction=0.5)
    (bad,) = helpers.report(builder)["bad"]
    assert notes(builder) == part(0) and "would expand to 99,999,999 bytes" in str(bad)


def test_a_huge_file_is_not_read_as_a_picture(tmp_path):
    with open(tmp_path / "a.jpg", "wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(ingest.BadInput, match="over 1 GiB"):
        next(ingest.ImageFolder.encode(ingest.Work("a.jpg"), ingest.Job(None, str(tmp_path))))


def test_a_crash_loses_one_member_and_the_rest_are_resumed(tmp_path, monkeypatch):
    path = write(tmp_path / "a.tar.gz", part(0) | {"4.txt": b"CRASH"})
    with pytest.raises(ingest.IngestError, match=r"4\.txt: crashed its worker"):
        helpers.build(Notes, path, tmp_path / "data", name="mine")
    assert not list((tmp_path / "data").rglob("*.txt"))
    monkeypatch.delattr(listing._Lister, "list")  # The listing outlives the failed build.
    builder = helpers.build(Notes, path, tmp_path / "data", name="mine", max_bad_fraction=0.5)
    assert notes(builder) == {name: text for name, text in part(0).items() if name != "4.txt"}


def test_beam_reads_archives(tmp_path):
    from apache_beam.options.pipeline_options import PipelineOptions

    for number, name in enumerate(["a.tar.gz", "b.tar.xz", "c.zip"]):
        write(tmp_path / "source" / name, part(number))
    config = {"beam_options": PipelineOptions(["--runner=FnApiRunner"])}
    builder = helpers.build(Notes, tmp_path / "source", tmp_path / "data", download_config=config)
    assert notes(builder) == {
        f"{stem}/{name}": text for n, stem in enumerate("abc") for name, text in part(n).items()
    }
