"""Where a file is, and the size and time by which it is known to be unchanged."""

import os
from typing import NamedTuple

from tfds_ingest.errors import StorageFault


class Stat(NamedTuple):
    size: int
    mtime_ns: int  # In a bucket, a number that stands for the object's ETag.


MISSING = Stat(-1, 0)


def is_local(path: str | os.PathLike[str]) -> bool:
    return "://" not in os.fspath(path)


def changed(path: str) -> StorageFault:
    return StorageFault(
        f"{path} changed or was removed during the build. Run this again once the source is still."
    )
