"""Encodes many small RGB images as PNG.

At 32x32, Pillow spends most of its time setting up. Filtering a batch at once is several times
quicker, for files of about the same size.
"""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PAETH = 4
_BATCH = 32  # Keeps the filter's arrays in the CPU's cache.


def encode_pngs(images: np.ndarray) -> Iterator[bytes]:
    """Yields a PNG file for each image of a uint8 [n, height, width, 3] array."""
    height, width = images.shape[1:3]
    head = _SIGNATURE + _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    tail = _chunk(b"IEND", b"")
    for start in range(0, len(images), _BATCH):
        for lines in _filtered(images[start : start + _BATCH]):
            # What is left of a photo after filtering has few repeats worth a search.
            deflater = zlib.compressobj(1, wbits=12, memLevel=6, strategy=zlib.Z_HUFFMAN_ONLY)
            yield head + _chunk(b"IDAT", deflater.compress(lines) + deflater.flush()) + tail


def _filtered(images: np.ndarray) -> np.ndarray:
    """Each scanline as its filter type, then its differences from the Paeth prediction."""
    count, height, width, _ = images.shape
    padded = np.zeros((count, height + 1, 3 * (width + 1)), np.int16)
    padded[:, 1:, 3:] = images.reshape(count, height, -1)
    left, above, corner = padded[:, 1:, :-3], padded[:, :-1, 3:], padded[:, :-1, :-3]
    down, across = left - corner, above - corner
    to_left, to_above, to_corner = np.abs(across), np.abs(down), np.abs(down + across)
    is_left = (to_left <= to_above) & (to_left <= to_corner)
    is_above = ~is_left & (to_above <= to_corner)
    lines = np.full((count, height, 1 + 3 * width), _PAETH, np.uint8)
    # Multiplying by a mask is much quicker than np.where, whose branches are unpredictable here.
    lines[:, :, 1:] = padded[:, 1:, 3:] - (corner + is_left * down + is_above * across)
    return lines


def _chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
