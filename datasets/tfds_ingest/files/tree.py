"""A source's files by name, whether they lie in a local folder, a bucket or an archive."""

import errno
import io
import os
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import IO, NamedTuple

import numpy as np
import xxhash

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders, ranges
from tfds_ingest.files.archives import copies
from tfds_ingest.files.archives.listing import MAX_EXPANSION
from tfds_ingest.files.archives.members import Member, Reader, in_order, of_object
from tfds_ingest.files.archives.spool import Spool
from tfds_ingest.files.buckets import objects
from tfds_ingest.files.columns import Members
from tfds_ingest.files.stats import MISSING, Stat

# A member that was fetched or extracted: its contents, or the path of a file with them.
Copy = bytes | str


class Parcel(NamedTuple):
    """The members of a tree. `only` gives a part that can go to another process.

    Attributes:
      folder: Where to extract them, if the tree has a place for that.
    """

    members: Mapping[str, Member | None]
    copies: dict[str, Copy]
    folder: str | None
    spool: Spool | None = None

    def only(self, names: Collection[str]) -> "Parcel":
        members = {name: self.members[name] for name in names if name in self.members}
        return Parcel(
            members, {n: self.copies[n] for n in members if n in self.copies}, self.folder
        )

    def order(self, names: Iterable[str]) -> np.ndarray:
        """Sorts the places of these names by where in an archive their files lie."""
        archives: dict[str, int] = {}

        def key(member: Member | None) -> bytes:
            if not member or member.is_object:
                return b""
            number = archives.setdefault(member.archive.path, len(archives) + 1)
            return b"".join(part.to_bytes(8) for part in (number, *member.position))

        keys = np.array([key(self.members.get(name)) for name in names], bytes)
        return np.argsort(keys, kind="stable")

    def far(self, names: Iterable[str]) -> dict[str, Member]:
        """Those of the names that are still in a bucket, or inside a compressed tar."""
        members = ((name, self.members.get(name)) for name in names if name not in self.copies)
        return {name: member for name, member in members if member and member.is_far}

    def stream_of(self, names: Iterable[str]) -> Member | None:
        """The compressed tar that any of these is still inside."""
        return next(filter(None, (member.stream for member in self.far(names).values())), None)


