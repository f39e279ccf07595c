"""The options of the builders of still images."""

import dataclasses
import re

from tfds_ingest.core.api.options import option
from tfds_ingest.errors import IngestError
from tfds_ingest.labels.options import LabelledConfig


@dataclasses.dataclass(eq=False, kw_only=True)
class ImageConfig(LabelledConfig):
    group_pattern: str | None = option(
        None,
        "A regex whose first group names what an image came from, such as its video. "
        "Images of one group stay in one split.",
        scope="plan",
    )
    short_side: int | None = option(
        None, "Shrink images so that the shorter side is at most this many pixels.", at_least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_pattern is not None:
            _check_pattern(self.group_pattern)


def _check_pattern(pattern: str) -> None:
    rule = r"Option `group_pattern` accepts a regex with a group, such as (.+)_\d+\.jpg"
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise IngestError(f"{rule}, but `{pattern}` is not valid: {error}.") from error
    if not groups:
        raise IngestError(f"{rule}, but `{pattern}` has no parentheses.")
