"""The fixture `bucket`, for the tests of any folder."""

import datetime

import pytest

from tests.remote import s3
from tfds_ingest.files.buckets import client


@pytest.fixture(scope="session")
def s3_server():
    with s3.server() as empty_bucket:
        yield empty_bucket


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket. This process, and any that it starts, reaches it through `bucket.proxy`."""
    made = s3_server()
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in s3.environment(made.proxy.port).items():
        monkeypatch.setenv(name, value)
    # Should a `gs://` path escape to etils, it must not reach Google through TensorFlow.
    monkeypatch.setenv("EPATH_USE_TF", "0")
    waits = dict.fromkeys(["init_backoff", "max_backoff"], datetime.timedelta(milliseconds=2))
    monkeypatch.setattr(client, "RETRIES", client.RETRIES | {"backoff": waits})
    yield made
    made.proxy.reset()
