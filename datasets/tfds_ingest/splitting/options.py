"""The options that say how media are divided among splits."""

import dataclasses
import re
from typing import Literal

from tfds_ingest.core.api.options import IngestConfig, option
from tfds_ingest.errors import IngestError

RATIO_OPTIONS = {"validation": "val_ratio", "test": "test_ratio"}


@dataclasses.dataclass(eq=False, kw_only=True)
class SplitConfig(IngestConfig):
    """How much of train is held out, and what has to stay together."""

    val_ratio: float = option(
        0, "The share of each class for validation.", at_least=0, below=1, scope="plan"
    )
    test_ratio: float = option(
        0, "The share of each class for test.", at_least=0, below=1, scope="plan"
    )
    seed: int = option(0, "Decides which examples go to which split.", scope="plan")
    group_pattern: str | None = option(
        None,
        "A regex whose first group names what a file came from, such as its patient. "
        "Files of one group stay in one split. '' takes no groups from names or folders.",
        scope="plan",
    )
    copies: Literal["similar", "identical", "ignore"] = option(
        "similar",
        "Which copies may not be in two splits: also re-saved and resized ones, "
        "only those with equal bytes, or none.",
        scope="plan",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.val_ratio + self.test_ratio >= 1:
            raise IngestError(
                "Options `val_ratio` and `test_ratio` must add up to less than 1, to leave some "
                f"for train, but got {self.val_ratio:g} and {self.test_ratio:g}."
            )
        if self.group_pattern:
            _check_pattern(self.group_pattern)

    @property
    def held_out(self) -> dict[str, float]:
        """The share of train that each split asks for."""
        shares = {split: getattr(self, name) for split, name in RATIO_OPTIONS.items()}
        return {split: share for split, share in shares.items() if share}

    @property
    def ratios(self) -> dict[str, float]:
        """Those shares, after what is left for train."""
        return {"train": 1 - (self.val_ratio + self.test_ratio), **self.held_out}


def _check_pattern(pattern: str) -> None:
    rule = r"Option `group_pattern` accepts a regex with a group, such as (.+)_\d+\.jpg"
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise IngestError(f"{rule}, but `{pattern}` is not valid: {error}.") from error
    if not groups:
        raise IngestError(f"{rule}, but `{pattern}` has no parentheses.")
