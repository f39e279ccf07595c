"""Still images: checks their bytes, and makes them upright sRGB that every reader decodes alike.

TFDS stores any bytes it is given, and its readers ignore EXIF orientation and colour profiles,
and disagree on CMYK and palettes. So all of that is settled here, once, at build time.
"""

import io
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from tfds_ingest.errors import BadInput
from tfds_ingest.formats import colors, image_files, jpeg

JPEG_QUALITY = 95

_MAX_STORED_PIXELS = 2**29 // 3
_JPEG_MAX_SIDE = 65_500
_SMALL = (16, 16)
# A JPEG that is decoded at less than this gives another small picture than its resized copy does.
_SMALL_FROM_SIDE = 46


class Picture(NamedTuple):
    """An upright sRGB image, as JPEG or PNG bytes. `small` is it at 16 by 16, if asked for."""

    data: bytes
    height: int
    width: int
    small: Image.Image | None = None


class Checked(NamedTuple):
    """The size that an image is stored at, and whether `jpeg.strip` is all that it needs."""

    height: int
    width: int
    ready: bool
    small: Image.Image | None = None


def fit_short_side(height: int, width: int, short_side: int | None) -> tuple[int, int]:
    """The (height, width) whose shorter side is at most `short_side`. It never enlarges."""
    shorter = min(height, width)
    if short_side is None or shorter <= short_side:
        return height, width
    return round(height * short_side / shorter), round(width * short_side / shorter)


def encode_jpeg(rgb: np.ndarray, quality: int, *, subsampling: str = "420") -> bytes:
    """Encodes a uint8 [height, width, 3] array."""
    height, width = rgb.shape[:2]
    if max(height, width) > _JPEG_MAX_SIDE:
        raise BadInput(f"{width}x{height} is over JPEG's limit of {_JPEG_MAX_SIDE:,} pixels a side")
    return simplejpeg.encode_jpeg(
        np.ascontiguousarray(rgb), quality, colorsubsampling=subsampling, fastdct=False
    )


def check(
    data: bytes,
    *,
    short_side: int | None = None,
    white_level: float | None = None,
    with_small: bool = False,
) -> Checked:
    """Raises what `normalize` would, without the cost of encoding."""
    if plain := _plain_jpeg(data, with_small):
        stored = _stored_size(plain.height, plain.width, short_side)
        return Checked(*stored, stored == (plain.height, plain.width), plain.small)
    image, _ = _decode(data, short_side, white_level)
    return Checked(image.height, image.width, False, _small(image) if with_small else None)


def normalize(
    data: bytes,
    *,
    short_side: int | None = None,
    white_level: float | None = None,
    jpeg_quality: int | None = None,
    with_small: bool = False,
) -> Picture:
    """Checks an image file's bytes and returns them as upright sRGB, with alpha over white.

    An upright sRGB JPEG that needs no resizing only loses its metadata. Anything else becomes a
    JPEG of `jpeg_quality` or, without one, a PNG if it was lossless and a JPEG of quality 95 if
    not. Of an animation, the first picture is taken.
    """
    plain = _plain_jpeg(data, with_small)
    if plain and _stored_size(plain.height, plain.width, short_side) == plain[:2]:
        return Picture(jpeg.strip(data), plain.height, plain.width, plain.small)
    image, lossless = _decode(data, short_side, white_level)
    if jpeg_quality is None and (lossless or max(image.size) > _JPEG_MAX_SIDE):
        buffer = io.BytesIO()
        image.info.clear()  # Or Pillow would copy a colour profile or key that no longer applies.
        image.save(buffer, "PNG", compress_level=3)
        stored = buffer.getvalue()
    else:
        stored = encode_jpeg(np.asarray(image), jpeg_quality or JPEG_QUALITY)
    return Picture(stored, image.height, image.width, _small(image) if with_small else None)


def decode(
    data: bytes, *, short_side: int | None = None, white_level: float | None = None
) -> np.ndarray:
    """What `normalize` would store, as a uint8 [height, width, 3] array."""
    _plain_jpeg(data, False)  # Pillow paints over the damage that this refuses.
    return np.asarray(_decode(data, short_side, white_level)[0])


def _plain_jpeg(data: bytes, with_small: bool) -> Checked | None:
    """An upright sRGB JPEG at its own size, or None for other data. Refuses any damaged JPEG."""
    header = jpeg.read_header(data)
    if header is None:
        return None
    image_files.check_pixels(header.height, header.width)
    is_wanted = with_small and header.channels == 3
    reduced = jpeg.reduced(data, header, _SMALL_FROM_SIDE) if is_wanted else None
    verdict = "clean" if reduced else jpeg.scan(data, header)
    if verdict == "unsure" or header.channels != 3:
        return None
    if verdict == "quirky" or header.has_metadata:
        with image_files.opened(data) as image:
            if image_files.orientation_of(image) != 1 or not colors.is_srgb(image):
                return None
            if verdict == "quirky":  # The quirk ended the scan early.
                image.load()
                reduced = (image, 1) if with_small else None
    small = None
    if reduced:  # libjpeg rounds the size up, so that the last row and column are partly padding.
        pixels, factor = reduced
        small = _small(pixels, (0, 0, header.width / factor, header.height / factor))
    return Checked(header.height, header.width, True, small)


def _small(image: Image.Image, box: tuple[float, float, float, float] | None = None) -> Image.Image:
    return image.resize(_SMALL, Image.Resampling.HAMMING, box, reducing_gap=None if box else 4)


def _stored_size(height: int, width: int, short_side: int | None) -> tuple[int, int]:
    height, width = fit_short_side(height, width, short_side)
    if height * width > _MAX_STORED_PIXELS:
        raise BadInput(
            f"{width}x{height} is more than TensorFlow and Pillow will read back "
            f"({_MAX_STORED_PIXELS // 10**6} megapixels); set `short_side` to shrink it"
        )
    return height, width


def _decode(
    data: bytes, short_side: int | None, white_level: float | None
) -> tuple[Image.Image, bool]:
    """The upright, resized sRGB image, and whether its file was lossless."""
    if data.startswith(b"\x89PNG"):
        data = image_files.without_damaged_extras(data)
        with image_files.opened(data) as image:
            image.verify()  # Decoding alone skips the checksums.
    with image_files.opened(data) as image:
        if image.format == "TIFF":
            image_files.check_one_page(image)
        lossless = image_files.is_lossless(image, data)
        height, width = _stored_size(image.height, image.width, short_side)
        # A large JPEG is decoded at a fraction of its size, leaving the filter enough to work on.
        # Not HEIF, whose draft is an embedded thumbnail that an edit may have left behind.
        drafted = image.draft(None, (2 * width, 2 * height)) if data[:2] == b"\xff\xd8" else None
        rgb = colors.to_rgb(image, io.BytesIO(data), white_level)
        if not drafted:  # Some formats turn themselves upright as they load.
            height, width = fit_short_side(image.height, image.width, short_side)
        orientation = image_files.orientation_of(image)
    if rgb.size != (width, height):
        box = drafted[1] if drafted else None
        rgb = rgb.resize((width, height), Image.Resampling.BICUBIC, box=box)
    return image_files.turned(rgb, orientation), lossless
