"""A source's files by name, whether they lie in a local folder, a remote one or an archive."""

import bisect
import collections
import functools
import io
import os
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import xxhash
from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.archives import copies
from tfds_ingest.files.archives.members import Member, Reader, in_order

# A member that was taken out of its archive: its contents, or the path of a file with them.
Copy = bytes | str

_READ_AHEAD_BYTES = 32 << 20


class Parcel(NamedTuple):
    """The members of a tree, or some of them, in a form that can go to another process.

    Attributes:
      folder: Where to extract them, if the tree has a place for that.
    """

    members: dict[str, Member | None]
    copies: dict[str, Copy]
    folder: str | None

    def only(self, names: Collection[str]) -> "Parcel":
        members = {name: self.members[name] for name in names if name in self.members}
        return Parcel(
            members, {n: self.copies[n] for n in members if n in self.copies}, self.folder
        )

    def place(self, names: Sequence[str]) -> tuple[str, tuple[int, ...]]:
        """Sorts work items by where the first file that they read lies."""
        member = self.members.get(names[0]) if names else None
        return (member.archive.path, member.position) if member else ("", ())

    def streams(self, names: Iterable[str]) -> dict[str, Member]:
        """Those of the names that are still inside a compressed tar, each with its stream."""
        members = ((name, self.members.get(name)) for name in names if name not in self.copies)
        return {name: stream for name, member in members if member and (stream := member.stream)}


