"""Lets `epath.Path`, and so TFDS, reach buckets through `objects`.

Left to itself, etils sends every URL to TensorFlow, which takes seconds to import and has no
`s3://`. Other libraries use etils too, for checkpoints and more, so a path is only taken over if it
lies under a location that `adopt` was given, or if etils could not have opened it at all.
"""

import fnmatch
import io
import os
import re
from collections.abc import Iterator
from typing import IO, Any

from etils import epath
from etils.epath import backend, gpath, stat_utils

from tfds_ingest.errors import IngestError
from tfds_ingest.files.buckets import objects
from tfds_ingest.files.stats import MISSING

_adopted: set[str] = set()


def adopt(location: epath.PathLike) -> epath.Path:
    """The path of a source or a data directory. Call it before anything shows or uses a URL."""
    text = os.fspath(location)
    if "://" not in text:
        return epath.Path(os.path.expanduser(text))
    scheme, _, rest = text.partition("://")
    if f"{scheme}://" not in objects.SCHEMES:
        raise IngestError(
            f"{scheme}:// cannot be read or written. Give a local path, an s3:// or a gs:// URL; "
            "for another store that speaks S3, set AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[\w.-]+(/[^?]*(\?[^=]*)?)?", rest):
        raise IngestError(
            f"Give a bucket as {scheme}://BUCKET/PATH, with no key, password or query in it. "
            "Credentials come from the provider's usual variables and files."
        )
    path = BucketPath(text)
    _adopted.add(f"{path}/")
    return path


class _Backend:
    """What etils asks of a file system. A folder exists for as long as it holds a file."""

    def open(self, path: str, mode: str) -> IO[Any]:
        """For small files, which are read whole. `folders.open_file` is for any."""
        file = objects.Upload(path) if "w" in mode else io.BytesIO(objects.read(path))
        return file if "b" in mode else io.TextIOWrapper(file, encoding="utf-8")

    def exists(self, path: str) -> bool:
        return objects.stat(path) != MISSING or objects.is_folder(path)

    isdir = staticmethod(objects.is_folder)
    listdir = staticmethod(objects.children)
    rmtree = staticmethod(objects.remove_folder)

    def glob(self, pattern: str) -> Iterator[str]:
        folder = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
        part, _, rest = pattern[len(folder) + 1 :].partition("/")
        for name in fnmatch.filter(objects.children(folder), part):
            yield from self.glob(f"{folder}/{name}/{rest}") if rest else [f"{folder}/{name}"]

    def makedirs(self, path: str, **options: Any) -> None:
        pass

    mkdir = makedirs

    def remove(self, path: str) -> None:
        objects.remove([path])

    def stat(self, path: str) -> stat_utils.StatResult:
        size = objects.stat(path).size
        if size < 0 and not objects.is_folder(path):
            raise FileNotFoundError(2, os.strerror(2), path)
        return stat_utils.StatResult(is_directory=size < 0, length=max(size, 0), mtime=0)


@epath.register_path_cls(objects.SCHEMES)
class BucketPath(gpath.PosixGPath):
    @property
    def _backend(self) -> Any:
        return _Backend() if self._is_ours else super()._backend

    @property
    def _is_ours(self) -> bool:
        return f"{self}/".startswith(tuple(_adopted)) or (
            self._uri_scheme == "s3" and super()._backend is backend.tf_backend
        )

    def __reduce__(self) -> Any:
        return (adopt, (str(self),)) if self._is_ours else super().__reduce__()
