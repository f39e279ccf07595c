"""Turns what the annotations say into the values of `objects`, in the upright picture."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Findings
from tfds_ingest.objects import frames, geometry
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox
from tfds_ingest.objects.frames import Frame, PictureSize
from tfds_ingest.objects.geometry import Corners, Size, Spelling
from tfds_ingest.objects.options import ObjectsConfig

# A box in fractions that reaches this far out of the picture is in pixels.
_FAR_OUT = 1.0
# So many boxes, if they are a third of all, do not lie outside by accident.
_MANY = 20
# Nor do so many, if all would fit under another spelling.
_SEVERAL = 3
# A box that overhangs by less, as a share of the picture, was only drawn loosely.
_LOOSE = 0.05
_REMARKS = {
    "empty": "Left out {} box(es) with no area in the picture, in {}.",
    "clipped": "Clipped {} box(es) that overhang the picture, in {}.",
    "scaled": "Scaled the boxes of {} image(s) from the stated size: {}.",
    "turned": "Turned the boxes of {} image(s) with their EXIF orientation: {}.",
}


class Fitted(NamedTuple):
    """An image's boxes, in fractions of the upright picture.

    Attributes:
      size: The upright size that it was annotated at.
      orientation: The EXIF orientation that turned the boxes, or 1.
    """

    boxes: list[DrawnBox]
    size: Size
    orientation: int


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
) -> dict[str, Fitted]:
    """`rows` has the annotation of each image. Those that `size_mismatch` drops are left out."""
    _check_unit(found.spelling, rows, findings.doubts)
    turned = _frames(found, rows, headers, config, findings.doubts)
    in_fractions = found.spelling.in_fractions
    placed, mismatched = {}, []
    drawn: list[tuple[Annotation, Size]] = []
    noted: dict[str, list[str]] = collections.defaultdict(list)
    for image, row in rows.items():
        header, frame = headers[image], turned.get(image, "upright")
        size: Size = header.size(frame)
        stated = _stated(row, header, frame)
        if stated and row.boxes and not in_fractions and stated != size:
            if max(abs(stated[0] - size[0]), abs(stated[1] - size[1])) > 1:  # Less is rounding.
                mismatched.append(_mismatch(row, header))
                if config.size_mismatch == "drop":
                    findings.unused["its annotation states another size"].append(image)
                    continue
            if config.size_mismatch != "ignore":
                size = stated
                noted["scaled"].append(image)
        orientation = header.orientation if frame == "stored" else 1
        noted["turned"] += [image] * (orientation != 1)
        drawn.append((row, (1, 1) if in_fractions else size))
        upright = size[::-1] if geometry.is_sideways(orientation) else size
        placed[image] = Fitted(_fitted(*drawn[-1], orientation, noted), upright, orientation)
    if mismatched and not config.size_mismatch:
        findings.doubts.append(
            f"{len(mismatched):,} annotation(s) state another size than their picture has: "
            f"{some_of(mismatched, 3, '; ')}. Set `size_mismatch` to scale if the pictures were "
            "resized after they were annotated, to ignore if the boxes are in their present "
            "pixels, or to drop to leave those images out."
        )
    if not (config.box_format or findings.doubts):
        _check_spelling(found.spelling, drawn, noted, findings.doubts)
    findings.stats |= {
        "objects": sum(len(own.boxes) for own in placed.values()),
        "boxes_without_area": len(noted["empty"]),
        "boxes_clipped": len(noted["clipped"]),
    }
    for kind, line in _REMARKS.items():
        if places := noted[kind]:
            shown = some_of(list(dict.fromkeys(places)), 3)
            findings.remarks.append(line.format(f"{len(places):,}", shown))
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
    in_fractions = found.spelling.in_fractions
    options = {own: frames.possible(rows[own], headers[own], in_fractions) for own in turned}
    return frames.settle(options, None, "boxes", doubts)


def _stated(row: Annotation, header: PictureSize, frame: Frame) -> Size | None:
    """The stated size, which a tool may have taken from the frame that it did not draw on."""
    own = row.size and header.frames_of(row.size)
    return row.size[::-1] if row.size and own and frame not in own else row.size


def _mismatch(row: Annotation, header: PictureSize) -> str:
    height, width = row.size or (0, 0)
    return (
        f"{row.image} is {header.width}x{header.height}, and {row.where} says {width:g}x{height:g}"
    )


def _fitted(
    row: Annotation, size: Size, orientation: int, noted: dict[str, list[str]]
) -> list[DrawnBox]:
    """Notes the file of each box that is left out, clipped, or far out of the picture."""
    boxes = []
    for box in row.boxes:
        corners = geometry.in_fractions(box.corners, size)
        overhang = geometry.overhang(corners)
        if (inside := geometry.clipped(corners)) is None:
            noted["empty"].append(row.where)
            continue
        if overhang > 1e-5:  # Less is the rounding of a box that touches the edge.
            noted["clipped"].append(row.where)
            noted["far"] += [row.where] * (overhang > _LOOSE)
        inside = geometry.turned(inside, orientation) if orientation != 1 else inside
        boxes.append(DrawnBox(inside, *box[1:]))
    return boxes


def _check_unit(spelling: Spelling, rows: Mapping[str, Annotation], doubts: list[str]) -> None:
    """Pixels where fractions belong, and the reverse."""
    order = spelling.order
    boxed = [row for row in rows.values() if row.boxes]
    if spelling.in_fractions:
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
    spelling: Spelling,
    drawn: list[tuple[Annotation, Size]],
    noted: Mapping[str, list[str]],
    doubts: list[str],
) -> None:
    """Corners that are read as a size reach far out, and a size read as corners has no area."""

    def fits(corners: Corners, size: Size) -> bool:
        box = geometry.in_fractions(corners, size)
        return geometry.overhang(box) <= _LOOSE and bool(geometry.clipped(box))

    total, odd = sum(len(row.boxes) for row, _ in drawn), noted["empty"] + noted["far"]
    are_many = (len(odd) >= _MANY and 3 * len(odd) > total) or len(noted["empty"]) == total > 1
    rivals = [spelling._replace(order=order) for order in ("xyxy", "xywh", "cxcywh")]
    fitting = [
        rival.order
        for rival in (rivals if len(odd) >= _SEVERAL else ())
        if all(
            fits(rival.corners(spelling.numbers(box.corners)), size)
            for row, size in drawn
            for box in row.boxes
        )
    ]
    if are_many or fitting:
        doubts.append(
            f"{len(odd):,} of {total:,} boxes have no area or reach far out of their picture, as "
            f"in {some_of(list(dict.fromkeys(odd)), 3)}. Their numbers were read as "
            f"{spelling.order}{f', and all would fit as {fitting[0]}' if fitting else ''}. Set "
            "`box_format` to what they are: xyxy (two corners), xywh (the top left corner and "
            "the size) or cxcywh (the centre and the size), with _fractions if they run from 0 "
            "to 1."
        )
