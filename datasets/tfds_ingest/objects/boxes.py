"""Turns what the annotations say into the values of `objects`, in the upright picture."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Findings
from tfds_ingest.objects import frames, geometry
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox
from tfds_ingest.objects.frames import Frame, PictureSize
from tfds_ingest.objects.geometry import Size
from tfds_ingest.objects.options import ObjectsConfig

# A box in fractions that reaches this far out of the picture is in pixels.
_FAR_OUT = 1.0
# So many boxes, if they are a third of all, do not lie outside by accident.
_MANY = 20


@dataclasses.dataclass
class FittedBoxes:
    """
    Attributes:
      boxes: Those of each image, in fractions of the upright picture.
      sizes: The upright size that an image was annotated at, where that is not its own.
      turns: The EXIF orientation that turned an image's boxes, where one did.
      dropped: Images whose stated size is not theirs, under `size_mismatch` "drop".
    """

    boxes: dict[str, list[DrawnBox]] = dataclasses.field(default_factory=dict)
    sizes: dict[str, Size] = dataclasses.field(default_factory=dict)
    turns: dict[str, int] = dataclasses.field(default_factory=dict)
    dropped: list[str] = dataclasses.field(default_factory=list)


def feature(classes: list[str]) -> tfds.features.Sequence:
    return tfds.features.Sequence(
        {
            "bbox": tfds.features.BBoxFeature(),
            "label": tfds.features.ClassLabel(names=classes),
            "is_crowd": np.bool_,
            "is_difficult": np.bool_,
        }
    )


def values(boxes: list[DrawnBox], number_of: Mapping[str, int]) -> dict[str, Any]:
    return {
        "bbox": np.array([box.corners for box in boxes], np.float32).reshape(-1, 4),
        "label": np.array([number_of[box.label] for box in boxes], np.int64),
        "is_crowd": np.array([box.is_crowd for box in boxes], bool),
        "is_difficult": np.array([box.is_difficult for box in boxes], bool),
    }


def place(
    found: Annotations,
    rows: Mapping[str, Annotation],
    headers: Mapping[str, PictureSize],
    config: ObjectsConfig,
    findings: Findings,
) -> FittedBoxes:
    """`rows` has the annotation of each image that is used."""
    _check_unit(found, rows, config, findings.doubts)
    turned = _frames(found, rows, headers, config, findings.doubts)
    placed, mismatched = FittedBoxes(), []
    cut: dict[str, list[str]] = collections.defaultdict(list)
    for image, row in rows.items():
        header, frame = headers[image], turned.get(image, "upright")
        size: Size = header.size(frame)
        stated = _stated(row, header, frame)
        if stated and row.boxes and not found.in_fractions and stated != size:
            is_rounding = max(abs(stated[0] - size[0]), abs(stated[1] - size[1])) <= 1
            if config.size_mismatch == "drop" and not is_rounding:
                placed.dropped.append(image)
                continue
            if config.size_mismatch != "ignore":
                size = stated
                placed.sizes[image] = size if frame == "upright" else _upright(size, header)
            mismatched += [] if is_rounding else [_mismatch(row, header)]
        if frame == "stored":
            placed.turns[image] = header.orientation
        size = (1, 1) if found.in_fractions else size
        placed.boxes[image] = _fitted(row, size, placed.turns.get(image, 1), cut)
    if mismatched and not config.size_mismatch:
        findings.doubts.append(
            f"{len(mismatched):,} annotation(s) state another size than their picture has: "
            f"{some_of(mismatched, 3, '; ')}. Set `size_mismatch` to scale if the pictures were "
            "resized after they were annotated, to ignore if the boxes are in their present "
            "pixels, or to drop to leave those images out."
        )
    else:
        _check_spelling(rows, cut, config, findings.doubts)
    _report(placed, cut, findings)
    return placed


def _frames(
    found: Annotations,
    rows: Mapping[str, Annotation],
    headers: Mapping[str, PictureSize],
    config: ObjectsConfig,
    doubts: list[str],
) -> dict[str, Frame]:
    turned = [image for image, row in rows.items() if headers[image].orientation != 1 and row.boxes]
    if config.drawn_on or found.is_upright:
        return dict.fromkeys(turned, config.drawn_on or "upright")
    options = {own: frames.possible(rows[own], headers[own], found.in_fractions) for own in turned}
    return frames.settle(options, None, "boxes", doubts)


def _stated(row: Annotation, header: PictureSize, frame: Frame) -> Size | None:
    """The stated size, which a tool may have taken from the frame that it did not draw on."""
    own = row.size and header.frames_of(row.size)
    return row.size[::-1] if row.size and own and frame not in own else row.size


def _upright(size: Size, header: PictureSize) -> Size:
    return size[::-1] if geometry.is_sideways(header.orientation) else size


def _mismatch(row: Annotation, header: PictureSize) -> str:
    height, width = row.size or (0, 0)
    return (
        f"{row.image} is {header.width}x{header.height}, and {row.where} says {width:g}x{height:g}"
    )


def _fitted(
    row: Annotation, size: Size, orientation: int, cut: dict[str, list[str]]
) -> list[DrawnBox]:
    """Notes in `cut` the file of each box that is left out, clipped, or far out of the picture."""
    boxes = []
    for box in row.boxes:
        corners = geometry.in_fractions(box.corners, size)
        overhang = geometry.overhang(corners)
        if (inside := geometry.clipped(corners)) is None:
            cut["empty"].append(row.where)
            continue
        if overhang > 1e-5:  # Less is the rounding of a box that touches the edge.
            cut["far" if overhang > 0.05 else "near"].append(row.where)
        inside = geometry.turned(inside, orientation) if orientation != 1 else inside
        boxes.append(DrawnBox(inside, *box[1:]))
    return boxes


def _check_unit(
    found: Annotations, rows: Mapping[str, Annotation], config: ObjectsConfig, doubts: list[str]
) -> None:
    """Pixels where fractions belong, and the reverse."""
    order = (config.box_format or found.order).partition("_")[0]
    boxed = [row for row in rows.values() if row.boxes]
    if found.in_fractions:
        far = [r for r in boxed if any(geometry.overhang(b.corners) > _FAR_OUT for b in r.boxes)]
        if far:
            doubts.append(
                f"Boxes must be fractions of the picture, from 0 to 1, but those of "
                f"{len(far):,} of {len(boxed):,} image(s) are far larger, as pixels would be: "
                f"{some_of([row.where for row in far], 3)}. If all are pixels, set `box_format` to "
                f"{order}, or to whichever of xyxy, xywh and cxcywh they are. Otherwise mend those."
            )
    elif boxed and all(max(box.corners) <= 1.5 for row in boxed for box in row.boxes):
        doubts.append(
            f"Boxes must be in pixels, but all lie within the first pixel, as in {boxed[0].where}. "
            f"If they are fractions of the picture, set `box_format` to {order}_fractions."
        )


def _check_spelling(
    rows: Mapping[str, Annotation],
    cut: Mapping[str, list[str]],
    config: ObjectsConfig,
    doubts: list[str],
) -> None:
    """Corners that are read as a size reach far out, and a size read as corners has no area."""
    total, odd = sum(len(row.boxes) for row in rows.values()), cut["empty"] + cut["far"]
    are_many = len(odd) >= _MANY and 3 * len(odd) > total
    if (are_many or len(cut["empty"]) == total > 1) and not (config.box_format or doubts):
        doubts.append(
            f"{len(odd):,} of {total:,} boxes have no area or reach far out of their picture, as "
            f"in {some_of(list(dict.fromkeys(odd)), 3)}. Their numbers may not mean what the "
            "format says. Set `box_format` to what they are: xyxy (two corners), xywh (the top "
            "left corner and the size) or cxcywh (the centre and the size), with _fractions if "
            "they run from 0 to 1."
        )


def _report(placed: FittedBoxes, cut: Mapping[str, list[str]], findings: Findings) -> None:
    empty, clipped = cut["empty"], cut["far"] + cut["near"]
    findings.stats |= {
        "objects": sum(map(len, placed.boxes.values())),
        "boxes_without_area": len(empty),
        "boxes_clipped": len(clipped),
    }
    for places, line in (
        (empty, "Left out {} box(es) with no area in the picture, in {}."),
        (clipped, "Clipped {} box(es) that overhang the picture, in {}."),
        (list(placed.sizes), "Scaled the boxes of {} image(s) from the stated size: {}."),
        (list(placed.turns), "Turned the boxes of {} image(s) with their EXIF orientation: {}."),
    ):
        if places:
            shown = some_of(list(dict.fromkeys(places)), 3)
            findings.remarks.append(line.format(f"{len(places):,}", shown))
