"""The cache in a bucket, which has room enough but charges, and keeps one waiting, by the request.

Each batch of work leaves one object for each split, with its records in their stored order. So a
shard takes one range of each object, however small the records are.
"""

import collections
import concurrent.futures
import dataclasses
import functools
import itertools
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
from etils import epath

from tfds_ingest.core.store import packing
from tfds_ingest.core.store.cache import ROW, Cache, key_bytes, key_hasher
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.files import folders, ranges
from tfds_ingest.files.buckets import objects, paths, relay

_AT_ONCE = 64
_GAP_BYTES = 64 << 10  # Between records that share a request.
_ROUND_BYTES = 64 << 20  # Of the requests that are made together.


def open_cache(directory: epath.PathLike, *, packs: bool = False) -> Cache:
    return (Cache if folders.is_local(directory) else BucketCache)(directory, packs=packs)


class BucketCache(Cache):
    is_local = False
    buckets = 1

    def __init__(self, directory: epath.PathLike, *, packs: bool = False) -> None:
        super().__init__(paths.adopt(directory), packs=packs)
        self._waiting: dict[str, list[Encoded]] = collections.defaultdict(list)  # By split.
        self._saving = collections.deque[concurrent.futures.Future[object]]()

    def path(self, split: str, bucket: int, segment: str) -> str:
        return f"{self.directory}/{segment}.records"

    def append(self, encoded: Encoded, records: Iterable[tuple[bytes, bytes]]) -> None:
        """`flush` corrects what it notes in `encoded`."""
        super().append(encoded, records)
        if encoded.rows:
            self._waiting[encoded.split].append(encoded)

    def flush(self) -> None:
        for split, (bucket,) in self._written.items():
            if bucket.file:
                with bucket.file as file:
                    self._upload(file, self._waiting[split])
        self._written.clear()
        self._waiting.clear()

    def records(self, encoded: Encoded) -> Iterator[tuple[bytes, bytes]]:
        places = list(self._places(encoded))
        found = ranges.read_ranges([(p, at - key, key + size) for p, at, size, key, _ in places])
        for data, (_, _, _, key_size, _) in zip(found, places, strict=True):
            yield data[:key_size], packing.unpack(data[key_size:])

    def is_whole(self, encoded: Encoded, *, may_be_freed: bool = False) -> bool:
        """An object arrives whole or not at all, and the store guards its contents."""
        return not encoded.segment or f"{encoded.segment}.records" in self._found

    def copy(self, encoded: Encoded, split: str) -> Encoded:
        """The records stay where they are. Only the hashes of their keys change."""
        keys = list(map(key_bytes, encoded.keys)) or [key for key, _ in self.records(encoded)]
        rows = np.frombuffer(encoded.rows, ROW).copy()
        halves = np.frombuffer(b"".join(map(key_hasher(split), keys)), ">u8")
        rows["high"], rows["low"] = halves[::2], halves[1::2]
        return dataclasses.replace(encoded, split=split, rows=rows.tobytes())

    def free(self, split: str, buckets: int) -> None:
        pass

    def size(self) -> int:
        return 0

    def close(self) -> None:
        while self._saving:
            self._saving.popleft().result()

    @functools.cached_property
    def _found(self) -> set[str]:
        return set(objects.children(self.directory))

    def _open(self, path: str) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def _write(self, path: str, data: bytes) -> None:
        """In the background: the caller has workers to keep busy."""
        self._saving.append(relay.threads().submit(objects.write, path, data))
        while self._saving and (self._saving[0].done() or len(self._saving) > _AT_ONCE):
            self._saving.popleft().result()

    def _read(self, paths: list[str]) -> Iterator[bytes]:
        for start in range(0, len(paths), _AT_ONCE):
            yield from objects.each(objects.read, paths[start : start + _AT_ONCE])

    def _upload(self, file: IO[bytes], batch: list[Encoded]) -> None:
        if not batch:
            return
        file.flush()
        rows = np.frombuffer(b"".join(encoded.rows for encoded in batch), ROW).copy()
        order, segment = np.argsort(rows["high"]), uuid.uuid4().hex
        starts = (rows["offset"] - rows["key_size"])[order]
        sizes = (rows["size"].astype(np.uint64) + rows["key_size"])[order]
        with objects.Upload(self.path("", 0, segment)) as sorted_file:
            for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
                sorted_file.write(os.pread(file.fileno(), size, start))
        rows["offset"][order] = np.cumsum(sizes) - rows["size"][order]
        ends = np.cumsum([encoded.count for encoded in batch])
        for encoded, own in zip(batch, np.split(rows, ends[:-1]), strict=True):
            encoded.segment, encoded.rows = segment, own.tobytes()


def gather(tickets: np.ndarray, files: Sequence[str], into: IO[bytes]) -> Iterator[None]:
    """Fetches the records of these tickets to the end of a local file, and corrects the offsets.

    It yields now and then, as a sign of progress.
    """
    order = np.lexsort((tickets["offset"], tickets["file"]))
    file, start = tickets["file"][order], tickets["offset"][order].astype(np.int64)
    stop = start + tickets["size"][order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (
        (file[1:] != file[:-1])
        | (start[1:] - stop[:-1] > _GAP_BYTES)
        | (start[1:] // objects.BLOCK_BYTES != start[:-1] // objects.BLOCK_BYTES)
    )
    firsts, run = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    sizes = np.maximum.reduceat(stop, firsts) - start[firsts]
    ends = np.cumsum(sizes)
    tickets["offset"][order] = into.tell() + (ends - sizes - start[firsts])[run] + start
    wanted = list(zip(file[firsts].tolist(), start[firsts].tolist(), sizes.tolist(), strict=True))
    rounds = np.flatnonzero(np.diff((ends + _GAP_BYTES * np.arange(len(ends))) // _ROUND_BYTES)) + 1
    for first, last in itertools.pairwise([0, *rounds.tolist(), len(wanted)]):
        into.writelines(
            objects.each(lambda own: objects.read(files[own[0]], *own[1:]), wanted[first:last])
        )
        yield
