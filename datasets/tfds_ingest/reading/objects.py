"""Moves an example's boxes and its mask as a view moves its picture."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading.crops import View, placed

# The description of `image` and `mask` in a dataset with boxes or masks. A decoder sees only its
# own feature, so this is how it can tell that something must move with that.
MARK = "The picture, its boxes and its mask must be cropped, flipped and resized together."

# A box of which fewer stored pixels are left is gone. Rounding alone leaves such slivers.
_SLIVER = 0.01


def is_marked(feature: Any) -> bool:
    return feature is not None and feature.doc.desc == MARK


def names_in(example: Mapping[str, Any]) -> list[str]:
    """The features of an example that lie in its picture."""
    objects = example.get("objects")
    has_boxes = isinstance(objects, Mapping) and "bbox" in objects
    return ["objects"] * has_boxes + ["mask"] * ("mask" in example)


def moved(example: Mapping[str, Any], view: View, stored: tuple[int, int]) -> dict[str, Any]:
    """Those features, for a view of a picture of this height and width."""
    movers = {"objects": _objects, "mask": _mask}
    return {name: movers[name](example[name], view, stored) for name in names_in(example)}


def _objects(objects: Mapping[str, Any], view: View, stored: tuple[int, int]) -> dict[str, Any]:
    """`bbox` is [n, 4]. A box that the view removes goes from every array."""
    corners = np.asarray(objects["bbox"], np.float64).reshape(-1, 2, 2)  # Two of (y, x) each.
    start, extent = np.array(view.box[:2]), np.array(view.box[2:])
    corners = ((corners * stored - start) / extent).clip(0, 1)
    if view.flip:
        corners[..., 1] = 1 - corners[:, ::-1, 1]
    result = view.within or view.size
    corners = (corners * view.size + view.shift).clip(0, result)
    kept = ((corners[:, 1] - corners[:, 0]) * extent / view.size > _SLIVER).all(axis=1)
    boxes = (corners / result).reshape(-1, 4).astype(np.float32)
    return {name: _array(name, own)[kept] for name, own in {**objects, "bbox": boxes}.items()}


def _array(name: str, values: Any) -> np.ndarray:
    """`data_source` gives lists, and an empty one has lost its type."""
    is_bare = isinstance(values, list) and not values
    return np.asarray(values, (bool if name.startswith("is_") else np.int64) if is_bare else None)


def _mask(mask: Any, view: View, stored: tuple[int, int]) -> np.ndarray:
    """Each pixel takes the class under its centre. Padding is the largest value: 255 in uint8."""
    if getattr(mask, "shape", ())[:2] != stored or mask.dtype.kind != "u":
        raise IngestError(
            f"`mask` must be the decoded mask of the picture, which is {stored[0]} high and "
            f"{stored[1]} wide, for ImageDecoder to move it. Give it no decoder of its own."
        )
    rows, columns = (
        start + (2 * np.arange(count) + 1) * extent // (2 * count)
        for start, extent, count in zip(view.box[:2], view.box[2:], view.size, strict=True)
    )
    cut = mask.take(rows, axis=0).take(columns[::-1] if view.flip else columns, axis=1)
    return placed(cut, view, np.iinfo(mask.dtype).max)
