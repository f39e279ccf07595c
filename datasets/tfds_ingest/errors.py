"""The two kinds of failure that a user can cause. Any other exception is a bug."""

from collections.abc import Sequence


class IngestError(ValueError):
    """A mistake that stops the work. The message names the cause and the remedy."""


class BadInput(IngestError):
    """One input cannot be used. The message is the reason; whoever records it adds the name."""


def stop_for(doubts: Sequence[str]) -> None:
    """Raises one error that lists every doubt, if there is any."""
    distinct = list(dict.fromkeys(doubts))
    if len(distinct) == 1:
        raise IngestError(distinct[0])
    if distinct:
        listed = [f"{number}. {doubt}" for number, doubt in enumerate(distinct, 1)]
        raise IngestError("\n".join([f"{len(listed)} things must be settled first.", *listed]))


def some_of(names: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """Joins the first few names for a message, and counts the rest."""
    shown = [str(name) for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"and {len(names) - limit:,} more")
    return separator.join(shown)
