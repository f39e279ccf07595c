"""Boxes as plain numbers: their spellings, EXIF's eight orientations, and clipping."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

Corners = tuple[float, float, float, float]  # ymin, xmin, ymax, xmax
Size = tuple[float, float]  # height, width

# A smaller side is none: its two edges could be one number in float32.
_THINNEST = 1e-6


class Spelling(NamedTuple):
    """What four numbers mean. `order` is xyxy, yxyx, xywh or cxcywh."""

    order: str
    in_fractions: bool

    @classmethod
    def of(cls, box_format: str) -> "Spelling":
        order, _, unit = box_format.partition("_")
        return cls(order, bool(unit))

    def across_first(self) -> "Spelling":
        """For numbers whose names say which are across and which down."""
        return self._replace(order=self.order.replace("yxyx", "xyxy"))

    def corners(self, values: Sequence[Any]) -> Corners:
        """Raises ValueError or TypeError unless these are four finite numbers."""
        a, b, c, d = map(float, values)
        if not math.isfinite(a + b + c + d):
            raise ValueError(values)
        if self.order == "xywh":
            return b, a, b + d, a + c
        if self.order == "cxcywh":
            return b - d / 2, a - c / 2, b + d / 2, a + c / 2
        return (b, a, d, c) if self.order == "xyxy" else (a, b, c, d)

    def numbers(self, box: Corners) -> Corners:
        """The four that `corners` made this box of."""
        top, left, bottom, right = box
        if self.order == "xywh":
            return left, top, right - left, bottom - top
        if self.order == "cxcywh":
            return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        return (left, top, right, bottom) if self.order == "xyxy" else box


def around(points: Sequence[Any]) -> Corners:
    """The box of a polygon that is given as x, y, x, y and so on. Raises as `corners` does."""
    values = list(map(float, points))
    if len(values) % 2 or not math.isfinite(sum(values)):
        raise ValueError(points)
    xs, ys = values[0::2], values[1::2]
    return min(ys), min(xs), max(ys), max(xs)


def is_sideways(orientation: int) -> bool:
    """Whether turning a picture upright swaps its height and width."""
    return orientation > 4


def turned(box: Corners, orientation: int) -> Corners:
    """Where a box in fractions of the stored pixels lies once the picture is upright."""
    top, left, bottom, right = box
    if is_sideways(orientation):
        top, left, bottom, right = left, top, right, bottom
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return top, left, bottom, right


def clipped(box: Corners) -> Corners | None:
    """The part of a box in fractions that lies in the picture, if that has an area."""
    top, left, bottom, right = box
    top, left, bottom, right = max(top, 0.0), max(left, 0.0), min(bottom, 1.0), min(right, 1.0)
    return (top, left, bottom, right) if min(bottom - top, right - left) > _THINNEST else None


def overhang(box: Corners) -> float:
    """How far a box in fractions reaches out of the picture. It is negative for one inside."""
    top, left, bottom, right = box
    return max(-top, -left, bottom - 1, right - 1)


def in_fractions(box: Corners, size: Size) -> Corners:
    height, width = size
    return box[0] / height, box[1] / width, box[2] / height, box[3] / width


def have_one_shape(a: Size, b: Size) -> bool:
    """Whether one size is the other enlarged, to within the rounding of the smaller."""
    (height, width), (tall, wide) = sorted([a, b])
    return abs(height * wide - width * tall) <= max(tall, wide)
