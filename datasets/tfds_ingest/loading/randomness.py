"""The random numbers of each example, from the seed, the epoch and its position in the epoch."""

import dataclasses
import zlib
from collections.abc import Iterator

import numpy as np


@dataclasses.dataclass(frozen=True)
class Randomness:
    """Positions count through all ranks. An example that is drawn twice has two."""

    seed: int
    epoch: int
    positions: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Randomness":
        return dataclasses.replace(self, positions=self.positions[chosen])

    def fresh(self) -> Iterator[np.random.Generator]:
        """A generator for each example, for a user's code, which may keep it or spawn from it."""
        for position in self.positions.tolist():
            key = self.epoch, position
            yield np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def reused(self, feature: str) -> Iterator[np.random.Generator]:
        """One generator for a feature's decoder, set anew for each example, which is far quicker.

        Philox's numbers are a function of its key and its counter, whose first word counts them.
        """
        bits = np.random.Philox(np.random.SeedSequence([self.seed, zlib.crc32(feature.encode())]))
        generator, state = np.random.Generator(bits), bits.state
        counter = state["state"]["counter"]
        counter[2] = self.epoch
        for position in self.positions.tolist():
            counter[1] = position
            bits.state = state
            yield generator
