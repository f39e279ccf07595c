"""A partition of a log as arrays, and the order of its events.

A partition holds all the events of a range of users. Its arrays, with an entry for each event:

  user, item     Positions in the log's lists of ids.
  sequence       Counts the partition's users from 0, or their sessions if those are cut.
  rating, time   If the log has them.
  field:NAME     For each of `fields`.
  file, line     Where the event was read, as far as that is still needed.
  split          0, 1 or 2 for train, validation or test, if the log keeps its own splits.
  unread         A hash of the row's other cells, until exact repeats are dropped.
  number         The user's stored number, once there is one.
  session        Counts a user's sessions from 0.
  moment         The same for two events of a user only if nothing but file order parts them.
"""

from collections.abc import Iterator

import numpy as np

from tfds_ingest.rating_sequences.shelf import Arrays

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


def select(events: Arrays, which: np.ndarray) -> Arrays:
    """The events that a mask or a list of positions gives."""
    if which.dtype == bool:
        if which.all():
            return events
        which = np.flatnonzero(which)
    return {key: values.take(which) for key, values in events.items()}


def count_turns(events: Arrays, files: int, within: tuple[str, ...]) -> np.ndarray:
    """For each file, how often the time rises and falls, among events that agree in `within`."""
    file = _files(events)
    keys = [file, *(events[key] for key in within)]
    order = _stable_order(keys)
    follows, times = ~changes(*(key[order] for key in keys))[1:], events["time"][order]
    turns = times[1:] > times[:-1], times[1:] < times[:-1]
    return np.array([np.bincount(file[order][1:][follows & t], minlength=files) for t in turns])


def in_order(events: Arrays, is_newest_first: np.ndarray) -> Arrays:
    """Sorted by user, then by any published split, then by time, and then as the files have them.

    `is_newest_first` says of each file whether it is to be read from its end.
    """
    ties = [key for key in events if key.startswith("tie:")]
    keys = [key for key in ("user", "split", "time", "nanos", *ties) if key in events]
    columns = [events[key] for key in keys]
    if is_newest_first.any():
        file = _files(events)
        columns += [file, np.arange(len(file)) * np.where(is_newest_first, -1, 1)[file]]
    ordered = select(events, _stable_order(columns))
    if "time" in events:
        ordered["moment"] = np.cumsum(changes(*(ordered[key] for key in keys)), dtype=np.uint32)
    return ordered


def changes(*columns: np.ndarray) -> np.ndarray:
    """Whether each event is the first, or differs from the one before in any of these columns."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for values in columns:
        differs[1:] |= values[1:] != values[:-1]
    return differs


def bounds(events: Arrays) -> np.ndarray:
    """Where each sequence starts in a sorted partition, and lastly where the partition ends."""
    return np.append(np.flatnonzero(changes(events["sequence"])), len(events["sequence"]))


def _files(events: Arrays) -> np.ndarray:
    return events["file"] if "file" in events else np.zeros_like(events["user"])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of these starts and lengths, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _stable_order(keys: list[np.ndarray]) -> np.ndarray:
    """The stable permutation that sorts by these integer keys, the first being the main one.

    It is `np.lexsort`, several times faster, and faster than Polars: NumPy's plain sort is
    vectorised and its argsort is not, so each pass sorts 32 bits of a key above the position.
    """
    positions = np.arange(len(keys[0]), dtype=np.uint64)
    order = positions.view(np.int64)
    for key in reversed(keys):
        for digit in _digits(key):
            packed = digit.take(order).astype(np.uint64)
            packed <<= _HALF
            packed |= positions
            packed.sort()
            packed &= _LOW
            order = order.take(packed.view(np.int64))
    return order


def _digits(key: np.ndarray) -> Iterator[np.ndarray]:
    """The 32-bit parts that order a key, the lowest first."""
    if not len(key) or key.min() == key.max():
        return
    low = key.min()
    # The subtraction may wrap around, and is then right as an unsigned number.
    yield (key - low).astype(np.uint32)
    if int(key.max()) - int(low) > _LOW:
        yield ((key - low).view(np.uint64) >> _HALF).astype(np.uint32)
