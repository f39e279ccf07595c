"""The times at which a log is cut into train, validation and test."""

import contextlib
import datetime
import fractions
import json
import math
from collections.abc import Sequence

import numpy as np

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.log.advice import setting
from tfds_ingest.rating_sequences.options import CUTS, RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Held

_CUTS_FILE = "time_cuts.json"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# The units of times that were multiplied by a million to keep their fractions.
_FINE_UNITS = ("microseconds", "millionths")


class Times:
    """The times of all partitions, which may be too many to hold at once."""

    def __init__(self, partitions: Sequence[Held]) -> None:
        self._partitions = partitions
        times = (part.read(["time"])["time"] for part in partitions)
        counts, firsts, lasts = zip(*((len(t), t.min(), t.max()) for t in times), strict=True)
        self.count, self.first, self.last = sum(counts), int(min(firsts)), int(max(lasts))

    def at_rank(self, rank: int) -> int:
        """The time at this place in sorted order. Each pass narrows it to one of 65,536 bins."""
        low, high = self.first, self.last
        while low < high:
            width, counts = (high - low) // 2**16 + 1, np.zeros(2**16, np.int64)
            for part in self._partitions:
                times = part.read(["time"])["time"]
                above = (times[(times >= low) & (times <= high)] - low).view(np.uint64)
                counts += np.bincount((above // width).view(np.int64), minlength=2**16)
            found = int(np.searchsorted(np.cumsum(counts), rank, "right"))
            rank -= int(counts[:found].sum())
            low, high = low + found * width, min(high, low + (found + 1) * width - 1)
        return low


def time_cuts(
    plan: Plan, source: Source, partitions: list[Held], unit: str, config: RatingSequencesConfig
) -> tuple[int, int]:
    """The first time of `validation` and of `test`, as times are stored.

    An update keeps the cuts, so that each event stays in its split.
    """
    times, asked = Times(partitions), [getattr(config, name) for name in CUTS]
    found = [_cut(value, times, unit) for value in asked]
    earlier = _earlier_cuts(source, [*asked, unit]) or found
    if earlier != found and times.first <= earlier[0] and earlier[1] <= times.last:
        anew = [cut / 10**6 if unit in _FINE_UNITS else cut for cut in found]
        plan.remarks.append(
            "The cuts in time were kept, so later events go to test. To move them to the "
            f"quantiles of the log as it is now, {setting(**dict(zip(CUTS, anew, strict=True)))}."
        )
        found = earlier
    elif earlier != found:
        plan.remarks.append("The log no longer spans its earlier cuts in time, so they are new.")
    plan.attachments[_CUTS_FILE] = json.dumps({"asked": [*asked, unit], "found": found}).encode()
    plan.stats |= zip(CUTS, found, strict=True)
    validation, test = found
    if validation > test:
        raise IngestError(
            f"`validation_from` ({config.validation_from}, the time {validation}) is later than "
            f"`test_from` ({config.test_from}, the time {test}). Set both, in that order."
        )
    return validation, test


def _earlier_cuts(source: Source, asked: list[object]) -> list[int] | None:
    """Those of the dataset that is updated, if the same were asked for."""
    with contextlib.suppress(ValueError, TypeError, LookupError):  # None, or damaged ones.
        earlier = json.loads(source.previous(_CUTS_FILE) or "")
        if earlier["asked"] == asked:
            validation, test = map(int, earlier["found"])
            return [validation, test]
    return None


def _cut(value: float | str, times: Times, unit: str) -> int:
    if isinstance(value, str):
        moment = datetime.datetime.fromisoformat(value)
        since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH
        seconds = fractions.Fraction(since // datetime.timedelta(microseconds=1), 10**6)
        cut = math.ceil(seconds * ticks_a_second(times.last, unit))
        if not times.first / 10 <= cut <= times.last * 10:
            raise IngestError(
                f"The cut {value} is the Unix time {cut}, far from the log's times, which run from "
                f"{times.first} to {times.last}. Give it as a number like those, or a quantile."
            )
        return cut
    exact = fractions.Fraction(str(value))  # As a float, 0.29 * 100 is below 29.
    if 0 <= exact < 1:
        return times.at_rank(math.floor(exact * times.count))
    return math.ceil(exact * (10**6 if unit in _FINE_UNITS else 1))


def ticks_a_second(latest: int, unit: str) -> int:
    """Tells seconds from milli-, micro- and nanoseconds, for any log that ends after 1973."""
    if unit in _FINE_UNITS:
        return 10**6
    return next(ticks for ticks in (1, 10**3, 10**6, 10**9) if latest < 10**11 * ticks)
