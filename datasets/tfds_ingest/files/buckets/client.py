"""Every call of the storage library, obstore, with plain values in and out.

A missing object raises FileNotFoundError, an unmet condition FileExistsError, and all else that
outlasts the retries ConnectionError. Run as a script, it makes these calls for the process that
started it (see `relay`). It imports nothing of this package, so that such a script starts quickly.
"""

import concurrent.futures
import datetime
import functools
import os
import pickle
import re
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar, cast

import obstore
from obstore import exceptions
from obstore.store import GCSStore, S3Store

F = TypeVar("F", bound=Callable[..., Any])

THREADS = 64
# About a quarter of a minute in all. The library's own waits add up to three seconds.
RETRIES: Any = {
    "max_retries": 10,
    "backoff": {"base": 3, "max_backoff": datetime.timedelta(seconds=5)},
}

_AWS = "https://s3.amazonaws.com"
# A killed upload in parts leaves them behind, unlisted, so only a large file is sent that way.
_WHOLE_BYTES, _PART_BYTES = 64 << 20, 16 << 20
_SETTINGS = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "GOOGLE_BASE_URL")

Version = dict[str, Any]  # What a conditional write compares: S3's ETag, or Google's generation.

_stores: dict[tuple[object, ...], Any] = {}
_making_a_store = threading.Lock()


def _wait_or_raise(error: Exception, failures: int) -> None:
    """The library tries no request again whose answer broke off half way, but for a `get`."""
    if "response body error" not in str(error) or failures > RETRIES["max_retries"]:
        raise error
    time.sleep(RETRIES["backoff"]["max_backoff"].total_seconds() * failures / 20)


def _retried(function: F) -> F:
    @functools.wraps(function)
    def retried(*args: Any) -> Any:
        failures = 0
        while True:
            try:
                return function(*args)
            except exceptions.GenericError as error:
                _wait_or_raise(error, failures := failures + 1)

    return cast(F, retried)


def get(url: str, start: int = 0, stop: int | None = None) -> tuple[bytes, int, Version]:
    """The object or a range of it, and the size and version of the whole."""
    found = obstore.get(*_place(url), options={} if stop is None else {"range": (start, stop)})
    meta = found.meta
    return bytes(found.bytes()), meta["size"], _version(meta)


def head(url: str) -> tuple[int, Version]:
    meta = obstore.head(*_place(url))
    return meta["size"], _version(meta)


@_retried
def put(url: str, data: bytes | IO[bytes], size: int, mode: Any = "overwrite") -> Version:
    """`mode` may also be "create", or the Version that the object must still have."""
    if not isinstance(data, bytes):
        data.seek(0)
    in_parts = size > _WHOLE_BYTES
    options: Any = {"use_multipart": in_parts, "chunk_size": _PART_BYTES, "max_concurrency": 4}
    return _version(obstore.put(*_place(url, is_slow=size > 1 << 20), data, mode=mode, **options))


def walk(url: str) -> Iterator[tuple[str, int, str | None]]:
    """The key, size and ETag of each object under a folder. The library asks for page on page."""
    last, failures = None, 0
    while True:
        try:
            for page in obstore.list(*_place(url), offset=last, chunk_size=1000):
                yield from ((meta["path"], meta["size"], meta["e_tag"]) for meta in page)
                # Not an empty one: a folder marker comes without its slash, so it sorts too early.
                if paths := [meta["path"] for meta in page if meta["size"]]:
                    last, failures = paths[-1], 0
            return
        except exceptions.GenericError as error:
            _wait_or_raise(error, failures := failures + 1)


@_retried
def holds_any(url: str) -> bool:
    return bool(next(iter(obstore.list(*_place(url), chunk_size=1)), None))


@_retried
def children(url: str) -> list[str]:
    """The keys of the objects and folders directly in a folder."""
    found = obstore.list_with_delimiter(*_place(url))
    return [*found["common_prefixes"], *(meta["path"] for meta in found["objects"])]


@_retried
def copy(url: str, key: str) -> None:
    obstore.copy(*_place(url, is_slow=True), key)


@_retried
def delete(url: str, keys: list[str]) -> None:
    obstore.delete(_place(url)[0], keys)


def plain(error: Exception) -> OSError:
    """An error of the library as a built-in one, with no credential in its text."""
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError()
    if isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError):
        return FileExistsError()
    text = str(error).partition("Debug source")[0]
    # A service's answer may quote the key, the token and the signature.
    answer = re.findall(r"<(?:Code|Message)>([^<]*)", text)
    text = re.sub(r"(?<=://)[^/\s]*@|(?<=\w)\?\S+|<.*", "", text, flags=re.DOTALL)
    return ConnectionError(" ".join(" ".join([text, *answer]).split()).rstrip(".:"))


def _version(meta: Any) -> Version:
    return {"e_tag": meta["e_tag"] or ""} | (
        {"version": meta["version"]} if meta["version"] else {}
    )


def _place(url: str, *, is_slow: bool = False) -> tuple[Any, str]:
    """The store and the key. A request that `is_slow` may rightly go unanswered for minutes."""
    scheme, _, bucket, key = f"{url}/".split("/", 3)
    name = scheme, bucket, is_slow, *map(os.environ.get, _SETTINGS)
    with _making_a_store:
        if name not in _stores:
            # The default limit, of 30 s for a whole request, would end a large transfer.
            limits = {"timeout": "20m"} | ({} if is_slow else {"read_timeout": "30s"})
            settings: Any = {
                "client_options": {"allow_http": True, **limits},
                "retry_config": RETRIES,
            }
            make: Any = {"s3:": _amazon, "gs:": GCSStore}[scheme]
            _stores[name] = make(bucket, **settings)
    return _stores[name], key.strip("/")


def _amazon(bucket: str, **settings: Any) -> S3Store:
    """obstore reads no profile, so AWS's own library finds the credentials and the endpoint."""
    import botocore.session
    import urllib3

    session = botocore.session.Session()
    profile = session.get_scoped_config()
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    endpoint = endpoint or os.environ.get("AWS_ENDPOINT") or profile.get("endpoint_url")
    region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
    if endpoint:
        parts = urllib.parse.urlsplit(endpoint)
        settings["endpoint"] = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    else:  # obstore follows no redirect to a bucket's region. Any answer, even 403, names that.
        answer = urllib3.request("HEAD", f"{_AWS}/{bucket}", redirect=False, timeout=10)
        region = answer.headers.get("x-amz-bucket-region", region)
    settings["region"] = region or "us-east-1"
    if (credentials := session.get_credentials()) is None:
        return S3Store(bucket, skip_signature=True, **settings)  # A public bucket needs none.

    def current() -> Any:
        now = credentials.get_frozen_credentials()
        return {
            "access_key_id": now.access_key,
            "secret_access_key": now.secret_key,
            "token": now.token,
            # botocore renews them 15 minutes before their end.
            "expires_at": datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=10),
        }

    return S3Store(bucket, credential_provider=current, **settings)


def _serve() -> None:
    """Answers each numbered call on standard input, many at a time, until that is closed."""
    answering = threading.Lock()

    def answer(number: int, name: str, args: tuple[Any, ...]) -> None:
        try:
            value = globals()[name](*args)
            value = list(value) if isinstance(value, Iterator) else value
        except Exception as error:
            value = plain(error)
        with answering:
            pickle.dump((number, value), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()

    threads = concurrent.futures.ThreadPoolExecutor(4 * THREADS)
    try:
        while True:
            threads.submit(answer, *pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
