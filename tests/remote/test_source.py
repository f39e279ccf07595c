"""A bucket as the source: what is fetched, and that its faults are never taken for bad inputs."""

import builtins
import contextlib
import errno
import itertools

import pytest

import tfds_ingest as ingest
from tests import helpers
from tests.core.toy import wait_until
from tests.files import packing
from tests.remote import words
from tests.remote.words import Words
from tfds_ingest.core.workers.runner import Batch, Runner, WorkerSpec
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.files.archives import spool

FILES = words.files(40)


def test_each_file_is_fetched_once_many_at_a_time_and_then_only_listed(bucket, data_dir):
    source = words.put(bucket, FILES)
    bucket.put("source/dog/", b"")
    bucket.proxy.delay = 0.03
    builder = helpers.build(Words, source, data_dir)
    assert words.found(builder.data_dir) == words.expected(FILES)
    assert helpers.report(builder)["inputs"]["found"] == len(FILES)
    assert sorted(r.key for r in bucket.proxy.fetched()) == sorted(f"source/{n}" for n in FILES)
    assert len(bucket.proxy.requests) < len(FILES) + 12 and bucket.proxy.most_at_once > 4

    bucket.proxy.reset()
    words.put(bucket, FILES)  # Again, with the same contents.
    helpers.build(Words, source, data_dir)
    assert not bucket.proxy.fetched() and len(bucket.proxy.requests) < 8

    edited = {"cat/0.txt": FILES["cat/0.txt"][::-1]}
    words.put(bucket, edited)
    with pytest.raises(IngestError, match=r"1 file\(s\) edited: cat/0\.txt"):
        helpers.build(Words, source, data_dir)
    builder = helpers.build(Words, source, data_dir, download_config=helpers.UPDATE)
    assert words.found(builder.data_dir) == words.expected(FILES | edited)
    assert {request.key for request in bucket.proxy.fetched()} == {"source/cat/0.txt"}


def test_a_listing_of_several_pages(bucket):
    bucket.proxy.page_size = 7
    assert list(packing.source(words.put(bucket, FILES)).files) == sorted(FILES)
    assert len(bucket.proxy.requests) > len(FILES) / 7


@pytest.mark.parametrize("name", ["../other/a.txt", "./../other/a.txt", "s3://tests/other/a.txt"])
def test_a_list_may_name_a_file_outside_the_source(bucket, name):
    bucket.put("other/a.txt", b"outside")
    with contextlib.closing(packing.source(words.put(bucket, words.files(1)))) as source:
        assert source.look_up(name) == [name]
        assert source.look_up(name.removesuffix("/a.txt")) == [name]
        copy = source.read(name)
        assert copy.read_bytes() == b"outside" and ".." not in copy.parts


def test_a_listed_name_that_cannot_be_there_is_missing_and_costs_no_request(bucket):
    source = packing.source(words.put(bucket, words.files(1)))
    bucket.put("source/.hidden/a.txt", b"1")
    bucket.proxy.reset()
    for name in "cat/gone.txt", "gone", "https://tests/source/cat/0.txt", "../a\tb.txt":
        assert source.look_up(name) == []
    assert not bucket.proxy.requests
    assert source.look_up(".hidden/a.txt") == [".hidden/a.txt"]
    assert source.look_up("cat") == ["cat/0.txt"]


@pytest.mark.parametrize("kind", [".zip", ".tar", ".tar.gz", "zip of tars"])
def test_an_archive_is_fetched_little_more_than_once(bucket, data_dir, kind):
    files = words.files(300)
    if kind in packing.KINDS:
        data = packing.packed(kind, files)
    else:
        parts = {c: {n: own for n, own in files.items() if c in n} for c in ("cat", "dog")}
        kind, data = (
            ".zip",
            packing.zipped({f"{c}.tar": packing.tar(own) for c, own in parts.items()}),
        )
    source = bucket.put(f"a{kind}", data)
    assert words.found(helpers.build(Words, source, data_dir).data_dir) == words.expected(files)
    assert sum(request.size for request in bucket.proxy.fetched()) < 1.5 * len(data)
    assert len(bucket.proxy.fetched()) < 100
    bucket.proxy.reset()
    helpers.build(Words, source, data_dir)
    assert not bucket.proxy.fetched()


