"""Opens image files of any supported format, and reads what they say of themselves."""

import contextlib
import functools
import io
import warnings
import zlib
from collections.abc import Iterator
from typing import IO, Any

from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.formats import jpeg

MAX_PIXELS = 200_000_000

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
_HEADER_BYTES = 1 << 17  # Enough for the header of almost any JPEG.
_PNG_METADATA = (b"eXIf", b"Raw profile type", b"XML:com.adobe.xmp", b"tEXtexif")

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def check_pixels(height: int, width: int) -> None:
    """Refuses an image or frame that is too large to decode."""
    if height * width > MAX_PIXELS:
        raise BadInput(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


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
    try:
        number = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(number) if number in _TO_UPRIGHT else 1
    except Exception:  # Viewers show a picture with broken metadata as it is stored.
        return 1


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """Upright, for an EXIF orientation."""
    return image.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else image


def check_one_page(tiff: Any) -> None:
    """Refuses a stack. Thumbnails, masks and the smaller levels of a pyramid are not pages."""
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


def without_damaged_extras(png: bytes) -> bytes:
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
    with pillow_errors():
        try:
            image = Image.open(io.BytesIO(data), formats=formats)
        except UnidentifiedImageError as error:
            raise BadInput(_what_it_is(data)) from error
        check_pixels(image.height, image.width)
        yield image


@contextlib.contextmanager
def pillow_errors() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (IngestError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise BadInput("the image is cut short or damaged") from error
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
