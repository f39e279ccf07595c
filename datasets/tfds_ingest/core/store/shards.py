"""Writes one shard in a worker, which is given its tickets and fetches the records as it writes."""

import contextlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.signatures import checksum_of
from tfds_ingest.core.store import index, packing, serializer, shard_files
from tfds_ingest.core.store.cache import RangeReader
from tfds_ingest.core.store.columns import Leaf
from tfds_ingest.core.store.shard_files import SplitRecords
from tfds_ingest.files import folders

_BATCH_BYTES = 1 << 20
_SMALL_RECORD_BYTES = 128 << 10
# A tiny record takes less time to copy than to ask for, so a bucket of them is held in memory.
_TINY_RECORD_BYTES, _HELD_BYTES = 4 << 10, 64 << 20
_SPARE_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4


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
    indexed: Sequence[Leaf] = ()  # The features that the index holds.


class Receipt(NamedTuple):
    """A finished shard. It lies beside the shard, so that a resumed build keeps that."""

    size: int
    digest: str
    record_bytes: int
    piece_digest: str  # Of its piece of the index, which lies beside it too.


def write_shard(work: Work, job: Job) -> Receipt:
    """Runs in a worker. Beam may run it twice at once, so the shard gets its name last."""
    order: ShardOrder = work.args
    total, piece = 0, index.Piece(order.indexed)

    def batches() -> Iterator[list[bytes]]:
        nonlocal total
        for batch in _fetch(order):
            job.heartbeat()
            total += sum(map(len, batch))
            piece.add(batch)
            yield batch

    records = itertools.chain.from_iterable(batches())
    partial = epath.Path(f"{order.path}.{uuid.uuid4().hex}.partial")
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(partial.unlink, missing_ok=True)
        shard_files.write(os.fspath(partial), order.file_format, records, compress=order.compress)
        _piece_of(order.path).write_bytes(piece.to_bytes())
        checksum = checksum_of(partial, lambda _: job.heartbeat())
        receipt = Receipt(*checksum, total, checksum_of(_piece_of(order.path)).digest)
        partial.replace(order.path)
        on_failure.pop_all()
    epath.Path(f"{order.path}.json").write_text(json.dumps(receipt._asdict()))
    return receipt


def write_index(split: tfds.core.SplitInfo, paths: Sequence[str], directory: epath.Path) -> None:
    """Joins the pieces that `write_shard` left beside these paths."""
    path = directory / index.file_name(split.name, split.filenames)
    with folders.open_file(os.fspath(path), "wb") as file:
        pieces = (_piece_of(shard).read_bytes() for shard in paths)
        index.write(file, pieces, split.filename_template.filetype_suffix)


def _piece_of(path: str) -> epath.Path:
    """The file of a shard's piece of the index."""
    return epath.Path(f"{path}.piece")


def finished_shard(path: str) -> Receipt | None:
    """The receipt of a shard that an earlier run wrote, if the shard is still as it was."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        if epath.Path(f"{path}.json").exists() and epath.Path(path).exists():
            receipt = Receipt(**json.loads(epath.Path(f"{path}.json").read_bytes()))
            has_piece = checksum_of(_piece_of(path)).digest == receipt.piece_digest
            return receipt if has_piece and checksum_of(path) == receipt[:2] else None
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
