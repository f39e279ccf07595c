"""Which part of a picture a decoder keeps: the one geometry for clips and for images.

It is arithmetic on float64 numbers through `xp`, which may be `tf.experimental.numpy`, so the
same rules run inside a TensorFlow graph.
"""

import dataclasses
import math
import numbers
import types
from typing import Any, NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments

# How much a random resized crop may stretch the picture, as in Inception's recipe.
_STRETCH = 4 / 3
# The area, the shape, the top, the left, the flip, and the shift down and across.
DRAWS = 7
# An `xp` for single numbers, which takes a fifth of NumPy's time.
_PLAIN = types.SimpleNamespace(
    minimum=min,
    maximum=max,
    floor=math.floor,
    sqrt=math.sqrt,
    where=lambda condition, yes, no: yes if condition else no,
)


class Box(NamedTuple):
    """Whole pixels of the stored picture."""

    top: Any
    left: Any
    height: Any
    width: Any


class View(NamedTuple):
    """How one result comes from the stored picture. The steps are taken in this order.

    Attributes:
      box: The part that is cut out.
      size: The height and width that it is resized to.
      flip: Whether left and right are then swapped.
      shift: The pixels by which it then moves down and to the right. Black fills the gap.
      within: The height and width of the result, if the picture is padded to that.
    """

    box: Box
    size: tuple[int, int]
    flip: bool = False
    shift: tuple[int, int] = (0, 0)
    within: tuple[int, int] | None = None


def placed(pixels: np.ndarray, view: View, fill: int = 0) -> np.ndarray:
    """Takes the last steps of a view, on pixels of its `size`: the shift and the padding."""
    if not (view.within or any(view.shift)):
        return pixels
    (down, across), (height, width) = view.shift, view.within or view.size
    result = np.full((height, width, *pixels.shape[2:]), fill, pixels.dtype)
    kept = pixels[max(-down, 0) : height - down, max(-across, 0) : width - across]
    result[max(down, 0) :, max(across, 0) :][: len(kept), : kept.shape[1]] = kept
    return result


