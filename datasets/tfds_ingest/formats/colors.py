"""Any of Pillow's pixel modes as 8-bit sRGB. Its own `convert` clips depth, and drops the rest."""

import functools
import io
import re
from typing import IO, Any

import numpy as np
from PIL import Image, ImageCms

from tfds_ingest.formats import depth, gamut

_HEAD_BYTES = 1 << 16
_PNG_BIT_DEPTH_OFFSET = 24
# The many profiles that are called sRGB differ from each other by up to this many levels.
_SAME_LEVELS = 4
_PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
# The primaries and the transfer, in a chunk of PNG and in a box of AVIF.
_TAGS = {
    "PNG": re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL),
    "AVIF": re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL),
}


def to_rgb(image: Image.Image, file: IO[bytes], white_level: float | None = None) -> Image.Image:
    """Loads and converts an image that was opened from `file`. What is transparent is white."""
    has_deep_color = depth.has_deep_color(image)
    image.load()
    place = file.tell()
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    pixels = image
    if image.mode.startswith("I") or image.mode == "F":
        pixels = depth.grey(image, head, white_level)
    elif has_deep_color and "transparency" not in image.info:
        pixels = depth.color(image, file, white_level)
    file.seek(place)  # Pillow reads an animation on from there.
    if not pixels.has_transparency_data:
        return _in_srgb(pixels, image, head)
    if pixels.format == "PNG" and pixels.mode in ("L", "RGB"):
        pixels = _with_scaled_key(pixels, head[_PNG_BIT_DEPTH_OFFSET])
    rgba = pixels.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(_in_srgb(rgba, image, head), mask=rgba)
    return white


def is_srgb(image: Image.Image) -> bool:
    """Whether an opened RGB JPEG looks right to a reader that ignores its profile."""
    return _transform(image.info.get("icc_profile"), ("RGB",)) is None


def _in_srgb(pixels: Image.Image, image: Image.Image, head: bytes) -> Image.Image:
    """Converts `pixels` by what the file of `image` says of its colours."""
    profile, tags = image.info.get("icc_profile"), _tags(image, head)
    # A profile cannot describe HDR, so beside such tags it is only a stand-in.
    if gamut.differs(*tags) and (gamut.is_hdr(tags[1]) or not profile):
        return Image.fromarray(gamut.to_srgb(np.asarray(pixels.convert("RGB")), *tags))
    is_grey = Image.getmodebase(image.mode) == "L"
    modes = ("CMYK",) if image.mode == "CMYK" else ("RGB", "L") if is_grey else ("RGB",)
    if transform := _transform(profile, modes):
        return transform.apply(pixels.convert(transform.input_mode))
    return pixels if pixels.mode == "RGB" else pixels.convert("RGB")


def _tags(image: Image.Image, head: bytes) -> tuple[int, int]:
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    pattern = _TAGS.get(image.format or "")
    found = pattern.search(head) if pattern else None
    return (found[1][0], found[2][0]) if found else (1, 1)


def _transform(profile: Any, modes: tuple[str, ...]) -> ImageCms.ImageCmsTransform | None:
    """None for no profile, for sRGB, and for one that is broken or is not for any of `modes`."""
    return _transform_of(profile, modes) if profile and isinstance(profile, bytes) else None


@functools.lru_cache(maxsize=32)
def _transform_of(data: bytes, modes: tuple[str, ...]) -> ImageCms.ImageCmsTransform | None:
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        if (mode := _PROFILE_MODES.get(profile.profile.xcolor_space, "")) not in modes:
            return None
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, UnicodeError, ImageCms.PyCMSError):
        return None
    levels = np.array([0, 16, 48, 96, 160, 224, 255], np.uint8)
    trial = Image.fromarray(np.stack(np.meshgrid(*[levels] * 3), -1).reshape(1, -1, 3))
    trial = trial.convert(mode)
    moved = np.asarray(transform.apply(trial), int) - np.asarray(trial.convert("RGB"))
    return transform if np.abs(moved).max() > _SAME_LEVELS else None


def _with_scaled_key(image: Image.Image, bits: int) -> Image.Image:
    """Pillow scales a PNG's pixels to 8 bits, but not the colour that stands for transparent."""
    image, key = image.copy(), image.info["transparency"]
    if bits == 16:
        image.info["transparency"] = tuple(channel >> 8 for channel in key)
    elif bits < 8 and key < 2**bits:
        image.info["transparency"] = key * 255 // (2**bits - 1)
    return image
