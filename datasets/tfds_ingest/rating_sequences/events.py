"""A log as arrays, and the order of its events."""

import dataclasses
from collections.abc import Iterator

import numpy as np

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


@dataclasses.dataclass
class Events:
    """One entry for each event. Methods replace one array at a time, to bound the memory.

    Attributes:
      users, items: uint32 positions in the log's lists of ids.
      ratings: float32.
      times: int64.
      rows: uint32, the input row that each event came from. None if each row is one event.
    """

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.users)

    def select(self, which: np.ndarray) -> None:
        """Keeps the events that a mask or a list of positions gives."""
        if which.dtype == bool and which.all():
            return
        for field in dataclasses.fields(self):
            if (values := getattr(self, field.name)) is not None:
                setattr(self, field.name, values[which])

    def sort(self) -> None:
        """Orders the events by user, then time, then their present order."""
        self.select(stable_order(self.users, self.times))

    def counts(self) -> dict[str, int]:
        users, items = (int(np.count_nonzero(np.bincount(ids))) for ids in (self.users, self.items))
        return {"users": users, "items": items, "events": len(self)}

    def user_bounds(self) -> np.ndarray:
        """Where each user's events start in a sorted log, and lastly where the log ends."""
        changes = np.flatnonzero(self.users[1:] != self.users[:-1]) + 1
        return np.concatenate([[0], changes, [len(self)]])


def stable_order(*keys: np.ndarray) -> np.ndarray:
    """The stable permutation that sorts by these integer keys, the first being the main one.

    It is `np.lexsort`, several times faster: NumPy's plain sort is vectorised and its argsort is
    not, so each pass sorts 32 bits of a key with the position packed below them.
    """
    positions = np.arange(len(keys[0]), dtype=np.uint32)
    order = positions
    for key in reversed(keys):
        for digit in _digits(key):
            packed = digit[order].astype(np.uint64)
            packed <<= _HALF
            packed |= positions
            packed.sort()
            packed &= _LOW
            order = order[packed.view(np.int64)]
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
