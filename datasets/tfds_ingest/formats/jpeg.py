"""Checks JPEG files at a fraction of the cost of decoding them."""

import re
from typing import Literal, NamedTuple

import simplejpeg

from tfds_ingest.errors import BadInput

# libjpeg paints over these in grey or noise, and Pillow does not pass its warning on.
_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST|progression", re.IGNORECASE)
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-79])")
# Cameras and editors write these into files that every reader decodes properly.
_QUIRK = re.compile(r"extraneous bytes|JFIF revision|Invalid SOS|Adobe color")
# Any marker but those of scans, their restarts and their tables.
_AFTER_SCANS = re.compile(rb"\xff[^\x00\xff\xd0-\xd7\xc4\xda\xdd]")


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    has_metadata: bool  # EXIF or XMP, either of which can hold an orientation.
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
        if marker == 0xDA:  # Start of scan.
            break
        if marker in (0xC0, 0xC1, 0xC2):  # Baseline, extended, progressive.
            frame = data[at + 4 : at + 10]
        has_metadata |= marker == 0xE1
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    if len(frame) < 6 or frame[0] != 8:
        return None
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    return Header(height, width, frame[5], has_metadata, at)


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
