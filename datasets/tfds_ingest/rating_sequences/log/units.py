"""Tells the unit of times that are numbers, and brings Unix times in several units to one."""

import numpy as np

from tfds_ingest.rating_sequences.log.advice import sql_name, where

_NAMES = ("seconds", "milliseconds", "microseconds", "nanoseconds")
# The years 1976 to 2096 in each unit. They lie far apart, so a time's size tells its unit.
_SPANS = np.array([[2 * 10**8, 4 * 10**9]]) * 1000 ** np.arange(len(_NAMES))[:, None]
# The `kind` of a whole number is the place of its unit in _NAMES, or STRAY. That of a number with
# a fraction is FRACTION more, and its `time` is a million times the number. Dates come after.
STRAY, FRACTION, DATE = 4, 5, 10


def kinds(numbers: np.ndarray) -> np.ndarray:
    """The kind of each whole number."""
    found = np.full(len(numbers), STRAY, np.uint32)
    for unit, (first, stop) in enumerate(_SPANS):
        found[(numbers >= first) & (numbers < stop)] = unit
    return found


class Units:
    """How a log's numbers are stored, given how many there are of each kind.

    Attributes:
      name: The report's `timestamp_unit`.
      remarks: What the report says of a change of unit.
      has_strays: Some numbers are Unix times and others are not.
    """

    def __init__(self, counts: np.ndarray) -> None:
        whole, fractions = counts[:FRACTION], counts[FRACTION:DATE]
        by_unit = whole + fractions
        self._unix, self._strays = by_unit[:STRAY].sum(), by_unit[STRAY]
        self._found = np.flatnonzero(by_unit[:STRAY]).tolist()
        self.has_strays = bool(self._unix and self._strays)
        self.name, self.remarks = "unchanged", []
        self._powers = np.zeros(DATE, np.int64)  # Of 1000, by which each kind is multiplied.
        if fractions.any():
            self.name = "millionths" if self._strays > self._unix else "microseconds"
            self._powers[:FRACTION] = 2
        base = 0 if fractions.any() else max(self._found, default=0)
        if not self._strays and self._found != [base]:
            self._powers += base - np.arange(DATE) % FRACTION
            stored = self.name if fractions.any() else _NAMES[base]
            names = " and ".join(_NAMES[unit] for unit in self._found)
            self.remarks.append(f"The times are in {names}, and are stored in {stored}.")

    def stored(self, times: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times in one unit, and whether each is too large for it."""
        if not self._powers.any():
            return times, np.zeros(len(times), bool)
        up, down = (1000 ** np.maximum(p, 0) for p in (self._powers, -self._powers))
        largest = (np.iinfo(np.int64).max // up)[kinds]
        return times * up[kinds] // down[kinds], (times > largest) | (times < -largest)

    def on_strays(self, example: str, column: str, condition: str | None) -> list[str]:
        """Among Unix times, any other number is a line that was cut short, or a mark such as 0."""
        column = sql_name(column)
        if (keep := f"{column} IS NOT NULL") in (condition or ""):
            return []
        spans = " OR ".join(f"{column} BETWEEN {a} AND {b - 1}" for a, b in _SPANS[self._found])
        return [
            f"{self._unix:,} times are Unix times, but {self._strays:,} are not, such as "
            f"{example}. They would be sorted far from the rest. "
            f"To drop those rows, {where(spans, condition)}. "
            f"To keep them as they are, {where(keep, condition)}."
        ]
