"""What the HTML page draws over a picture: its boxes, and its mask in colours."""

import collections
import colorsys
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tfds_ingest.cli import previews
from tfds_ingest.reading.objects import is_marked

_SIZE = 480, 480
_OPACITY = 140
# A class that is called so lets the picture show.
_CLEAR = ("background", "__background__", "_background_", "(ignored)")


class Outline(NamedTuple):
    """A box in the overlay's units. That of a crowd or a difficult object is dashed."""

    x: float
    y: float
    width: float
    height: float
    name: str
    colour: str
    is_dashed: bool


class Overlay(NamedTuple):
    """
    Attributes:
      picture, mask: Data URLs. `mask` is empty if there is none.
      legend: The name, the colour and the count or share of each class, for boxes and for the mask.
    """

    width: int
    height: int
    picture: str
    mask: str
    boxes: list[Outline]
    legend: dict[str, list[tuple[str, str, str]]]


def applies_to(features: Any) -> bool:
    """Whether a dataset has the boxes or the masks of `image_folder`."""
    return "image" in features and is_marked(features["image"])


def make(example: Mapping[str, Any], info: Any) -> Overlay:
    """`example` is as it is stored."""
    picture = previews.small(example["image"], _SIZE)
    boxes, mask, legend = [], "", {}
    if "objects" in example:
        boxes = _outlines(example["objects"], info.features["objects"]["label"].names, picture.size)
        counts = collections.Counter((box.name, box.colour) for box in boxes)
        legend["objects"] = [(*own, f"× {count}") for own, count in counts.most_common()]
    if "mask" in example:
        names = info.metadata["mask_classes"]
        mask, legend["mask"] = _coloured(example["mask"], names, picture.size)
    return Overlay(*picture.size, previews.as_url(picture, "jpeg"), mask, boxes, legend)


def _outlines(objects: Mapping[str, Any], names: list[str], size: tuple[int, int]) -> list[Outline]:
    corners = np.reshape(objects["bbox"], (-1, 4)) * (size[::-1] * 2)
    is_dashed = np.logical_or(objects["is_crowd"], objects["is_difficult"])
    return [
        Outline(x, y, round(right - x, 1), round(low - y, 1), names[label], _css(label), dashed)
        for (y, x, low, right), label, dashed in zip(
            corners.round(1).tolist(), objects["label"], is_dashed.tolist(), strict=True
        )
    ]


def _coloured(
    data: bytes, names: Sequence[str], size: tuple[int, int]
) -> tuple[str, list[tuple[str, str, str]]]:
    """A PNG that is clear where pixels are background or ignored, and its legend."""
    with Image.open(io.BytesIO(data)) as image:
        numbers = np.asarray(image.resize(size, Image.Resampling.NEAREST))
    values, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    colours, legend = [], []
    for value, count in zip(values.tolist(), counts.tolist(), strict=True):
        name = names[value] if value < len(names) else "(ignored)"
        is_clear = name.lower() in _CLEAR
        colours.append((0, 0, 0, 0) if is_clear else (*_colour(value), _OPACITY))
        share = f"{count / numbers.size:.0%}" if 100 * count > numbers.size else "<1%"
        legend.append((name, "none" if is_clear else _css(value), f"({share})"))
    pixels = np.array(colours, np.uint8)[places.reshape(numbers.shape)]
    return previews.as_url(Image.fromarray(pixels), "png"), legend


def _colour(number: int) -> tuple[int, ...]:
    """Hues that are the golden ratio apart, so that neighbouring classes differ most."""
    rgb = colorsys.hsv_to_rgb(number * 0.618 % 1, (0.95, 0.6)[number // 5 % 2], 1)
    return tuple(round(255 * value) for value in rgb)


def _css(number: int) -> str:
    return f"#{bytes(_colour(number)).hex()}"