@dataclasses.dataclass(frozen=True)
class Crop:
    """
    Attributes:
      size: The height and width of the result. None keeps the whole picture at its own size.
      scale: The range of the share of the area that a random resized crop keeps.
      anywhere: Whether a crop without `scale` lies at a random place.
      count: How many crops to spread along the side that has more room to spare.
      resize: The shorter side, or the height and width, of the picture that `size` is cut from.
      shift: The most pixels by which a result moves, each way.
      pads: Whether the whole picture is fitted into `size`, in place of a crop.
    """

    size: tuple[int, int] | None
    scale: tuple[float, float] | None
    flip: bool
    anywhere: bool
    count: int = 1
    resize: int | tuple[int, int] | None = None
    shift: int = 0
    pads: bool = False

    @classmethod
    def checked(
        cls,
        size: Any,
        scale: Any,
        flip: Any,
        anywhere: bool,
        count: int = 1,
        resize: Any = None,
        shift: Any = 0,
    ) -> "Crop":
        if size is not None:
            size = _sides("size", size)
        if scale is not None:
            scale = arguments.pair("scale", scale, "(low, high)", arguments.positive)
            if not scale[0] <= scale[1] <= 1:
                raise IngestError(
                    f"`scale` accepts shares of the area, with low <= high <= 1, but got {scale!r}."
                )
            if size is None:
                raise IngestError("`scale` needs `size`, which the crop is resized to.")
        if resize is not None:
            resize = _checked_resize(resize, size, scale)
        if flip not in (True, False):
            raise IngestError(f"`flip` accepts True or False, but got {flip!r}.")
        if count > 1 and size is None:
            raise IngestError("`views` with several crops needs `size`.")
        shift = arguments.whole("shift", shift) if shift else 0
        if shift and shift >= min(size):
            raise IngestError(f"`shift` {shift} could move all of a picture of `size` {size} away.")
        return cls(size, scale, bool(flip), anywhere, count, resize, shift)

    @property
    def is_random(self) -> bool:
        return bool(self.flip or self.scale or self.shift or (self.anywhere and self.size))

    def views(self, height: int, width: int, draws: np.ndarray) -> list[View]:
        """The results of a picture of this size. `draws` has DRAWS numbers in [0, 1)."""
        drawn = draws[:DRAWS].tolist()
        down, across = (anywhere(_PLAIN, 2 * self.shift, draw) - self.shift for draw in drawn[5:])
        size, flip = self.size or (height, width), self.flips(drawn)
        if self.pads:
            scale = min(size[0] / height, size[1] / width)
            rows, columns = (max(round(side * scale), 1) for side in (height, width))
            top, left = (
                anywhere(_PLAIN, spare, draw) if self.anywhere else spare // 2
                for spare, draw in ((size[0] - rows, drawn[2]), (size[1] - columns, drawn[3]))
            )
            return [View(Box(0, 0, height, width), (rows, columns), flip, (top, left), size)]
        boxes = self.boxes(_PLAIN, height, width, drawn)
        return [View(box, size, flip, (down, across)) for box in boxes]

    def flips(self, draws: Any) -> Any:
        return draws[4] < 0.5 if self.flip else False

    def boxes(self, xp: Any, height: Any, width: Any, draws: Any) -> list[Box]:
        """The crops of a picture, all of one size."""
        if self.size is None:
            return [Box(0, 0, height, width)]
        if self.scale:
            aspect = self.size[1] / self.size[0]
            rows, columns = _random_sides(xp, height, width, aspect, self.scale, draws)
        else:
            rows, columns = _fixed_sides(xp, height, width, self.size, self.resize)
        rows = xp.minimum(xp.maximum(xp.floor(rows + 0.5), 1), height)
        columns = xp.minimum(xp.maximum(xp.floor(columns + 0.5), 1), width)
        down, across = height - rows, width - columns
        if self.scale or self.anywhere:
            corners = [(anywhere(xp, down, draws[2]), anywhere(xp, across, draws[3]))]
        elif self.count == 1:
            corners = [(down // 2, across // 2)]
        else:
            is_tall = down * self.size[0] / rows > across * self.size[1] / columns
            corners = [
                (xp.where(is_tall, top, down // 2), xp.where(is_tall, across // 2, left))
                for top, left in zip(*(spread(n, self.count) for n in (down, across)), strict=True)
            ]
        return [Box(top, left, rows, columns) for top, left in corners]


def anywhere(xp: Any, spare: Any, draw: Any) -> Any:
    """One of the whole numbers from 0 to `spare`, each as likely."""
    return xp.floor(draw * (spare + 1))


def spread(spare: Any, count: int) -> list[Any]:
    """Evenly spaced whole numbers from 0 to `spare`. A single one is in the middle."""
    return [spare // 2] if count == 1 else [spare * step // (count - 1) for step in range(count)]


def _sides(name: str, value: Any) -> tuple[int, int]:
    sides = (value, value) if isinstance(value, numbers.Number) else value
    return arguments.pair(name, sides, "a number or (height, width)", arguments.whole)


def _checked_resize(resize: Any, size: tuple[int, int] | None, scale: Any) -> int | tuple[int, int]:
    sides, is_short_side = _sides("resize", resize), isinstance(resize, numbers.Number)
    if size is None:
        raise IngestError("`resize` needs `size`, which is then cropped out of the picture.")
    if scale:
        raise IngestError("`resize` and `scale` both say how much a crop shows. Give one.")
    if sides[0] < min(size) if is_short_side else (sides[0] < size[0] or sides[1] < size[1]):
        raise IngestError(f"`resize` must leave room to crop `size` {size}, but got {resize!r}.")
    return sides[0] if is_short_side else sides


def _fixed_sides(
    xp: Any, height: Any, width: Any, size: tuple[int, int], resize: int | tuple[int, int] | None
) -> tuple[Any, Any]:
    """What a crop of `size` shows of the resized picture, which always covers it."""
    if isinstance(resize, tuple):
        return height * size[0] / resize[0], width * size[1] / resize[1]
    shrink = xp.minimum(height / size[0], width / size[1])
    if resize:
        shrink = xp.minimum(shrink, xp.minimum(height, width) / resize)
    return size[0] * shrink, size[1] * shrink


def _random_sides(
    xp: Any, height: Any, width: Any, aspect: float, scale: tuple[float, float], draws: Any
) -> tuple[Any, Any]:
    """Draws among the areas and shapes that fit, where others draw again until one does."""
    own = width / height
    narrowest, widest = aspect / _STRETCH, aspect * _STRETCH
    largest = xp.minimum(xp.minimum(widest / own, own / narrowest), 1)
    low, high = (xp.minimum(largest, share) for share in scale)
    share = low + draws[0] * (high - low)
    least, most = xp.maximum(own * share, narrowest), xp.minimum(own / share, widest)
    shape = least * (most / least) ** draws[1]
    area = share * height * width
    return xp.sqrt(area / shape), xp.sqrt(area * shape)