class Tree:
    """Any name that is not among `members` is a path relative to `root`.

    Attributes:
      members: The files that lie in archives or in a bucket. A broken link there is None.
      copies: Those of them that have been fetched or extracted.
    """

    def __init__(
        self,
        root: str,
        members: Mapping[str, Member | None] | None = None,
        folder: str | None = None,
        on_progress: Callable[[], None] = lambda: None,
        spool: Spool | None = None,
    ) -> None:
        """Members are extracted into the local `folder`, or into a temporary one."""
        self.root = root
        self.members = {} if members is None else members
        self.copies: dict[str, Copy] = {}
        self._given_folder = self._folder = folder
        self._temporary: tempfile.TemporaryDirectory[str] | None = None
        self._is_partial = False
        self._spool = spool
        self._reader = Reader(spool, lambda position: on_progress())
        self._extracted: dict[str, str] = {}

    def stat(self, name: str) -> Stat:
        if name not in self.members:
            return folders.stat(self._loose(name))
        member = self.members[name]
        return member.stat if member else MISSING

    def walk(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        """As `folders.walk`, for one folder of the tree. The names include the folder's."""
        if folders.is_dir(path := folders.join(self.root, folder)):
            yield from ((f"{folder}/{name}", stat) for name, stat in folders.walk(path))
        for name in self._members_in(folder):
            yield name, None if folders.junk_part(name[len(folder) + 1 :]) else self.stat(name)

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

    def read(self, name: str) -> bytes:
        if name in self.members:
            return b"".join(self.blocks(name))
        return ranges.read(self._loose(name))

    def open(self, name: str) -> IO[bytes]:
        """A seekable file. A member is extracted only if it is compressed."""
        copy = self.copies.get(name)
        if isinstance(copy, bytes):
            return io.BytesIO(copy)
        if name not in self.members:
            return folders.open_file(self._loose(name))
        if copy is None and not (member := self._member(name)).codec and not member.stream:
            return Reader(self._spool).open(name, member)
        return folders.open_file(self.path(name))

    def path(self, name: str) -> str:
        """A local path for a file or a folder. What is fetched for it stays until `keep_only`."""
        copy = self._extracted.get(name) or self.copies.get(name)
        if isinstance(copy, str):
            return copy
        if not name:
            return self._loose(name)
        inside = [] if name in self.members else self._members_in(name)
        if not inside:
            if name not in self.members and folders.is_local(path := self._loose(name)):
                return path
            self.extract([name])
            return self._extracted.get(name) or copies.path_in(self._own_folder(), name)
        path = self._extracted[name] = copies.path_in(self._own_folder(), name)
        self._write({each: path + each[len(name) :] for each in inside if self.members[each]})
        return path

    def extract(self, names: Iterable[str]) -> None:
        """Gives each of these files a local copy, in one pass. One that is missing gets none."""
        names = [n for n in names if n not in self._extracted and self.stat(n) != MISSING]
        paths = {name: copies.path_in(self._own_folder(), name) for name in names}
        self._write(paths)
        self._extracted |= paths
        self.copies |= paths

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
        return (
            Parcel(self.members, self.copies, self._given_folder, self._spool)
            if self.members
            else None
        )

    def hold(self, parcel: Parcel) -> None:
        """Replaces the members. A worker knows only those of its present work item."""
        self.keep_only(parcel.members)
        self.members, self.copies = parcel.members, parcel.copies | self._extracted
        self._is_partial = True
        if parcel.folder and not self._folder:
            self._folder = f"{parcel.folder}/{uuid.uuid4().hex}"

    def close(self) -> None:
        self._reader.close()
        self.keep_only(())
        if self._spool:
            self._spool.close()
        if self._temporary:
            self._temporary.cleanup()

    def _loose(self, name: str) -> str:
        path = folders.join(self.root, name)
        # It may be missing, or in an archive. To guess could give other records than a folder does.
        is_unknown = self._is_partial and name and name not in self.members
        if is_unknown and folders.stat(path) == MISSING and not folders.is_dir(path):
            raise IngestError(
                f"The builder asked for {name}, which is not among its work item's `files`. "
                "List it there, since only those are fetched from an archive."
            )
        return path

    def _member(self, name: str) -> Member:
        if name not in self.members:  # An object that no listing had.
            return of_object(url := self._loose(name), folders.stat(url))
        if not (member := self.members[name]):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        if member.is_bomb:
            why = (
                f"it would expand to {member.size:,} bytes, over {MAX_EXPANSION} times its packed "
                "size (if that is right, unpack it)"
            )
            raise OSError(errno.EFBIG, why, name)
        return member

    def _members_in(self, folder: str) -> list[str]:
        if isinstance(self.members, Members):
            return self.members.names_in(folder)
        return [name for name in self.members if name.startswith(f"{folder}/")]

    def _write(self, paths: dict[str, str]) -> None:
        def write(found: tuple[Member, list[str]], reader: Reader | None = None) -> None:
            member, (name, *_) = found
            reader = reader or Reader(self._spool)
            blocks = self.blocks(name) if name in self.copies else reader.blocks(name, member)
            copies.write([paths[own] for own in found[1]], blocks)

        members = in_order((name, self._member(name)) for name in paths)
        if len(members) > 1 and all(member.is_far and not member.stream for member, _ in members):
            objects.each(write, members)
        else:
            for found in members:
                write(found, self._reader)

    def _own_folder(self) -> str:
        if self._folder is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="tfds-ingest-")
            self._folder = self._temporary.name
        return self._folder
