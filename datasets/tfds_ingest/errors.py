"""The two kinds of failure that a user can cause. Any other exception is a bug."""

from collections.abc import Sequence


class IngestError(ValueError):
    """A mistake that stops the work. The message names the cause and the remedy."""


class BadInput(IngestError):
    """One input cannot be used. The message is the reason; whoever records it adds the name."""


def some_of(names: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """Joins the first few names for a message, and counts the rest."""
    shown = [str(name) for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"and {len(names) - limit:,} more")
    return separator.join(shown)
