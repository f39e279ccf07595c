"""Sorts each partition, cuts sessions and drops events, and counts what each step leaves."""

import threading
from typing import Any

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences import splits
from tfds_ingest.rating_sequences.events import changes, in_order, select, stable_order
from tfds_ingest.rating_sequences.log import doubts
from tfds_ingest.rating_sequences.log.load import Log
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays, Held, Shelf


class Steps:
    """The users, items and events that are left after each step, summed over the partitions.

    Attributes:
      items: For each step, whether each item is left.
    """

    def __init__(self, items: int) -> None:
        self.items: dict[str, np.ndarray] = {}
        self._size = items
        self._counts: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def count(self, step: str, events: Arrays) -> Arrays:
        counts = np.array([np.count_nonzero(changes(events["sequence"])), len(events["item"])])
        with self._lock:
            self._counts[step] = self._counts.get(step, 0) + counts
            is_left = self.items.setdefault(step, np.zeros(self._size, bool))
        is_left[events["item"]] = True
        return events

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "step": step,
                "users": int(users),
                "items": int(self.items[step].sum()),
                "events": int(events),
            }
            for step, (users, events) in self._counts.items()
        ]

    def __str__(self) -> str:
        line = "  after {step}: {users:,} users, {items:,} items, {events:,} events"
        return "\n".join(line.format(**step) for step in self.as_json())


def apply_filters(
    log: Log, config: RatingSequencesConfig, shelf: Shelf
) -> tuple[list[Held], Steps]:
    """Returns the sorted partitions that still have events."""
    steps, repeats = Steps(len(log.ids["item"])), []
    published = np.array([splits.split_of(file.name) or 0 for file in log.files], np.uint8)
    gap = 0.0
    if config.session_gap:
        latest = splits.Times([held for held, starts in log.chunks if starts[-1]]).last
        ticks = splits.ticks_a_second(latest, log.timestamp_unit)
        gap = config.session_gap * ticks
        if latest < 10**8 * ticks:
            log.warnings.append(
                "The times do not look like Unix times, and `session_gap` takes them for seconds."
            )

    def prepare(index: int) -> Held | None:
        if not (events := log.partition(index)):
            return None
        if (config.files is None or config.split_by == "files") and len(log.files) > 1:
            repeats.append(doubts.count_repeats(events, len(log.files)))
        if config.split_by == "files":
            events["split"] = published[events.get("file", np.zeros_like(events["user"]))]
        events = in_order(events)
        is_first = changes(events["user"])
        events["sequence"] = np.cumsum(is_first, dtype=np.uint32) - 1
        steps.count("read", events)
        if gap:
            is_pause = np.abs(np.diff(events["time"], prepend=0)) > gap
            sessions = np.cumsum(is_first | is_pause, dtype=np.uint32) - 1
            events["session"] = sessions - sessions[is_first][events["sequence"]]
            events = steps.count("session_gap", events | {"sequence": sessions})
        if config.min_rating is not None:
            # Compared as stored, or a rating of 3.6 would be below a minimum of 3.6.
            with np.errstate(over="ignore"):
                is_high = events["rating"] >= np.float32(config.min_rating)
            events = steps.count("min_rating", select(events, is_high))
        if config.dedupe != "none":
            events = steps.count("dedupe", select(events, _one_of_each(events, config.dedupe)))
        return shelf.put(events) if len(events["item"]) else None

    partitions = list(filter(None, shelf.map(prepare, log.partitions)))
    for held, _ in log.chunks:
        shelf.discard(held)
    if repeats:
        log.warnings += doubts.on_copies(log.files, np.sum(repeats, axis=0), config)
    if config.min_user_events > 1 or config.min_item_events > 1:
        partitions = _frequent(partitions, len(log.ids["item"]), config, shelf, steps)
    if not partitions:
        raise IngestError(
            f"The filters leave no events.\n{steps}\nLower `min_rating`, "
            "`min_user_events` or `min_item_events`."
        )
    return partitions, steps


def _one_of_each(events: Arrays, which: str) -> np.ndarray:
    order = stable_order(events["item"])  # By item, and still by user and time within one.
    repeats = ~changes(events["sequence"][order], events["item"][order])[1:]
    mask = np.ones(len(order), bool)
    mask[(order[1:] if which == "first" else order[:-1])[repeats]] = False
    return mask


def _frequent(
    partitions: list[Held], items: int, config: RatingSequencesConfig, shelf: Shelf, steps: Steps
) -> list[Held]:
    """Each round counts users and items on the same events, then drops the rare of both.

    An event is left as long as its user and its item are, so nothing is kept for each event.
    """
    item_counts, user_counts, lock = np.zeros(items, np.int64), [], threading.Lock()
    for partition in partitions:
        events = partition.read(["sequence", "item"])
        np.add.at(item_counts, events["item"], 1)
        user_counts.append(np.bincount(events["sequence"]))
    item_left, users_left = item_counts > 0, [counts > 0 for counts in user_counts]

    def drop_rare(index: int) -> int:
        counts, is_left = user_counts[index], users_left[index]
        rare_users = is_left & (counts < config.min_user_events)
        sides = [
            (key, rare)
            for key, rare in (("sequence", rare_users), ("item", rare_items))
            if rare.any()
        ]
        if not sides:
            return 0
        events = partitions[index].read(["sequence", "item"])
        is_rare = np.logical_or.reduce([rare.take(events[key]) for key, rare in sides])
        events = select(events, is_rare)
        events = select(events, is_left[events["sequence"]] & item_left[events["item"]])
        np.subtract.at(counts, events["sequence"], 1)
        with lock:
            np.subtract.at(item_counts, events["item"], 1)
        is_left &= ~rare_users
        return len(events["item"])

    while True:
        rare_items = item_left & (item_counts < config.min_item_events)
        dropped = sum(shelf.map(drop_rare, range(len(partitions))))
        item_left &= ~rare_items
        if config.filter == "once" or not dropped:
            break

    def rewrite(index: int) -> Held | None:
        events = partitions[index].read()
        shelf.discard(partitions[index])
        is_left = users_left[index].take(events["sequence"]) & item_left.take(events["item"])
        events = steps.count("min_events", select(events, is_left))
        return shelf.put(events) if is_left.any() else None

    return list(filter(None, shelf.map(rewrite, range(len(partitions)))))