class Tree:
    """Any name that is not among `members` is a path relative to `root`.

    Attributes:
      members: The files that lie in archives. A broken link there is None.
      copies: Those of them that have been extracted.
    """

    def __init__(
        self,
        root: str,
        members: dict[str, Member | None] | None = None,
        folder: str | None = None,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Members are extracted into `folder`, or into a temporary one."""
        self.root = root
        self.members = members or {}
        self.copies: dict[str, Copy] = {}
        self._folder = folder
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._is_partial = False
        self._reader = Reader(lambda position: on_progress())
        self._extracted: dict[str, str] = {}
        self._passes = collections.Counter[Member]()

    def stat(self, name: str) -> folders.Stat:
        if name not in self.members:
            return folders.stat(self._loose(name))
        member = self.members[name]
        return member.stat if member else folders.MISSING

    def walk(self, folder: str) -> Iterator[tuple[str, folders.Stat | None]]:
        """As `folders.walk`, for one folder of the tree. The names include the folder's."""
        if folders.is_dir(path := folders.join(self.root, folder)):
            yield from ((f"{folder}/{name}", stat) for name, stat in folders.walk(path))
        for name in self._members_in(folder):
            is_junk = any(map(folders.is_junk, name[len(folder) + 1 :].split("/")))
            yield name, None if is_junk else self.stat(name)

    def read_ahead(self, names: Iterable[str]) -> None:
        """Has the disk fetch the start of each loose file, while earlier ones are worked on."""
        for name in names:
            if name not in self.members:
                folders.read_ahead(folders.join(self.root, name))

    def blocks(self, name: str) -> Iterator[bytes]:
        """The contents. A file that fails raises OSError, and an archive IngestError."""
        copy = self.copies.get(name)
        if isinstance(copy, bytes):
            yield copy
        elif copy is None and name in self.members:
            yield from self._reader.blocks(name, self._member(name))
        else:
            yield from folders.blocks(copy or self._loose(name))

    def digest(self, name: str, on_block: Callable[[bytes], None] = lambda block: None) -> str:
        """Of the contents. They are read, block by block, unless listing an archive did so."""
        if (member := self.members.get(name)) and member.digest:
            return member.digest
        state = xxhash.xxh3_128()
        for block in self.blocks(name):
            state.update(block)
            on_block(block)
        return state.hexdigest()

    def listed_checksum(self, name: str) -> str | int | None:
        """What an archive's listing has to tell the contents by, without reading them."""
        member = self.members.get(name)
        return member and (member.digest if member.crc is None else member.crc)

    def read(self, name: str) -> bytes:
        if name in self.members:
            return b"".join(self.blocks(name))
        with self.open(name) as file:
            return file.read()

    def open(self, name: str) -> IO[bytes]:
        """A seekable file. A member is extracted only if it is compressed."""
        copy = self.copies.get(name)
        if isinstance(copy, bytes):
            return io.BytesIO(copy)
        if copy is None and name in self.members:
            member = self._member(name)
            if not member.codec and not member.stream:
                return Reader().open(member)
        return folders.open_file(self.path(name))

    def path(self, name: str) -> str:
        """A real path for a file or a folder. What is extracted for it stays until `keep_only`."""
        copy = self._extracted.get(name) or self.copies.get(name)
        if isinstance(copy, str):
            return copy
        inside = [] if name in self.members else self._members_in(name)
        if name not in self.members and not inside:
            return self._loose(name)
        path = copies.path_in(self._own_folder(), name)
        if inside:
            self._extracted[name] = path
            self._extract({each: path + each[len(name) :] for each in inside if self.members[each]})
        elif member := self.members[name]:
            wanted = self._with_neighbours(name, member) if copy is None else [name]
            paths = {each: copies.path_in(self._own_folder(), each) for each in wanted}
            self._extract(paths)
            self._extracted |= paths
            self.copies |= paths
        return path

    def keep_only(self, names: Collection[str]) -> None:
        """Deletes what `path` extracted for any other name."""
        for name in [name for name in self._extracted if name not in names]:
            if self.copies.get(name) == self._extracted.pop(name):
                del self.copies[name]
            copies.remove(self._own_folder(), name)

    def without_copies(self, message: str) -> str:
        """Has a message name members by their place in the source, and not by a passing copy."""
        for name, copy in self.copies.items():
            if isinstance(copy, str):
                message = message.replace(copy, folders.join(self.root, name))
        return message

    def parcel(self) -> Parcel | None:
        """None if there are no members."""
        return Parcel(self.members, self.copies, self._folder) if self.members else None

    def hold(self, parcel: Parcel) -> None:
        """Replaces the members. A worker knows only those of its present work item."""
        self.keep_only(parcel.members)
        self.members, self.copies = parcel.members, parcel.copies | self._extracted
        self._is_partial = True
        if parcel.folder and not self._folder:
            self._folder = f"{parcel.folder}/{uuid.uuid4().hex}"
        vars(self).pop("_names", None)

    def close(self) -> None:
        self._reader.close()
        self.keep_only(())
        if self._temporary:
            self._temporary.cleanup()

    def _loose(self, name: str) -> str:
        path = folders.join(self.root, name)
        # It may be missing, or in an archive. To guess could give other records than a folder does.
        if self._is_partial and name and name not in self.members and not epath.Path(path).exists():
            raise IngestError(
                f"The builder asked for {name}, which is not among its work item's `files`. "
                "List it there, since only those are fetched from an archive."
            )
        return path

    def _member(self, name: str) -> Member:
        if member := self.members[name]:
            return member
        raise FileNotFoundError(2, os.strerror(2), name)

    def _members_in(self, folder: str) -> list[str]:
        start, end = (bisect.bisect_left(self._names, folder + after) for after in "/0")
        return self._names[start:end]

    @functools.cached_property
    def _names(self) -> list[str]:
        return sorted(self.members)

    @functools.cached_property
    def _alike(self) -> dict[tuple[Member | None, str], list[str]]:
        groups = collections.defaultdict(list)
        for name in self._names:
            if member := self.members[name]:
                groups[member.stream, folders.suffix(name)].append(name)
        return groups

    def _with_neighbours(self, name: str, member: Member) -> list[str]:
        """What to extract along with a member.

        Whoever reads one table of a stream tends to read the next, and each would cost a pass.
        So a pass takes others of the same extension, and four times as many as the pass before.
        """
        if not (stream := member.stream):
            return [name]
        room = _READ_AHEAD_BYTES * 4 ** self._passes[stream]
        self._passes[stream] += 1
        alike = self._alike[stream, folders.suffix(name)]
        start = bisect.bisect_left(alike, name)
        chosen = [name]
        for other in alike[start + 1 :] + alike[:start]:
            cost = self._member(other).size + 4096  # The least that a file takes on disk.
            if other not in self.copies and cost <= room:
                chosen.append(other)
                room -= cost
        return chosen

    def _extract(self, paths: dict[str, str]) -> None:
        for _, names in in_order((name, self._member(name)) for name in paths):
            copies.write([paths[name] for name in names], self.blocks(names[0]))

    def _own_folder(self) -> str:
        if self._folder is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="tfds-ingest-")
            self._folder = self._temporary.name
        return self._folder
