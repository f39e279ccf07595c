"""Where this user last built each dataset from, for the commands that messages suggest.

It is kept in the user's cache folder, since a dataset is shared and must not tell of this machine.
"""

import contextlib
import os
from pathlib import Path

import xxhash
from etils import epath

from tfds_ingest.files import folders


def remember(config_dir: epath.Path, source: epath.Path | None) -> None:
    with contextlib.suppress(OSError, RuntimeError):  # There may be no home, or a read-only one.
        path = _note_of(config_dir)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(source or ""))


def recall(config_dir: epath.Path) -> str | None:
    with contextlib.suppress(OSError, RuntimeError):
        return os.fsdecode(_note_of(config_dir).read_bytes()) or None
    return None


def _note_of(config_dir: epath.Path) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    place = os.path.abspath(config_dir) if folders.is_local(config_dir) else config_dir
    return cache / "tfds-ingest/sources" / xxhash.xxh3_128_hexdigest(os.fsencode(place))
