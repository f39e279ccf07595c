"""The options that say how boxes and masks are read."""

import dataclasses
from typing import Literal

from tfds_ingest.core.api.options import option
from tfds_ingest.images.options import ImageConfig

BoxFormat = Literal[
    "xyxy",
    "xywh",
    "cxcywh",
    "yxyx",
    "xyxy_fractions",
    "xywh_fractions",
    "cxcywh_fractions",
    "yxyx_fractions",
    "none",
]


@dataclasses.dataclass(eq=False, kw_only=True)
class ObjectsConfig(ImageConfig):
    masks: str | None = option(
        None,
        "Folders or globs of the masks, joined by commas; '' reads none. "
        "Default: those that are named as masks usually are.",
        scope="plan",
    )
    box_format: BoxFormat | None = option(
        None,
        "What a box's four numbers are: corners, a corner and a size, or the centre and a size; "
        "in pixels, or in fractions of the picture. 'none' reads no boxes. Default: as the "
        "format has it.",
        scope="plan",
    )
    drawn_on: Literal["upright", "stored"] | None = option(
        None,
        "Whether a photo with an EXIF orientation was annotated upright, as viewers show it, or "
        "as its pixels are stored. Default: as the annotations' sizes show.",
        scope="plan",
    )
    size_mismatch: Literal["scale", "ignore", "drop"] | None = option(
        None,
        "For an annotation that states another shape than its picture has: scale its boxes to "
        "the picture, ignore the stated size, or drop the image. Default: stop.",
        scope="plan",
    )
