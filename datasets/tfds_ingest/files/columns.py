"""Mappings by file name that hold their values packed, since a source may have millions."""

import bisect
import itertools
import struct
from collections.abc import ItemsView, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from tfds_ingest.files import folders
from tfds_ingest.files.archives import members
from tfds_ingest.files.archives.members import Archive, Member
from tfds_ingest.files.stats import Stat

V = TypeVar("V")


class _Columns(Mapping[str, V]):
    """It is filled by `add` and then sorted. What `update` adds later comes after the rest."""

    _ROW: ClassVar[struct.Struct]

    def __init__(self) -> None:
        self._names: list[str] = []
        self._rows = bytearray()
        self._later: dict[str, V] = {}

    def sort(self) -> list[tuple[str, V]]:
        """Of those with one name it keeps the first, and returns the others."""
        names, rows, size = self._names, self._rows, self._ROW.size
        self._names, self._rows, others = [], bytearray(), []
        for index in sorted(range(len(names)), key=names.__getitem__):
            row = rows[index * size : (index + 1) * size]
            if self._names and self._names[-1] == names[index]:
                others.append((names[index], self._value(names[index], self._ROW.unpack(row))))
            else:
                self._names.append(names[index])
                self._rows += row
        return others

    def update(self, values: Mapping[str, V]) -> None:
        self._later.update((name, value) for name, value in values.items() if name not in self)

    def names_in(self, folder: str) -> list[str]:
        start, end = (bisect.bisect_left(self._names, folder + after) for after in "/0")
        later = (name for name in self._later if name.startswith(f"{folder}/"))
        return [*self._names[start:end], *later]

    def items(self) -> ItemsView[str, V]:
        return _Items(self)

    def __getitem__(self, name: str) -> V:
        if (index := self._index(name)) < 0:
            return self._later[name]
        return self._value(name, self._ROW.unpack_from(self._rows, index * self._ROW.size))

    def __contains__(self, name: object) -> bool:
        return self._index(name) >= 0 or name in self._later

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(self._names, self._later)

    def __len__(self) -> int:
        return len(self._names) + len(self._later)

    def _index(self, name: object) -> int:
        names = self._names
        index = bisect.bisect_left(names, name) if isinstance(name, str) else len(names)
        return index if index < len(names) and names[index] == name else -1

    def _value(self, name: str, row: tuple[Any, ...]) -> V:
        raise NotImplementedError


class _Items(ItemsView[str, V]):
    """Goes through the rows, where the default would search for each name."""

    _mapping: _Columns[V]

    def __iter__(self) -> Iterator[tuple[str, V]]:
        own = self._mapping
        values = map(own._value, own._names, own._ROW.iter_unpack(own._rows))
        return itertools.chain(zip(own._names, values, strict=True), own._later.items())


class Files(_Columns[Stat]):
    """The size and time of each file."""

    _ROW = struct.Struct("<qq")

    def __init__(self, files: Iterable[tuple[str, Stat]] = ()) -> None:
        super().__init__()
        for name, stat in files:
            self._names.append(name)
            self._rows += self._ROW.pack(*stat)
        self.sort()

    def _value(self, name: str, row: tuple[Any, ...]) -> Stat:
        return Stat(*row)


class Members(_Columns[Member | None]):
    """The files that lie in archives, or in the bucket `root`. A broken link is None."""

    _ROW = struct.Struct(f"<i{members.ROW.size}s")
    _BROKEN, _OBJECT = -1, -2  # In place of the number of what it lies within.

    def __init__(self, root: str) -> None:
        super().__init__()
        self._root = root
        self._containers: list[Member | Archive] = []

    def add(self, name: str, member: Member | None) -> None:
        if member is None:
            row = self._ROW.pack(self._BROKEN, b"")
        elif member.is_object:
            row = self._ROW.pack(self._OBJECT, Files._ROW.pack(*member.stat))
        else:
            if self._containers[-1:] != [member.within]:
                self._containers.append(member.within)
            row = self._ROW.pack(len(self._containers) - 1, members.pack(*member[1:]))
        self._names.append(name)
        self._rows += row

    def _value(self, name: str, row: tuple[Any, ...]) -> Member | None:
        if row[0] == self._OBJECT:
            stat = Stat(*Files._ROW.unpack_from(row[1]))
            return members.of_object(folders.join(self._root, name), stat)
        return None if row[0] == self._BROKEN else members.unpack(self._containers[row[0]], row[1])
