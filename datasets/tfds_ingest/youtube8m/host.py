"""Asks the publisher's host for the YouTube id behind one anonymous id."""

import random
import re
import threading
import time
import urllib.parse
import urllib.request
from typing import Literal, NamedTuple

import urllib3

from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m.id_table import ID, YOUTUBE_ID

DEFAULT_BASE_URL = "http://data.yt8m.org/2/j/i"

_ANSWER = re.compile(rf'\s*i\("({ID.pattern})","({YOUTUBE_ID.pattern})"\);\s*'.encode())
_MAX_BODY_BYTES = 16_384
_MAX_BACKOFF_S = 60
_MAX_RETRY_AFTER_S = 900


class Reply(NamedTuple):
    """What came of asking for one id. `text` is the YouTube id if found, else the reason."""

    id: str
    kind: Literal["found", "refused", "failed"]
    text: str


def parse_answer(body: bytes, asked: str) -> str | None:
    """The YouTube id, if `body` is exactly a well-formed answer for the id that was asked."""
    match = _ANSWER.fullmatch(body)
    return match[2].decode() if match and match[1].decode() == asked else None


class Host:
    """A bounded pool of kept-alive connections, to be shared by threads.

    Args:
      base_url: The look-up address, up to and including `/i`.
      connections: The most that are open at once.
      timeout_s: The longest wait for a connection or a reply.
      retries: How often a failed request is repeated.
      backoff_s: The wait before the first repeat. It doubles with each one.
    """

    def __init__(
        self,
        base_url: str,
        *,
        connections: int,
        timeout_s: float,
        retries: int,
        backoff_s: float = 0.5,
    ) -> None:
        self.base_url = base_url.rstrip("/")
        self.connections = connections
        self.retries = retries
        self._timeout_s = timeout_s
        self._backoff_s = backoff_s
        self._pool = _open_pool(self.base_url, connections)
        self._quiet_until = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def ask(self, id: str) -> Reply:
        """Repeats the request until it is answered or refused, or the retries are used up."""
        reply = self._ask_once(id)
        for attempt in range(self.retries):
            if reply.kind != "failed":
                break
            self.back_off(attempt)
            reply = self._ask_once(id)
        return reply

    def back_off(self, attempt: int) -> None:
        # The jitter keeps threads that failed together from coming back together.
        seconds = min(self._backoff_s * 2 ** min(attempt, 20), _MAX_BACKOFF_S)
        self._closed.wait(seconds * random.uniform(0.75, 1.25))

    def close(self) -> None:
        """Ends all waits. No request is made afterwards."""
        self._closed.set()
        self._pool.clear()

    def _ask_once(self, id: str) -> Reply:
        while (wait := self._quiet_until - time.monotonic()) > 0 and not self._closed.wait(wait):
            pass  # Another thread may have prolonged the wait meanwhile.
        if self._closed.is_set():
            return Reply(id, "failed", "stopped")
        try:
            response = self._pool.request(
                "GET",
                f"{self.base_url}/{id[:2]}/{id}.js",
                timeout=self._timeout_s,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            body = self._read_body(response)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            return Reply(id, "failed", _describe(error))
        status = f"HTTP {response.status}"
        if response.status == 200:
            if youtube_id := parse_answer(body, id):
                return Reply(id, "found", youtube_id)
            return Reply(id, "failed", f"a reply that is no answer for this id: {body[:60]!r}")
        if retry_after := response.headers.get("Retry-After"):
            self._keep_quiet(retry_after)
        elif response.status in (403, 404):
            return Reply(id, "refused", status)
        elif location := response.get_redirect_location():
            status += f", a redirect to {location[:200]!r}"
        return Reply(id, "failed", status)

    def _read_body(self, response: urllib3.BaseHTTPResponse) -> bytes:
        """Reads to the end, so that the connection can be used again, unless that has no end."""
        deadline = time.monotonic() + self._timeout_s
        body = b""
        try:
            while piece := response.read1(_MAX_BODY_BYTES):
                body += piece
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > _MAX_BODY_BYTES:
                    return body[:60] + b"..."
            return body
        finally:
            response.close()  # After the last byte the connection is already back in the pool.
            response.release_conn()

    def _keep_quiet(self, retry_after: str) -> None:
        """Holds back every thread: the host asks this of the client, not of one request."""
        try:
            seconds = urllib3.Retry().parse_retry_after(retry_after)
        except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            return
        if seconds > _MAX_RETRY_AFTER_S:
            raise IngestError(
                f"{self.base_url} asks for a pause of over {_MAX_RETRY_AFTER_S // 60} minutes "
                f"(Retry-After: {retry_after[:40]}). Run the command again after that."
            )
        with self._lock:
            self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)


def _open_pool(base_url: str, connections: int) -> urllib3.PoolManager:
    try:
        url = urllib3.util.parse_url(base_url)
    except urllib3.exceptions.LocationParseError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host:
        raise IngestError(f"The base URL must look like {DEFAULT_BASE_URL}, but is {base_url!r}.")
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.host):
        return urllib3.PoolManager(maxsize=connections, block=True)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and urllib.parse.unquote(login))
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=connections, block=True)


def _describe(error: BaseException) -> str:
    """The root cause in a few words. urllib3's own messages are full of object addresses."""
    while cause := error.__cause__:
        error = cause
    if isinstance(error, TimeoutError):
        return "a time-out"
    return getattr(error, "strerror", None) or type(error).__name__
