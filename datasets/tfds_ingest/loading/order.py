"""Which examples a rank gets at a step: a pure function of the seed, the epoch and the step."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError


class Step(NamedTuple):
    """A rank's part of a global batch. A position past the epoch's end is padding."""

    indices: np.ndarray
    positions: np.ndarray


@dataclasses.dataclass(eq=False)
class Order:
    """An epoch is a list of `count` indices, which is cut into global batches, and those by rank.

    Attributes:
      weights: If given, how likely each example is.
      groups: With `weights`, numbers that are equal for the examples of one class.
    """

    count: int
    batch_size: int
    rank: int
    world_size: int
    shuffle: bool
    seed: int
    remainder: str
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        self._drawn: dict[int, np.ndarray] = {}
        if self.remainder == "drop" and self.count < self.global_batch:
            raise IngestError(
                f"The dataset has {self.count:,} examples, too few for one batch of "
                f"{self.batch_size:,} on each of {self.world_size} rank(s). Lower `batch_size`, "
                'or give `remainder="pad"`.'
            )

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_drawn": {}}

    def __len__(self) -> int:
        """This rank's steps. Under "keep", a last batch may be too small to reach every rank."""
        whole, left = divmod(self.count, self.global_batch)
        return whole + {"drop": False, "keep": left > self.rank, "pad": left > 0}[self.remainder]

    @property
    def global_batch(self) -> int:
        return self.batch_size * self.world_size

    def step(self, epoch: int, step: int) -> Step:
        start = step * self.global_batch
        size = self.global_batch
        if self.remainder == "keep":
            size = min(size, self.count - start)
        each, more = divmod(size, self.world_size)
        first = start + self.rank * each + min(self.rank, more)
        positions = np.arange(first, first + each + (self.rank < more))
        indices = positions % self.count
        if self.shuffle or self.weights is not None:
            if epoch not in self._drawn:
                self._drawn = {epoch: self._draw(epoch).astype(np.min_scalar_type(self.count))}
            indices = self._drawn[epoch][indices].astype(np.int64)
        return Step(indices, positions)

    def _draw(self, epoch: int) -> np.ndarray:
        """By weights, it takes evenly spaced points along their running sum.

        Each example and each class then comes as often as it should, to within one, where
        independent draws would miss a third of the examples in an epoch.
        """
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[epoch]))
        order = rng.permutation(self.count)
        if self.weights is None:
            return order
        order = order[self.weights[order] > 0]
        if self.groups is not None:
            order = order[np.argsort(self.groups[order], kind="stable")]
        ends = np.cumsum(self.weights[order])
        points = (np.arange(self.count) + rng.random()) * (ends[-1] / self.count)
        return rng.permutation(order[ends[:-1].searchsorted(points, "right")])
