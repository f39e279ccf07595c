"""Finished work on disk, which a build writes its shards from and an interrupted one resumes from.

A dataset stores its records in the order of their keys' hashes. Workers therefore append each
record to one of 32 bucket files by that hash, and a bucket is deleted as soon as the shards that
need it are written. For each batch of work items an `.index` file says where the records lie.
"""

import dataclasses
import functools
import hashlib
import io
import json
import os
import struct
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import xxhash
from etils import epath

from tfds_ingest.core.store import packing
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.files import folders, ranges

BUCKETS = 32
# One record: the hash of its key in two halves, and where it lies. Its key lies just before it.
ROW = np.dtype(
    {
        "names": ["high", "low", "offset", "size", "key_size", "checksum"],
        "formats": [">u8", ">u8", "<u8", "<u4", "<u2", "<u4"],
    }
)
_ROW = struct.Struct("<16sQIHI")
_pack_row, _hash, _CHECKSUM_BITS = _ROW.pack, xxhash.xxh3_64_intdigest, 0xFFFFFFFF
_MAX_OPEN_FILES = 128  # Half of the lowest usual limit.


def key_bytes(key: object) -> bytes:
    """A key as it is hashed. File names that are not UTF-8 stay distinct."""
    return b"%d" % key if type(key) is int else str(key).encode("utf-8", "surrogatepass")


@functools.cache
def key_hasher(split: str) -> Callable[[bytes], bytes]:
    """TFDS's hash of a key in this split, so that records lie where a stock builder puts them."""
    salted = hashlib.md5(split.encode(), usedforsecurity=False).copy  # Quicker than a new one.

    def hash_key(key: bytes) -> bytes:
        state = salted()
        state.update(key)
        return state.digest()

    return hash_key


class _BucketFile:
    __slots__ = ("file", "size")

    def __init__(self) -> None:
        self.file: IO[bytes] | None = None
        self.size = 0


