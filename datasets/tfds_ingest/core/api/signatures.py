"""Tells whether a file is still the one that was read: by size and time, then by contents."""

import itertools
import json
import os
from collections.abc import Callable, Mapping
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

    def sign(self, name: str) -> Signature:
        """Call this before reading the file, so that an edit in between shows as a change."""
        stat = self._tree.stat(name)
        self.last_read = {}
        return Signature(*stat, self._digest(name, stat))

    def matches(self, name: str, now: folders.Stat, then: Signature) -> bool:
        if now.size != then.size:
            return False
        # A time of 0 comes from a file system that keeps none.
        is_untouched = now.mtime_ns == then.mtime_ns != 0 and then.digest != _UNREADABLE
        if then.digest is None or is_untouched:
            return True
        return self._digest(name, now) == then.digest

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


class Checksum(NamedTuple):
    """The size and digest of a file of a dataset."""

    size: int
    digest: str


def checksum_of(
    path: os.PathLike[str] | str, on_read: Callable[[int], None] = lambda size: None
) -> Checksum:
    state, size = xxhash.xxh3_128(), 0
    with folders.open_file(os.fspath(path)) as file:
        while block := file.read(1 << 20):
            state.update(block)
            size += len(block)
            on_read(len(block))
    return Checksum(size, state.hexdigest())


def digest_of(value: Any) -> str:
    """A digest of a JSON value."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def fingerprint(settings: Any, files: Mapping[str, Signature]) -> str:
    """Identifies a dataset's contents, wherever and whenever it was built."""
    return digest_of([settings, {name: (s.size, s.digest) for name, s in files.items()}])
