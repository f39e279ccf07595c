"""`Dataset`: random access to the examples of a built dataset."""

import copy
import dataclasses
import functools
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.errors import IngestError
from tfds_ingest.files import ranges
from tfds_ingest.loading import indexes, tables, trees
from tfds_ingest.loading.decoding import Decoding
from tfds_ingest.loading.disk_cache import DiskCache
from tfds_ingest.loading.records import Records
from tfds_ingest.loading.subset import Subset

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
      cache_size: The most that `cache_dir` may hold: bytes, or text such as "200GB". Default:
        10 GB, or as much as it holds already.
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
        cache_size: int | str | None = None,
    ) -> None:
        directory = os.fspath(lookup.find(name, data_dir))
        self._directory = os.path.abspath(directory) if ranges.is_local(directory) else directory
        stored = StoredDataset(self._directory)
        self.__dict__["info"] = stored.info
        self._shards = _shards_of(stored)
        owner = f"{self._directory} {self._shards}"
        disk_cache = None if cache_dir is None else DiskCache(cache_dir, cache_size, owner)
        records = Records(stored, split, disk_cache)
        self._subset = Subset([Decoding(records, stored.info.features, decoders, cache)])

    def __len__(self) -> int:
        return len(self._subset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not hasattr(index, "__index__") or np.ndim(index):
            raise TypeError(f"An index is a number, not {index!r}. `select` takes many.")
        return self.__getitems__([operator.index(index)])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """Several examples at once, as PyTorch's DataLoader asks for them."""
        chosen = tables.positions(np.asarray(indices, np.int64), len(self))
        fetched = self._subset.fetch(chosen, self._subset.names)
        return trees.examples(fetched.decode(None), len(chosen))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        titles = " and ".join(part.records.title for part in self._subset.parts)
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
        stored = [part.records.table() for part in self._subset.parts]
        return tables.frame(stored, self._subset.rows, self._subset.added)

    def select(self, which: Any) -> "Dataset":
        """A view of some examples: by indices, a slice, a mask or a Polars expression."""
        chosen = tables.chosen(tables.evaluated(which, lambda: self.table), len(self))
        added = {name: column[chosen] for name, column in self._subset.added.items()}
        return self._with(Subset(self._subset.parts, self._subset.rows_at(chosen), added))

    def with_columns(self, *columns: Any, **named: Any) -> "Dataset":
        """A view whose examples have further values, or other ones in a feature's place.

        A column is an array, a list or a Polars expression, given by keyword or in a dict.
        """
        added = {
            name: tables.column(name, tables.evaluated(values, lambda: self.table), len(self))
            for name, values in tables.named(*columns, **named).items()
        }
        return self._with(dataclasses.replace(self._subset, added={**self._subset.added, **added}))

    def __add__(self, other: "Dataset") -> "Dataset":
        """The examples of both, each with its own decoders. `info` is that of the first."""
        if not isinstance(other, Dataset):
            return NotImplemented
        ours, theirs = self._subset, other._subset
        if odd := set(ours.names) ^ set(theirs.names):
            raise IngestError(
                f"Only one of the two datasets has `{min(odd)}`. Give it to the other with "
                "`with_columns`."
            )
        tables.require_alike(self.info.features, other.info.features)
        rows = [own._subset.rows_at(np.arange(len(own))) for own in (self, other)]
        added = {
            name: tables.concatenated(name, [own._column(name) for own in (self, other)])
            for name in {**ours.added, **theirs.added}
        }
        joined = np.concatenate([rows[0], rows[1] + ours.bounds[-1]])
        return self._with(Subset([*ours.parts, *theirs.parts], joined, added))

    def _column(self, name: str) -> np.ndarray:
        if name in self._subset.added:
            return self._subset.added[name]
        if name not in self.table.columns:
            raise IngestError(f"`{name}` is replaced in one dataset, so replace it in the other.")
        return tables.column(name, self.table[name], len(self))

    def _with(self, subset: Subset) -> "Dataset":
        data = copy.copy(self)
        data._subset, data.__dict__["info"] = subset, self.info
        return data


def _shards_of(stored: StoredDataset) -> str:
    """A digest that an update changes, since it renames the shards."""
    names = [name for split in stored.info.splits.values() for name in split.filenames]
    return xxhash.xxh3_64_hexdigest("/".join(names).encode())
