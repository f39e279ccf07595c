"""What came of work items: of one, and of millions, in under 100 bytes of memory each."""

import dataclasses
import itertools
import operator
import os
import pickle
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Self

import numpy as np

from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.signatures import Signature, contents_of


@dataclasses.dataclass(slots=True)
class Encoded:
    """What came of one work item.

    Its records lie in the cache if it has a `segment`, and in the old dataset if it has
    `positions`. With neither, it was left out of that dataset, and only its facts are known.

    Attributes:
      id: The work item's identity.
      files: The files that it read, as they were then, in the order of `Work.reads`.
      bad: Why its input cannot be used, if so.
      note: Its `job.note`, or what a probe returned.
      count, size, largest: The number of its records, and their total and largest size.
      packed: Their total size once compressed, or 0 if they were not.
      split: The split for which its keys were hashed.
      keys: Its records' keys, if the builder reuses records in an update.
      segment: The part of their file names that its cache files share.
      rows: A `ROW` for each record in the cache.
      positions: Its records' places in the old dataset's split.
      fields_size: The bytes of `Work.fields` that end each of those old records.
      fingerprint: Its `job.fingerprint`.
    """

    id: str
    files: Sequence[Signature] = ()
    bad: str | None = None
    note: Any = None
    warnings: Sequence[str] = ()
    count: int = 0
    size: int = 0
    largest: int = 0
    packed: int = 0
    split: str = ""
    keys: Sequence[str] = ()
    segment: str = ""
    rows: bytes = b""
    positions: Sequence[int] = ()
    fields_size: int = 0
    fingerprint: bytes = b""

    @property
    def stored(self) -> int:
        """The bytes that its records take in the cache."""
        return self.packed or self.size

    def to_json(self) -> dict[str, Any]:
        """The fields by name, without those that are empty. Of bytes, it has only the size."""
        values = {name: value for name in self.__slots__ if (value := getattr(self, name))}
        return values | {
            "note": self.note,
            "rows": len(self.rows),
            "fingerprint": len(self.fingerprint),
        }

    @classmethod
    def from_json(cls, values: dict[str, Any], rest: IO[bytes]) -> Self:
        """`rest` goes on with its rows and its fingerprint."""
        encoded = cls(**values)
        encoded.files = list(map(Signature._make, encoded.files))
        encoded.rows = rest.read(values["rows"])
        encoded.fingerprint = rest.read(values["fingerprint"])
        return encoded

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Several times quicker than the default for slots.
        return Encoded, _values_of(self)


_values_of = operator.attrgetter(*Encoded.__slots__)
_COLUMNS = np.dtype(
    [
        *((name, "<u8") for name in ("offset", "size", "stored")),
        *((name, "<u4") for name in ("length", "count", "largest")),
        *((name, "S16") for name in ("id", "contents")),
        ("split", "<u2"),
        *((name, "?") for name in ("is_cached", "is_old", "is_packed", "is_bad", "has_warnings")),
    ]
)
_ENTRY = struct.Struct("<QQQIII16s16sH?????")
_CHUNK = 1 << 14


class Results:
    """Each `Encoded` of a build, by number. Its figures are columns, and all else is on disk."""

    def __init__(self, folder: str | None = None) -> None:
        """Its file has no name, and lies in a local `folder` or else in the temporary one."""
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._size = self._flushed = 0
        self._entries = bytearray()
        self._splits: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._entries) // _ENTRY.size

    def add(self, encoded: Encoded) -> int:
        id, files, *rest = _values_of(encoded)
        data = pickle.dumps((id, list(map(tuple, files)), rest))
        self._entries += _ENTRY.pack(
            *(self._size, encoded.size, encoded.stored),
            *(len(data), encoded.count, encoded.largest),
            *(bytes.fromhex(id), contents_of(files), self.code_of(encoded.split)),
            *(encoded.segment, encoded.positions, encoded.packed),
            *(encoded.bad is not None, encoded.warnings),
        )
        self._size += self._file.write(data)
        return len(self) - 1

    def __getitem__(self, number: int) -> Encoded:
        offset, _, _, length, *_ = _ENTRY.unpack_from(self._entries, number * _ENTRY.size)
        if offset >= self._flushed:
            self._file.flush()
            self._flushed = self._size
        id, files, rest = pickle.loads(os.pread(self._file.fileno(), length, offset))
        return Encoded(id, list(map(Signature._make, files)), *rest)

    def column(self, name: str, numbers: np.ndarray | None = None) -> np.ndarray:
        """One of `_COLUMNS`, for these results or for all."""
        values = np.frombuffer(self._entries, _COLUMNS)[name]
        return values.copy() if numbers is None else values[numbers]

    def code_of(self, split: str) -> int:
        """What the column `split` has for this one."""
        return self._splits.setdefault(split, len(self._splits))

    def close(self) -> None:
        self._file.close()


@dataclasses.dataclass(frozen=True)
class Outcomes:
    """Work items, each with the number of its result."""

    work: Sequence[Work]
    numbers: np.ndarray
    results: Results

    def __len__(self) -> int:
        return len(self.work)

    def __getitem__(self, place: int) -> Encoded:
        return self.results[int(self.numbers[place])]

    def __iter__(self) -> Iterator[tuple[Work, Encoded]]:
        return zip(self.work, map(self.results.__getitem__, each(self.numbers)), strict=True)

    def column(self, name: str) -> np.ndarray:
        return self.results.column(name, self.numbers)

    def where(self, mask: np.ndarray) -> "Outcomes":
        if mask.all():
            return self
        work = list(itertools.compress(self.work, each(mask)))
        return Outcomes(work, self.numbers[mask], self.results)


class Lazy(Sequence[Any]):
    """A sequence whose values are made as they are asked for."""

    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._places, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        chosen = self._places[place]
        return list(map(self._make, chosen)) if isinstance(chosen, range) else self._make(chosen)

    def __iter__(self) -> Iterator[Any]:
        return map(self._make, self._places)


def each(values: np.ndarray) -> Iterator[Any]:
    """An array's values as Python's own, without a list of them all."""
    chunks = (values[start : start + _CHUNK].tolist() for start in range(0, len(values), _CHUNK))
    return itertools.chain.from_iterable(chunks)
