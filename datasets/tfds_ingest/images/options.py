"""The options of the builders of still images."""

import dataclasses

from tfds_ingest.core.api.options import option
from tfds_ingest.labels.options import LabelledConfig


@dataclasses.dataclass(eq=False, kw_only=True)
class ImageConfig(LabelledConfig):
    short_side: int | None = option(
        None, "Shrink images so that the shorter side is at most this many pixels.", at_least=1
    )
    white_level: float | None = option(
        None, "The value that is white in pixels of over 8 bits, such as 4095 for 12.", above=0
    )
