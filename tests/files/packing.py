"""Makes archives from `{name: contents}`, with the standard library's writers."""

import bz2
import collections
import gzip
import io
import lzma
import tarfile
import zipfile
from typing import NamedTuple

from tfds_ingest.core.api.source import Services, Source
from tfds_ingest.files import ranges
from tfds_ingest.files.scan import Rules

try:
    from compression import zstd
except ImportError:
    from backports import zstd

COMPRESSORS = {
    ".tar": bytes,
    ".tar.gz": gzip.compress,
    ".tar.bz2": bz2.compress,
    ".tar.xz": lambda data: lzma.compress(data, preset=0),
    ".tar.zst": zstd.compress,
}
KINDS = [".zip", *COMPRESSORS]


class Link(NamedTuple):
    target: str
    is_hard: bool = False


def tar(files, format=tarfile.GNU_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        for name, contents in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(contents, Link):
                info.type = tarfile.LNKTYPE if contents.is_hard else tarfile.SYMTYPE
                info.linkname, contents = contents.target, b""
            info.size = len(contents)
            archive.addfile(info, io.BytesIO(contents))
    return buffer.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            info = zipfile.ZipInfo(name)
            if isinstance(contents, Link):
                info.external_attr, contents = 0o120777 << 16, contents.target
            archive.writestr(info, contents, method)
    return buffer.getvalue()


def packed(kind, files):
    return zipped(files) if kind == ".zip" else COMPRESSORS[kind](tar(files))


def write(path, contents):
    """Writes bytes, or files packed as the extension says."""
    if isinstance(contents, dict):
        contents = packed(next(kind for kind in KINDS if path.name.endswith(kind)), contents)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def files_of(folder, prefix=""):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def source(path, archives=None, encoding=None, **services):
    """A source whose data is .txt files, with .csv tables."""
    rules = Rules(
        lambda name: name.endswith((".txt", ".csv")),
        is_data=lambda name: name.endswith(".txt") and name != "README.txt",
        archives=archives,
        encoding=encoding,
    )
    return Source(path, rules, Services(**services))


def contents(path, **options):
    """What a source holds. A broken link is None."""
    opened = source(path, **options)
    try:
        assert not opened.doubts
        return {n: opened.tree.read(n) if s.size >= 0 else None for n, s in opened.files.items()}
    finally:
        opened.close()


class Reads:
    """Counts the bytes that this process reads from each archive."""

    def __init__(self, monkeypatch):
        self._counts = collections.Counter()
        read_at = ranges.File.read_at

        def counting(file, offset, count):
            data = read_at(file, offset, count)
            self._counts[file._path] += len(data)
            return data

        monkeypatch.setattr(ranges.File, "read_at", counting)

    def passes(self, path):
        """How many times over the archive was read since the last look."""
        return self._counts.pop(str(path), 0) / path.stat().st_size
