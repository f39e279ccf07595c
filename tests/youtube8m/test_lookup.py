"""One look-up: only an exact answer is an id, and only a plain 403 or 404 is a refusal."""

import contextlib
import email.utils
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.youtube8m.server import REFUSAL, XML_ERROR, answer, serve, true_id
from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m.host import Host, parse_answer

GOOD = b'i("nXSc","0sf943sWZls");'


def ask(url, ids=("nXSc",), retries=0, backoff_s=0.001):
    host = Host(url, connections=2, timeout_s=5, retries=retries, backoff_s=backoff_s)
    with contextlib.closing(host):
        return [host.ask(id) for id in ids][-1]


@pytest.mark.parametrize("body", [GOOD, GOOD + b"\r\n"])
def test_the_publishers_answer_is_read(body):
    assert parse_answer(body, "nXSc") == "0sf943sWZls"


@given(st.integers(0, len(GOOD)), st.integers(0, 3), st.binary(max_size=3))
def test_an_edited_answer_is_accepted_only_if_still_exact(start, length, insert):
    body = GOOD[:start] + insert + GOOD[start + length :]
    if (found := parse_answer(body, "nXSc")) is not None:
        assert body.strip() == b'i("nXSc","%s");' % found.encode()
        assert len(found) == 11
        assert found.replace("-", "a").replace("_", "a").isalnum()


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (REFUSAL, "refused"),
        ((404, b"", {}), "refused"),
        ((403, b"", {"Retry-After": "0"}), "failed"),
        ((429, b"", {"Retry-After": "soon"}), "failed"),
        ((503, GOOD, {}), "failed"),
        ((302, b"", {"Location": "/2/j/i/nX/nXSc.js"}), "failed"),
        ((200, XML_ERROR, {}), "failed"),
        ((200, b"", {}), "failed"),
        ((200, GOOD.replace(b"nXSc", b"nxsc"), {}), "failed"),
        ((200, b"<p>" + GOOD + b"</p>", {}), "failed"),
        ((200, GOOD + b" " * 100_000 + b"x", {}), "failed"),
        ((200, GOOD, {"Content-Length": 99, "Connection": "close"}), "failed"),
        ((200, GOOD, {"Content-Encoding": "gzip"}), "failed"),
        (None, "failed"),
    ],
)
def test_each_kind_of_reply_and_the_next_request_after_it(server, reply, kind):
    server.script = lambda id, times: reply if id == "nXSc" else answer(id)
    assert ask(server.url).kind == kind
    assert server.asked["nXSc"] == 1
    assert ask(server.url, ["nXSc"] * 3 + ["next"]) == ("next", "found", true_id("next"))


def test_waits_grow_between_retries(server):
    server.script = lambda id, times: (503, b"", {})
    assert ask(server.url, retries=3, backoff_s=0.04) == ("nXSc", "failed", "HTTP 503")
    times = [at for at, _ in server.log]
    assert len(times) == 4
    assert times[3] - times[2] >= 0.75 * 0.16


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_other_ids_too(server, as_date):
    started = time.monotonic()
    value = email.utils.formatdate(time.time() + 2.1, usegmt=True) if as_date else "1"
    busy = 429, b"", {"Retry-After": value}
    server.script = lambda id, times: busy if id == "busy" else answer(id)
    assert ask(server.url, ["busy", "next"]).kind == "found"
    assert server.log[1][0] - started >= 1


def test_a_very_long_retry_after_stops_the_run(server):
    server.script = lambda id, times: (503, b"", {"Retry-After": "86400"})
    with pytest.raises(IngestError, match="Retry-After: 86400"):
        ask(server.url)


def test_the_environments_proxy_is_used(server, monkeypatch):
    with serve() as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        assert ask(server.url).kind == "found"
    assert [path for _, path in proxy.log] == [f"{server.url}/nX/nXSc.js"]
    assert not server.log


@pytest.mark.parametrize("url", ["", "127.0.0.1/2/j/i", "http://", "http://127.0.0.1:port/i"])
def test_a_malformed_base_url_is_refused(url):
    with pytest.raises(IngestError, match="base URL must look like"):
        Host(url, connections=1, timeout_s=1, retries=0)
