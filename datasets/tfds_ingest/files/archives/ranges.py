"""Bytes that are read by position: a file, a window on other bytes, or what they decompress to.

They stack to any depth, which is how an archive is read inside another.
"""

import bz2
import functools
import io
import lzma
import os
import sys
from collections.abc import Callable
from typing import IO, Any, Protocol

import deflate

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.archives import gzip

BLOCK_BYTES = 1 << 18  # Small enough to stay in the processor's cache.


class Damaged(Exception):
    """The bytes are not what the format promises. Whoever knows the archive's name adds it."""


class Range(Protocol):
    def read_at(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end."""


class File:
    """
    Attributes:
      reached: Where the last read ended.
    """

    def __init__(
        self, path: str, on_read: Callable[[int], None] | None = None, file: IO[bytes] | None = None
    ) -> None:
        self.reached = 0
        self._path = path
        self._on_read = on_read
        self._is_local = folders.is_local(path)
        try:
            self._file = file or folders.open_file(path)
        except OSError as error:
            raise self._unreadable(error) from error

    def read_at(self, offset: int, count: int) -> bytes:
        try:
            if self._is_local:
                data = os.pread(self._file.fileno(), count, offset)
            else:
                self._file.seek(offset)
                data = self._file.read(count)
        except OSError as error:
            raise self._unreadable(error) from error
        self.reached = offset + len(data)
        if self._on_read:
            self._on_read(self.reached)
        return data

    def close(self) -> None:
        self._file.close()

    def _unreadable(self, error: OSError) -> IngestError:
        # Not an OSError, which would pass for one bad input among many.
        return IngestError(
            f"Cannot read {self._path}: {error.strerror or error}. Restore it or make it readable."
        )


class Window:
    def __init__(self, whole: Range, offset: int, length: int) -> None:
        self._whole = whole
        self._offset = offset
        self._length = length

    def read_at(self, offset: int, count: int) -> bytes:
        count = min(count, self._length - offset)
        return self._whole.read_at(self._offset + offset, count) if count > 0 else b""


class Decompressed:
    """Quick to read forwards. A step back starts again from the first byte, or from a mark."""

    _block: bytes  # The latest output, which begins at `_start`.
    _start: int
    _consumed: int
    _decompressor: Any

    def __init__(
        self, packed: Range, codec: str, marks: gzip.Marks | None = None, *, adds: bool = False
    ) -> None:
        """With `adds`, it replaces the marks with its own. Only gzip has any."""
        self._packed = packed
        self._codec = codec
        self._marks = marks if codec == "gzip" else None
        self._adds = adds
        if self._marks and adds:
            self._marks.clear()
        self._restart()

    def read_at(self, offset: int, count: int) -> bytes:
        if offset < self._start:
            self._restart()
        if self._marks and offset > (end := self._start + len(self._block)):
            mark = self._marks.before(offset)
            if mark and mark.start > end:
                self._start, self._consumed, self._block = mark.start, mark.consumed, b""
                self._decompressor = mark.inflater.copy()
        parts: list[memoryview] = []
        while True:
            at = offset - self._start
            if at + count <= len(self._block):
                if not parts:
                    return self._block[at : at + count]
                parts.append(memoryview(self._block)[at : at + count])
                break
            if at < len(self._block):
                parts.append(rest := memoryview(self._block)[at:])
                offset, count = offset + len(rest), count - len(rest)
            self._start += len(self._block)
            if self._marks and self._adds:
                self._marks.offer(self._start, self._consumed, self._decompressor)
            self._block = self._next_block()
            if not self._block:
                break
        return b"".join(parts)

    def _restart(self) -> None:
        self._decompressor = _DECOMPRESSORS[self._codec]()
        self._consumed = self._start = 0
        self._block = b""

    def _next_block(self) -> bytes:
        while True:
            data = b""
            if self._decompressor.eof:  # Parallel compressors write many streams, end to end.
                data = self._decompressor.unused_data.lstrip(b"\0")
                while not data:
                    if not (data := self._more()):
                        return b""
                    data = data.lstrip(b"\0")
                self._decompressor = _DECOMPRESSORS[self._codec]()
            is_dry = not data and self._decompressor.needs_input and not (data := self._more())
            try:
                block: bytes = self._decompressor.decompress(data, BLOCK_BYTES)
            except MemoryError:
                raise
            except Exception as error:  # Each library has a class of its own.
                raise Damaged(f"its {self._codec} data is corrupt ({error})") from error
            if block:
                return block
            if is_dry and not self._decompressor.eof:
                raise Damaged(f"its {self._codec} data ends too soon")

    def _more(self) -> bytes:
        data = self._packed.read_at(self._consumed, BLOCK_BYTES)
        self._consumed += len(data)
        return data


class _ZipLzma:
    """Zip gives LZMA a header of its own. This swaps it for that of an .lzma file."""

    def __init__(self) -> None:
        self._inner = lzma.LZMADecompressor(lzma.FORMAT_ALONE)
        self._has_begun = False

    def decompress(self, data: bytes, limit: int) -> bytes:
        if not self._has_begun:
            data, self._has_begun = data[4:9] + b"\xff" * 8 + data[9:], True
        return self._inner.decompress(data, limit)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


@functools.cache
def zstd() -> Any:
    """The module, wherever this Python has it."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def _zstd() -> Any:
    # `zstd --long` makes windows larger than the default allows.
    return zstd().ZstdDecompressor(options={zstd().DecompressionParameter.window_log_max: 31})


_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: gzip.new_inflater(gzip.GZIP),
    "deflate": lambda: gzip.new_inflater(gzip.BARE),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "lzma": _ZipLzma,
    "zstd": _zstd,
}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # pzstd begins with a frame that readers skip.
}


def codec_of(head: bytes) -> str:
    """The compression of a file that begins so, or ""."""
    return next((codec for magic, codec in _MAGIC.items() if head.startswith(magic)), "")


def part(whole: Range, offset: int, length: int, codec: str) -> Range:
    window = Window(whole, offset, length)
    return Decompressed(window, codec) if codec else window


def inflate(packed: bytes, size: int) -> bytes:
    """Deflate data of a known size. libdeflate cannot stream, but is the quickest on photos."""
    try:
        return bytes(deflate.deflate_decompress(packed, size))
    except deflate.DeflateError as error:
        raise Damaged("its deflate data is corrupt") from error


class AsFile(io.RawIOBase):
    """A range as a seekable file."""

    def __init__(self, data: Range, size: int, on_close: Callable[[], None] = lambda: None) -> None:
        self._data = data
        self._size = size
        self._on_close = on_close
        self._position = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        data = self._data.read_at(self._position, count) if count > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(22, "Cannot seek before the start")
        self._position = position
        return position

    def close(self) -> None:
        self._on_close()
        super().close()
