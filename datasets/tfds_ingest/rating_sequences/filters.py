"""Sorts each partition, cuts sessions and drops events, and counts what each step leaves."""

import threading
from typing import Any

import numpy as np
import polars as pl

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences import cuts
from tfds_ingest.rating_sequences.events import changes, count_turns, in_order, select
from tfds_ingest.rating_sequences.log import doubts
from tfds_ingest.rating_sequences.log.load import Log
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays, Held, Shelf

_ENOUGH_TURNS, _FEWEST_FALLS = 1000, 3
# What tells two rows apart but is not stored, and what does not tell them apart.
_TIE_BREAKERS = ("nanos", "tie:", "unread")
_PLACES = ("file", "line", "split", "moment", "sequence")


class Steps:
    """The users, items and events that are left after each step, summed over the partitions."""

    def __init__(self, log: Log) -> None:
        self._sizes = {key: len(log.ids[key]) for key in ("user", "item")}
        self._left: dict[str, Arrays] = {}
        self._counts: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    @property
    def kept(self) -> Arrays:
        """Whether each `user` and each `item` is left after the last step."""
        return list(self._left.values())[-1]

    def count(self, step: str, events: Arrays) -> Arrays:
        starts = np.flatnonzero(changes(events["sequence"]))
        counts = np.array([len(starts), len(events["item"])])
        with self._lock:
            self._counts[step] = self._counts.get(step, 0) + counts
            left = self._left.setdefault(
                step, {k: np.zeros(n, bool) for k, n in self._sizes.items()}
            )
        left["user"][events["user"][starts]] = left["item"][events["item"]] = True
        return events

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "step": step,
                "users": int(users),
                "items": int(self._left[step]["item"].sum()),
                "events": int(events),
            }
            for step, (users, events) in self._counts.items()
        ]

    def __str__(self) -> str:
        line = "  after {step}: {users:,} users, {items:,} items, {events:,} events"
        return "\n".join(line.format(**step) for step in self.as_json())


def apply_filters(
    log: Log, config: RatingSequencesConfig, shelf: Shelf, found: list[str]
) -> tuple[list[Held], Steps]:
    """Returns the sorted partitions that still have events. Doubts are added to `found`."""
    steps, repeats, gap = Steps(log), [], _gap(log, config)
    is_newest_first = _newest_first(log)

    def prepare(index: int) -> Held | None:
        if not (events := log.partition(index)):
            return None
        if (config.files is None or config.split_by == "files") and len(log.files) > 1:
            repeats.append(doubts.count_repeats(events, len(log.files)))
        events = in_order(events, is_newest_first)
        events["sequence"] = np.cumsum(changes(events["user"]), dtype=np.uint32) - 1
        steps.count("read", events)
        if config.dedupe == "repeats" and "time" in events:
            events = steps.count("dedupe", select(events, _without_repeats(events)))
        events = {key: own for key, own in events.items() if not key.startswith(_TIE_BREAKERS)}
        if gap:
            is_first = changes(events["user"])
            is_pause = np.abs(np.diff(events["time"], prepend=0)) > gap
            sessions = np.cumsum(is_first | is_pause, dtype=np.uint32) - 1
            events["session"] = sessions - sessions[is_first][events["sequence"]]
            events = steps.count("session_gap", events | {"sequence": sessions})
        if config.min_rating is not None:
            # Compared as stored, or a rating of 3.6 would be below a minimum of 3.6.
            with np.errstate(over="ignore"):
                is_high = events["rating"] >= np.float32(config.min_rating)
            events = steps.count("min_rating", select(events, is_high))
        if config.dedupe in ("first", "last"):
            is_kept = _one_of_each(events, ["sequence", "item"], config.dedupe)
            events = steps.count("dedupe", select(events, is_kept))
        return shelf.put(events) if len(events["item"]) else None

    partitions = list(filter(None, shelf.map(prepare, log.partitions)))
    for held, _ in log.chunks:
        shelf.discard(held)
    if repeats:
        found += doubts.on_copies(log.files, np.sum(repeats, axis=0), config)
    if config.min_user_events > 1 or config.min_item_events > 1:
        partitions = _frequent(partitions, len(log.ids["item"]), config, shelf, steps)
    if not partitions:
        raise IngestError(
            f"The filters leave no events.\n{steps}\nLower `min_rating`, "
            "`min_user_events` or `min_item_events`."
        )
    return partitions, steps


def _gap(log: Log, config: RatingSequencesConfig) -> float:
    """`session_gap` as times are stored. Numbers that are not Unix times count as seconds."""
    if not config.session_gap:
        return 0
    times = cuts.Times(log.held)
    ticks = cuts.ticks_a_second(times.last, log.timestamp_unit)
    if times.last < 10**8 * ticks:
        if config.session_gap * ticks >= times.last - times.first:
            raise IngestError(
                f"`session_gap` would cut nothing: the times run from {times.first / ticks:g} to "
                f"{times.last / ticks:g}, and are no Unix times. Give it in the log's own unit."
            )
        log.remarks.append("The times are no Unix times, so `session_gap` is in their own unit.")
    return config.session_gap * ticks


def _newest_first(log: Log) -> np.ndarray:
    """Whether each file lists its users' events from the newest, as over nine turns in ten show."""

    def turns(*within: str) -> np.ndarray:
        counts = np.zeros((2, len(log.files)), np.int64)
        for index in log.partitions if log.timestamp_unit != "none" else ():
            if events := log.partition(index):
                counts += count_turns(events, len(log.files), within)
            if counts.sum(axis=0).min() >= _ENOUGH_TURNS:
                break
        return counts

    own = turns("user")
    if not own.any():  # Each user has one time, as a day's sessions do. All rows may still tell.
        own = turns()
        own[1, own[1] < _FEWEST_FALLS] = 0
    # A file that shows nothing, such as that of one day, is taken to be like the others.
    rises, falls = np.where(own.any(axis=0), own, own.sum(axis=1, keepdims=True))
    is_newest_first = falls > 9 * rises
    if names := [log.files[index].name for index in np.flatnonzero(is_newest_first)]:
        log.remarks.append(f"Newest first, so ties were read from the end: {some_of(names)}.")
    return is_newest_first


def _without_repeats(events: Arrays) -> np.ndarray:
    """Keeps the first of equal rows. Of those in several splits it keeps the held-out one."""
    keys = [key for key in events if key not in _PLACES]
    if "split" in events:
        return _one_of_each(events, keys, "last")
    is_kept = changes(events["moment"])
    if len(tied := np.flatnonzero(~(is_kept & np.append(is_kept[1:], True)))):
        is_kept[tied] = _one_of_each(select(events, tied), keys, "first")
    return is_kept


def _one_of_each(events: Arrays, keys: list[str], which: str) -> np.ndarray:
    """Whether each event is the first, or the last, of those that agree in these arrays."""
    row = pl.struct(keys)
    is_kept = row.is_first_distinct() if which == "first" else row.is_last_distinct()
    return pl.DataFrame(events).select(is_kept).to_series().to_numpy()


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
        events = shelf.take(partitions[index])
        is_left = users_left[index].take(events["sequence"]) & item_left.take(events["item"])
        events = steps.count("min_events", select(events, is_left))
        return shelf.put(events) if is_left.any() else None

    return list(filter(None, shelf.map(rewrite, range(len(partitions)))))
