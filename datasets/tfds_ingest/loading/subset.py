"""Which records a Dataset stands for, and how a batch of them is put together."""

import copy
import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from tfds_ingest.core.store.columns import Column, bounds_of
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import tables, trees
from tfds_ingest.loading.decoding import Decoding
from tfds_ingest.loading.randomness import Randomness
from tfds_ingest.loading.trees import Tree


@dataclasses.dataclass(frozen=True)
class Subset:
    """
    Attributes:
      parts: One for each opened split that was added to it.
      rows: Its examples, counted through all the parts. None is all of them, in order.
      added: The columns of `with_columns`, with a value for each of its examples.
    """

    parts: Sequence[Decoding]
    rows: np.ndarray | None = None
    added: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        moving = self.added.keys() & {"mask", "objects"}
        if moving and any(part.crops_images for part in self.parts):
            raise IngestError(
                f"An added `{min(moving)}` would not move with the ImageDecoder's crop. Open the "
                "dataset with `decoders=decoder.deferred()`, and give the Loader "
                "`transform=decoder.random_map`."
            )

    def __len__(self) -> int:
        return int(self.bounds[-1]) if self.rows is None else len(self.rows)

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """Of the parts, among the rows."""
        return bounds_of([len(part.records) for part in self.parts])

    @property
    def names(self) -> list[str]:
        """The keys of an example."""
        return list({**self.parts[0].leaves, **self.added})

    def rows_at(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.rows is None else self.rows[indices]

    def fetch(self, indices: np.ndarray, names: Collection[str]) -> "Fetched":
        stored = [name for name in names if name not in self.added]
        rows, shares = self.rows_at(indices), []
        numbers = self.bounds.searchsorted(rows, "right") - 1
        for number, part in enumerate(self.parts):
            if len(places := np.flatnonzero(numbers == number)):
                own = rows[places] - self.bounds[number]
                shares.append(_Share(part, places, own, part.fetch(own, stored)))
        added = {name: own[indices] for name, own in self.added.items() if name in names}
        return Fetched(stored, shares, added)

    def name_of(self, index: int) -> str:
        row = int(self.rows_at(np.asarray(index)))
        number = int(self.bounds.searchsorted(row, "right")) - 1
        return self.parts[number].records.name_of(row - int(self.bounds[number]))

    def digest(self) -> str:
        """Of the examples and their order, wherever and in whatever format they are stored."""
        crcs = np.concatenate([part.records.places["_crc"] for part in self.parts])
        state = xxhash.xxh3_64((crcs if self.rows is None else crcs[self.rows]).tobytes())
        for name, column in sorted(self.added.items()):
            state.update(name.encode() + tables.as_bytes(column))
        return state.hexdigest()


class _Share(NamedTuple):
    """What one part gives to a batch."""

    part: Decoding
    places: np.ndarray  # In the batch.
    rows: np.ndarray
    stored: dict[str, Column]


class Fetched(NamedTuple):
    """Some features of some examples, which are read from their store but not yet decoded."""

    names: Sequence[str]
    shares: Sequence[_Share]
    added: Mapping[str, np.ndarray]

    def decode(self, randomness: Randomness | None) -> Tree:
        decoded = [
            part.decode(stored, rows, self.names, randomness and randomness[places])
            for part, places, rows, stored in self.shares
        ]
        if len(decoded) > 1:
            places = np.concatenate([share.places for share in self.shares])
            decoded = [trees.joined(decoded, np.argsort(places))]
        added = {  # Copies, since a transform may change a value in place.
            name: copy.deepcopy(own.tolist()) if own.dtype == object else own
            for name, own in self.added.items()
        }
        return (decoded[0] if decoded else {}) | added
