"""Reads bytes by position, from a local file or a bucket, without TensorFlow.

The functions keep no state, so any thread may call them, also after a fork.
"""

import errno
import io
import itertools
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tfds_ingest.errors import StorageFault
from tfds_ingest.files.buckets import objects
from tfds_ingest.files.stats import Stat, changed, is_local

_GAP_BYTES = 4 << 10  # Ranges this close together share a request.
_FIRST_AHEAD_BYTES = 4 << 10
_HOP_BYTES = 1 << 20  # Over a longer step, a new request is quicker than reading on.


def read(path: str) -> bytes:
    """A whole file, in one request."""
    if not is_local(path):
        return objects.read(path)
    with open(path, "rb") as file:
        return file.read()


def read_ranges(ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
    """The bytes of each (path, offset, size). Those in a bucket are fetched many at a time."""
    found = [b""] * len(ranges)
    requests: list[tuple[str, int, int, list[int]]] = []  # The path, start, stop and indexes.
    order = sorted(range(len(ranges)), key=ranges.__getitem__)
    for path, indexes in itertools.groupby(order, lambda index: ranges[index][0]):
        if is_local(path):
            with open(path, "rb", buffering=0) as file:
                for index in indexes:
                    found[index] = os.pread(file.fileno(), ranges[index][2], ranges[index][1])
            continue
        for index in indexes:
            _, offset, size = ranges[index]
            before, start, stop, own = requests[-1] if requests else ("", 0, 0, [])
            if (
                before == path
                and offset - stop <= _GAP_BYTES
                and stop - start < objects.BLOCK_BYTES
            ):
                own.append(index)
                requests[-1] = path, start, max(stop, offset + size), own
            else:
                requests.append((path, offset, offset + size, [index]))

    def fetch(request: tuple[str, int, int, list[int]]) -> None:
        path, start, stop, indexes = request
        data = objects.read(path, start, stop - start)
        for index in indexes:
            _, offset, size = ranges[index]
            found[index] = data[offset - start : offset - start + size]

    if requests:
        objects.each(fetch, requests)
    return found


class Range(Protocol):
    def read_at(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end."""


class File:
    """A file that must stay as it was listed. It raises StorageFault, and never OSError.

    From a bucket it fetches further ahead the longer it is read forwards.

    Attributes:
      reached: Where the last read ended.
    """

    def __init__(self, path: str, stat: Stat, on_read: Callable[[int], None] | None = None) -> None:
        self.reached = 0
        self._expected = 0
        self._path, self._stat, self._on_read = path, stat, on_read
        self._file: io.FileIO | None = None
        self._block, self._start, self._ahead = b"", 0, _FIRST_AHEAD_BYTES

    def read_at(self, offset: int, count: int) -> bytes:
        count = max(min(count, self._stat.size - offset), 0)
        data = self._local(offset, count) if is_local(self._path) else self._remote(offset, count)
        self.reached = offset + len(data)
        if self._on_read:
            self._on_read(self.reached)
        return data

    def expect(self, stop: int) -> None:
        """Says that all from the next read up to this offset is about to be read."""
        self._expected = stop

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _local(self, offset: int, count: int) -> bytes:
        try:
            self._file = self._file or io.FileIO(self._path)
            data = os.pread(self._file.fileno(), count, offset)
            now = os.fstat(self._file.fileno())
        except OSError as error:
            if error.errno == errno.ENOENT:
                raise changed(self._path) from None
            raise StorageFault(
                f"Cannot read {self._path}: {error.strerror}. Make it readable, and run this again."
            ) from error
        if (now.st_size, now.st_mtime_ns) != self._stat:
            raise changed(self._path)
        return data

    def _remote(self, offset: int, count: int) -> bytes:
        at = offset - self._start
        held = self._block[at : at + count] if at >= 0 else b""
        if len(held) == count:
            return held
        goes_on = self._block and 0 <= at <= len(self._block) + _HOP_BYTES
        self._ahead = min(4 * self._ahead, objects.BLOCK_BYTES) if goes_on else _FIRST_AHEAD_BYTES
        self._start, rest = offset + len(held), count - len(held)
        left = self._expected - self._start
        ahead = min(left, objects.BLOCK_BYTES) if left > 0 else self._ahead
        self._block = objects.read(self._path, self._start, max(rest, ahead), self._stat)
        return held + self._block[:rest]


class AsFile(io.RawIOBase):
    """A range as a seekable file."""

    def __init__(self, data: Range, size: int, on_close: Callable[[], None] = lambda: None) -> None:
        self._data = data
        self._size = size
        self._on_close = on_close
        self._position = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def read(self, size: int | None = -1) -> bytes:
        left = self._size - self._position
        count = left if size is None or size < 0 else min(size, left)
        data = self._data.read_at(self._position, count) if count > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Cannot seek before the start")
        self._position = position
        return position

    def close(self) -> None:
        self._on_close()
        super().close()
