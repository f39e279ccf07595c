"""What the workers do with a mask: list its values for the plan, and store its class numbers."""

import io
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import image_files

GREY = 0x010101  # The colour of a grey level is this times the level.
# With more colours a picture is a photo, or was saved with loss.
_MOST_COLOURS = 1024


class MaskValues(NamedTuple):
    """What a mask holds.

    Attributes:
      name: Its file.
      height, width: After any EXIF orientation of its own, which `is_turned` tells of.
      values: Its grey levels, or places in its palette. Empty if it is RGB.
      colours: As 0xRRGGBB, for each of the values if it has a palette. Empty if it is grey, or
        has too many to list.
      counts: The pixels of each.
      is_two_tone: Whether it is black and white, but for soft edges and the noise of JPEG.
    """

    name: str
    height: int
    width: int
    is_turned: bool
    values: list[int]
    colours: list[int]
    counts: list[int]
    is_lossy: bool
    is_two_tone: bool

    @property
    def is_photo(self) -> bool:
        return not self.is_two_tone and (self.is_lossy or not self.counts)


class Recoding(NamedTuple):
    """How one mask's pixels become class numbers. It is part of the work item's identity.

    Attributes:
      by: What is looked up in `numbers`. A value that is not there is its own number.
      orientation: EXIF's number for the turn that makes it upright, after any of its own.
      is_wide: Whether the numbers take 16 bits.
    """

    by: Literal["value", "colour", "tone", "nothing"]
    numbers: tuple[tuple[int, int], ...] = ()
    orientation: int = 1
    is_wide: bool = False


def ignore_value(is_wide: bool) -> int:
    return 65_535 if is_wide else 255


def look(source: Source, names: Sequence[str]) -> tuple[dict[str, MaskValues], dict[str, str]]:
    """What each mask holds, and the fault of each that cannot be read."""
    found = list(zip(names, source.probe(_look, names), strict=True))
    faults = {name: str(own) for name, own in found if isinstance(own, BadInput)}
    return {name: MaskValues(name, *own) for name, own in found if name not in faults}, faults


def _look(work: Work, job: Job) -> list[Any]:
    image, is_turned, is_lossy = _load(job.read_bytes(work.name))
    values, colours, counts = list[int](), list[int](), list[int]()
    if image.mode == "RGB":
        listed = sorted((_packed(rgb), n) for n, rgb in image.getcolors(_MOST_COLOURS) or ())
        colours, counts = [colour for colour, _ in listed], [count for _, count in listed]
    else:
        is_wide = image.mode == "I;16"
        each = np.bincount(np.asarray(image).ravel()) if is_wide else np.array(image.histogram())
        values, counts = np.flatnonzero(each).tolist(), each[each > 0].tolist()
        colours = _palette(image)[values].tolist() if image.mode == "P" else []
    is_two_tone = image.mode != "I;16" and _is_two_tone(np.asarray(image.convert("L")))
    return [image.height, image.width, is_turned, values, colours, counts, is_lossy, is_two_tone]


def encode(data: bytes | None, recoding: Recoding, height: int, width: int) -> bytes:
    """A PNG of class numbers at the stored image's size. With no file, all of it is ignored."""
    dtype = np.uint16 if recoding.is_wide else np.uint8
    if data is None:
        mask = Image.fromarray(np.full((height, width), ignore_value(recoding.is_wide), dtype))
    else:
        mask = Image.fromarray(_numbers(_load(data)[0], recoding).astype(dtype))
        mask = image_files.turned(mask, recoding.orientation)
        mask = mask.resize((width, height), Image.Resampling.NEAREST)
    buffer = io.BytesIO()
    mask.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _numbers(image: Image.Image, recoding: Recoding) -> np.ndarray:
    if recoding.by == "tone":
        return np.asarray(image.convert("L")) >= 128
    if recoding.by == "colour":
        colours, numbers = np.array(sorted(recoding.numbers)).T
        pixels = _packed(np.moveaxis(np.asarray(image.convert("RGB")), -1, 0).astype(np.int32))
        return numbers[np.searchsorted(colours, pixels).clip(max=len(colours) - 1)]
    table = np.arange(1 << 16 if image.mode == "I;16" else 256, dtype=np.uint16)
    for value, number in recoding.numbers:
        table[value] = number
    return table[np.asarray(image)]


def _load(data: bytes) -> tuple[Image.Image, bool, bool]:
    """A mask in the mode L, I;16, P or RGB; whether it was turned; and whether it was lossy."""
    with image_files.opened(data) as image:
        is_lossy = not image_files.is_lossless(image, data) and image.format != "JPEG2000"
        is_turned = image_files.orientation_of(image) != 1
        image.load()
        # Unless loading has done it.
        image = image_files.turned(image, image_files.orientation_of(image))
    if image.mode in ("L", "P"):
        return image, is_turned, is_lossy
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _whole_numbers(np.asarray(image)), is_turned, is_lossy
    if image.mode == "1":
        return image.convert("L"), is_turned, is_lossy
    pixels = np.array(image.convert("RGBA"))
    rgb, alpha = pixels[..., :3], pixels[..., 3]
    if alpha.min() < 255:  # A shape on a clear ground, which may be drawn in black.
        rgb = rgb * (alpha[..., None] > 0) if np.ptp(rgb) else alpha[..., None]
    is_grey = all(np.array_equal(rgb[..., 0], rgb[..., i]) for i in range(1, rgb.shape[2]))
    return Image.fromarray(rgb[..., 0] if is_grey else rgb), is_turned, is_lossy


def _whole_numbers(pixels: np.ndarray) -> Image.Image:
    if not (pixels.min() >= 0 and pixels.max() < 1 << 16 and np.array_equal(pixels, pixels // 1)):
        raise BadInput(
            f"its values run from {pixels.min():g} to {pixels.max():g}, and classes are whole "
            "numbers from 0 to 65,535"
        )
    return Image.fromarray(pixels.astype(np.uint16))


def _palette(image: Image.Image) -> np.ndarray:
    entries = np.zeros(768, np.int64)
    given = image.getpalette("RGB") or []
    entries[: len(given)] = given
    return _packed(entries.reshape(256, 3).T)


def _packed(rgb: Any) -> Any:
    return rgb[0] << 16 | rgb[1] << 8 | rgb[2]


def _is_two_tone(grey: np.ndarray) -> bool:
    """Middle tones on soft edges differ from their neighbours. Those of a class lie in patches."""
    corner = grey[:-1, :-1]
    middle = (corner > 32) & (corner < 224)
    flat = middle & (corner == grey[1:, :-1]) & (corner == grey[:-1, 1:]) & (corner == grey[1:, 1:])
    count = np.count_nonzero(middle)
    return bool(count <= 0.25 * grey.size and np.count_nonzero(flat) <= 0.2 * count)
