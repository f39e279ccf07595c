"""The objects of a bucket, by their URLs. Any thread of any process may call these.

A missing object raises FileNotFoundError. Every other failure is a StorageFault, after retries.
"""

import contextlib
import errno
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

import xxhash

from tfds_ingest.errors import StorageFault
from tfds_ingest.files.buckets import relay
from tfds_ingest.files.buckets.client import Version
from tfds_ingest.files.stats import MISSING, Stat, changed

T = TypeVar("T")
R = TypeVar("R")

BLOCK_BYTES = 8 << 20
SCHEMES = ("s3://", "gs://")
_MAX_COPY_BYTES = 5 << 30  # S3 copies no more in one request.
_ADVICE = {
    "403": "Check the credentials, and that they allow this.",
    "401": "Check the credentials, and that they allow this.",
    "416 Range": "It is shorter than it was. If it is a dataset's, run `tfds-ingest verify`.",
    "NoSuchBucket": "Check the bucket's name, or make the bucket.",
    "empty path segment": "Rename that object, since a name with `//` cannot be listed.",
    "illegal character sequence": "Rename that object, since such a name cannot be listed.",
}


def each(function: Callable[[T], R], values: Iterable[T]) -> list[R]:
    """Calls a function that makes requests on many values at a time."""
    return list(relay.threads().map(function, values))


def read(url: str, start: int = 0, size: int | None = None, listed: Stat | None = None) -> bytes:
    """The object, or a range that starts within it. With `listed`, it must still be that one."""
    if size == 0:
        return b""
    try:
        data, total, version = _call("read", "get", url, start, size and start + size)
    except (FileNotFoundError, StorageFault):
        if listed and stat(url) != listed:  # Gone, or now too short for the range.
            raise changed(url) from None
        raise
    if listed and _stat(total, version["e_tag"]) != listed:
        raise changed(url)
    return bytes(data)


def blocks(url: str) -> Iterator[bytes]:
    found = existing(url)
    return (read(url, start, BLOCK_BYTES, found) for start in range(0, found.size, BLOCK_BYTES))


def read_versioned(url: str) -> tuple[bytes, Version]:
    data, _, version = _call("read", "get", url)
    return data, version


def write(url: str, data: bytes, mode: str | Version = "overwrite") -> Version:
    """With the mode "create" or a Version, it raises FileExistsError if another came first."""
    return dict(_call("write", "put", url, data, len(data), mode))


def upload(url: str, file: IO[bytes]) -> None:
    """Sends a whole local file. The object appears in one step."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    _call("write", "put", url, file, size)


def existing(url: str) -> Stat:
    size, version = _call("read", "head", url)
    return _stat(size, version["e_tag"])


def stat(url: str) -> Stat:
    try:
        return existing(url) if _can_be_asked(url) and _key(url) else MISSING
    except FileNotFoundError:
        return MISSING


def is_folder(url: str) -> bool:
    return _can_be_asked(url) and (bool(_call("list", "holds_any", url)) or not _key(url))


def children(url: str) -> list[str]:
    """The names of the files and folders in a folder."""
    start = len(_prefix(url))
    return sorted({key[start:] for key in _call("list", "children", url)} - {""})


def walk(url: str) -> Iterator[tuple[str, Stat]]:
    """Each file under a folder, by its relative name. Folder markers, such as `dog/`, are none."""
    start = len(_prefix(url))
    empty, folders = {}, set()
    with _explained("list", url):
        for key, size, tag in relay.call("walk", url):
            folders.add((name := key[start:]).rpartition("/")[0])
            if size:
                yield name, _stat(size, tag)
            elif name:
                empty[name] = _stat(size, tag)
    # The library lists a marker without its slash. Under that name, no object exists.
    names = [name for name in empty if name not in folders]
    found = each(stat, [f"{url.rstrip('/')}/{name}" for name in names])
    yield from ((n, empty[n]) for n, now in zip(names, found, strict=True) if now == empty[n])


def copy(url: str, target: str, size: int) -> None:
    """Within one bucket, where the service does it."""
    if size <= _MAX_COPY_BYTES:
        _call("copy", "copy", url, _key(target))
        return
    with Upload(target) as file:
        file.writelines(blocks(url))


def remove(urls: Sequence[str]) -> None:
    """Objects of one bucket. Google answers 404 for one that is gone already, and S3 does not."""
    if urls and urls[0].startswith("gs:"):
        each(_remove_one, urls)
    elif urls:
        _call("remove", "delete", urls[0], list(map(_key, urls)))


def remove_folder(url: str) -> None:
    remove([f"{url}/{name}" for name, _ in walk(url)])


class Upload(io.BufferedRandom):
    """A local file with no name, which becomes the object when it is closed without an error."""

    def __init__(self, url: str) -> None:
        super().__init__(tempfile.TemporaryFile(buffering=0), 1 << 16)  # noqa: SIM115
        self._url = url

    def close(self) -> None:
        try:
            if not self.closed:
                upload(self._url, self)
        finally:
            super().close()

    def __exit__(self, kind: Any, *rest: Any) -> None:
        if kind:
            super().close()
        self.close()

    def __del__(self) -> None:
        super().close()


def _remove_one(url: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        _call("remove", "delete", url, [_key(url)])


def _stat(size: int, tag: str | None) -> Stat:
    """An ETag changes with the contents, so a number made of it serves as the time."""
    return Stat(size, xxhash.xxh3_64_intdigest(tag.strip('"').encode()) >> 2 if tag else 0)


def _can_be_asked(url: str) -> bool:
    """A list may name anything: a web page, or a path with a control character, as no key has."""
    return url.startswith(SCHEMES) and not re.search(r"[\x00-\x1f\x7f]", url)


def _key(url: str) -> str:
    return f"{url}/".split("/", 3)[3].strip("/")


def _prefix(url: str) -> str:
    return f"{_key(url)}/".lstrip("/")


def _call(verb: str, name: str, url: str, *args: Any) -> Any:
    with _explained(verb, url):
        return relay.call(name, url, *args)


@contextlib.contextmanager
def _explained(verb: str, url: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url) from None
    except ConnectionError as error:
        cause = str(error)
        fitting = (text for sign, text in _ADVICE.items() if re.search(rf" {sign}\b", cause))
        advice = next(fitting, "Run this again once the storage answers.")
        raise StorageFault(f"Cannot {verb} {url}: {cause}. {advice}") from None
