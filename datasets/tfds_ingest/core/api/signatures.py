"""Tells whether a file is still the one that was read: by size and time, then by contents."""

import bisect
import itertools
import json
import os
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import xxhash

from tfds_ingest.errors import raise_if_fault
from tfds_ingest.files import folders
from tfds_ingest.files.tree import Tree

_SMALL_BYTES = 1 << 20
_UNREADABLE = "unreadable"


class Signature(NamedTuple):
    """A file as a build saw it. The digest is None if the build never read its contents."""

    size: int
    mtime_ns: int
    digest: str | None

    @property
    def is_read(self) -> bool:
        return self.digest not in (None, _UNREADABLE)


class Signer:
    """Signs and compares the files of one tree, reading a large file only once."""

    def __init__(self, tree: Tree | str, on_progress: Callable[[], None] = lambda: None) -> None:
        self.last_read: dict[str, bytes] = {}  # A file that came in one block, for its reader.
        self._tree = Tree(tree) if isinstance(tree, str) else tree
        self._on_progress = on_progress
        self._known: dict[tuple[str, folders.Stat], str | None] = {}

    def sign(self, name: str, *, digests: bool = True) -> Signature:
        """Call this before reading the file, so that an edit in between shows as a change."""
        stat = self._tree.stat(name)
        self.last_read = {}
        return Signature(*stat, self._digest(name, stat) if digests else None)

    def matches(
        self, name: str, now: folders.Stat, then: Signature, *, trusts_time: bool = True
    ) -> bool:
        """Whether a file has the contents that it had, as far as those were read."""
        if now.size != then.size:
            return False
        # A time of 0 comes from a file system that keeps none.
        is_untouched = now.mtime_ns == then.mtime_ns != 0 and then.digest != _UNREADABLE
        if then.digest is None or (is_untouched and trusts_time):
            return True
        return self._digest(name, now) == then.digest

    def renew(
        self, names: Iterable[str], stats: Iterable[folders.Stat], then: Iterable[Signature]
    ) -> list[Signature] | None:
        """The signatures with the files' present times, or None if a file may have changed."""
        renewed = []
        for name, now, seen in zip(names, stats, then, strict=False):
            is_touched = now.mtime_ns != seen.mtime_ns
            if (is_touched and seen.digest is None) or not self.matches(name, now, seen):
                return None
            renewed.append(seen._replace(mtime_ns=now.mtime_ns) if is_touched else seen)
        return renewed

    def _digest(self, name: str, stat: folders.Stat) -> str | None:
        if stat == folders.MISSING:
            return None
        if (name, stat) in self._known:
            return self._known[name, stat]
        counts = itertools.count()

        def on_block(block: bytes) -> None:
            self._on_progress()
            self.last_read = {name: block} if not next(counts) and len(block) == stat.size else {}

        try:
            digest = self._tree.digest(name, on_block)
        except OSError as error:
            raise_if_fault(error, folders.join(self._tree.root, name))
            return _UNREADABLE  # Whoever reads it next reports why.
        if stat.size >= _SMALL_BYTES:
            self._known[name, stat] = digest
        return digest


class Signed:
    """The signatures of the files that were read, in 40 bytes for each of the listed ones."""

    _ROW = struct.Struct("<?qq16s")

    def __init__(self, listed: Iterable[str]) -> None:
        """`listed` is sorted."""
        self._names = list(listed)
        self._rows = bytearray(len(self._names) * self._ROW.size)
        self.others: dict[str, Signature] = {}

    def get(self, name: str) -> Signature | None:
        if (at := self._offset(name)) is not None and self._rows[at]:
            _, size, mtime_ns, digest = self._ROW.unpack_from(self._rows, at)
            return Signature(size, mtime_ns, digest.hex())
        return self.others.get(name)

    def add(self, name: str, signature: Signature) -> None:
        """The first one of a file that has a digest counts."""
        at = self._offset(name)
        if signature.digest is None or name in self.others or (at is not None and self._rows[at]):
            return
        if at is None or not signature.is_read:
            self.others[name] = signature
        else:
            size, mtime_ns, digest = signature
            self._ROW.pack_into(self._rows, at, True, size, mtime_ns, bytes.fromhex(digest or ""))

    def _offset(self, name: str) -> int | None:
        at = bisect.bisect_left(self._names, name)
        return at * self._ROW.size if self._names[at : at + 1] == [name] else None


class Checksum(NamedTuple):
    """The size and digest of a file of a dataset."""

    size: int
    digest: str


def checksum_of(
    path: os.PathLike[str] | str, on_read: Callable[[int], None] = lambda size: None
) -> Checksum:
    state, size = xxhash.xxh3_128(), 0
    for block in folders.blocks(os.fspath(path)):
        state.update(block)
        size += len(block)
        on_read(len(block))
    return Checksum(size, state.hexdigest())


def contents_of(files: Sequence[Signature]) -> bytes:
    """A digest of what these files hold, whatever they are called."""
    return xxhash.xxh3_128_digest("".join([file.digest or "" for file in files]).encode())


def digest_of(value: Any) -> str:
    """A digest of a JSON value."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def digest_of_source(settings: Any, files: Iterable[tuple[str, Signature]]) -> str:
    """Identifies a dataset's contents, wherever and whenever it was built."""
    state = xxhash.xxh3_128(digest_of(settings).encode())
    for name, (size, _, digest) in files:
        state.update(f"{name}\0{size}\0{digest}\0".encode("utf-8", "surrogatepass"))
    return state.hexdigest()
