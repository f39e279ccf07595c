"""Where a file lies in an archive, and how to get its bytes."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

import xxhash
from zlib_ng import zlib_ng

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.archives import gzip, ranges

_BLOCK_BYTES = 1 << 20
_WHOLE_BYTES = 32 << 20  # The most memory to spend on inflating a zip's member in one piece.


class Archive(NamedTuple):
    path: str
    stat: folders.Stat

    @property
    def marks(self) -> gzip.Marks:
        return gzip.marks_of(self, self.stat.size)


class Member(NamedTuple):
    """`length` bytes at `offset` of `within`, which `codec`, if any, turns into `size` bytes.

    The decompressed whole of a tar.gz is a member too, of unknown size, and so is an inner archive.

    Attributes:
      crc: A zip's checksum of the contents.
      digest: Of the contents, if listing the archive meant reading them.
    """

    within: "Member | Archive"
    offset: int
    length: int
    codec: str
    size: int
    crc: int | None = None
    digest: str | None = None

    @property
    def archive(self) -> Archive:
        return self.within.archive if isinstance(self.within, Member) else self.within

    @property
    def stat(self) -> folders.Stat:
        """The time stands for the archive's state: packers round or fake a member's own time."""
        size, mtime_ns = self.archive.stat
        return folders.Stat(self.size, mtime_ns and mtime_ns + size)

    @property
    def stream(self) -> "Member | None":
        """The compressed whole that must be read from its start to reach this member, if any."""
        within = self.within
        if isinstance(within, Archive):
            return None
        return within.stream or (within if within.codec else None)

    @property
    def stretch(self) -> "tuple[Member | None, int]":
        """Its stream, and the last place before it at which this process can enter that."""
        stream = self.stream
        if stream and stream.codec == "gzip" and isinstance(stream.within, Archive):
            mark = stream.within.marks.before(self.position[1])
            return stream, mark.start if mark else 0
        return stream, 0

    @property
    def position(self) -> tuple[int, ...]:
        """Sorts the members of an archive into the order in which they lie."""
        outer = self.within.position if isinstance(self.within, Member) else ()
        return (*outer, self.offset)


class Reader:
    """Reads members. It keeps its place, so those of a stream, taken in order, cost one pass."""

    def __init__(self, on_read: Callable[[int], None] | None = None) -> None:
        self._on_read = on_read
        self._file: ranges.File | None = None
        self._opened: list[tuple[Member | Archive, ranges.Range]] = []  # From the outside in.

    def blocks(self, name: str, member: Member) -> Iterator[bytes]:
        """The contents, which are checked as the last block is given."""
        done = crc = 0
        state = xxhash.xxh3_128() if member.digest else None
        try:
            for block in self._unchecked(member):
                done += len(block)
                if state:
                    state.update(block)
                elif member.crc is not None:
                    crc = zlib_ng.crc32(block, crc)
                yield block
            if done < member.size:
                raise ranges.Damaged("it ends too soon")
            if state.hexdigest() != member.digest if state else crc != (member.crc or 0):
                raise ranges.Damaged("its checksum is wrong")
        except ranges.Damaged as damage:
            path, stat = member.archive
            reached = self._file.reached if self._file else 0
            self.close()
            if folders.stat(path) != stat:
                raise IngestError(f"{path} changed while it was read. Run this again.") from None
            raise damaged(member.archive, f"in {name}, {damage}", reached) from None

    def open(self, member: Member) -> IO[bytes]:
        """A member as a file, whose closing closes this reader."""
        raw = ranges.AsFile(self._contents(member), member.size, self.close)
        return io.BufferedReader(raw, 1 << 16)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._opened = None, []

    def _unchecked(self, member: Member) -> Iterator[bytes]:
        if member.codec == "deflate" and member.size and member.length + member.size < _WHOLE_BYTES:
            packed = self._enter(member.within).read_at(member.offset, member.length)
            yield ranges.inflate(packed, member.size)
            return
        data, done = self._contents(member), 0
        while done < member.size and (
            block := data.read_at(done, min(member.size - done, _BLOCK_BYTES))
        ):
            done += len(block)
            yield block

    def _contents(self, member: Member) -> ranges.Range:
        return ranges.part(self._enter(member.within), member.offset, member.length, member.codec)

    def _enter(self, container: Member | Archive) -> ranges.Range:
        for depth, (opened, data) in enumerate(self._opened):
            if opened == container:
                del self._opened[depth + 1 :]
                return data
        if isinstance(container, Archive):
            self.close()
            data = self._file = ranges.File(container.path, self._on_read)
        elif container.codec == "gzip" and isinstance(archive := container.within, Archive):
            data = ranges.Decompressed(self._enter(archive), container.codec, archive.marks)
        else:
            data = self._contents(container)
        self._opened.append((container, data))
        return data


def in_order(named: Iterable[tuple[str, Member]]) -> list[tuple[Member, list[str]]]:
    """The members of an archive as they lie, each with its names.

    Links give a member several names, and to read it for each would start a stream again.
    """
    names: dict[Member, list[str]] = {}
    for name, member in named:
        names.setdefault(member, []).append(name)
    return sorted(names.items(), key=lambda pair: pair[0].position)


def damaged(archive: Archive, reason: str, reached: int, after: str = "") -> IngestError:
    return IngestError(
        f"{archive.path} is cut short or damaged: {reason}. It was read as far as byte "
        f"{reached:,} of {archive.stat.size:,}{after}. Download or copy it again."
    )