class Cache:
    """One folder of finished work. Each process that appends to it has files of its own."""

    is_local = True
    buckets = BUCKETS

    def __init__(self, directory: epath.PathLike, *, packs: bool = False) -> None:
        """With `packs`, the records that it appends are compressed."""
        self.directory = os.fspath(directory)
        self._segment = uuid.uuid4().hex
        self._written: dict[str, list[_BucketFile]] = {}
        self._reader = RangeReader()
        self.pack = packing.packer() if packs else None

    def path(self, split: str, bucket: int, segment: str) -> str:
        return f"{self.directory}/{split}.{bucket}.{segment}.records"

    def append(self, encoded: Encoded, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Stores keyed records for `encoded.split`, and notes in `encoded` where they are."""
        split, hash_key, count = encoded.split, key_hasher(encoded.split), self.buckets
        if split not in self._written:
            self._written[split] = [_BucketFile() for _ in range(count)]
        buckets, rows, sizes = self._written[split], bytearray(), []
        pack, packed = self.pack, 0
        for key, record in records:
            digest = hash_key(key)
            bucket = buckets[number := digest[0] * count >> 8]
            if (file := bucket.file) is None:
                path = self.path(split, number, self._segment)
                file = bucket.file = self._open(path)
            sizes.append(size := len(record))
            if pack:
                packed += (size := len(record := pack(record)))
            offset = bucket.size + file.write(key)
            bucket.size = offset + file.write(record)
            rows += _pack_row(digest, offset, size, len(key), _hash(record) & _CHECKSUM_BITS)
        if rows:
            encoded.count, encoded.size, encoded.largest = len(sizes), sum(sizes), max(sizes)
            encoded.segment, encoded.rows, encoded.packed = self._segment, bytes(rows), packed

    def flush(self) -> None:
        """Makes all that was appended readable."""
        for buckets in self._written.values():
            for bucket in buckets:
                if bucket.file is not None:
                    file, bucket.file = bucket.file, None
                    file.close()

    def records(self, encoded: Encoded) -> Iterator[tuple[bytes, bytes]]:
        """The keys and records of a work item. Raises ValueError or OSError if one is damaged."""
        for path, offset, size, key_size, checksum in self._places(encoded):
            key = self._reader.read(path, offset - key_size, key_size)
            yield key, packing.unpack(self._checked(path, offset, size, checksum))

    def is_whole(self, encoded: Encoded, *, may_be_freed: bool = False) -> bool:
        """Whether its records are undamaged. `may_be_freed` passes over buckets that are gone."""
        for path, offset, size, _, checksum in self._places(encoded):
            try:
                self._checked(path, offset, size, checksum)
            except FileNotFoundError:
                if not may_be_freed:
                    return False
            except (OSError, ValueError):
                return False
        return True

    def copy(self, encoded: Encoded, split: str) -> Encoded:
        """Appends the records of a work item again, hashed for `split`."""
        copy = dataclasses.replace(encoded, split=split)
        self.append(copy, self.records(encoded))
        return copy

    def free(self, split: str, buckets: int) -> None:
        """Deletes the first buckets of a split."""
        self.close()
        for path in epath.Path(self.directory).iterdir():
            parts = path.name.split(".")
            if parts[-1] == "records" and parts[0] == split and int(parts[1]) < buckets:
                path.unlink()

    def size(self) -> int:
        """The bytes of its own files."""
        entries = list(os.scandir(self.directory))
        return sum(entry.stat().st_size for entry in entries if entry.is_file())

    def save(self, batch: Sequence[Encoded], prefix: str = "") -> None:
        """An index has a line with the checksum of the rest, a line of JSON, and all the bytes."""
        head = json.dumps([encoded.to_json() for encoded in batch]).encode()
        data = b"".join([head, b"\n", *(encoded.rows + encoded.fingerprint for encoded in batch)])
        checksum = xxhash.xxh3_128_hexdigest(data).encode()
        self._write(f"{self.directory}/{prefix}{uuid.uuid4().hex}.index", checksum + b"\n" + data)

    def load(self, prefix: str = "", seen: set[str] | None = None) -> Iterator[Encoded]:
        """What was saved, from each index that has its checksum. Records are not checked.

        It passes over the indexes in `seen`, and adds to that those which it read.
        """
        seen = set() if seen is None else seen
        found = (path for path in epath.Path(self.directory).iterdir() if path.suffix == ".index")
        paths = [str(p) for p in found if p.name.startswith(prefix) and str(p) not in seen]
        for path, saved in zip(paths, self._read(paths), strict=True):
            checksum, _, data = saved.partition(b"\n")
            if checksum == xxhash.xxh3_128_hexdigest(data).encode():
                seen.add(path)
                file = io.BytesIO(data)
                yield from (Encoded.from_json(own, file) for own in json.loads(file.readline()))

    def close(self) -> None:
        self._reader.close()

    def _open(self, path: str) -> IO[bytes]:
        return folders.open_file(path, "ab")

    def _write(self, path: str, data: bytes) -> None:
        with open(path, "wb") as file:
            file.write(data)

    def _read(self, paths: list[str]) -> Iterator[bytes]:
        return map(ranges.read, paths)

    def _places(self, encoded: Encoded) -> Iterator[tuple[str, int, int, int, int]]:
        for digest, *place in _ROW.iter_unpack(encoded.rows):
            path = self.path(encoded.split, digest[0] * self.buckets >> 8, encoded.segment)
            yield path, place[0], place[1], place[2], place[3]

    def _checked(self, path: str, offset: int, size: int, checksum: int) -> bytes:
        record = self._reader.read(path, offset, size)
        if _hash(record) & _CHECKSUM_BITS != checksum:
            raise ValueError(f"{path} is damaged")
        return record


class RangeReader:
    """Reads stretches of many local files, keeping the latest open."""

    def __init__(self) -> None:
        self._descriptors: dict[str, int] = {}

    def read(self, path: str, offset: int, size: int) -> bytes:
        if (descriptor := self._descriptors.get(path)) is None:
            if len(self._descriptors) >= _MAX_OPEN_FILES:
                os.close(self._descriptors.pop(next(iter(self._descriptors))))
            descriptor = self._descriptors[path] = os.open(path, os.O_RDONLY)
        return os.pread(descriptor, size, offset)  # Reads jump about, so a buffer would not help.

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
