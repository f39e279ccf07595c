"""A compressed tar is read in a few passes, and little of it is held at a time."""

import random
import threading
import time

import pytest

from tests.files import packing
from tests.files.packing import Link, write
from tfds_ingest.errors import IngestError
from tfds_ingest.files import feed, tree
from tfds_ingest.files.archives import catalog

SIZE = 40_000


def shuffled_files(count=100):
    names = [f"{number:03d}.txt" for number in range(count)]
    random.Random(0).shuffle(names)
    return {name: random.Random(name).randbytes(SIZE) for name in names}


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def drain(source, needs, folder, files):
    """Does each item's reading as a worker would. Returns the most bytes held on disk."""
    worker, peak, done, coming = tree.Tree(source.location), 0, [], 1
    with feed.Feed(tree.Parcel(source.tree.members, {}, str(folder)), needs, workers=2) as items:
        while coming:
            time.sleep(0.01)  # Lets the feed run as far ahead as it will.
            ready, coming = items.take()
            peak = max(peak, bytes_in(folder))
            for index in ready:
                worker.hold(items.parcel([index]))
                assert [worker.read(n) for n in needs[index]] == [files[n] for n in needs[index]]
            items.finish(ready)
            done += ready
    assert sorted(done) == list(range(len(needs)))
    assert bytes_in(folder) == 0
    return peak


@pytest.mark.parametrize("shape", ["one each", "many each", "one shared", "links"])
def test_feeding(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(feed, "AHEAD_BYTES", 3 * SIZE)
    monkeypatch.setattr(feed, "_IN_MEMORY_BYTES", 0)
    files = shuffled_files()
    names = list(files)
    links = {f"link_{name}": Link(name, is_hard=True) for name in names}
    needs = {
        "one each": [(name,) for name in sorted(names)],
        "many each": [tuple(sorted(names[i : i + 4])) for i in range(0, 100, 4)],
        "one shared": [(name,) for name in sorted(names) * 2],
        "links": [(name,) for name in [*names, *links]],
    }[shape]
    path = write(tmp_path / "a.tar.gz", files | links)
    source, reads = packing.source(path), packing.Reads(monkeypatch)
    files |= {name: files[link.target] for name, link in links.items()}
    assert 0 < drain(source, needs, tmp_path / "held", files) <= 16 * SIZE
    assert reads.passes(path) <= 1


def test_an_item_may_need_members_of_several_archives(tmp_path):
    files = shuffled_files(12)
    for part in range(4):
        own = {f"all/{name}": files[name] for name in list(files)[part::4]}
        write(tmp_path / f"source/{part}.tar.gz", own)
    files = {f"all/{name}": data for name, data in files.items()}
    needs = [tuple(files)[:6], tuple(files)[6:]]
    assert drain(packing.source(tmp_path / "source"), needs, tmp_path / "held", files) == 0


def test_archives_are_listed_and_read_side_by_side(tmp_path, monkeypatch):
    both = threading.Barrier(2, timeout=20)

    def together(function):
        return lambda *args: (both.wait(), function(*args))[1]

    monkeypatch.setattr(catalog, "list_archive", together(catalog.list_archive))
    monkeypatch.setattr(feed.Feed, "_extract", together(feed.Feed._extract))
    files = {"all/a.txt": b"a", "all/b.txt": b"b"}
    for number, (name, data) in enumerate(files.items()):
        write(tmp_path / f"source/{number}.tar.gz", {name: data})
    source = packing.source(tmp_path / "source", threads=2)
    drain(source, [(name,) for name in files], tmp_path / "held", files)


def test_a_plan_that_reads_every_table_takes_one_pass(tmp_path, monkeypatch):
    files = {f"{name}.csv": data for name, data in shuffled_files().items()} | {"README.txt": b""}
    path = write(tmp_path / "a.tar.gz", files)
    source, reads = packing.source(path, extracted=f"{tmp_path}/held"), packing.Reads(monkeypatch)
    assert {name: source.read(name).read_bytes() for name in source.files} == files
    assert reads.passes(path) <= 1
    source.close()
    assert bytes_in(tmp_path / "held") == 0


def test_a_worker_extracts_only_what_it_must_and_only_for_as_long(tmp_path):
    files = {"clip/1.txt": b"one", "clip/2.txt": b"two", "other.txt": b"other"}
    held = tmp_path / "held"
    for name, extracted in ("a.tar", 0), ("a.zip", 3):
        source = packing.source(write(tmp_path / name, files))
        worker = tree.Tree(source.location)
        needs = [("clip/1.txt", "clip/2.txt"), ("other.txt",)]
        items = feed.Feed(tree.Parcel(source.tree.members, {}, str(held)), needs, workers=1)
        worker.hold(items.parcel([0]))
        with worker.open("clip/1.txt") as file:
            assert (file.seek(-2, 2), file.read()) == (1, b"ne")
        assert bytes_in(held) == extracted
        assert worker.path("clip/2.txt").endswith("/clip/2.txt")
        assert packing.files_of(tmp_path / worker.path("clip")) == {
            "1.txt": b"one",
            "2.txt": b"two",
        }
        with pytest.raises(IngestError, match=r"other\.txt, which is not among its work item's"):
            worker.path("other.txt")
        worker.hold(items.parcel([1]))
        assert bytes_in(held) == 0
