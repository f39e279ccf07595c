"""Tells the unit of times that are numbers, and brings Unix times in several units to one."""

from typing import NamedTuple

import numpy as np

from tfds_ingest.rating_sequences.log.advice import sql_name, where
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays

NAMES = ("seconds", "milliseconds", "microseconds", "nanoseconds")
# The years 1976 to 2096 in each unit. They lie far apart, so a time's size tells its unit.
_SPANS = np.array([[2 * 10**8, 4 * 10**9]]) * 1000 ** np.arange(len(NAMES))[:, None]


class UnitCounts(NamedTuple):
    """How many times are in each unit and then in none, and a `(time, file, line)` of the last."""

    counts: np.ndarray
    stray: tuple[int, ...] | None

    @property
    def units(self) -> list[int]:
        return np.flatnonzero(self.counts[:-1]).tolist()

    @property
    def is_unix(self) -> bool:
        return bool(2 * self.counts[-1] <= self.counts.sum())


def count_units(events: Arrays, ticks: int) -> UnitCounts:
    """`ticks` is what the numbers were multiplied by, to keep their fractions."""
    units = _units(times := events["time"] // ticks)
    counts = np.bincount(units, minlength=len(NAMES) + 1)
    if not counts[-1]:
        return UnitCounts(counts, None)
    at = units.argmax()
    return UnitCounts(counts, (times[at], events["file"][at], events["line"][at]))


def added(parts: list[UnitCounts]) -> UnitCounts:
    counts = np.sum([part.counts for part in parts], axis=0)
    return UnitCounts(counts, next((part.stray for part in parts if part.stray), None))


def in_one_unit(times: np.ndarray, ticks: int, finest: int) -> np.ndarray:
    """Whole numbers are brought to the finest unit among them, and others to microseconds."""
    units = _units(times // ticks)
    return times * 1000 ** (finest - units) if ticks == 1 else times // 1000**units


def on_strays(tally: UnitCounts, files: list[LogFile], config: RatingSequencesConfig) -> list[str]:
    """Among Unix times, any other number is a line that was cut short, or a mark such as 0."""
    column = sql_name(files[0].roles["timestamp"])
    keep = f"{column} IS NOT NULL"
    if not (tally.units and tally.stray) or keep in (config.where or ""):
        return []
    time, file, line = tally.stray
    spans = " OR ".join(f"{column} BETWEEN {a} AND {b - 1}" for a, b in _SPANS[tally.units])
    return [
        f"{tally.counts[:-1].sum():,} times are Unix times, but {tally.counts[-1]:,} are not, "
        f"such as {time} at {files[file].name}:{line}. They would be sorted far from the rest. "
        f"To drop those rows, {where(spans, config.where)}. "
        f"To keep them as they are, {where(keep, config.where)}."
    ]


def _units(times: np.ndarray) -> np.ndarray:
    place = np.searchsorted(_SPANS.ravel(), times, "right")
    return np.where(place % 2, place // 2, len(NAMES))