@pytest.mark.parametrize("kind", [".tar", ".tar.gz"])
def test_a_tar_that_finds_no_room_is_read_from_the_bucket(bucket, monkeypatch, kind):
    monkeypatch.setattr(spool, "MAX_TEMPORARY_BYTES", 0)
    assert packing.contents(bucket.put(f"a{kind}", packing.packed(kind, FILES))) == FILES


@pytest.mark.parametrize("status", [503, 403])
def test_a_lasting_fault_fails_the_build_and_the_finished_work_is_kept(bucket, data_dir, status):
    source, fails = words.put(bucket, FILES), "source/dog/9.txt"

    def fault(request):
        if request.key == fails:
            wait_until(lambda: list(data_dir.rglob("*.index")))
            return status
        return None

    bucket.proxy.fault = fault
    with pytest.raises(StorageFault, match=f"{fails}.* {status} "):
        helpers.build(Words, source, data_dir)
    bucket.proxy.reset()
    assert words.found(helpers.build(Words, source, data_dir).data_dir) == words.expected(FILES)
    assert 0 < len(bucket.proxy.fetched()) < len(FILES)


@pytest.mark.parametrize("change", ["replaced before its turn", "replaced after", "removed"])
def test_an_object_that_changes_during_the_build_fails_it(bucket, data_dir, change):
    source, key = words.put(bucket, FILES), "source/cat/0.txt"

    def fault(request):
        is_late = bucket.proxy.fetched(key) and not request.key
        if is_late if change == "replaced after" else request.key == key:
            bucket.delete(key) if change == "removed" else bucket.put(key, FILES["cat/2.txt"])

    bucket.proxy.fault = fault
    with pytest.raises(StorageFault, match=f"{key} changed"):
        helpers.build(Words, source, data_dir)


def test_a_plan_cannot_swallow_a_fault(bucket):
    def plan(source):
        with pytest.raises(IngestError):
            source.read("cat/0.txt")

    source = packing.source(words.put(bucket, words.files(1)))
    bucket.proxy.fault = lambda request: 503
    with pytest.raises(StorageFault):
        source.planned_by(plan)


def test_many_small_tables_are_fetched_together(bucket):
    source = packing.source(words.put(bucket, FILES))
    bucket.proxy.delay = 0.03
    assert {name: source.read(name).read_bytes() for name in source.files} == FILES
    assert len(bucket.proxy.fetched()) == len(FILES) and bucket.proxy.most_at_once > 4
    source.close()


@pytest.mark.parametrize("good_reads", [0, 1])
def test_an_error_of_a_mounted_disk_is_no_bad_input(tmp_path, monkeypatch, good_reads):
    def decode(work, job):
        try:
            open(job.path(work.name)).close()
        except OSError:  # As a library does, which knows only that it got no picture.
            raise ingest.BadInput("it is damaged") from None

    def failing(path, *args, **kwargs):
        if str(path).endswith("a.txt") and next(reads) >= good_reads:
            raise OSError(errno.EIO, "Input/output error")
        return real_open(path, *args, **kwargs)

    (tmp_path / "a.txt").write_text("a")
    real_open, reads = open, itertools.count()
    monkeypatch.setattr(builtins, "open", failing)
    runner = Runner(WorkerSpec(decode, ingest.IngestConfig(), str(tmp_path)), lambda: None)
    with pytest.raises(StorageFault, match=r"a\.txt: Input/output error"):
        runner.run(Batch([("id", ingest.Work("a.txt"))], None))
