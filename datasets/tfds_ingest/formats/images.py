"""Still images: checks their bytes, and makes them upright sRGB that every reader decodes alike.

TFDS stores any bytes it is given, and its readers ignore EXIF orientation and colour profiles,
and disagree on CMYK and palettes. So all of that is settled here, once, at build time.
"""

import contextlib
import functools
import io
import warnings
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.formats import colors, jpeg

MAX_PIXELS = 200_000_000
JPEG_QUALITY = 95

# Content decides the format, and only these are tried: some others run external programs.
_SUFFIXES = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png",
    "WEBP": ".webp",
    "GIF": ".gif",
    "BMP": ".bmp",
    "TIFF": ".tif .tiff",
    "PPM": ".ppm .pgm .pbm .pnm",
    "JPEG2000": ".jp2",
    "AVIF": ".avif",
    "HEIF": ".heic .heif .hif",
}
EXTENSIONS = frozenset(" ".join(_SUFFIXES.values()).split())

_MAX_STORED_PIXELS = 2**29 // 3
_JPEG_MAX_SIDE = 65_500
_HEADER_BYTES = 1 << 17  # Enough for the header of almost any JPEG.
_PNG_METADATA = (b"eXIf", b"Raw profile type", b"XML:com.adobe.xmp", b"tEXtexif")
_SMALL = (16, 16)
# A JPEG that is decoded at less than this gives another small picture than its resized copy does.
_SMALL_FROM_SIDE = 46

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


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


def check_pixels(height: int, width: int) -> None:
    """Refuses an image or frame that is too large to decode."""
    if height * width > MAX_PIXELS:
        raise BadInput(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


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


def measure(file: IO[bytes]) -> tuple[int, int, int]:
    """An image's upright height and width, and its EXIF orientation, without decoding it."""
    data = file.read(_HEADER_BYTES)
    header = jpeg.read_header(data)
    # Pillow takes eight times as long over the usual file, which has nothing but its size.
    if header and header.end < len(data) - 4 and header.height and not header.has_metadata:
        return header.height, header.width, 1
    with contextlib.suppress(BadInput):
        if jpeg.is_jpeg(data):
            return _measure(data)
    return _measure(data + file.read())


def _measure(data: bytes) -> tuple[int, int, int]:
    with opened(data) as image:
        # Pillow decodes a whole PNG to look for an orientation after its pixels.
        is_bare = image.format == "PNG" and not any(map(data.__contains__, _PNG_METADATA))
        orientation = 1 if is_bare else orientation_of(image)
        # Pillow gives the size of a TIFF upright.
        is_swapped = orientation > 4 and image.format != "TIFF"
        height, width = image.size if is_swapped else image.size[::-1]
    return height, width, orientation


def orientation_of(image: Image.Image) -> int:
    """EXIF's number, from 1 to 8."""
    own = _turn(image)
    return next((number for number, turn in _TO_UPRIGHT.items() if turn == own), 1)


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """Upright, for an EXIF orientation."""
    return image.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else image


def _plain_jpeg(data: bytes, with_small: bool) -> Checked | None:
    """An upright sRGB JPEG at its own size, or None for other data. Refuses any damaged JPEG."""
    header = jpeg.read_header(data)
    if header is None:
        return None
    check_pixels(header.height, header.width)
    is_wanted = with_small and header.channels == 3
    reduced = jpeg.reduced(data, header, _SMALL_FROM_SIDE) if is_wanted else None
    verdict = "clean" if reduced else jpeg.scan(data, header)
    if verdict == "unsure" or header.channels != 3:
        return None
    if verdict == "quirky" or header.has_metadata:
        with opened(data) as image:
            if _turn(image) is not None or not colors.is_srgb(image):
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
        data = _without_damaged_extras(data)
        with opened(data) as image:
            image.verify()  # Decoding alone skips the checksums.
    with opened(data) as image:
        if image.format == "TIFF":
            _check_one_page(image)
        lossless = is_lossless(image, data)
        height, width = _stored_size(image.height, image.width, short_side)
        # A large JPEG is decoded at a fraction of its size, leaving the filter enough to work on.
        # Not HEIF, whose draft is an embedded thumbnail that an edit may have left behind.
        drafted = image.draft(None, (2 * width, 2 * height)) if data[:2] == b"\xff\xd8" else None
        rgb = colors.to_rgb(image, io.BytesIO(data), white_level)
        if not drafted:  # Some formats turn themselves upright as they load.
            height, width = fit_short_side(image.height, image.width, short_side)
        turn = _turn(image)
    if rgb.size != (width, height):
        box = drafted[1] if drafted else None
        rgb = rgb.resize((width, height), Image.Resampling.BICUBIC, box=box)
    return (rgb if turn is None else rgb.transpose(turn)), lossless


def _check_one_page(tiff: Any) -> None:
    """Thumbnails, masks and the smaller levels of a pyramid are not pages."""
    height, width, pages = tiff.height, tiff.width, 1
    for number in range(1, tiff.n_frames):
        tiff.seek(number)
        is_part = tiff.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101
        pages += not is_part and (tiff.height > 0.6 * height or tiff.width > 0.6 * width)
    tiff.seek(0)
    if pages > 1:
        raise BadInput(
            f"it is a TIFF of {pages:,} pages, and an image is one; build such files with "
            "video_folder, or save each page as a file"
        )


def _without_damaged_extras(png: bytes) -> bytes:
    """Drops the ancillary chunks whose checksums are wrong, as libpng and browsers do.

    Not tRNS, without which transparent pixels would show their hidden colour.
    """
    parts, kept, at = [], 0, 8
    while (end := at + 12 + int.from_bytes(png[at : at + 4])) <= len(png):
        kind = png[at + 4 : at + 8]
        is_extra = kind.isalpha() and kind[:1].islower() and kind != b"tRNS"
        if is_extra and zlib.crc32(png[at + 4 : end - 4]) != int.from_bytes(png[end - 4 : end]):
            parts.append(png[kept:at])
            kept = end
        at = end
    return b"".join([*parts, png[kept:]])


@contextlib.contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """Opens an image, and turns whatever Pillow raises for it into `BadInput`."""
    formats = _formats(heif=data[4:8] == b"ftyp")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=formats)
            check_pixels(image.height, image.width)
            yield image
    except (IngestError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise BadInput(_what_it_is(data)) from error
    except Image.DecompressionBombError as error:
        raise BadInput(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged files.
        raise BadInput(f"the image is cut short or damaged ({str(error).strip()})") from error


@functools.cache
def _formats(*, heif: bool) -> tuple[str, ...]:
    # Pillow's own limit is lower than ours.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # Editors leave megabytes of history in a PNG's metadata.
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 32 << 20)
    if heif:
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in _SUFFIXES if name in Image.OPEN)


def _what_it_is(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if jpeg.is_jpeg(data):
        return "the JPEG's header is cut short, damaged or of an unsupported kind"
    if data[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is an HTML or XML page, not an image"
    return f"it is not an image in a supported format (it starts with {data[:16]!r})"


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture with broken metadata as it is stored.
        return None


def is_lossless(image: Image.Image, data: bytes) -> bool:
    if image.format == "TIFF":
        return "jpeg" not in image.info.get("compression", "")
    if image.format == "WEBP":
        at = 12
        while (chunk := data[at : at + 4]) not in (b"VP8 ", b"VP8L", b""):
            size = int.from_bytes(data[at + 4 : at + 8], "little")
            at += 24 if chunk == b"ANMF" else 8 + size + size % 2  # A frame holds chunks itself.
        return chunk == b"VP8L"
    return image.format in ("PNG", "GIF", "BMP", "PPM")
