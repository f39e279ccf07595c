"""Decides which events are the labels of each split. A label's history is all before it."""

import datetime
import fractions
import math
from typing import NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.events import Events
from tfds_ingest.rating_sequences.options import RatingSequencesConfig

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class Spans(NamedTuple):
    """Runs of labels, as positions in the sorted log.

    Events `first[i]` to `stop[i] - 1` are labels, and their user's events begin at `origin[i]`.
    """

    origin: np.ndarray
    first: np.ndarray
    stop: np.ndarray


def label_spans(
    events: Events, config: RatingSequencesConfig, cuts: tuple[int, int] | None
) -> dict[str, Spans]:
    """The labels of each split, given the times at which a time split's parts begin."""
    bounds = events.user_bounds()
    origin, end = bounds[:-1], bounds[1:]
    if cuts:
        validation, test = (
            origin + np.add.reduceat(events.times < cut, origin, dtype=np.int64) for cut in cuts
        )
    elif config.split_by == "leave_one_out":
        is_long = end - origin > 2
        validation, test = end - 2 * is_long, end - is_long
    else:
        validation = test = end
    ranges = {"train": (origin if config.prefixes else validation - 1, validation)}
    if config.split_by != "none":
        ranges |= {"validation": (validation, test), "test": (test, end)}
    spans = {}
    for split, (first, stop) in ranges.items():
        first = np.maximum(first, origin + 1)  # An example needs one event of history.
        some = first < stop
        spans[split] = Spans(origin[some], first[some], stop[some])
    return spans


def time_cuts(times: np.ndarray, unit: str, config: RatingSequencesConfig) -> tuple[int, int]:
    """The first time of `validation` and of `test`, as times are stored."""
    if unit == "none":
        raise IngestError(
            '`split_by` "time" needs timestamps, and the log has none. '
            "Name their column in the option `columns`, or choose another `split_by`."
        )
    validation, test = (_cut(v, times, unit) for v in (config.validation_from, config.test_from))
    if validation > test:
        raise IngestError(
            f"`validation_from` ({config.validation_from}, the time {validation}) is later than "
            f"`test_from` ({config.test_from}, the time {test}). Set both, in that order."
        )
    return validation, test


def _cut(value: float | str, times: np.ndarray, unit: str) -> int:
    if isinstance(value, str):
        moment = datetime.datetime.fromisoformat(value)
        since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH
        seconds = fractions.Fraction(since // datetime.timedelta(microseconds=1), 10**6)
        cut = math.ceil(seconds * (10**6 if unit == "microseconds" else _ticks_a_second(times)))
        if not times.min() / 10 <= cut <= times.max() * 10:
            raise IngestError(
                f"The cut {value} is the Unix time {cut}, far from the log's times, which run from "
                f"{times.min()} to {times.max()}. Give it as a number like those, or a quantile."
            )
        return cut
    exact = fractions.Fraction(str(value))  # As a float, 0.29 * 100 is below 29.
    if 0 <= exact < 1:
        rank = math.floor(exact * len(times))
        return int(np.partition(times, rank)[rank])
    return math.ceil(exact * (10**6 if unit == "microseconds" else 1))


def _ticks_a_second(times: np.ndarray) -> int:
    """Tells seconds from milli-, micro- and nanoseconds, for any log that ends after 1973."""
    latest = int(times.max())
    return next(ticks for ticks in (1, 10**3, 10**6, 10**9) if latest < 10**11 * ticks)
