"""Pixels of more than 8 bits as 8. Files seldom say which of their values is white."""

import contextlib
import sys
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from tfds_ingest.errors import BadInput, IngestError

_FULL = 65535
_12_BITS, _14_BITS = 4095, 16383
# Pillow keeps only the high byte of 16-bit colour. Told the opposite order, it keeps the low one.
_OPPOSITE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


class UnknownWhite(IngestError):
    """A picture would come out nearly black. It stops a build, as its like would all be lost."""


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Adds the name of the input to an `UnknownWhite`."""
    try:
        yield
    except UnknownWhite as error:
        raise IngestError(f"{name} {error}") from error


def from_16_bits(values: np.ndarray, white_level: float | None) -> np.ndarray:
    """Without `white_level`, the values must look as if they use all 16 bits."""
    if white_level:
        return _up_to(values, white_level)
    if not _is_lit(values, _14_BITS, _FULL):
        dark = values[values <= _14_BITS]
        # Multiples of 257 were widened from 8 bits.
        is_unwidened = np.count_nonzero(dark % 257) > values.size - dark.size
        if is_unwidened and not _12_BITS < dark.min() == dark.max():
            but = ", but for a few" if dark.size < values.size else ""
            raise UnknownWhite(
                f"has 16-bit pixels whose values reach only {dark.max():,} of {_FULL:,}{but}, so "
                "it would be stored nearly black. Set `white_level` to the value that is white: "
                f"1023 for 10-bit data, 4095 for 12-bit, 16383 for 14-bit, or {_FULL} if it is "
                "just dark."
            )
    return _scaled(values, _FULL)


def has_deep_color(image: Image.Image) -> bool:
    """Whether an opened image has 16-bit channels, which loading it cuts to 8."""
    tiles = getattr(image, "tile", ()) if image.mode in ("RGB", "RGBA") else ()
    if image.format == "PPM":
        return any(tile.codec_name == "ppm" and tile.args[-1] == _FULL for tile in tiles)
    return image.format in ("PNG", "TIFF") and any(";16" in _raw_mode(tile) for tile in tiles)


def color(image: Image.Image, file: IO[bytes], white_level: float | None) -> Image.Image:
    """For a loaded image that `has_deep_color`, and the file that it was opened from."""
    pixels = np.array(image)
    if white_level is None and _is_lit(pixels[..., :3], _14_BITS >> 8, 255):
        return image
    twin: Any = Image.open(file, formats=("PNG", "TIFF", "PPM"))
    if twin.format == "PPM":
        file.seek(twin.tile[0].offset)
        values = np.frombuffer(file.read(2 * pixels.size), ">u2").reshape(pixels.shape)[..., :3]
    else:
        twin.seek(image.tell())
        is_grey = _raw_mode(twin.tile[0]).startswith("LA")
        twin.tile = [_for_low_bytes(tile) for tile in twin.tile]
        low = np.asarray(twin)[..., [1, 1, 1] if is_grey else [0, 1, 2]]
        values = pixels[..., :3].astype(np.uint16) << 8 | low
    pixels[..., :3] = from_16_bits(values, white_level)
    return Image.fromarray(pixels)


def grey(image: Image.Image, head: bytes, white_level: float | None) -> Image.Image:
    """For a loaded image in one of Pillow's modes I and F, and the start of its file."""
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(ExifTags.Base.BitsPerSample)
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise BadInput("some of its values are NaN, which is no colour; replace them")
    if low < 0:
        raise BadInput(f"its values start at {low:g}, so its black is unknown; move them to 0")
    if image.format == "PPM" and image.mode != "F" and b"65535" not in head[:256].split():
        levels = _scaled(values, _FULL)  # The file names its white, and Pillow has scaled by it.
    elif white_level:
        levels = _up_to(values, white_level)
    elif bits == (12,) or (image.mode == "F" and high <= 1):
        levels = _scaled(values, 1 if image.mode == "F" else _12_BITS)
    elif image.mode == "F" or bits == (32,):
        raise BadInput(
            f"it has 32-bit values up to {high:g}, so its brightness is unknown; set `white_level`"
        )
    elif "transparency" in image.info:
        levels = from_16_bits(values * (values != image.info["transparency"]), None)
    else:
        levels = from_16_bits(values, None)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero is white.
        levels = 255 - levels
    if "transparency" in image.info:
        levels[values == image.info["transparency"]] = 255
    return Image.fromarray(levels)


def _is_lit(values: np.ndarray, dark: int, full: int) -> bool:
    """Hot pixels do not count, nor does the full value, which marks lettering or missing data."""
    return 1000 * int(np.count_nonzero((values > dark) & (values < full))) > values.size


def _up_to(values: np.ndarray, white_level: float) -> np.ndarray:
    """Refuses a picture of more bits than the others of its source."""
    if 2 * np.count_nonzero((values > 2 * white_level) & (values != _FULL)) > values.size:
        raise BadInput(
            f"most of its values are over twice `white_level` ({white_level:g}), so it would be "
            "stored white; raise `white_level`, or build files of different depths apart"
        )
    return _scaled(values, white_level)


def _scaled(values: np.ndarray, white: float) -> np.ndarray:
    levels = np.minimum(values.astype(np.float32) * (255 / white), 255)
    return np.asarray(np.rint(levels), np.uint8)


def _raw_mode(tile: Any) -> str:
    return str(tile.args if isinstance(tile.args, str) else tile.args[0])


def _for_low_bytes(tile: Any) -> Any:
    bands, _, order = _raw_mode(tile).partition(";")
    mode = "RGBA" if bands == "LA" else f"{bands};{_OPPOSITE[order]}"
    return tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
