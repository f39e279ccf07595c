"""What `cache=True` holds: a whole split as arrays, which workers share."""

import itertools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_ingest.core import progress
from tfds_ingest.core.store import columns
from tfds_ingest.core.store.columns import Column, Leaf, Ragged
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import values
from tfds_ingest.loading.records import Records
from tfds_ingest.loading.shared import Chunks, SharedArrays

_CHUNK_BYTES = 8 << 20
_RECORDS = "/records"  # No feature has such a key.


class Memory:
    """Numbers and text are held as arrays, and so are the `pixels` of small pictures.

    Media stay as they are stored, in their records, since decoded they can be a hundred times as
    large.
    """

    def __init__(self, records: Records, leaves: Sequence[Leaf], pixels: Sequence[Leaf]) -> None:
        self._records = records
        self._pixels = {leaf.key for leaf in pixels}
        self._held = {
            leaf.key: leaf
            for leaf in leaves
            if leaf.form in ("numbers", "raw")
            or (leaf.form == "text" and not leaf.in_sequence)
            or leaf.key in self._pixels
        }
        self.keeps_records = len(self._held) < len(leaves)
        size = int(records.places["_size"].sum(dtype=np.int64))
        size += len(records) * sum(math.prod(leaf.feature.shape) for leaf in pixels)
        if size > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
            raise IngestError(
                f"`cache=True` needs about {progress.in_bytes(size)} for {records.title}, and this "
                f"machine has {progress.in_bytes(memory)}. Leave it out, or take a slice."
            )
        self._arrays = SharedArrays(self._chunks)

    def columns(self, rows: np.ndarray, leaves: Sequence[Leaf]) -> dict[str, Column]:
        """As `columns.parse` gives them, but for the pixels."""
        found = {leaf.key: self._column(leaf, rows) for leaf in leaves if leaf.key in self._held}
        if others := [leaf for leaf in leaves if leaf.key not in found]:
            found |= columns.parse(self._strings(_RECORDS, rows), others)
        return found

    def _column(self, leaf: Leaf, rows: np.ndarray) -> Column:
        if leaf.form == "text":
            return list(map(bytes.decode, self._strings(leaf.key, rows)))
        if None in leaf.shape:
            return Ragged(self._arrays[leaf.key], self._arrays[f"{leaf.key}/"])[rows]
        return self._arrays[leaf.key].take(rows, 0)

    def _strings(self, key: str, rows: np.ndarray) -> list[bytes]:
        data, bounds = self._arrays[key].data, self._arrays[f"{key}/"]
        stretches = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
        return [data[start:stop].tobytes() for start, stop in stretches]

    def _chunks(self) -> Chunks:
        """The bounds of a ragged column go under its key and a slash."""
        sizes = np.cumsum(self._records.places["_size"], dtype=np.int64)
        cuts = (np.flatnonzero(np.diff(sizes // _CHUNK_BYTES)) + 1).tolist()
        totals: dict[str, int] = {}
        with progress.phase("Caching", len(sizes), unit=" examples") as count:
            for start, stop in itertools.pairwise([0, *cuts, len(sizes)]):
                chunk = {}
                for key, column in self._parsed(np.arange(start, stop)).items():
                    if isinstance(column, Ragged):
                        before = totals.get(key, 0)
                        chunk[f"{key}/"] = column.bounds[bool(start) :] + before
                        totals[key] = before + len(column.values)
                    chunk[key] = column.values if isinstance(column, Ragged) else column
                yield chunk
                count(stop - start)

    def _parsed(self, rows: np.ndarray) -> dict[str, Any]:
        """Each column as an array, or as a Ragged."""
        records = self._records.read(rows)
        held: dict[str, Any] = columns.parse(records, list(self._held.values()))
        for key, leaf in self._held.items():
            if key in self._pixels:
                held[key] = np.stack([values.pixels(data, leaf.feature) for data in held[key]])
            elif leaf.form == "text":
                held[key] = _joined(list(map(str.encode, held[key])))
        return held | {_RECORDS: _joined(records)} if self.keeps_records else held


def _joined(strings: Sequence[bytes]) -> Ragged:
    return Ragged.with_lengths(np.frombuffer(b"".join(strings), np.uint8), list(map(len, strings)))
