"""Checks JPEG files at a fraction of the cost of decoding them, and strips their metadata."""

import math
import re
from typing import Literal, NamedTuple

import simplejpeg
from PIL import Image

from tfds_ingest.errors import BadInput

# libjpeg paints over these in grey or noise, and Pillow does not pass its warning on.
_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST|progression", re.IGNORECASE)
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-79])")
# Cameras and editors write these into files that every reader decodes properly.
_QUIRK = re.compile(r"extraneous bytes|JFIF revision|Invalid SOS|Adobe color")
# Any marker but those of scans, their restarts and their tables.
_AFTER_SCANS = re.compile(rb"\xff[^\x00\xff\xd0-\xd7\xc4\xda\xdd]")
# A marker that starts a segment or ends the picture: not padding, a restart or an escaped byte.
_MARKER = re.compile(rb"\xff[^\x00\x01\xff\xd0-\xd8]")
_START_OF_SCAN, _END, _COMMENT = 0xDA, 0xD9, 0xFE
_JFIF, _EXIF, _PROFILE, _ADOBE = 0xE0, 0xE1, 0xE2, 0xEE


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    has_metadata: bool  # EXIF or XMP, which can hold an orientation, or a colour profile.
    end: int


def is_jpeg(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8\xff")


def read_header(data: bytes) -> Header | None:
    """None unless this is an 8-bit Huffman-coded DCT JPEG: the kind that all readers support."""
    if not is_jpeg(data):
        return None
    at, frame, has_metadata = 2, b"", False
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 4:
        marker = data[at + 1]
        if marker in (0x00, 0xFF):  # Padding between segments.
            at += 1
            continue
        if marker == _START_OF_SCAN:
            break
        if marker in (0xC0, 0xC1, 0xC2):  # Baseline, extended, progressive.
            frame = data[at + 4 : at + 10]
        has_metadata |= marker in (_EXIF, _PROFILE)
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    if len(frame) < 6 or frame[0] != 8:
        return None
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    return Header(height, width, frame[5], has_metadata, at)


def strip(data: bytes) -> bytes:
    """The same pixels without metadata, comments, thumbnails and whatever follows the picture."""
    kept, at = [data[:2]], 2
    while (found := _MARKER.search(data, at)) and (marker := found[0][1]) != _END:
        start = found.start()
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            at = after.start() if (after := _MARKER.search(data, at)) else len(data)
        if not (_JFIF <= marker <= _COMMENT):
            kept.append(data[start:at])
        # These two tell a decoder whether the channels are YCbCr or RGB.
        elif marker == _JFIF and data.startswith(b"JFIF\0", start + 4) and at >= start + 18:
            kept.append(b"\xff\xe0\0\x10" + data[start + 4 : start + 16] + bytes(2))
        elif marker == _ADOBE and data.startswith(b"Adobe", start + 4) and at >= start + 16:
            kept.append(b"\xff\xee\0\x0e" + data[start + 4 : start + 16])
    return b"".join([*kept, b"\xff\xd9"])


def reduced(data: bytes, header: Header, side: int) -> tuple[Image.Image, int] | None:
    """A clean file in RGBX, with its shorter side cut to no less than `side`, and by what factor.

    It reads every coefficient, as `scan` does. None leaves the verdict to that.
    """
    shorter = min(header.height, header.width)
    factor = next((factor for factor in (8, 4, 2) if shorter >= side * factor), 1)
    height, width = math.ceil(header.height / factor), math.ceil(header.width / factor)
    try:
        pixels = simplejpeg.decode_jpeg(
            data, "RGBX", min_height=height, min_width=width, strict=True
        )
    except ValueError:
        return None
    # Pillow holds four bytes a pixel, so it takes these without a copy.
    return Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1), factor


def scan(data: bytes, header: Header) -> Literal["clean", "quirky", "unsure"]:
    """Reads every coefficient, and raises `BadInput` for damage.

    Only libjpeg's first complaint is seen. A "quirky" file has a harmless one, which may hide
    others. An "unsure" one is for another decoder to judge, and is not fit to store.
    """
    colorspace = "CMYK" if header.channels == 4 else "GRAY"
    try:
        # At an eighth of the size and without colour, little is left but the entropy decoding.
        simplejpeg.decode_jpeg(data, colorspace, min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if _is_damage(str(error), data):
            raise BadInput(f"the JPEG is cut short or damaged ({error})") from error
        # Pillow stops at the last pixel. TensorFlow reads on, and trips over a stray marker.
        ending = _AFTER_SCANS.search(data, header.end)
        is_whole = ending is not None and ending[0] == b"\xff\xd9"
        return "quirky" if is_whole and _QUIRK.search(str(error)) else "unsure"
    return "clean"


def _is_damage(complaint: str, data: bytes) -> bool:
    if left_over := _LEFT_OVER.search(complaint):
        # A few bytes, or zeros, are padding. More are data that the decoder lost its place in.
        count, marker = int(left_over[1]), bytes.fromhex(f"ff{left_over[2]}")
        return count > 16 and bytes(count) + marker not in data
    return bool(_DAMAGE.search(complaint))
