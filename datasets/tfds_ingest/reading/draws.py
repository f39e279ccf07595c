"""Random numbers for a decoder, which TFDS tells neither the epoch nor the example's position."""

import collections
import json
import multiprocessing
import os
import random
import sys
from typing import Any

import numpy as np
import xxhash

from tfds_ingest.reading import ranks

_LIMIT = 1 << 62
# Where torchrun, Slurm, Open MPI and MPICH say which process of a job this is.
_RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


class Draws:
    """Gives `count` numbers in [0, 1) for each read of an example.

    They depend on the seed, the rank, the example's bytes, and how often it has been read. So they
    differ by epoch and by rank, and do not depend on which thread comes first. Without a seed, a
    program that uses PyTorch draws from its generator, as torchvision's transforms do.
    """

    def __init__(self, count: int, seed: int | None) -> None:
        self._count = count
        self._is_seeded = seed is not None
        self._seed = (random.getrandbits(62) if seed is None else int(seed)) % _LIMIT
        self._parents_rank = 0
        self._visits: collections.Counter[int] = collections.Counter()
        self._tf_visits: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is no member of its parent's process group, so it is told the rank.
        return self.__dict__ | {"_tf_visits": None, "_parents_rank": self._rank()}

    def in_numpy(self, data: bytes) -> np.ndarray:
        example = xxhash.xxh3_64_intdigest(data)
        # A loader's workers start each epoch with a fresh copy of the visits, but a new number.
        worker = multiprocessing.current_process()._identity
        if (turn := self._from_torch()) is None:
            self._visits[example] += 1
            turn = [self._seed, self._visits[example], *worker]
        elif not sys.modules["torch"].utils.data.get_worker_info():
            turn += worker  # Only a DataLoader seeds its workers apart.
        return np.random.default_rng([example, self._process(), *turn]).random(self._count)

    def in_tf(self, data: Any) -> Any:
        import tensorflow as tf

        if self._tf_visits is None:
            with tf.init_scope():
                self._tf_visits = tf.lookup.experimental.MutableHashTable(
                    tf.int64, tf.int64, 0, experimental_is_anonymous=True
                )
        generator = np.random.default_rng([self._process(), *(self._from_torch() or [self._seed])])
        own = int(generator.integers(_LIMIT))
        example = tf.strings.to_hash_bucket_fast(data, _LIMIT)
        visit = tf.reshape(self._tf_visits.lookup(example), []) + 1
        with tf.control_dependencies([self._tf_visits.insert(example, visit)]):
            seed = tf.stack([tf.bitwise.bitwise_xor(example, own), visit])
        return tf.random.stateless_uniform([self._count], seed, dtype=tf.float64)

    def _from_torch(self) -> list[int] | None:
        if self._is_seeded or not (torch := sys.modules.get("torch")):
            return None
        return [int(torch.randint(_LIMIT, (), device="cpu"))]

    def _rank(self) -> int:
        return found[0] if (found := ranks.current()) else self._parents_rank

    def _process(self) -> int:
        """A number that differs among the processes of a job, whatever launched them."""
        task = json.loads(os.environ.get("TF_CONFIG") or "{}").get("task")
        signs = [self._rank(), task, *map(os.environ.get, _RANK_VARIABLES)]
        return xxhash.xxh3_64_intdigest(repr(signs).encode())
