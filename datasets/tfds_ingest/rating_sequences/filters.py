"""Drops events by rating, by repetition and by rarity, and counts what each step leaves."""

from typing import Any

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.events import Events, stable_order
from tfds_ingest.rating_sequences.options import RatingSequencesConfig


def apply_filters(events: Events, config: RatingSequencesConfig) -> list[dict[str, Any]]:
    """Filters sorted events in place. Returns the counts as read and after each step that is on."""
    steps: list[dict[str, Any]] = [{"step": "read", **events.counts()}]

    def keep(step: str, mask: np.ndarray) -> None:
        events.select(mask)
        steps.append({"step": step, **events.counts()})

    if config.min_rating is not None:
        # Compared as stored, or a rating of 3.6 would be below a minimum of 3.6.
        with np.errstate(over="ignore"):
            keep("min_rating", events.ratings >= np.float32(config.min_rating))
    if config.dedupe != "none":
        keep("dedupe", _one_of_each(events, config.dedupe))
    if config.min_user_events > 1 or config.min_item_events > 1:
        keep("min_events", _frequent(events, config))
    if not len(events):
        raise IngestError(
            f"The filters leave no events.\n{describe(steps)}\nLower `min_rating`, "
            "`min_user_events` or `min_item_events`."
        )
    return steps


def describe(steps: list[dict[str, Any]]) -> str:
    line = "  after {step}: {users:,} users, {items:,} items, {events:,} events"
    return "\n".join(line.format(**step) for step in steps)


def _one_of_each(events: Events, which: str) -> np.ndarray:
    order = stable_order(events.items)  # By item, and still by user and time within one.
    users, items = events.users[order], events.items[order]
    repeats = (users[1:] == users[:-1]) & (items[1:] == items[:-1])
    mask = np.ones(len(events), bool)
    mask[(order[1:] if which == "first" else order[:-1])[repeats]] = False
    return mask


def _frequent(events: Events, config: RatingSequencesConfig) -> np.ndarray:
    """Each round counts users and items on the same events, then drops the rare of both."""
    mask = np.ones(len(events), bool)
    sides = [(events.users, config.min_user_events), (events.items, config.min_item_events)]
    counts = [np.bincount(ids) for ids, _ in sides]
    while True:
        rare = np.zeros_like(mask)
        for (ids, minimum), count in zip(sides, counts, strict=True):
            is_rare = (count > 0) & (count < minimum)
            if is_rare.any():
                rare |= is_rare[ids]
        dropped = np.flatnonzero(rare & mask)
        mask[dropped] = False
        if config.filter == "once" or not len(dropped):
            return mask
        for (ids, _), count in zip(sides, counts, strict=True):
            count -= np.bincount(ids[dropped], minlength=len(count))
