"""Hands out work items as their files become readable, reading each compressed tar once.

A worker reads loose files, and members of a zip or a plain tar, by itself. A compressed tar can
only be read from its start or from a mark, so threads here do that, a little ahead of the workers,
and let go of each member when the last item that needs it is done.
"""

import collections
import contextlib
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence

from tfds_ingest.files.archives import copies
from tfds_ingest.files.archives.members import Member, Reader, in_order
from tfds_ingest.files.tree import Copy, Parcel

AHEAD_BYTES = 16 << 20  # For each worker.
_IN_MEMORY_BYTES = 1 << 20  # A larger member goes to disk.
_ITEM_BYTES = 256  # What it takes to keep track of one.


class _Stopped(Exception):
    """Ends a thread whose members are no longer wanted."""


class Feed:
    """Items are known by their index. Use it as a context manager, and from one thread."""

    def __init__(self, files: Parcel, needs: Sequence[Sequence[str]], workers: int) -> None:
        """`needs` has the names that each item reads. The parcel's folder must be a local one."""
        self._copies: dict[str, Copy] = dict(files.copies)
        self._files = files._replace(copies=self._copies)
        self._needs = needs
        self._folder = f"{files.folder}/{uuid.uuid4().hex}"
        self._workers = workers
        self._room = AHEAD_BYTES * workers
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._is_stopped = False
        self._ready = [] if files.members else list(range(len(needs)))
        self._users: dict[str, list[int]] = {}  # Of each member that is still to be extracted.
        # How many members an item still waits for, and the size of those that it has.
        self._lacking: dict[int, tuple[int, int]] = {}
        self._holders: dict[str, int] = {}  # How many unfinished items need a member.
        self._weights: dict[int, int] = {}  # Of the items that are ready or being worked on.
        self._ahead = self._in_memory = 0
        for index, names in enumerate(needs if files.members else ()):
            streamed = files.streams(names)
            for name in streamed:
                self._users.setdefault(name, []).append(index)
            if streamed:
                self._lacking[index] = len(streamed), 0
            else:
                self._ready.append(index)
        self._common = self._most_shared()  # Those of them that are still to be extracted.
        self._passes = collections.deque(
            [*self._by_stretch(self._common), *self._by_stretch(self._users.keys() - self._common)]
        )
        count = min(workers, len(self._passes))
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(count)]

    def __enter__(self) -> "Feed":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        if self._threads:
            shutil.rmtree(self._folder, ignore_errors=True)

    def take(self) -> tuple[list[int], int]:
        """The items that have become ready since the last call, and how many more are coming.

        Raises what reading an archive raised.
        """
        with self._changed:
            if self._error:
                raise self._error
            ready, self._ready = self._ready, []
            return ready, len(self._lacking)

    def parcel(self, indexes: Iterable[int]) -> Parcel | None:
        """What a worker needs to read these items' files. None if the source has no archives."""
        if not self._files.members:
            return None
        return self._files.only([name for index in indexes for name in self._needs[index]])

    def set_aside(self, indexes: Iterable[int]) -> None:
        """Keeps the items' members, but reads on as if they were done."""
        with self._changed:
            self._ahead -= sum(self._weights.pop(index, 0) for index in indexes)
            self._changed.notify_all()

    def finish(self, indexes: Sequence[int]) -> None:
        if not self._threads:
            return
        with self._changed:
            for name in (name for index in indexes for name in set(self._needs[index])):
                if name in self._holders:
                    self._holders[name] -= 1
                    if not self._holders[name]:
                        self._drop(name)
        self.set_aside(indexes)

    def _member(self, name: str) -> Member:
        member = self._files.members[name]
        assert member
        return member

    def _most_shared(self) -> set[str]:
        """Members that many items read beside their own, such as a table. They get a first pass.

        If one lay at the end of the archive, all before it would have to be held until then.
        """
        if sum(self._member(name).size for name in self._users) <= self._room:
            return set()
        shared = [
            name
            for name, users in self._users.items()
            if len(users) > 1 and len({tuple(self._needs[i]) for i in users[:64]}) > 1
        ]
        common, room = set[str](), self._room
        for name in sorted(shared, key=lambda name: -len(self._users[name])):
            room -= self._member(name).size
            if room < 0 and common:
                break
            common.add(name)
        return common

    def _by_stretch(self, names: Iterable[str]) -> list[list[str]]:
        stretches = collections.defaultdict(list)
        for name in sorted(names):
            stretches[self._member(name).stretch].append(name)
        return list(stretches.values())

    def _run(self) -> None:
        try:
            while names := self._next_pass():
                with contextlib.closing(Reader(self._check_wanted)) as reader:
                    for member, own in in_order((name, self._member(name)) for name in names):
                        self._wait_until(self._has_room)
                        self._extract(reader, member, own)
        except _Stopped:
            pass
        except BaseException as error:
            self._error = self._error or error

    def _next_pass(self) -> list[str]:
        with self._changed:
            names = self._passes.popleft() if self._passes else []
        if names and names[0] not in self._common:
            self._wait_until(lambda: not self._common)
        return names

    def _has_room(self) -> bool:
        """Members of items that are not ready do not count: only reading on can free those."""
        return self._ahead < self._room or len(self._weights) <= self._workers

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_stopped or condition())
        self._check_wanted()

    def _check_wanted(self, position: int = 0) -> None:
        if self._is_stopped:
            raise _Stopped

    def _extract(self, reader: Reader, member: Member, names: list[str]) -> None:
        blocks = reader.blocks(names[0], member)
        made: list[Copy]
        if member.size <= _IN_MEMORY_BYTES and self._in_memory < 2 * self._room:
            made = [b"".join(blocks)] * len(names)
        else:
            paths = [copies.path_in(self._folder, name) for name in names]
            copies.write(paths, blocks)
            made = [*paths]
        with self._changed:
            for name, copy in zip(names, made, strict=True):
                self._add(name, copy, member.size)

    def _add(self, name: str, copy: Copy, size: int) -> None:
        users = self._users.pop(name)
        self._copies[name], self._holders[name] = copy, len(users)
        self._in_memory += len(copy) if isinstance(copy, bytes) else 0
        if name in self._common:
            self._common.remove(name)
            self._changed.notify_all()
            size = 0
        for index in users:
            count, weight = self._lacking[index]
            self._lacking[index] = count - 1, weight + size
            if count == 1:
                del self._lacking[index]
                self._weights[index] = weight + size + _ITEM_BYTES
                self._ahead += self._weights[index]
                self._ready.append(index)

    def _drop(self, name: str) -> None:
        del self._holders[name]
        copy = self._copies.pop(name)
        if isinstance(copy, bytes):
            self._in_memory -= len(copy)
        else:
            copies.remove(self._folder, name)
