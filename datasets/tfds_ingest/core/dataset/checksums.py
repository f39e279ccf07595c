"""`checksums.json`: the size and digest of every file of a dataset, and what departs from them."""

import concurrent.futures
import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from etils import epath

from tfds_ingest.core.api.signatures import Checksum, checksum_of, digest_of
from tfds_ingest.errors import raise_if_fault
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import objects

FILE = "checksums.json"

Damage = dict[str, str]  # For each damaged file of a dataset, what is wrong with it.


@dataclasses.dataclass
class Checksums:
    """
    Attributes:
      shards: By file name.
      files: All other files, which are small.
    """

    shards: dict[str, Checksum]
    files: dict[str, Checksum]

    def save(self, directory: epath.Path) -> None:
        values: dict[str, Any] = {"format": 1}
        for kind, files in (("shards", self.shards), ("files", self.files)):
            values[kind] = {name: files[name]._asdict() for name in sorted(files)}
        (directory / FILE).write_text(json.dumps(values | {"digest": digest_of(values)}, indent=1))

    @classmethod
    def load(cls, directory: epath.Path) -> Self | None:
        """None if the file is absent or damaged."""
        values = read_json(directory / FILE)
        if values.pop("digest", None) != digest_of(values):
            return None
        shards, files = (
            {name: Checksum(**checksum) for name, checksum in values[kind].items()}
            for kind in ("shards", "files")
        )
        return cls(shards, files)


@contextlib.contextmanager
def following_edits(directory: epath.Path) -> Iterator[None]:
    """Records anew the checksum of each small file that was whole, and that the block rewrites."""
    recorded = Checksums.load(directory)
    damage = wrong_contents(directory, recorded.files) if recorded else {}
    yield
    if recorded:
        recorded.files |= of_files(
            directory / name for name in recorded.files if name not in damage
        )
        recorded.save(directory)


def wrong_sizes(directory: epath.Path, sizes: Mapping[str, int]) -> Damage:
    damage = {}
    paths = [os.fspath(directory / name) for name in sizes]
    stats = (map if folders.is_local(directory) else objects.each)(folders.stat, paths)
    for (name, size), (found, _) in zip(sizes.items(), stats, strict=True):
        if found != size:
            damage[name] = "is lost" if found < 0 else f"has {found:,} bytes, and had {size:,}"
    return damage


def wrong_contents(
    directory: epath.Path,
    checksums: Mapping[str, Checksum],
    threads: int = 1,
    on_read: Callable[[int], None] = lambda size: None,
) -> Damage:
    """Reads the files whole. Hashing releases the interpreter's lock, so threads use all cores."""
    damage = wrong_sizes(directory, {name: checksum.size for name, checksum in checksums.items()})

    def check(name: str) -> None:
        try:
            if checksum_of(directory / name, on_read) != checksums[name]:
                damage[name] = "has other contents than were written"
        except OSError as error:
            raise_if_fault(error, directory / name)
            damage[name] = f"cannot be read: {error.strerror or error}"

    executor = concurrent.futures.ThreadPoolExecutor(threads if folders.is_local(directory) else 16)
    try:
        list(executor.map(check, [name for name in checksums if name not in damage]))
    finally:
        executor.shutdown(cancel_futures=True)
    return damage


def of_files(paths: Iterable[epath.Path]) -> dict[str, Checksum]:
    return {path.name: checksum_of(path) for path in paths}


def read_json(path: epath.Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if the file is absent or holds none."""
    try:
        values = json.loads(path.read_bytes())
    except OSError as error:
        raise_if_fault(error, path)
        return {}
    except (json.JSONDecodeError, UnicodeError):
        return {}
    return values if isinstance(values, dict) else {}
