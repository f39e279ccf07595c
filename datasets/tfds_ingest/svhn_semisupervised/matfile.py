"""Reads SVHN's MATLAB 5 files a block of images at a time.

SciPy reads the shapes and labels. It can only load a variable whole, which for the extra file is
1.6 GB and many seconds, so the pixels are streamed from the file here.
"""

import dataclasses
import functools
import struct
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders

IMAGE_SHAPE = (32, 32, 3)
BLOCK_ROWS = 1024

_IMAGE_BYTES = 32 * 32 * 3
_HEADER_BYTES = 128
_TAG_BYTES = 8
_UINT8, _COMPRESSED = 2, 15  # Types of a data element.
_READ_BYTES = 1 << 14


@dataclasses.dataclass(frozen=True)
class Pixels:
    """Where the images are in a file. MATLAB's column-major order keeps each one contiguous."""

    path: str
    version: str  # Tells two files apart that had this path at different times.
    count: int
    compressed: bool
    start: int  # The offset in the file of the array's element, or of its zlib stream.
    end: int
    skip: int  # The bytes of the element that come before the first pixel.


def read_index(path: str, version: str) -> tuple[Pixels, np.ndarray]:
    """Checks a file's structure without reading its images, and returns the digit of each row."""
    with folders.open_file(path) as file:
        order = _byte_order(file)
        elements = _elements(file, order, folders.stat(path).size)
        position, digits = _read_variables(file)
        kind, start, end = elements[position]
        compressed = kind == _COMPRESSED
        start += _TAG_BYTES if compressed else 0
        file.seek(start)
        head = file.read(min(_READ_BYTES, end - start))
    head = _inflate(zlib_ng.decompressobj(), head, 1024) if compressed else head
    skip = _pixel_offset(head, order, len(digits))
    return Pixels(path, version, len(digits), compressed, start, end, skip), digits


def read_block(pixels: Pixels, block: int, on_progress: Callable[[], None]) -> np.ndarray:
    """The images from row `block * BLOCK_ROWS` on, as uint8 [rows, 32, 32, 3]."""
    with folders.open_file(pixels.path) as file:
        if pixels.compressed:
            marks = _marks(pixels)
            for earlier in range(min(block, len(marks) - 1), block + 1):
                data, mark = _inflate_block(file, pixels, earlier, marks[earlier])
                marks.setdefault(earlier + 1, mark)
                on_progress()
        else:
            file.seek(pixels.start + pixels.skip + block * BLOCK_ROWS * _IMAGE_BYTES)
            data = file.read(_block_bytes(pixels, block))
    if len(data) != _block_bytes(pixels, block):
        raise BadInput("it is cut short or damaged: X holds fewer images than its shape says")
    return np.frombuffer(data, np.uint8).reshape(-1, 3, 32, 32).transpose(0, 3, 2, 1)


