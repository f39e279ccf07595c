import pytest
import tensorflow_datasets as tfds


@pytest.fixture(autouse=True)
def only_loopback_downloads(monkeypatch):
    """A file that a test forgot to supply must not be fetched from its real host."""
    download = tfds.download.DownloadManager.download

    def guarded(self, urls):
        assert all(url.startswith("http://127.0.0.1:") for url in urls.values()), urls
        return download(self, urls)

    monkeypatch.setattr(tfds.download.DownloadManager, "download", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
