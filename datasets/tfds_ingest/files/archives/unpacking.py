"""A slice of other bytes, and what they decompress to.

They stack to any depth, which is how an archive is read inside another.
"""

import bz2
import functools
import lzma
import sys
from collections.abc import Callable
from typing import Any

from zlib_ng import zlib_ng

from tfds_ingest.files.archives.entries import Damaged
from tfds_ingest.files.ranges import Range

BLOCK_BYTES = 1 << 18  # Small enough to stay in the processor's cache.
_GZIP, _BARE = 31, -15  # zlib's codes for a stream with gzip's header and checksum, and without.


class Slice:
    def __init__(self, whole: Range, offset: int, length: int) -> None:
        self._whole = whole
        self._offset = offset
        self._length = length

    def read_at(self, offset: int, count: int) -> bytes:
        count = min(count, self._length - offset)
        return self._whole.read_at(self._offset + offset, count) if count > 0 else b""


class Decompressed:
    """Quick to read forwards. A step back starts again from the first byte."""

    _block: bytes  # The latest output, which begins at `_start`.
    _start: int
    _consumed: int
    _decompressor: Any

    def __init__(self, packed: Range, codec: str) -> None:
        self._packed = packed
        self._codec = codec
        self._restart()

    def read_at(self, offset: int, count: int) -> bytes:
        if offset < self._start:
            self._restart()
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


class _Inflater:
    """zlib-ng, which is much quicker than zlib, with the interface of the other decompressors."""

    def __init__(self, kind: int) -> None:
        self.needs_input = True
        self._inner = zlib_ng.decompressobj(kind)

    def decompress(self, data: bytes, limit: int) -> bytes:
        block: bytes = self._inner.decompress(data or self._inner.unconsumed_tail, limit)
        self.needs_input = not self._inner.unconsumed_tail and len(block) < limit
        return block

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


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
    "gzip": lambda: _Inflater(_GZIP),
    "deflate": lambda: _Inflater(_BARE),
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
    packed = Slice(whole, offset, length)
    return Decompressed(packed, codec) if codec else packed
