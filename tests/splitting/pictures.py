"""Pictures and clips that are unlike one another, and copies of them."""

import functools
import io
import zlib

import numpy as np
from PIL import Image


def scene(seed, size=(96, 72)):
    """Smooth random colours, which a thumbnail keeps as it does a photo's."""
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    coarse = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
    return coarse.resize(size, Image.Resampling.BICUBIC)


def saved(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@functools.cache
def photo(seed, variant=0):
    """Each variant is the same scene, at another size and quality."""
    return saved(scene(seed, (96 + 12 * variant, 72 + 9 * variant)), quality=92 - 5 * variant)


def pan(seed, count=24, size=(96, 72), rate=10):
    """The frames of a camera that moves across a scene, at one speed whatever the rate."""
    wide = scene(seed, (192, 72))
    shifts = [30 * number / rate for number in range(count)]
    return [np.asarray(wide.resize(size, box=(x, 0, x + 96, 72))) for x in shifts]
