"""TFDS's real download manager, against a server on loopback."""

import functools
import hashlib
import http.server
import shutil
import threading

import pytest
from etils import epath
from tensorflow_datasets.core.download import downloader

from tests import helpers
from tests.svhn_semisupervised.mats import write_svhn
from tfds_ingest import IngestError, SvhnSemisupervised

SPLITS = {"train": 55, "dev": 5, "test": 7, "unlabeled": 12}


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, *args):
        self.server.requested.append(self.path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server of three small files, and a checksums file that sends the builder to it."""
    folder = tmp_path / "served"
    write_svhn(folder)
    handler = functools.partial(Handler, directory=folder)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.folder, server.requested = folder, []
    checksums = epath.Path(tmp_path / "checksums.tsv")
    checksums.write_text(
        "".join(
            f"http://127.0.0.1:{server.server_port}/{path.name}\t{path.stat().st_size}\t"
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}\t{path.name}\n"
            for path in folder.iterdir()
        )
    )

    class MirroredSvhn(SvhnSemisupervised, skip_registration=True):
        CHECKSUMS_FILE = checksums

    server.build = functools.partial(helpers.build, MirroredSvhn, dev_size=5)
    monkeypatch.setattr(downloader, "MAX_RETRIES", 0)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_the_shipped_checksums_name_the_three_official_files():
    found = {url: (i.filename, int(i.size)) for url, i in SvhnSemisupervised.url_infos.items()}
    sizes = {"train": 182040794, "test": 64275384, "extra": 1329278602}
    assert found == {
        f"{SvhnSemisupervised.HOMEPAGE}{part}_32x32.mat": (f"{part}_32x32.mat", size)
        for part, size in sizes.items()
    }


def test_a_corrupted_download_is_refused_and_the_next_build_fetches_it_again(mirror, tmp_path):
    path = mirror.folder / "test_32x32.mat"
    whole = path.read_bytes()
    path.write_bytes(b"X" + whole[1:])
    with pytest.raises(IngestError, match=r"(?s)arrived damaged.*test_32x32.mat.*wrong checksum"):
        mirror.build(None, tmp_path / "data")
    path.write_bytes(whole)
    report = helpers.report(mirror.build(None, tmp_path / "data"))
    assert (report["splits"], report["remarks"]) == (SPLITS, [])
    assert mirror.requested.count("/test_32x32.mat") == 2


def test_only_what_the_source_lacks_is_downloaded(mirror, tmp_path):
    source = shutil.copytree(mirror.folder, tmp_path / "source")
    (source / "extra_32x32.mat").unlink()
    test = source / "test_32x32.mat"
    test.write_bytes(b"X" + test.read_bytes()[1:])  # In the header's free text.
    report = helpers.report(mirror.build(source, tmp_path / "data"))
    assert mirror.requested == ["/extra_32x32.mat"]
    assert report["splits"] == SPLITS
    assert [remark.split()[0] for remark in report["remarks"]] == ["test_32x32.mat"]


@pytest.mark.parametrize("fault", ["refused", "404"])
def test_a_failed_download_says_which_files_to_supply(mirror, tmp_path, fault):
    if fault == "refused":
        mirror.shutdown()
        mirror.server_close()
    else:
        shutil.rmtree(mirror.folder)
    with pytest.raises(
        IngestError, match=r"(?s)--manual_dir.*train_32x32.mat.*test_32x32"
    ) as raised:
        mirror.build(None, tmp_path / "data", use_extra=False)
    assert fault in str(raised.value)
    assert "extra_32x32" not in str(raised.value)
