"""Hands out work items as their files become readable.

A worker reads local files, and members of a local zip or plain tar, by itself. A compressed tar can
only be read from its start, and a bucket is slow to answer. So threads here fetch those, a little
ahead of the workers, and let go of each when the last item that needs it is done.
"""

import array
import collections
import contextlib
import itertools
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tfds_ingest.files.archives import copies
from tfds_ingest.files.archives.members import Member, Reader, in_order
from tfds_ingest.files.tree import Copy, Parcel

AHEAD_BYTES = 16 << 20  # For each worker.
_IN_MEMORY_BYTES = 1 << 20  # A larger member goes to disk.
_ITEM_BYTES = 1024  # What it takes to keep track of one.
_REQUESTS = 64  # At a time.
_WINDOW = 4096  # Of the items that need no stream, how many are looked at together.
_RUN_BYTES = 4 << 20  # Of the members of an archive that share a request.

Step = list[tuple[Member, list[str]]]  # Members that are read in one go, each with its names.


class _MembersUnwanted(Exception):
    """Ends a thread whose members are no longer wanted."""


class Feed:
    """Items are known by their index. Use it as a context manager, and from one thread."""

    def __init__(
        self, files: Parcel, needs: Sequence[Sequence[str]], workers: int, *, fetches: bool = True
    ) -> None:
        """`needs` has the names that each item reads. The parcel's folder must be a local one.

        Without `fetches`, workers take from a bucket the few bytes that they want.
        """
        self._files = files
        self._copies: dict[str, Copy] = dict(files.copies)
        self._needs = needs
        self._folder = f"{files.folder}/{uuid.uuid4().hex}"
        self._workers = workers
        self._room = AHEAD_BYTES * workers
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._is_stopped = False
        self._users: dict[str, list[int]] = {}  # Of each member that is about to be extracted.
        # How many members an item still waits for, and the size of those that it has.
        self._lacking, self._arrived = np.zeros((2, len(needs) if files.members else 0), int)
        self._holders: dict[str, int] = {}  # How many unfinished items need a member.
        self._weights: dict[int, int] = {}  # Of the items that are ready or being worked on.
        self._ahead = self._in_memory = self._under_way = 0
        self._ready = [] if files.members else list(range(len(needs)))
        streamed, fetched = array.array("q"), array.array("q")
        for index, names in enumerate(needs if files.members else ()):
            far = files.far(names).values()
            if any(member.stream for member in far):
                streamed.append(index)
            else:
                (fetched if far and fetches else self._ready).append(index)
        self._coming = len(streamed) + len(fetched)
        first = self._enrol(streamed)
        windows = (fetched[start : start + _WINDOW] for start in range(0, len(fetched), _WINDOW))
        self._passes = itertools.chain(
            first, itertools.chain.from_iterable(map(self._enrol, windows))
        )
        count = _REQUESTS if fetched else min(workers, len(first))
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

        Raises what fetching raised.
        """
        with self._changed:
            if self._error:
                raise self._error
            ready, self._ready = self._ready, []
            return ready, self._coming

    def parcel(self, indexes: Iterable[int]) -> Parcel | None:
        """What a worker needs to read these items' files. None if the source has no members."""
        if not self._files.members:
            return None
        files = self._files._replace(copies=self._copies)
        return files.only([name for index in indexes for name in self._needs[index]])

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

    def _enrol(self, indexes: Iterable[int]) -> list[Iterable[Step]]:
        """Notes what these items wait for, and returns the steps of each new pass."""
        streams: dict[Member, tuple[list[str], array.array[int]]] = collections.defaultdict(
            lambda: ([], array.array("q"))
        )
        others: dict[str, Member] = {}
        for index in indexes:
            far = self._files.far(self._needs[index])
            self._lacking[index] = len(far)
            for name, member in far.items():
                if stream := member.stream:
                    streams[stream][0].append(name)
                    streams[stream][1].append(index)
                elif name in self._holders:
                    self._holders[name] += 1
                    self._arrived_for(index)
                elif name in self._users:
                    self._users[name].append(index)
                else:
                    self._users[name], others[name] = [index], member
        return [*itertools.starmap(self._along, streams.values()), *([r] for r in _runs(others))]

    def _along(self, names: list[str], users: Sequence[int]) -> Iterator[Step]:
        """A stream's members, one at a time. It may have millions, so none is noted ahead."""
        members, order = self._files.members, self._files.order(names)
        for member, places in itertools.groupby(order, lambda at: members[names[at]]):
            assert member
            own = collections.defaultdict(list)
            for at in places:
                own[names[at]].append(users[at])
            with self._changed:
                self._users.update(own)
            yield [(member, list(own))]

    def _run(self) -> None:
        try:
            while True:
                with self._changed:
                    if not (steps := next(self._passes, None)):
                        return
                with contextlib.closing(Reader(self._files.spool, self._check_wanted)) as reader:
                    for step in steps:
                        with self._room_for(sum(member.size for member, _ in step)):
                            for member, own in step:
                                self._extract(
                                    reader.blocks(own[0], member, step[-1][0]), member, own
                                )
        except _MembersUnwanted:
            pass
        except BaseException as error:
            self._error = self._error or error

    @contextlib.contextmanager
    def _room_for(self, size: int) -> Iterator[None]:
        """Members of items that are not ready do not count: only reading on can free those."""
        with self._changed:
            self._changed.wait_for(
                lambda: (
                    self._is_stopped
                    or self._ahead < self._room
                    or len(self._weights) + self._under_way <= self._workers
                )
            )
            self._ahead, self._under_way = self._ahead + size, self._under_way + 1
        self._check_wanted()
        yield
        with self._changed:
            self._ahead, self._under_way = self._ahead - size, self._under_way - 1
            self._changed.notify()

    def _check_wanted(self, position: int = 0) -> None:
        if self._is_stopped or self._error:
            raise _MembersUnwanted

    def _extract(self, blocks: Iterable[bytes], member: Member, names: list[str]) -> None:
        made: list[Copy]
        if member.size <= _IN_MEMORY_BYTES and self._in_memory < 2 * self._room:
            made = [b"".join(blocks)] * len(names)
        else:
            paths = [copies.path_in(self._folder, name) for name in names]
            copies.write(paths, blocks)
            made = [*paths]
        with self._changed:
            for name, copy in zip(names, made, strict=True):
                users = self._users.pop(name)
                self._copies[name], self._holders[name] = copy, len(users)
                self._in_memory += len(copy) if isinstance(copy, bytes) else 0
                for index in users:
                    self._arrived_for(index, member.size)

    def _arrived_for(self, index: int, size: int = 0) -> None:
        self._lacking[index] -= 1
        self._arrived[index] += size
        if self._lacking[index]:
            return
        self._weights[index] = int(self._arrived[index]) + _ITEM_BYTES
        self._ahead += self._weights[index]
        self._ready.append(index)
        self._coming -= 1

    def _drop(self, name: str) -> None:
        del self._holders[name]
        copy = self._copies.pop(name)
        if isinstance(copy, bytes):
            self._in_memory -= len(copy)
        else:
            copies.remove(self._folder, name)


def _runs(members: dict[str, Member]) -> list[Step]:
    """Groups those that lie together, with little between. The first that was asked for leads."""
    runs: list[Step] = []
    path, first, wanted = "", 0, 0
    for member, names in in_order(members.items()):
        start, stop = member.extent
        wanted += stop - start
        if member.archive.path != path or stop - first > min(_RUN_BYTES, 1.25 * wanted):
            path, first, wanted = member.archive.path, start, stop - start
            runs.append([])
        runs[-1].append((member, names))
    turns = {name: turn for turn, name in enumerate(members)}
    return sorted(runs, key=lambda run: min(turns[names[0]] for _, names in run))
