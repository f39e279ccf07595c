"""Any of Pillow's pixel modes as 8-bit RGB. Its own `convert` clips depth and drops alpha."""

import contextlib
import io

import numpy as np
from PIL import ExifTags, Image

from tfds_ingest.errors import BadInput

_PNG_BIT_DEPTH_OFFSET = 24


def to_rgb(image: Image.Image, data: bytes) -> Image.Image:
    """Converts a loaded image, whose file held `data`. What is transparent becomes white."""
    if image.mode.startswith("I") or image.mode == "F":
        return _deep_grey(image).convert("RGB")
    if image.mode == "CMYK":
        return _from_cmyk(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    if image.format == "PNG" and image.mode in ("L", "RGB"):
        _scale_color_key(image, data[_PNG_BIT_DEPTH_OFFSET])
    rgba = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(rgba, mask=rgba)
    return white


def _deep_grey(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(ExifTags.Base.BitsPerSample)
    if image.mode == "I" and bits == (32,):
        raise BadInput("it has 32-bit integers, of unknown brightness; convert it to 8 or 16 bits")
    white = 1 if image.mode == "F" else 4095 if bits == (12,) else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise BadInput(
            f"its values run from {values.min():g} to {values.max():g}, outside 0 to {white}, "
            "so their brightness is unknown; convert it to 8 or 16 bits"
        )
    grey = np.rint(values.astype(np.float32) * (255 / white)).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero is white.
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _from_cmyk(image: Image.Image) -> Image.Image:
    if profile := image.info.get("icc_profile"):
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):  # A broken profile is as good as none.
            srgb = ImageCms.createProfile("sRGB")
            if rgb := ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"):
                return rgb
    return image.convert("RGB")


def _scale_color_key(image: Image.Image, depth: int) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but not the colour that stands for transparent."""
    key = image.info["transparency"]
    if depth == 16:
        image.info["transparency"] = tuple(channel >> 8 for channel in key)
    elif depth < 8 and key < 2**depth:
        image.info["transparency"] = key * 255 // (2**depth - 1)
