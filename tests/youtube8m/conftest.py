import pytest

from tests.youtube8m.server import serve


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve() as running:
        yield running
