"""Reading from a bucket by byte range, and the cache on disk."""

import shutil

import pytest

from tests.loading.numbered import assert_same
from tfds_ingest import Dataset, IngestError, Loader


@pytest.fixture
def remote(built, bucket):
    bucket.upload(built / "numbered", "data/numbered")
    return lambda *args, **options: Dataset(*args, data_dir=f"{bucket.url}/data", **options)


def shard_requests(bucket):
    return [request for request in bucket.proxy.requests if ".tfrecord-" in request.key]


def epoch(data, workers=0):
    with Loader(data, 4, shuffle=True, remainder="keep", workers=workers) as loader:
        return list(loader)


def test_records_come_by_range_ahead_of_the_step_and_in_late_workers(remote, opened, bucket):
    data = remote("numbered", "train")
    assert remote("numbered", "test").table.equals(opened("test").table)
    assert not shard_requests(bucket)
    assert_same(data[5], opened("train")[5])
    [request] = shard_requests(bucket)
    assert request.size < 3000
    bucket.proxy.delay = 0.03
    assert_same(epoch(data), epoch(opened("train")))
    assert bucket.proxy.most_at_once > 8
    assert_same(epoch(data, workers=1), epoch(opened("train")))


def test_a_second_epoch_fetches_nothing(remote, opened, bucket, tmp_path):
    assert_same(epoch(remote("numbered", "train", cache_dir=tmp_path)), epoch(opened("train")))
    data = remote("numbered", "train", cache_dir=tmp_path)
    bucket.proxy.fault = lambda request: 403
    assert_same(epoch(data), epoch(opened("train")))


def test_a_fault_of_the_store_is_not_taken_for_damage(remote, bucket):
    data = remote("numbered", "train")
    bucket.proxy.fault = lambda request: 403
    for read in epoch, lambda data: data.table:
        with pytest.raises(IngestError, match=r"403|refus|denied") as error:
            read(data)
        assert "verify" not in str(error.value)


def test_the_cache_keeps_to_its_size_and_gives_way_to_another_dataset(built, opened, tmp_path):
    cache, wanted = tmp_path / "cache", list(opened("all"))
    options = {"cache_dir": cache, "cache_size": "100 kB"}
    assert_same(list(opened("all", **options)), wanted)
    shutil.copytree(built / "numbered", tmp_path / "numbered")
    other = Dataset("numbered", "all", data_dir=tmp_path, **options)
    assert_same(list(other), wanted)
    assert 80_000 < sum(path.stat().st_size for path in cache.iterdir()) <= 100_000
    shutil.rmtree(tmp_path / "numbered")
    held = 0
    for index, example in enumerate(wanted):
        try:
            assert_same(other[index], example)
            held += 1
        except IngestError as error:
            assert "does not exist" in str(error)
    assert 20 <= held < len(wanted)


def test_only_a_size_that_is_given_empties_a_larger_cache(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("tfds_ingest.loading.disk_cache._USUAL", 100_000)
    list(opened("all", cache_dir=tmp_path, cache_size="1GB"))
    [file] = tmp_path.iterdir()
    held = file.stat().st_size
    list(opened("test", cache_dir=tmp_path))
    assert file.stat().st_size == held > 100_000
    opened("test", cache_dir=tmp_path, cache_size="100kB")
    assert file.stat().st_size <= 100_000


def test_a_damaged_record_in_the_cache_is_fetched_again(opened, tmp_path):
    data = opened("test", cache_dir=tmp_path)
    wanted = list(data)
    [file] = tmp_path.iterdir()
    assert b".png" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b".png", b".PNG"))
    assert_same(list(data), wanted)
    with pytest.raises(IngestError, match="`cache_size`"):
        opened("test", cache_dir=tmp_path, cache_size="lots")
