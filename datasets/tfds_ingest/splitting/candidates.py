"""What the splitter is told of the media."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Candidate(Protocol):
    """An example to be: a medium, or a span of one, in the split that the source gives it.

    Attributes:
      label: A class's number (-1 for none), a tuple of them, or a float.
      group: What a table says that it came from, if anything.
    """

    name: str
    split: str
    label: Any
    start: float
    end: float | None
    group: str | None


class Candidates(NamedTuple):
    """
    Attributes:
      noun: `image` or `video`.
      classes: The names that labels are numbered by.
      group_column: The column that gave the groups, unless a publisher's format did.
    """

    rows: Sequence[Candidate]
    noun: str
    classes: Sequence[str] = ()
    group_column: str | None = None

    def label_of(self, row: Candidate) -> str | None:
        """In words, or None if it has no label."""
        if isinstance(row.label, tuple):
            return ", ".join(sorted(self.classes[label] for label in row.label)) or None
        if isinstance(row.label, int):
            return self.classes[row.label] if row.label >= 0 else None
        return None if row.label is None or row.label != row.label else f"{row.label:g}"


def rank(split: str) -> int:
    """Of two splits that share a copy, that with the higher rank gives it up."""
    if "test" in split:
        return 0
    return 2 if split.startswith(("train", "extra", "unlabel", "unsup")) else 1
