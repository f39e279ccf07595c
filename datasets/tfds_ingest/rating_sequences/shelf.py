"""Keeps arrays in memory while they are few, and in files once they are many."""

import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
from etils import epath

from tfds_ingest.core.workers.pool import worker_count
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

Arrays = dict[str, np.ndarray]
T = TypeVar("T")
U = TypeVar("U")

MEMORY_BYTES = 768 << 20
_MAX_THREADS = 8


class Extent(NamedTuple):
    """Where an array lies in a file."""

    dtype: str
    offset: int
    length: int

    def cut(self, start: int, stop: int | None) -> "Extent":
        stop = self.length if stop is None else min(int(stop), self.length)
        size = np.dtype(self.dtype).itemsize
        return Extent(self.dtype, self.offset + int(start) * size, stop - int(start))


class OnDisk(NamedTuple):
    path: str
    extents: dict[str, Extent]

    def read(
        self, keys: Collection[str] | None = None, start: int = 0, stop: int | None = None
    ) -> Arrays:
        arrays = {}
        with folders.open_file(self.path) as file:
            for key, whole in self.extents.items():
                if keys is None or key in keys:
                    dtype, offset, length = whole.cut(start, stop)
                    file.seek(offset)
                    arrays[key] = np.frombuffer(file.read(length * np.dtype(dtype).itemsize), dtype)
                    if len(arrays[key]) < length:
                        raise IngestError(f"{self.path} was cut short. Run the build again.")
        return arrays


class InMemory:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def read(
        self, keys: Collection[str] | None = None, start: int = 0, stop: int | None = None
    ) -> Arrays:
        return {k: v[start:stop] for k, v in self.arrays.items() if keys is None or k in keys}


Held = OnDisk | InMemory


class Shelf:
    """Safe to use from several threads."""

    def __init__(self, folder: epath.PathLike) -> None:
        self._folder = os.fspath(folder)
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._held_bytes = 0

    def put(self, arrays: Arrays) -> Held:
        with self._lock:
            if self._held_bytes + _size(arrays) <= MEMORY_BYTES:
                self._held_bytes += _size(arrays)
                return InMemory(arrays)
        return self.write(f"spill-{next(self._numbers)}", arrays)

    def write(self, name: str, arrays: Arrays) -> OnDisk:
        path, extents, offset = folders.join(self._folder, name), {}, 0
        with folders.open_file(path, "wb") as file:
            for key, values in arrays.items():
                extents[key] = Extent(values.dtype.str, offset, len(values))
                file.write(np.ascontiguousarray(values).view(np.uint8).data)
                offset += values.nbytes
        return OnDisk(path, extents)

    def take(self, held: Held) -> Arrays:
        """Reads arrays for the last time."""
        arrays = held.read()
        self.discard(held)
        return arrays

    def discard(self, held: Held) -> None:
        if isinstance(held, OnDisk):
            epath.Path(held.path).unlink()
            return
        with self._lock:
            self._held_bytes -= _size(held.arrays)
            held.arrays = {}

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """Works on a few partitions at a time. NumPy lets threads run side by side."""
        threads = ThreadPoolExecutor(min(worker_count(), _MAX_THREADS))
        try:
            return list(threads.map(function, items))
        finally:
            threads.shutdown(cancel_futures=True)


def concatenate(pieces: Sequence[Arrays]) -> Arrays:
    """Joins pieces end to end. A piece that lacks an array has zeros there."""
    types = {key: values.dtype for piece in pieces for key, values in piece.items()}
    return {
        key: np.concatenate(
            [p[key] if key in p else np.zeros(len(p["user"]), dtype) for p in pieces]
        )
        for key, dtype in types.items()
    }


def _size(arrays: Arrays) -> int:
    return sum(values.nbytes for values in arrays.values())
