"""What an update keeps of the dataset that it replaces: class numbers, and each input's split.

`splits.parquet` has a row for each input that is in the dataset, or ever was. So one that is gone
for a while, or left out, comes back to its split.
"""

import collections
import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash
from etils import epath
from google.protobuf.message import DecodeError
from tensorflow_datasets.proto import tf_example_pb2

from tfds_ingest.core import progress
from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.api.signatures import contents_of
from tfds_ingest.core.dataset import tables
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.results import each
from tfds_ingest.errors import IngestError, StorageFault, raise_any_fault

SPLITS_TABLE = "splits.parquet"
_COLUMNS = {"name": str, "contents": bytes, "split": str, "examples": int}
_HASHED = np.dtype([("name", "<u8"), ("contents", "S16"), ("split", "<u2"), ("examples", "<u4")])


class Placed(NamedTuple):
    """An input, by its name and a digest of its files, with its split and its examples there."""

    name: str
    contents: bytes
    split: str
    examples: int


class Earlier:
    """See `core.api.source.EarlierDataset` for what a plan may use."""

    def __init__(self, existing: Existing, paths: Paths) -> None:
        self._existing, self._paths = existing, paths
        self.version: str = existing.directory.name
        self.metadata: dict[str, Any] = existing.metadata
        self.options: dict[str, Any] = paths.reveal(existing.options or {})

    @functools.cached_property
    def classes(self) -> list[str]:
        if (manifest := self._existing.manifest) and manifest.inline is None:
            return manifest.classes
        return self.classes_of("label") or self.classes_of("labels")

    def classes_of(self, feature: str) -> list[str]:
        data = self._existing.attachment(f"{feature.replace('/', '-')}.labels.txt") or b""
        return [line.strip() for line in data.decode().split("\n") if line.strip()]

    def splits(self) -> Iterator[tuple[str, str]]:
        return ((self._paths.reveal(row.name), row.split) for row in self._rows())

    def splits_of(
        self, names: Iterable[str], contents: np.ndarray | None = None
    ) -> list[str | None]:
        """Each input's split, by its name, or else by its contents if that file has moved."""
        old, splits = self._hashed
        found = _find(old["name"], hashes := self._hashes(names))
        if contents is not None:
            gone, is_new = np.flatnonzero(_find(hashes, old["name"]) < 0), found < 0
            found[is_new] = np.append(gone, -1)[_find(old["contents"][gone], contents[is_new])]
        codes = np.append(old["split"], len(splits))[found]
        return list(map([*splits, None].__getitem__, each(codes)))

    def examples_lost(self, names: Iterable[str], contents: np.ndarray) -> int:
        """How many examples came from inputs that are not among these, under any name."""
        gone = self._hashed[0][self._is_absent_from(names)]
        return int(gone["examples"][_find(contents, gone["contents"]) < 0].sum())

    def absent_from(self, names: Iterable[str]) -> Iterator[Placed]:
        """The rows to carry over to a dataset of these inputs."""
        is_absent = self._is_absent_from(names)
        rows = itertools.compress(self._rows(), each(is_absent)) if is_absent.any() else ()
        return (row._replace(examples=0) for row in rows)

    def _is_absent_from(self, names: Iterable[str]) -> np.ndarray:
        return _find(self._hashes(names), self._hashed[0]["name"]) < 0

    @functools.cached_property
    def _hashed(self) -> tuple[np.ndarray, list[str]]:
        """The rows as columns, and the splits by their numbers there."""
        codes: dict[str, int] = {}
        rows = (
            (_hash(name), contents, codes.setdefault(split, len(codes)), examples)
            for name, contents, split, examples in self._rows()
        )
        return np.fromiter(rows, _HASHED), list(codes)

    def _hashes(self, names: Iterable[str]) -> np.ndarray:
        return np.fromiter((_hash(stored_name(name, self._paths)) for name in names), np.uint64)

    def _rows(self) -> Iterable[Placed]:
        existing = self._existing
        if SPLITS_TABLE in existing.names and SPLITS_TABLE not in existing.damage:
            return map(Placed._make, tables.read(existing.folder / SPLITS_TABLE, _COLUMNS))
        return self._rows_from_records

    @functools.cached_property
    def _rows_from_records(self) -> Sequence[Placed]:
        """For a dataset without the table: by the `filename` of each record that can be read."""
        counts = collections.Counter(_filenames(self._existing.directory))
        files = self._existing.manifest.files() if counts and self._existing.manifest else ()
        contents = {printable(name): contents_of([seen]) for name, seen in files if seen.digest}
        return [
            Placed(self._paths.hide_name(name), contents.get(name, b""), split, count)
            for (name, split), count in counts.items()
        ]


def save(directory: epath.Path, rows: Iterable[Placed]) -> None:
    tables.write(directory / SPLITS_TABLE, _COLUMNS, rows)


def stored_name(name: str, paths: Paths) -> str:
    return paths.hide_name(name if name.isascii() else printable(name))


def _filenames(directory: epath.Path) -> Iterator[tuple[str, str]]:
    with _passing_over_damage():
        dataset = StoredDataset(directory)
        if "filename" not in dataset.info.features:
            return
        total = dataset.info.splits.total_num_examples
        with progress.phase("Reading the old splits", total) as count:
            for split, info in dataset.info.splits.items():
                records, start = dataset.records(split), 0
                for length in info.shard_lengths:
                    with _passing_over_damage():
                        for position in range(start, start + length):
                            values = tf_example_pb2.Example.FromString(records[position]).features
                            yield values.feature["filename"].bytes_list.value[0].decode(), split
                    start += length
                    count(length)


@contextlib.contextmanager
def _passing_over_damage() -> Iterator[None]:
    try:
        yield
    except StorageFault:
        raise
    except (IngestError, DecodeError, IndexError, UnicodeError) as error:
        raise_any_fault(error)


def _hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value lies among the keys, or -1."""
    if not (len(keys) and len(wanted)):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
