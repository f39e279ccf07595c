"""Lists an archive, and the archives inside it, in one pass."""

import base64
import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import xxhash
from zlib_ng.zlib_ng import crc32

from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives import members, tar, unpacking, zip
from tfds_ingest.files.archives.entries import NOWHERE, Damaged, Entry, Refused
from tfds_ingest.files.archives.spool import Spool
from tfds_ingest.files.ranges import Range, is_local

MAX_DEPTH = 4
# Media hardly compresses, and logs by 5 to 30 times. Deflate can reach 1,000.
MAX_EXPANSION = 200
FREE_BYTES = 256 << 20  # An archive of any size may hold this much more.

_EXTENSIONS = (
    *(".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"),
    *(".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".tar.zstd"),
)


def is_archive(name: str) -> bool:
    """By the name alone, since a workbook or an .npz is a zip too."""
    return name.lower().endswith(_EXTENSIONS)


def stem(name: str) -> str:
    return next(name[: -len(end)] for end in _EXTENSIONS if name.lower().endswith(end))


Row = str  # What `members.pack` gives, in Base64. A list of its fields takes four times the memory.
Link = list[str]  # The target, alone.


class Listing(NamedTuple):
    """An archive's contents, as plain JSON values.

    Attributes:
      kind: "zip", "tar", or the compression of a compressed tar.
      files: By the names that the archive spells.
      inner: By offset, the Listing of each archive inside, or the error that opening it raises.
    """

    kind: str
    files: dict[str, Row | Link]
    inner: dict[str, Any]


def kind_of(head: bytes) -> str:
    """What kind of archive a file that begins so would be, or ""."""
    if tar.is_header(head) or head == bytes(tar.HEADER_BYTES):
        return "tar"
    # "MZ" starts a zip that unpacks itself when run.
    return "zip" if head.startswith((b"PK", b"MZ")) else unpacking.codec_of(head)


def list_archive(archive: members.Archive, spool: Spool, on_read: Callable[[int], None]) -> Listing:
    """Raises IngestError unless the archive is whole. `on_read` is told how far it has read."""
    lister = _Lister(archive, spool, on_read)
    with contextlib.closing(lister.file):
        try:
            return lister.list(lister.file, archive.stat.size, (), in_stream=False)
        except (Damaged, Refused) as problem:
            raise lister.error(problem, ()) from None


class _Lister:
    def __init__(
        self, archive: members.Archive, spool: Spool, on_read: Callable[[int], None]
    ) -> None:
        self.file = spool.open(*archive, on_read)
        self._archive = archive
        self._spool = spool
        self._allowance = FREE_BYTES + MAX_EXPANSION * archive.stat.size
        self._count = 0
        self._last = ""

    def list(self, data: Range, size: int, trail: tuple[str, ...], in_stream: bool) -> Listing:
        """`trail` names the inner archives that lead here."""
        if len(trail) >= MAX_DEPTH:
            raise Refused(f"is an archive more than {MAX_DEPTH} deep. Unpack the outer ones first.")
        head = data.read_at(0, tar.HEADER_BYTES)
        kind = kind_of(head)
        if not kind and (in_stream or not zip.is_last_piece(data, size)):
            start = f"begins with {head[:24]!r}" if head else "is empty"
            raise Damaged(f"it {start}, so it is neither a zip nor a tar")
        listing = Listing(kind or "zip", {}, {})
        if trail or listing.kind != "zip":  # This reads it all, and encoding will again.
            self.file.keep()
        with contextlib.closing(Spool(self._spool.folder)) as spare:
            if listing.kind == "zip":  # Its directory is at its end, which a stream reaches last.
                data = spare.add(data, size) if in_stream else data
                near = bool(trail) or is_local(self._archive.path)
                entries = zip.entries(data, size, self._charge, near=near)
            else:
                data = unpacking.part(data, 0, size, "" if kind == "tar" else kind)
                entries = tar.entries(data, self._charge)
                in_stream |= kind != "tar"
            for entry in entries:
                self._add(listing, entry, data, trail, in_stream)
        return listing

    def error(self, problem: Exception, trail: tuple[str, ...]) -> IngestError:
        if isinstance(problem, Refused):
            return IngestError(f"{' in '.join([*trail[::-1], self._archive.path])} {problem}")
        reason = f"in {'/'.join(trail)}, {problem}" if trail else str(problem)
        after = f", to its file number {self._count:,}, {self._last}" if self._count else ""
        return members.damaged(self._archive, reason, self.file.reached, after)

    def _add(
        self, listing: Listing, entry: Entry, data: Range, trail: tuple[str, ...], in_stream: bool
    ) -> None:
        self._count, self._last = self._count + 1, entry.name
        row: Row | Link
        if entry.link is not None:
            row = listing.files.get(entry.link, [NOWHERE]) if entry.is_hard_link else [entry.link]
        else:
            start, digest = self.file.reached, None
            if in_stream or is_archive(entry.name):
                digest = self._read(listing, entry, data, trail, in_stream)
            packed = self.file.reached - start if in_stream and not entry.codec else entry.length
            is_bomb = entry.size > max(FREE_BYTES, MAX_EXPANSION * packed)
            row = base64.b64encode(members.pack(*entry[1:6], digest, is_bomb)).decode()
        listing.files.pop(entry.name, None)  # Of two with one name, the later counts.
        listing.files[entry.name] = row

    def _read(
        self, listing: Listing, entry: Entry, data: Range, trail: tuple[str, ...], in_stream: bool
    ) -> str | None:
        """Lists a member if it is an archive. Returns its digest if it has to be read anyway."""
        contents = members.contents(data, entry)
        tap = _Tap(contents, entry) if in_stream or entry.codec else None
        if is_archive(entry.name):
            trail = (*trail, entry.name)
            try:
                inner: Any = self.list(tap or contents, entry.size, trail, bool(tap))
            except (Damaged, Refused) as problem:
                if self._allowance < 0 or (tap and tap.has_failed):
                    raise
                # It may never be opened, and then it does not matter.
                inner = str(self.error(problem, trail))
            listing.inner[str(entry.offset)] = inner
        return tap.finish() if tap else None

    def _charge(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise Refused(
                f"expands to over {MAX_EXPANSION} times its size, which real data does not. "
                "If you trust it, unpack it first."
            )


class _Tap:
    """A member that is read forwards once, and digested on the way. Its head can be read again."""

    def __init__(self, data: Range, entry: Entry) -> None:
        self.has_failed = False
        self._data = data
        self._entry = entry
        self._state = xxhash.xxh3_128()
        self._done = self._crc = 0
        self._head: bytes | None = None

    def read_at(self, offset: int, count: int) -> bytes:
        if self._head is None:
            self._head = self._take(tar.HEADER_BYTES)
        head = self._head[offset : offset + count]
        self._skip_to(offset)
        return head + self._take(count - len(head))

    def finish(self) -> str:
        self._skip_to(self._entry.size)
        if self._entry.crc not in (None, self._crc):
            raise Damaged(f"the checksum of {self._entry.name} is wrong")
        return self._state.hexdigest()

    def _skip_to(self, offset: int) -> None:
        while self._done < offset and self._take(min(offset - self._done, unpacking.BLOCK_BYTES)):
            pass

    def _take(self, count: int) -> bytes:
        count = min(count, self._entry.size - self._done)
        if count <= 0:
            return b""
        self.has_failed = True  # Unless this returns.
        block = self._data.read_at(self._done, count)
        if len(block) < count:
            raise Damaged(f"it ends in the middle of {self._entry.name}")
        self.has_failed = False
        self._state.update(block)
        if self._entry.crc is not None:
            self._crc = crc32(block, self._crc)
        self._done += count
        return block
