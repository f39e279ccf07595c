"""Puts the records of a split in their stored order, and cuts them into shards.

Only tickets are sorted, each saying where a record lies: in the cache, or in the old dataset.
"""

import array
import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.store.cache import ROW, Cache, key_bytes, key_hasher
from tfds_ingest.core.store.results import Encoded, Outcomes, each
from tfds_ingest.errors import IngestError

# `file` and `part` are indices into a ShardOrder's `files` and `fields`. For a record of the old
# dataset, the file is a split's name and the offset is the record's position.
_TICKET = np.dtype([("file", "<u4"), ("part", "<u4"), ("offset", "<u8"), ("size", "<u4")])
_OLD_ROW = struct.Struct("<16sQI6x")  # A `ROW` without a key and a checksum.


class Parts(NamedTuple):
    """The work items of one split.

    Attributes:
      fields: For each, the serialized fields that its records are stored with.
      taken: How many of its records, from the first, go into the split.
    """

    outcomes: Outcomes
    fields: Sequence[bytes]
    taken: np.ndarray

    @property
    def size(self) -> int:
        """The bytes of the split's records."""
        own = self.outcomes.column("size") * (self.taken / self.outcomes.column("count"))
        return int(own.sum() + np.fromiter(map(len, self.fields), int) @ self.taken)


class SplitOrder:
    """The records of one split, sorted by the hashes of their keys."""

    def __init__(self, split: str, parts: Parts, cache: Cache) -> None:
        self._split, self._parts, self._cache = split, parts, cache
        rows, homes, replacing = bytearray(), array.array("I"), array.array("I")
        numbers: dict[tuple[str, str], int] = {}
        for (_, encoded), take in zip(parts.outcomes, each(parts.taken), strict=True):
            rows += self._rows_of(encoded, take)
            homes.append(numbers.setdefault((encoded.split, encoded.segment), len(numbers)))
            replacing.append(encoded.fields_size)
        self._rows = np.frombuffer(rows, ROW)
        self._homes, self._home_names, self._replacing = np.asarray(homes), list(numbers), replacing
        self._ends = np.cumsum(parts.taken)
        high = self._rows["high"].astype(np.uint64)
        self._order = np.argsort(high)
        high = high[self._order]
        if (high[1:] == high[:-1]).any():
            self._order = np.lexsort((self._rows["low"], self._rows["high"]))
            self._refuse_repeats()
        self._buckets = ((high >> np.uint64(56)) * cache.buckets >> np.uint64(8)).astype(np.uint8)

    def buckets_before(self, position: int) -> int:
        """How many buckets hold no record from this position on."""
        return int(self._buckets[position]) if position < len(self._order) else self._cache.buckets

    def tickets(
        self, start: int, stop: int
    ) -> tuple[np.ndarray, list[str], list[tuple[bytes, int]]]:
        """The `tickets`, `files` and `fields` of the shard with these positions."""
        chosen = self._order[start:stop]
        tickets = np.empty(len(chosen), _TICKET)
        tickets["offset"], tickets["size"] = (
            self._rows["offset"][chosen],
            self._rows["size"][chosen],
        )
        numbers, tickets["part"] = np.unique(
            self._ends.searchsorted(chosen, "right"), return_inverse=True
        )
        homes = self._homes[numbers][tickets["part"]].astype(np.int64)
        codes = homes * self._cache.buckets + self._buckets[start:stop]
        codes, tickets["file"] = np.unique(codes, return_inverse=True)
        files = []
        for home, bucket in (divmod(code, self._cache.buckets) for code in codes.tolist()):
            split, segment = self._home_names[home]
            files.append(self._cache.path(split, bucket, segment) if segment else split)
        shared: dict[tuple[bytes, int], tuple[bytes, int]] = {}  # Most have only their label.
        pairs = ((self._parts.fields[number], self._replacing[number]) for number in each(numbers))
        return tickets, files, [shared.setdefault(pair, pair) for pair in pairs]

    def _rows_of(self, encoded: Encoded, take: int) -> bytes:
        if encoded.segment:
            return encoded.rows[: take * ROW.itemsize]
        # Of an old record only the usual size is known, which is enough to cut batches by.
        hash_key, size = key_hasher(self._split), encoded.size // encoded.count
        return b"".join(
            _OLD_ROW.pack(hash_key(key_bytes(key)), position, size)
            for key, position in zip(encoded.keys[:take], encoded.positions, strict=False)
        )

    def _refuse_repeats(self) -> None:
        hashes = self._rows[["high", "low"]][self._order]
        for index in self._order[1:][hashes[1:] == hashes[:-1]][:1].tolist():
            number = int(self._ends.searchsorted(index, "right"))
            encoded = self._parts.outcomes[number]
            keys = encoded.keys or [
                key.decode("utf-8", "surrogatepass") for key, _ in self._cache.records(encoded)
            ]
            key = keys[index - self._ends[number] + self._parts.taken[number]]
            raise IngestError(
                f"The builder gave two examples of `{self._split}` the same key: {printable(key)}. "
                "Keys must be unique."
            )


def boundaries(count: int, shards: int) -> list[tuple[int, int]]:
    """The first and the end position of each shard, as TFDS cuts them."""
    return list(itertools.pairwise(round(count * i / shards) for i in range(shards + 1)))
