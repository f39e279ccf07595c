"""Writes one shard in a worker, which is given its tickets and fetches the records as it writes."""

import contextlib
import itertools
import json
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.signatures import checksum_of
from tfds_ingest.core.store import bucket_cache, index, packing, serializer, shard_files
from tfds_ingest.core.store.cache import RangeReader
from tfds_ingest.core.store.columns import Leaf
from tfds_ingest.core.store.shard_files import SplitRecords
from tfds_ingest.files import folders, ranges
from tfds_ingest.files.buckets import objects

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
        for batch in _fetch(near):
            job.heartbeat()
            total += sum(map(len, batch))
            piece.add(batch)
            yield batch

    records = itertools.chain.from_iterable(batches())
    with _brought_near(order, job) as near, _as_shard(order.path) as path:
        shard_files.write(path, order.file_format, records, compress=order.compress)
        _piece_of(order.path).write_bytes(data := piece.to_bytes())
        checksum = checksum_of(path, lambda _: job.heartbeat())
    receipt = Receipt(*checksum, total, xxhash.xxh3_128_hexdigest(data))
    epath.Path(f"{order.path}.json").write_text(json.dumps(receipt._asdict()))
    return receipt


@contextlib.contextmanager
def _as_shard(path: str) -> Iterator[str]:
    """A local path to write, whose file becomes the shard in one step if the block succeeds."""
    if not folders.is_local(path):
        with objects.Upload(path) as file:
            yield folders.path_of(file)
        return
    partial = epath.Path(f"{path}.{uuid.uuid4().hex}.partial")
    try:
        yield os.fspath(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _brought_near(order: ShardOrder, job: Job) -> Iterator[ShardOrder]:
    """The order, with what it takes from a cache in a bucket fetched to one temporary file."""
    is_far = np.array([not folders.is_local(path) for path in order.files])
    if not is_far.any():
        yield order
        return
    tickets, chosen = order.tickets.copy(), is_far[order.tickets["file"]]
    with tempfile.TemporaryFile() as file:
        for _ in bucket_cache.gather(far := tickets[chosen], order.files, file):
            job.heartbeat()
        file.flush()
        old = [path for path in order.files if folders.is_local(path)]  # The names of splits.
        tickets["file"] = (np.cumsum(~is_far) - 1)[tickets["file"]]
        far["file"] = len(old)
        tickets[chosen] = far
        yield order._replace(tickets=tickets, files=[*old, folders.path_of(file)])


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
    with contextlib.suppress(OSError, TypeError, json.JSONDecodeError, UnicodeError):
        receipt = Receipt(**json.loads(ranges.read(f"{path}.json")))
        if not folders.is_local(path):  # Objects arrive whole, and the receipt is the last.
            return receipt if folders.stat(path).size == receipt.size else None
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
    sizes = {path: folders.stat(path).size for path in order.files if path not in old}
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
