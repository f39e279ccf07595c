"""Lists an archive, and the archives inside it, in one pass."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import xxhash
from zlib_ng.zlib_ng import crc32

from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives import members, ranges, tar, zip
from tfds_ingest.files.archives.entries import NOWHERE, Entry, Refused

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


def is_compressed_tar(name: str) -> bool:
    return is_archive(name) and not name.lower().endswith((".zip", ".tar"))


def stem(name: str) -> str:
    return next(name[: -len(end)] for end in _EXTENSIONS if name.lower().endswith(end))


class Listing(NamedTuple):
    """An archive's contents, as plain JSON values.

    Attributes:
      codec: The compression of the whole, if it is a compressed tar.
      files: By name, the fields of a Member after `within`, or the target of a link.
      inner: By offset, the Listing of each archive inside, or the error that opening it raises.
      warnings: Each goes on from the archive's name.
    """

    codec: str
    files: dict[str, Any]
    inner: dict[str, Any]
    warnings: list[str]


def list_archive(
    archive: members.Archive, spare_folder: str | None, on_read: Callable[[int], None]
) -> Listing:
    """Raises IngestError unless the archive is whole. `on_read` is told how far it has read."""
    with contextlib.closing(ranges.File(archive.path, on_read)) as file:
        lister = _Lister(archive, file, spare_folder)
        try:
            return lister.list(file, archive.stat.size, (), in_stream=False)
        except (ranges.Damaged, Refused) as problem:
            raise lister.error(problem, ()) from None


def list_head(archive: members.Archive, limit: int) -> tuple[Listing, int]:
    """The files that lie whole in the first `limit` bytes, and how many bytes they take."""

    def on_read(position: int) -> None:
        if position > limit:
            raise _FarEnough

    with contextlib.closing(ranges.File(archive.path, on_read)) as file:
        lister = _Lister(archive, file, None)
        with contextlib.suppress(_FarEnough, ranges.Damaged, Refused):
            lister.list(file, archive.stat.size, (), in_stream=False)
        return lister.so_far


class _FarEnough(Exception):
    """Ends the listing of a head."""


class _Lister:
    def __init__(self, archive: members.Archive, file: ranges.File, spare: str | None) -> None:
        self._archive = archive
        self._file = file
        self._spare_folder = spare
        self._allowance = FREE_BYTES + MAX_EXPANSION * archive.stat.size
        self._count = 0
        self.so_far = Listing("", {}, {}, []), 0  # And where its last file ends in the archive.
        self._last = ""

    def list(
        self, data: ranges.Range, size: int, trail: tuple[str, ...], in_stream: bool
    ) -> Listing:
        """`trail` names the inner archives that lead here."""
        if len(trail) >= MAX_DEPTH:
            raise Refused(f"is an archive more than {MAX_DEPTH} deep. Unpack the outer ones first.")
        head = data.read_at(0, tar.HEADER_BYTES)
        is_tar = tar.is_header(head) or head == bytes(tar.HEADER_BYTES)
        listing = Listing("" if is_tar else ranges.codec_of(head), {}, {}, [])
        with contextlib.ExitStack() as stack:
            if is_tar or listing.codec:
                data = ranges.Window(data, 0, size)
                if listing.codec:
                    marks = None if trail else self._archive.marks
                    data = ranges.Decompressed(data, listing.codec, marks, adds=True)
                entries = tar.entries(data, self._charge)
            # "MZ" starts a zip that unpacks itself when run. A piece of one starts with anything.
            elif head.startswith((b"PK", b"MZ")) or (
                not in_stream and zip.is_last_piece(data, size)
            ):
                data = stack.enter_context(self._copied(data)) if in_stream else data
                entries = zip.entries(data, size, self._charge, listing.warnings.append)
            else:
                start = f"begins with {head[:24]!r}" if head else "is empty"
                raise ranges.Damaged(f"it {start}, so it is neither a zip nor a tar")
            for entry in entries:
                self._add(listing, entry, data, trail, in_stream or bool(listing.codec))
                if not trail:
                    self.so_far = listing, self._file.reached
        return listing

    def error(self, problem: Exception, trail: tuple[str, ...]) -> IngestError:
        if isinstance(problem, Refused):
            return IngestError(f"{' in '.join([*trail[::-1], self._archive.path])} {problem}")
        reason = f"in {'/'.join(trail)}, {problem}" if trail else str(problem)
        after = f", to its file number {self._count:,}, {self._last}" if self._count else ""
        return members.damaged(self._archive, reason, self._file.reached, after)

    def _add(
        self,
        listing: Listing,
        entry: Entry,
        data: ranges.Range,
        trail: tuple[str, ...],
        in_stream: bool,
    ) -> None:
        self._count, self._last = self._count + 1, entry.name
        if entry.link is not None:
            row = listing.files.get(entry.link, NOWHERE) if entry.is_hard_link else entry.link
        else:
            row = [*entry[1:6], None]
            if in_stream or is_archive(entry.name):
                row[-1] = self._read(listing, entry, data, trail, in_stream)
        listing.files.pop(entry.name, None)  # Of two with one name, the later counts.
        listing.files[entry.name] = row

    def _read(
        self,
        listing: Listing,
        entry: Entry,
        data: ranges.Range,
        trail: tuple[str, ...],
        in_stream: bool,
    ) -> str | None:
        """Lists a member if it is an archive. Returns its digest if it has to be read anyway."""
        contents = ranges.part(data, entry.offset, entry.length, entry.codec)
        tap = _Tap(contents, entry) if in_stream or entry.codec else None
        if is_archive(entry.name):
            trail = (*trail, entry.name)
            try:
                inner: Any = self.list(tap or contents, entry.size, trail, bool(tap))
            except (ranges.Damaged, Refused) as problem:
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

    @contextlib.contextmanager
    def _copied(self, data: ranges.Range) -> Iterator[ranges.Range]:
        """A zip's directory is at its end, so one in a stream goes to a file that has no name."""
        with tempfile.TemporaryFile(dir=self._spare_folder) as file:
            while block := data.read_at(file.tell(), ranges.BLOCK_BYTES):
                file.write(block)
            file.flush()
            yield ranges.File(tempfile.gettempdir(), file=file)


class _Tap:
    """A member that is read forwards once, and digested on the way. Its head can be read again."""

    def __init__(self, data: ranges.Range, entry: Entry) -> None:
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
            raise ranges.Damaged(f"the checksum of {self._entry.name} is wrong")
        return self._state.hexdigest()

    def _skip_to(self, offset: int) -> None:
        while self._done < offset and self._take(min(offset - self._done, ranges.BLOCK_BYTES)):
            pass

    def _take(self, count: int) -> bytes:
        count = min(count, self._entry.size - self._done)
        if count <= 0:
            return b""
        self.has_failed = True  # Unless this returns.
        block = self._data.read_at(self._done, count)
        if len(block) < count:
            raise ranges.Damaged(f"it ends in the middle of {self._entry.name}")
        self.has_failed = False
        self._state.update(block)
        if self._entry.crc is not None:
            self._crc = crc32(block, self._crc)
        self._done += count
        return block
