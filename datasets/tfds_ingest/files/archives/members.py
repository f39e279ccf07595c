"""Where a file lies in an archive or a bucket, and how to get its bytes."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

import xxhash
from zlib_ng import zlib_ng

from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives import unpacking, zip
from tfds_ingest.files.archives.entries import Damaged, Entry
from tfds_ingest.files.archives.spool import KeptFile, Spool
from tfds_ingest.files.ranges import AsFile, Range, is_local
from tfds_ingest.files.stats import Stat

_BLOCK_BYTES = 1 << 20
_ZIP_HEADER_BYTES = 512  # Enough for most. A longer one may cost another request.
_CODECS = ("", "deflate", "bzip2", "lzma", "zstd", "xz")
_NO_DIGEST = bytes(16)
ROW = struct.Struct("<qqBqq16s?")


class Archive(NamedTuple):
    path: str
    stat: Stat


class Member(NamedTuple):
    """`length` bytes at `offset` of `within`, which `codec`, if any, turns into `size` bytes.

    The decompressed whole of a tar.gz is a member too, of unknown size, and so is an inner archive.
    An object in a bucket is the one member of itself.

    Attributes:
      crc: A zip's checksum of the contents. With one, `offset` is that of the header before them.
      digest: Of the contents, if listing the archive meant reading them.
      is_bomb: Whether it is large, and expands more than real data does.
    """

    within: "Member | Archive"
    offset: int
    length: int
    codec: str
    size: int
    crc: int | None = None
    digest: str | None = None
    is_bomb: bool = False

    @property
    def archive(self) -> Archive:
        return self.within.archive if isinstance(self.within, Member) else self.within

    @property
    def is_object(self) -> bool:
        return isinstance(self.within, Archive) and self.length == self.within.stat.size

    @property
    def stat(self) -> Stat:
        """The time stands for the archive's state: packers round or fake a member's own time."""
        size, mtime_ns = self.archive.stat
        return Stat(self.size, mtime_ns if self.is_object else mtime_ns and mtime_ns + size)

    @property
    def stream(self) -> "Member | None":
        """The compressed whole that must be read from its start to reach this member, if any."""
        within = self.within
        if isinstance(within, Archive):
            return None
        return within.stream or (within if within.codec else None)

    @property
    def is_far(self) -> bool:
        """Whether to fetch it ahead for a worker, which could not get it quickly by itself."""
        return not self.is_bomb and bool(self.stream or not is_local(self.archive.path))

    @property
    def position(self) -> tuple[int, ...]:
        """Sorts the members of an archive into the order in which they lie."""
        outer = self.within.position if isinstance(self.within, Member) else ()
        return (*outer, self.offset)

    @property
    def extent(self) -> tuple[int, int]:
        """About where it starts and stops in its file, if it is in no stream."""
        start = sum(self.position)
        return start, start + self.length + (0 if self.crc is None else _ZIP_HEADER_BYTES)


def of_object(url: str, stat: Stat) -> Member:
    return Member(Archive(url, stat), 0, stat.size, "", stat.size)


def pack(*fields: Any) -> bytes:
    """The fields of a Member after `within`, as a `ROW`."""
    offset, length, codec, size, crc, digest, is_bomb = fields
    crc, digest = -1 if crc is None else crc, bytes.fromhex(digest or "")
    return ROW.pack(offset, length, _CODECS.index(codec), size, crc, digest, is_bomb)


def unpack(within: Member | Archive, row: bytes) -> Member:
    offset, length, codec, size, crc, digest, is_bomb = ROW.unpack(row)
    crc, digest = None if crc < 0 else crc, None if digest == _NO_DIGEST else digest.hex()
    return Member(within, offset, length, _CODECS[codec], size, crc, digest, is_bomb)


def contents(within: Range, member: Member | Entry) -> Range:
    offset = member.offset if member.crc is None else zip.contents_offset(within, member.offset)
    return unpacking.part(within, offset, member.length, member.codec)


class Reader:
    """Reads members. It keeps its place, so those of a stream, taken in order, cost one pass."""

    def __init__(
        self, spool: Spool | None = None, on_read: Callable[[int], None] | None = None
    ) -> None:
        self._spool = spool or Spool()
        self._on_read = on_read
        self._file: KeptFile | None = None
        self._opened: list[tuple[Member | Archive, Range]] = []  # From the outside in.

    def blocks(self, name: str, member: Member, last: Member | None = None) -> Iterator[bytes]:
        """The contents, which are checked as the last block is given.

        `last` is the last member of the same file that is about to be read.
        """
        done = crc = 0
        state = xxhash.xxh3_128() if member.digest else None
        try:
            within = self._enter(member.within)
            assert self._file
            if not is_local(member.archive.path):
                stop = member.archive.stat.size if member.stream else (last or member).extent[1]
                self._file.expect(stop)
            data = contents(within, member)
            while done < member.size:
                if not (block := data.read_at(done, min(member.size - done, _BLOCK_BYTES))):
                    raise Damaged("it ends too soon")
                done += len(block)
                if state:
                    state.update(block)
                elif member.crc is not None:
                    crc = zlib_ng.crc32(block, crc)
                yield block
            if state.hexdigest() != member.digest if state else crc != (member.crc or 0):
                raise Damaged("its checksum is wrong")
        except Damaged as damage:
            reached = self._file.reached if self._file else 0
            self.close()
            raise damaged(member.archive, f"in {name}, {damage}", reached) from None

    def open(self, name: str, member: Member) -> IO[bytes]:
        """A member as a file, whose closing closes this reader."""
        try:
            data = contents(self._enter(member.within), member)
        except Damaged as damage:
            raise damaged(member.archive, f"in {name}, {damage}", member.offset) from None
        return io.BufferedReader(AsFile(data, member.size, self.close), 1 << 16)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._opened = None, []

    def _enter(self, container: Member | Archive) -> Range:
        for depth, (opened, data) in enumerate(self._opened):
            if opened == container:
                del self._opened[depth + 1 :]
                return data
        if isinstance(container, Archive):
            self.close()
            data = self._file = self._spool.open(*container, self._on_read)
        else:
            data = contents(self._enter(container.within), container)
        self._opened.append((container, data))
        return data


def in_order(named: Iterable[tuple[str, Member]]) -> list[tuple[Member, list[str]]]:
    """Members as they lie, each with its names.

    Links give a member several names, and to read it for each would start a stream again.
    """
    names: dict[Member, list[str]] = {}
    for name, member in named:
        names.setdefault(member, []).append(name)
    return sorted(names.items(), key=lambda pair: (pair[0].archive.path, pair[0].position))


def damaged(archive: Archive, reason: str, reached: int, after: str = "") -> IngestError:
    return IngestError(
        f"{archive.path} is cut short or damaged: {reason}. It was read as far as byte "
        f"{reached:,} of {archive.stat.size:,}{after}. Download or copy it again."
    )
