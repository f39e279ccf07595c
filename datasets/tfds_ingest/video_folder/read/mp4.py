"""Reads the table of contents of a stored MP4: where each frame lies, and when it is shown.

FFmpeg gives a frame's time only by reading its packet, and reading them all would add a fifth to
the cost of a clip. The boxes are those of ISO/IEC 14496-12, as far as our own files use them.
"""

import dataclasses
import struct
from collections.abc import Iterator

import numpy as np

# From the start of a sample description to its width, and to the boxes inside it.
_TO_WIDTH, _TO_BOXES = 24, 78


@dataclasses.dataclass(frozen=True)
class Index:
    """A sample is one frame's bytes. Samples are in the order of decoding, which is not of showing.

    Attributes:
      setup: The decoder's parameters, from the avcC box.
      offsets, sizes: Where each sample lies in the file.
      keys: The samples from which decoding can start, ascending.
      samples: The sample of each frame.
      times: The seconds of each frame, from 0.
      duration: When the last frame ends.
    """

    height: int
    width: int
    setup: bytes
    offsets: np.ndarray
    sizes: np.ndarray
    keys: np.ndarray
    samples: np.ndarray
    times: np.ndarray
    duration: float


def read_index(data: bytes) -> Index:
    """Raises ValueError for anything but a whole MP4 with H.264 in it."""
    try:
        tracks = (
            box for kind, box in _boxes(_inside(memoryview(data))[b"moov"]) if kind == b"trak"
        )
        for track in tracks:
            media = _inside(_inside(track)[b"mdia"])
            if media[b"hdlr"][8:12] == b"vide":
                return _index(media, len(data))
    except KeyError as error:
        raise ValueError(f"the MP4 has no {error.args[0].decode()} box") from None
    except (struct.error, IndexError):
        raise ValueError("the MP4's index is damaged") from None
    raise ValueError("the MP4 has no video track")


def _index(media: dict[bytes, memoryview], file_size: int) -> Index:
    header = media[b"mdhd"]
    (ticks_a_second,) = struct.unpack_from(">I", header, 20 if header[0] else 12)
    tables = _inside(_inside(media[b"minf"])[b"stbl"])
    description = _inside(tables[b"stsd"][8:])[b"avc1"]
    width, height = struct.unpack_from(">HH", description, _TO_WIDTH)

    one_size, count = struct.unpack_from(">II", tables[b"stsz"], 4)
    if not (0 < count < file_size and ticks_a_second and width and height):
        raise ValueError("the MP4's index is damaged")
    sizes = np.full(count, one_size) if one_size else _rows(tables[b"stsz"][4:], 1)[:, 0]
    offsets = _offsets(tables, sizes)
    if (offsets + sizes).max() > file_size or sizes.min() < 5:
        raise ValueError("the MP4 is cut short")
    keys = _rows(tables[b"stss"], 1)[:, 0] - 1 if b"stss" in tables else np.arange(count)
    if keys[0] != 0:
        raise ValueError("the MP4 does not start with a key frame")

    lengths = _runs(_rows(tables[b"stts"], 2), count)
    shown = np.cumsum(lengths) - lengths
    if b"ctts" in tables:
        shown += _runs(_rows(tables[b"ctts"], 2, ">i4"), count)
    samples = np.argsort(shown, kind="stable")
    times = (shown[samples] - shown.min()) / ticks_a_second
    duration = times[-1] + lengths[-1] / ticks_a_second
    setup = bytes(_inside(description[_TO_BOXES:])[b"avcC"])
    return Index(height, width, setup, offsets, sizes, keys, samples, times, duration)


def _offsets(tables: dict[bytes, memoryview], sizes: np.ndarray) -> np.ndarray:
    """Samples lie end to end in chunks, and sound may lie between the chunks."""
    chunks = _rows(tables[b"co64"], 1, ">i8") if b"co64" in tables else _rows(tables[b"stco"], 1)
    firsts, lengths, _ = _rows(tables[b"stsc"], 3).T
    lengths = _expand(np.diff(firsts, append=len(chunks) + 1), lengths, len(chunks))
    starts = np.cumsum(sizes) - sizes
    shifts = chunks[:, 0] - starts[np.cumsum(lengths) - lengths]
    return np.asarray(starts + _expand(lengths, shifts, len(sizes)))


def _runs(rows: np.ndarray, count: int) -> np.ndarray:
    """A value for each sample, from rows of a number of samples and the value that they share."""
    return _expand(rows[:, 0], rows[:, 1], count)


def _expand(repeats: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if repeats.sum() != count or repeats.min() < 0:
        raise ValueError("the MP4's tables disagree")
    return np.repeat(values, repeats)


def _rows(table: memoryview, columns: int, dtype: str = ">u4") -> np.ndarray:
    (count,) = struct.unpack_from(">I", table, 4)
    return np.frombuffer(table, dtype, count * columns, 8).astype(np.int64).reshape(count, columns)


def _inside(box: memoryview) -> dict[bytes, memoryview]:
    return dict(_boxes(box))


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        if size == 1:
            (size,) = struct.unpack_from(">Q", data, start)
            start += 8
        if not start <= at + size <= len(data):
            raise ValueError("it is cut short, or is not an MP4")
        yield kind, data[start : at + size]
        at += size
