"""What we assume of the storage library and of S3: names, pages, conditions, retries and forks."""

import io
import multiprocessing
import random

import pytest

from tests.remote import s3
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.files import ranges
from tfds_ingest.files.buckets import client, objects, paths

DATA = random.Random(0).randbytes(300_000)


def test_ranges_are_the_same_from_a_disk_and_a_bucket(bucket, tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    draw = random.Random(1)
    wanted = [(draw.randrange(len(DATA)), draw.randrange(3000)) for _ in range(60)]
    for path in str(tmp_path / "a"), bucket.put("a", DATA):
        found = ranges.read_ranges([(path, *each) for each in wanted])
        assert found == [DATA[at : at + size] for at, size in wanted]
        assert ranges.read(path) == DATA
        with pytest.raises(FileNotFoundError):
            ranges.read_ranges([(f"{path}b", 0, 1)])


def _read_in_child(url, queue):
    queue.put(ranges.read_ranges([(url, 5, 10), (url, 200_000, 10)]))
    try:
        ranges.read(f"{url}b")
    except FileNotFoundError as error:
        queue.put(error.filename)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_that_is_forked_after_its_parent_read_can_read(bucket):
    url = bucket.put("a", DATA)
    assert ranges.read_ranges([(url, 0, 5)]) == [DATA[:5]]
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=_read_in_child, args=(url, queue), daemon=True)
    child.start()
    assert queue.get(timeout=60) == [DATA[5:15], DATA[200_000:200_010]]
    assert queue.get(timeout=60) == f"{url}b"
    child.join()
    assert (child.exitcode, ranges.read(url)) == (0, DATA)


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_odd_names_are_listed_and_read_and_markers_are_no_files(bucket, scheme):
    names = ["a b+c.jpg", "100%25.jpg", "é/猫#1?.jpg", "dog/[1]{2}*~.jpg", "dog.txt", "x/y/z&=.jpg"]
    for name in names:
        bucket.put(f"top/{name}", name.encode())
    for empty in ("top/", "top/dog/", "top/x/", "top/none/", "top/empty.jpg", "top_other/a"):
        bucket.put(empty, b"")
    top = f"{scheme}://{bucket.name}/top"
    listed = dict(objects.walk(top))
    assert sorted(listed) == sorted([*names, "empty.jpg"])
    assert [objects.read(f"{top}/{n}", listed=listed[n]).decode() for n in names] == names


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_of_two_conditional_writes_one_wins(bucket, scheme):
    url = f"{scheme}://{bucket.name}/a"
    first = objects.write(url, b"1", "create")
    with pytest.raises(FileExistsError):
        objects.write(url, b"2", "create")
    objects.write(url, b"3", first)
    with pytest.raises(FileExistsError):
        objects.write(url, b"4", first)
    assert bucket.get("a") == b"3"


@pytest.mark.parametrize("fault", [503, 500, 429, "cut"])
def test_a_passing_fault_is_retried(bucket, fault):
    url, faults = bucket.put("a", DATA), [fault] * 2
    bucket.proxy.fault = lambda request: faults.pop() if faults else None
    assert (ranges.read(url), faults) == (DATA, [])


@pytest.mark.parametrize("odd", ["", "#é %+"])
def test_a_listing_goes_on_where_it_broke_off(bucket, odd):
    names = [f"{number % 3}/{odd}{number}" for number in range(1010)]
    objects.each(lambda name: bucket.put(f"top/{name}", b"1"), names)
    faults = [None, "cut", "cut"]
    bucket.proxy.fault = lambda request: faults.pop(0) if faults else None
    assert sorted(name for name, _ in objects.walk(f"{bucket.url}/top")) == sorted(names)
    assert len(bucket.proxy.requests) == 4


def test_any_other_answer_that_breaks_off_is_asked_for_again(bucket, monkeypatch):
    monkeypatch.setattr(client, "_WHOLE_BYTES", 1)
    top = f"{bucket.url}/top"
    for call, wanted in [
        (lambda: objects.upload(f"{top}/a", io.BytesIO(DATA)), None),
        (lambda: objects.copy(f"{top}/a", f"{top}/b", len(DATA)), None),
        (lambda: objects.remove([f"{top}/a"]), None),
        (lambda: objects.is_folder(top), True),
        (lambda: objects.children(top), ["b"]),
    ]:
        faults = ["cut"]
        bucket.proxy.fault = lambda request, left=faults: left.pop() if left else None
        assert (call(), faults) == (wanted, [])
    assert bucket.get("top/b") == DATA
    bucket.proxy.fault = lambda request: "cut"
    for call in objects.children, lambda url: list(objects.walk(url)):
        with pytest.raises(StorageFault, match="Cannot list"):
            call(top)


def test_an_odd_name_or_a_short_object_is_not_taken_for_a_passing_fault(bucket):
    with pytest.raises(StorageFault, match="shorter than it was"):
        objects.read(bucket.put("a", b"1"), 5, 5)
    bucket.put("top/a\tb.jpg", b"1")
    with pytest.raises(StorageFault, match=r"b\.jpg.*Rename that object"):
        list(objects.walk(f"{bucket.url}/top"))


@pytest.mark.parametrize("status", [503, 403])
def test_a_lasting_fault_names_its_cause_and_no_credential(bucket, monkeypatch, status):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://me:hunter2@127.0.0.1:{bucket.proxy.port}")
    bucket.proxy.fault = lambda request: status
    with pytest.raises(StorageFault, match=f"{bucket.url}/a.* {status} ") as raised:
        ranges.read(bucket.put("a", DATA))
    assert not any(secret in str(raised.value) for secret in ("hunter2", s3.KEY, s3.SECRET))


def test_credentials_may_come_from_a_profile(bucket, monkeypatch, tmp_path):
    (tmp_path / "credentials").write_text(
        f"[mine]\naws_access_key_id = {s3.KEY}\naws_secret_access_key = {s3.SECRET}\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    url = bucket.put("a", b"1")
    assert ranges.read(url) == b"1"
    monkeypatch.setenv("AWS_PROFILE", "mine")
    assert ranges.read(url) == b"1"
    public, signed = (request.headers.get("authorization", "") for request in bucket.proxy.requests)
    assert not public and s3.KEY in signed


@pytest.mark.parametrize(
    "url",
    [
        "s3://me:hunter2@b/a",
        "s3://me:hun/hunter2@b",
        "gs://b/a?token=hunter2",
        "https://me:hunter2@b",
    ],
)
def test_a_url_with_a_credential_is_refused_without_showing_it(url):
    with pytest.raises(IngestError) as raised:
        paths.adopt(url)
    assert "hunter2" not in str(raised.value)
