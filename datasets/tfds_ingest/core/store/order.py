"""Puts the records of a split in their stored order, and cuts them into shards.

Only tickets are sorted, each saying where a record lies: in the cache, or in the old dataset.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.store.cache import ROW, Cache, key_bytes, key_hasher
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.errors import IngestError

# `file` and `part` are indices into a ShardOrder's `files` and `fields`. For a record of the old
# dataset, the file is a split's name and the offset is the record's position.
_TICKET = np.dtype([("file", "<u4"), ("part", "<u4"), ("offset", "<u8"), ("size", "<u4")])


class Part(NamedTuple):
    """The first `take` records of a work item, each to be stored with these serialized fields."""

    encoded: Encoded
    fields: bytes
    take: int

    @property
    def size(self) -> int:
        return self.encoded.size * self.take // self.encoded.count + len(self.fields) * self.take


class SplitOrder:
    """The records of one split, sorted by the hashes of their keys."""

    def __init__(self, split: str, parts: Sequence[Part], cache: Cache) -> None:
        self._split, self._parts, self._cache = split, parts, cache
        self._rows = np.frombuffer(b"".join(map(self._rows_of, parts)), ROW)
        self._ends = np.cumsum([part.take for part in parts])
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
        parts = [self._parts[number] for number in numbers.tolist()]
        homes: dict[tuple[str, str], int] = {}
        home = [homes.setdefault((p.encoded.split, p.encoded.segment), len(homes)) for p in parts]
        codes = np.array(home)[tickets["part"]] * self._cache.buckets + self._buckets[start:stop]
        codes, tickets["file"] = np.unique(codes, return_inverse=True)
        files, names = [], list(homes)
        for number, bucket in (divmod(code, self._cache.buckets) for code in codes.tolist()):
            split, segment = names[number]
            files.append(self._cache.path(split, bucket, segment) if segment else split)
        return tickets, files, [(part.fields, part.encoded.fields_size) for part in parts]

    def _rows_of(self, part: Part) -> bytes:
        encoded = part.encoded
        if encoded.segment:
            return encoded.rows[: part.take * ROW.itemsize]
        hash_key = key_hasher(self._split)
        return b"".join(
            (hash_key(key_bytes(key)) + position.to_bytes(8, "little")).ljust(ROW.itemsize, b"\0")
            for key, position in zip(encoded.keys[: part.take], encoded.positions, strict=False)
        )

    def _refuse_repeats(self) -> None:
        hashes = self._rows[["high", "low"]][self._order]
        for index in self._order[1:][hashes[1:] == hashes[:-1]][:1].tolist():
            number = int(self._ends.searchsorted(index, "right"))
            part = self._parts[number]
            keys = part.encoded.keys or [
                key.decode("utf-8", "surrogatepass") for key, _ in self._cache.records(part.encoded)
            ]
            key = keys[index - self._ends[number] + part.take]
            raise IngestError(
                f"The builder gave two examples of `{self._split}` the same key: {printable(key)}. "
                "Keys must be unique."
            )


def boundaries(count: int, shards: int) -> list[tuple[int, int]]:
    """The first and the end position of each shard, as TFDS cuts them."""
    return list(itertools.pairwise(round(count * i / shards) for i in range(shards + 1)))
