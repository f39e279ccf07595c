"""Puts the records of a split in their stored order, cuts them into shards, and writes one.

Only tickets are sorted, each saying where a record lies: in the cache, or in the old dataset. A
worker is given the tickets of a shard and fetches the records as it writes.
"""

import contextlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from etils import epath

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.store import checksums, packing, serializer, shard_files
from tfds_ingest.core.store.cache import ROW, Cache, Encoded, RangeReader, key_bytes, key_hasher
from tfds_ingest.core.store.dataset import SplitRecords
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

_BATCH_BYTES = 1 << 20
_SMALL_RECORD_BYTES = 128 << 10
# A tiny record takes less time to copy than to ask for, so a bucket of them is held in memory.
_TINY_RECORD_BYTES, _HELD_BYTES = 4 << 10, 64 << 20
_SPARE_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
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


class OldShards(NamedTuple):
    """The shards of the dataset that is being replaced: for each split, their paths and lengths."""

    file_format: str
    splits: Mapping[str, tuple[Sequence[str], Sequence[int]]]


class ShardOrder(NamedTuple):
    """All that a worker needs to write one shard."""

    path: str
    file_format: str
    compress: bool
    tickets: np.ndarray
    files: Sequence[str]
    fields: Sequence[tuple[bytes, int]]  # The fields to add, and the bytes that they replace.
    old: OldShards
    is_packed: bool  # Whether the cache may hold some of the records compressed.


class Receipt(NamedTuple):
    """A finished shard. It lies beside the shard, so that a resumed build keeps that."""

    size: int
    digest: str
    record_bytes: int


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


def write_shard(work: Work, job: Job) -> Receipt:
    """Runs in a worker. Beam may run it twice at once, so the shard gets its name last."""
    order: ShardOrder = work.args
    total = 0

    def batches() -> Iterator[list[bytes]]:
        nonlocal total
        for batch in _fetch(order):
            job.heartbeat()
            total += sum(map(len, batch))
            yield batch

    records = itertools.chain.from_iterable(batches())
    partial = epath.Path(f"{order.path}.{uuid.uuid4().hex}.partial")
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(partial.unlink, missing_ok=True)
        shard_files.write(os.fspath(partial), order.file_format, records, compress=order.compress)
        receipt = Receipt(*checksums.of_file(partial, lambda _: job.heartbeat()), total)
        partial.replace(order.path)
        on_failure.pop_all()
    epath.Path(f"{order.path}.json").write_text(json.dumps(receipt._asdict()))
    return receipt


def finished_shard(path: str) -> Receipt | None:
    """The receipt of a shard that an earlier run wrote, if the shard is still as it was."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        if epath.Path(f"{path}.json").exists() and epath.Path(path).exists():
            receipt = Receipt(**json.loads(epath.Path(f"{path}.json").read_bytes()))
            return receipt if checksums.of_file(path) == receipt[:2] else None
    return None


def _fetch(order: ShardOrder) -> Iterator[list[bytes]]:
    """The records of a shard, about a megabyte at a time."""
    old = {
        split: SplitRecords(*order.old.splits[split], order.old.file_format)
        for split in order.old.splits.keys() & order.files
    }
    # Small records that are not in memory would each cost a seek, so their buckets are read whole.
    sizes = {
        path: folders.stat(path).size
        for path in order.files
        if path not in old and folders.is_local(path)
    }
    usual = order.tickets["size"].mean()
    if usual < _SMALL_RECORD_BYTES and sum(sizes.values()) < _SPARE_MEMORY:
        for path, size in sizes.items():
            folders.read_ahead(path, size)
    files, fields = order.files, order.fields
    has_fields = any(added or replacing for added, replacing in fields)
    # The size of an old record is not known, so each is a batch of its own.
    weights = np.where(order.tickets["size"], order.tickets["size"], _BATCH_BYTES)
    cuts = np.flatnonzero(np.diff(np.cumsum(weights, dtype=np.int64) // _BATCH_BYTES)) + 1
    held: dict[int, bytes] = {}
    with contextlib.closing(RangeReader()) as reader:
        for tickets in np.split(order.tickets, cuts):
            if usual < _TINY_RECORD_BYTES and len(sizes) == len(files):  # All is in a local cache.
                paths = {n: files[n] for n in np.unique(tickets["file"]).tolist()}
                if sum(sizes[path] for path in paths.values()) > _HELD_BYTES:
                    paths = {}
                held = {n: held.get(n) or reader.read(p, 0, sizes[p]) for n, p in paths.items()}
            places = zip(
                *(tickets[key].tolist() for key in ("file", "offset", "size")), strict=True
            )
            if held:
                batch = [held[file][at : at + size] for file, at, size in places]
            else:
                batch = [
                    old[files[n]][at] if files[n] in old else reader.read(files[n], at, size)
                    for n, at, size in places
                ]
            if order.is_packed:
                batch = list(map(packing.unpack, batch))
            if has_fields:
                parts = zip(batch, tickets["part"].tolist(), strict=True)
                batch = [serializer.with_fields(record, *fields[part]) for record, part in parts]
            yield batch
