"""`Dataset`: random access to the examples of a built dataset."""

import copy
import functools
import operator
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.columns import Column, bounds_of
from tfds_ingest.errors import IngestError
from tfds_ingest.files import ranges
from tfds_ingest.loading import indexes, tables, trees
from tfds_ingest.loading.decoding import Decoding
from tfds_ingest.loading.disk_cache import DiskCache
from tfds_ingest.loading.randomness import Randomness
from tfds_ingest.loading.records import Records
from tfds_ingest.loading.trees import Tree

if TYPE_CHECKING:
    import polars as pl


class Dataset:
    """The examples of a split by index, as dicts of NumPy values. It never imports TensorFlow.

        data = tfds_ingest.Dataset("video_folder/k400", "train", decoders={"video": clips})

    Args:
      name: `builder[/config][:version]`, as for `tfds.load`.
      split: A split, or TFDS's slice or sum, such as "train[:10%]+test".
      decoders: By feature, as for `tfds.load`.
      data_dir: A folder or a bucket. By default TFDS's.
      cache: Holds the split in memory, where workers share it.
      cache_dir: A folder on a local disk that keeps the records that were fetched.
      cache_size: The most that `cache_dir` may hold: bytes, or text such as "200GB".
    """

    def __init__(
        self,
        name: str,
        split: Any,
        *,
        decoders: Mapping[str, Any] | None = None,
        data_dir: epath.PathLike | None = None,
        cache: bool = False,
        cache_dir: epath.PathLike | None = None,
        cache_size: int | str = "10GB",
    ) -> None:
        directory = os.fspath(lookup.find(name, data_dir))
        self._directory = os.path.abspath(directory) if ranges.is_local(directory) else directory
        stored = StoredDataset(self._directory)
        self.__dict__["info"] = stored.info
        self._shards = _shards_of(stored)
        owner = f"{self._directory} {self._shards}"
        disk_cache = None if cache_dir is None else DiskCache(cache_dir, cache_size, owner)
        records = Records(stored, split, disk_cache)
        self._parts = [Decoding(records, stored.info.features, decoders, cache)]
        self._rows: np.ndarray | None = None  # Those of a view, counted through the parts.
        self._added: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return int(self._bounds[-1]) if self._rows is None else len(self._rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not hasattr(index, "__index__") or np.ndim(index):
            raise TypeError(f"An index is a number, not {index!r}. `select` takes many.")
        return self.__getitems__([operator.index(index)])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """Several examples at once, as PyTorch's DataLoader asks for them."""
        chosen = tables.positions(np.asarray(indices, np.int64), len(self))
        return trees.examples(Fetched(self, chosen, self._names).decode(None), len(chosen))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        titles = " and ".join(part.records.title for part in self._parts)
        return f"<Dataset of {len(self):,} examples from {titles}>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in self.__dict__.items() if k not in ("info", "table")}

    @functools.cached_property
    def info(self) -> tfds.core.DatasetInfo:
        """TFDS's description of the whole dataset: its features, class names and metadata."""
        stored = StoredDataset(self._directory)
        if _shards_of(stored) != self._shards:
            raise indexes.replaced(self._directory)
        return stored.info

    @functools.cached_property
    def table(self) -> "pl.DataFrame":
        """The small features and the added columns, a row for each example. It reads no media."""
        stored = [part.records.table() for part in self._parts]
        return tables.frame(stored, self._rows, self._added)

    def select(self, which: Any) -> "Dataset":
        """A view of some examples: by indices, a slice, a mask or a Polars expression."""
        chosen = tables.chosen(tables.evaluated(which, lambda: self.table), len(self))
        return self._view(
            rows=chosen if self._rows is None else self._rows[chosen],
            added={name: column[chosen] for name, column in self._added.items()},
        )

    def with_columns(self, *columns: Any, **named: Any) -> "Dataset":
        """A view whose examples have further values, or other ones in a feature's place.

        A column is an array, a list or a Polars expression, given by keyword or in a dict.
        """
        added = {
            name: tables.column(name, tables.evaluated(values, lambda: self.table), len(self))
            for name, values in tables.named(*columns, **named).items()
        }
        return self._view(rows=self._rows, added=self._added | added)

    def __add__(self, other: "Dataset") -> "Dataset":
        """The examples of both, each with its own decoders. `info` is that of the first."""
        if not isinstance(other, Dataset):
            return NotImplemented
        if odd := set(self._names) ^ set(other._names):
            raise IngestError(
                f"Only one of the two datasets has `{min(odd)}`. Give it to the other with "
                "`with_columns`."
            )
        tables.require_alike(self.info.features, other.info.features)
        rows = [own._rows_at(np.arange(len(own))) for own in (self, other)]
        added = {
            name: tables.concatenated(name, [own._column(name) for own in (self, other)])
            for name in self._added | other._added
        }
        view = self._view(np.concatenate([rows[0], rows[1] + self._bounds[-1]]), added)
        view._parts = self._parts + other._parts
        return view

    @property
    def _bounds(self) -> np.ndarray:
        return bounds_of([len(part.records) for part in self._parts])

    @property
    def _names(self) -> list[str]:
        return list(self._parts[0].leaves | self._added)

    def _rows_at(self, indices: np.ndarray) -> np.ndarray:
        return indices if self._rows is None else self._rows[indices]

    def _column(self, name: str) -> np.ndarray:
        if name in self._added:
            return self._added[name]
        if name not in self.table.columns:
            raise IngestError(f"`{name}` is replaced in one dataset, so replace it in the other.")
        return tables.column(name, self.table[name], len(self))

    def _view(self, rows: np.ndarray | None, added: dict[str, np.ndarray]) -> "Dataset":
        view = copy.copy(self)
        view._rows, view._added = rows, added
        view.__dict__["info"] = self.info
        return view

    def _name_of(self, index: int) -> str:
        row, bounds = int(self._rows_at(np.asarray(index))), self._bounds
        number = int(bounds.searchsorted(row, "right")) - 1
        return self._parts[number].records.name_of(row - int(bounds[number]))

    def _digest(self) -> str:
        """Of the examples and their order, wherever and in whatever format they are stored."""
        crcs = np.concatenate([part.records.places["_crc"] for part in self._parts])
        state = xxhash.xxh3_64((crcs if self._rows is None else crcs[self._rows]).tobytes())
        for name, column in sorted(self._added.items()):
            state.update(name.encode() + tables.as_bytes(column))
        return state.hexdigest()


class _Share(NamedTuple):
    """What one part of a dataset gives to a batch."""

    part: Decoding
    places: np.ndarray  # In the batch.
    rows: np.ndarray
    stored: dict[str, Column]


class Fetched:
    """Some features of some examples, which are read from their store but not yet decoded."""

    def __init__(self, data: Dataset, indices: np.ndarray, names: Collection[str]) -> None:
        self._added = {name: own[indices] for name, own in data._added.items() if name in names}
        self._names = [name for name in names if name not in self._added]
        self._shares = []
        rows, bounds = data._rows_at(indices), data._bounds
        numbers = bounds.searchsorted(rows, "right") - 1
        for number, part in enumerate(data._parts):
            if len(places := np.flatnonzero(numbers == number)):
                own = rows[places] - bounds[number]
                self._shares.append(_Share(part, places, own, part.fetch(own, self._names)))

    def decode(self, randomness: Randomness | None) -> Tree:
        decoded = [
            part.decode(stored, rows, self._names, randomness and randomness[places])
            for part, places, rows, stored in self._shares
        ]
        if len(decoded) > 1:
            places = np.concatenate([share.places for share in self._shares])
            decoded = [trees.joined(decoded, np.argsort(places))]
        added = {k: v.tolist() if v.dtype == object else v for k, v in self._added.items()}
        return (decoded[0] if decoded else {}) | added


def _shards_of(stored: StoredDataset) -> str:
    """A digest that an update changes, since it renames the shards."""
    names = [name for split in stored.info.splits.values() for name in split.filenames]
    return xxhash.xxh3_64_hexdigest("/".join(names).encode())
