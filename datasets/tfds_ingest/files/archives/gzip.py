"""Inflates deflate streams, and remembers places from which a gzip file can be read on.

Such a file can be entered only at its start, or with the inflater's state at some later place. The
listing leaves those states behind, so that this process can spread later passes over threads.
"""

import bisect
import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

GZIP, BARE = 31, -15  # zlib's codes for a stream with gzip's header and checksum, and without.
_MAX_MARKS = 64  # Each takes about 40 kB.
_MIN_GAP_BYTES = 16 << 20


class Inflater:
    """zlib-ng's copyable inflater, with the interface of Python's other decompressors."""

    def __init__(self, state: Any) -> None:
        self.needs_input = True
        self._state = state

    def decompress(self, data: bytes, limit: int) -> bytes:
        block: bytes = self._state.decompress(data or self._state.unconsumed_tail, limit)
        self.needs_input = not self._state.unconsumed_tail and len(block) < limit
        return block

    def copy(self) -> "Inflater":
        """Only while it needs input."""
        return Inflater(self._state.copy())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)


def new_inflater(kind: int) -> Inflater:
    return Inflater(zlib_ng.decompressobj(kind))


class Mark(NamedTuple):
    """The state of an inflater that has given `start` bytes and taken `consumed`."""

    start: int
    consumed: int
    inflater: Inflater


class Marks:
    """The marks of one file, in order."""

    def __init__(self, size: int) -> None:
        self._gap = max(_MIN_GAP_BYTES, size // _MAX_MARKS)
        self._marks: list[Mark] = []

    def clear(self) -> None:
        self._marks = []

    def offer(self, start: int, consumed: int, inflater: Inflater) -> None:
        is_due = consumed >= self._gap + (self._marks[-1].consumed if self._marks else 0)
        if is_due and inflater.needs_input and not inflater.eof:
            self._marks.append(Mark(start, consumed, inflater.copy()))

    def before(self, offset: int) -> Mark | None:
        """The last one from which this offset of the inflated data can be reached."""
        count = bisect.bisect_right(self._marks, offset, key=lambda mark: mark.start)
        return self._marks[count - 1] if count else None


@functools.lru_cache(maxsize=16)  # More archives than these keep the threads busy without marks.
def marks_of(archive: Hashable, size: int) -> Marks:
    return Marks(size)