def _byte_order(file: IO[bytes]) -> str:
    header = file.read(_HEADER_BYTES)
    if header.startswith(b"MATLAB 7.3"):
        raise BadInput("it is a MATLAB 7.3 file; for these, take the cropped digits (format 2)")
    if order := {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(header[124:]):
        return order
    raise BadInput(f"it is cut short, or not a MATLAB 5 file (it starts with {header[:16]!r})")


def _elements(file: IO[bytes], order: str, size: int) -> list[tuple[int, int, int]]:
    """The type, start and end of each variable."""
    found, at = [], _HEADER_BYTES
    while at < size:
        file.seek(at)
        kind, length = struct.unpack(f"{order}II", file.read(_TAG_BYTES).ljust(_TAG_BYTES, b"\0"))
        if not length:
            raise BadInput(f"it is cut short or damaged at byte {at:,}")
        start, at = at, at + _TAG_BYTES + length
        found.append((kind, start, at))
    if at > size:
        raise BadInput(f"it is cut short: it has {size:,} bytes of at least {at:,}")
    return found


def _read_variables(file: IO[bytes]) -> tuple[int, np.ndarray]:
    """The position of X among the variables, and the digits."""
    import scipy.io

    try:
        file.seek(0)
        variables = scipy.io.whosmat(file)
        labels = scipy.io.loadmat(file, variable_names=["y"]).get("y")
    except Exception as error:  # SciPy raises half a dozen types for damaged files.
        raise BadInput(f"it is damaged ({error})") from error
    shapes = {name: shape for name, shape, _ in variables}
    count = np.size(labels)
    x_shapes = [(*IMAGE_SHAPE, count), *[IMAGE_SHAPE] * (count == 1)]  # MATLAB drops a last 1.
    y_shapes = [(count, 1), (1, count)]
    if not count or shapes.get("X") not in x_shapes or shapes.get("y") not in y_shapes:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "nothing"
        raise BadInput(f"it should hold X (32, 32, 3, N) and y (N, 1), but holds {found}")
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "iuf":
        raise BadInput("y should hold numbers from 1 to 10")
    labels = labels.ravel()
    if len(wrong := np.flatnonzero(~np.isin(labels, range(1, 11)))):
        raise BadInput(
            f"y should be 1 to 10, with 10 for zero, but row {wrong[0]} is {labels[wrong[0]]}"
        )
    return [name for name, *_ in variables].index("X"), (labels % 10).astype(np.uint8)


def _pixel_offset(head: bytes, order: str, count: int) -> int:
    """Steps over the array's tag, flags, dimensions and name, to its values."""
    at = _TAG_BYTES
    try:
        for _ in range(3):
            kind, length = struct.unpack_from(f"{order}II", head, at)
            # A part of up to four bytes is packed into its own tag.
            at += _TAG_BYTES if kind >> 16 else _TAG_BYTES + length + -length % 8
        values = struct.unpack_from(f"{order}II", head, at)
    except struct.error as error:
        raise BadInput("the header of X is damaged") from error
    if values != (_UINT8, count * _IMAGE_BYTES):
        raise BadInput("X should hold uint8 values, and holds another type")
    return at + _TAG_BYTES


class _Mark(NamedTuple):
    """A point from which a zlib stream can be resumed."""

    offset: int
    inflater: Any


@functools.lru_cache(maxsize=3)
def _marks(pixels: Pixels) -> dict[int, _Mark]:
    """The start of each block that this process has reached, at about 50 kB each.

    A zlib stream cannot be entered in the middle. With these, a worker passes over it only once,
    in whatever order it is given the blocks.
    """
    return {0: _Mark(pixels.start, zlib_ng.decompressobj())}


def _inflate_block(file: IO[bytes], pixels: Pixels, block: int, mark: _Mark) -> tuple[bytes, _Mark]:
    skip = 0 if block else pixels.skip
    is_last = (block + 1) * BLOCK_ROWS >= pixels.count
    # Asking for a byte too many runs into the checksum that ends the stream.
    missing = skip + _block_bytes(pixels, block) + is_last
    offset, inflater, parts = mark.offset, mark.inflater.copy(), []
    file.seek(offset)
    while missing and not inflater.eof:
        compressed = file.read(min(_READ_BYTES, pixels.end - offset))
        parts.append(_inflate(inflater, compressed, missing))
        if not compressed and not parts[-1]:
            break  # MATLAB leaves some streams without their proper end.
        offset += len(compressed) - len(inflater.unconsumed_tail)
        missing -= len(parts[-1])
    return b"".join(parts)[skip:], _Mark(offset, inflater)


def _inflate(inflater: Any, data: bytes, limit: int) -> bytes:
    try:
        return bytes(inflater.decompress(data, limit))
    except zlib_ng.error as error:  # type: ignore[misc]
        raise BadInput(f"its images are damaged ({error})") from error


def _block_bytes(pixels: Pixels, block: int) -> int:
    return min(BLOCK_ROWS, pixels.count - block * BLOCK_ROWS) * _IMAGE_BYTES
