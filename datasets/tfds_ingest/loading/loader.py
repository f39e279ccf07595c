"""`Loader`: the batches of a Dataset, the same on any number of ranks and in any framework."""

import dataclasses
import functools
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import xxhash

from tfds_ingest.errors import IngestError
from tfds_ingest.loading import frameworks
from tfds_ingest.loading import weights as weighing
from tfds_ingest.loading.batches import Batches, Transform
from tfds_ingest.loading.dataset import Dataset
from tfds_ingest.loading.order import Order
from tfds_ingest.loading.padding import Padding, Side
from tfds_ingest.loading.workers import Workers
from tfds_ingest.reading import arguments, ranks


class Loader:
    """Gives an epoch of batches at each pass. A batch is a dict, and has `index`.

    A batch is a pure function of the dataset, the seed, the epoch and the step. Three ranks of 8
    see together what one rank of 24 sees, with the same crops, whatever the workers.

    Args:
      batch_size: For one rank.
      shuffle: Makes each epoch a new permutation.
      seed: Of the order, the decoders and `transform`. Give every rank the same.
      rank: With `world_size`. By default those of torch.distributed, JAX, or RANK and WORLD_SIZE.
      remainder: For examples that do not fill a last global batch: "drop" them (the default with
        `shuffle`), "keep" them in a smaller one, or "pad" it with repeats and add `is_real`.
      balance: Draws each value of this feature equally often.
      weights: Draws each example in proportion to a number: an array, or a column's name.
      transform: `f(example, rng)` returns the example, changed. It runs in the workers.
      features: Decodes only these.
      framework: Whose arrays a batch holds.
      workers: Processes. By default this rank's share of the cores; 0 reads in the caller.
      max_length: Pads or cuts rating histories and YouTube-8M's frames to this length.
      side: Where their padding goes.
      targets: Adds `targets` to rating histories, the next item at each position.
      max_objects: Pads `objects` to this many, with the label -1. An image with more is an error.
    """

    def __init__(
        self,
        data: Dataset,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Literal["drop", "keep", "pad"] | None = None,
        balance: str | None = None,
        weights: Any = None,
        transform: Transform | None = None,
        features: Sequence[str] | None = None,
        framework: Literal["numpy", "torch", "jax", "tensorflow"] = "numpy",
        workers: int | None = None,
        max_length: int | None = None,
        side: Side = "right",
        targets: bool = False,
        max_objects: int | None = None,
    ) -> None:
        if not isinstance(data, Dataset):
            raise IngestError(f"`data` accepts a tfds_ingest.Dataset, but got {data!r}.")
        if not (transform is None or callable(transform)):
            raise IngestError(f"`transform` accepts f(example, rng), but got {transform!r}.")
        if balance is not None and weights is not None:
            raise IngestError("Give `balance` or `weights`, but not both.")
        chances, groups = (None, None) if balance is None else weighing.balanced(data, balance)
        chances = chances if weights is None else weighing.given(data, weights)
        shuffle = bool(shuffle) or chances is not None
        remainder = remainder or ("drop" if shuffle else "keep")
        subset = data._subset
        names = _names(subset.names, features)
        if max_objects is not None:
            max_objects = arguments.whole("max_objects", max_objects)
            if "objects" not in names:
                raise IngestError("`max_objects` needs the feature `objects`.")
        self.data = data
        self.batch_size = arguments.whole("batch_size", batch_size)
        self._ranks = _checked_ranks(rank, world_size)
        order = Order(
            len(data),
            self.batch_size,
            *self._current_ranks(),
            shuffle=shuffle,
            seed=arguments.whole("seed", seed, 0),
            remainder=arguments.choice("remainder", remainder, ("drop", "keep", "pad")),
            weights=chances,
            groups=groups,
        )
        padding = Padding.checked(subset.parts[0].leaves, names, max_length, side, targets)
        self._made = Batches(subset, order, names, transform, padding, max_objects)
        self._framework = arguments.choice("framework", framework, frameworks.NAMES)
        self._wanted_workers = None if workers is None else arguments.whole("workers", workers, 0)
        self._epoch = self._step = 0
        self._start = 0  # The step at which a pass over this epoch starts.
        self._pass: object | None = None
        self._in_last_step = False  # Whether the loop over the epoch before has yet to end.
        self._is_loaded = False  # Whether the place is still that of a loaded state.
        self._workers: Workers | None = None

    def __len__(self) -> int:
        """The batches of a whole epoch on this rank."""
        return len(self._batches.order)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """The epoch from its start or, after `load_state_dict`, from where that had got to."""
        batches, convert = self._batches, frameworks.converter(self._framework)
        self._pass = own = object()
        epoch, count = self._epoch, len(batches.order)
        steps, workers = range(self._start, count), self.workers
        self._step, self._in_last_step, self._is_loaded = self._start, False, False
        if not steps:
            self._move_to(epoch + 1, 0)
        for step in steps:
            if self._pass is not own:
                raise IngestError(
                    "This pass over the Loader was replaced by another, or by `set_epoch` or "
                    "`load_state_dict`. For two passes at once, make two Loaders."
                )
            batch = convert(self._batch(batches, epoch * count + step, workers))
            self._step = step + 1
            if self._step == count:  # A caller that knows `len` may never ask for more.
                self._move_to(epoch + 1, 0)
                self._in_last_step = True
            yield batch
        self._in_last_step = False

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_workers": None, "_pass": None}

    @property
    def epoch(self) -> int:
        """That of the next batch."""
        return self._epoch

    @property
    def sampler(self) -> "Loader":
        """Lightning, and loops written for DistributedSampler, call `sampler.set_epoch`."""
        return self

    @property
    def workers(self) -> int:
        """By default none where they could only cost time, and no more than there are batches."""
        if self._wanted_workers is not None:
            return self._wanted_workers
        import loky

        batches, cores = self._batches, loky.cpu_count()
        is_ready = not batches.transform and all(
            part.is_ready_made for part in batches.subset.parts
        )
        if is_ready or cores == 1 or multiprocessing.current_process().daemon:
            return 0
        return min(max(cores // _ranks_here(batches.order.world_size), 1), len(self))

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass. A state that was loaded for that epoch still holds."""
        epoch = arguments.whole("epoch", epoch, 0)
        if self._is_loaded and self._in_last_step and epoch == self._epoch - 1:
            self._move_to(epoch, len(self))  # The caller resumes that epoch, of which none is left.
        elif epoch != self._epoch:
            self._move_to(epoch, 0)

    def state_dict(self) -> dict[str, Any]:
        """Small JSON that counts the batches that the caller received. Rank 0's serves all."""
        place = {"epoch": self._epoch, "step": self._step, "in_last_step": self._in_last_step}
        return place | {"global_batch": self._batches.order.global_batch} | self._identity

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass goes on from there, on any ranks that make the same global batch."""
        own = self.state_dict()
        if not isinstance(state, Mapping) or own.keys() - state.keys():
            raise IngestError("`load_state_dict` accepts what a Loader's `state_dict` returned.")
        if state["dataset"] != own["dataset"]:
            raise IngestError(
                f"The state is of another dataset than {self.data!r}: another split, selection or "
                "column, or an update. To go on with this one, call `set_epoch` in its place."
            )
        for key in [*self._identity, *["global_batch"] * bool(state["step"])]:
            if state[key] != own[key]:
                raise IngestError(
                    f"The state was saved with {key}={state[key]!r}, and this Loader has "
                    f"{own[key]!r}. Make them agree, or start at an epoch with `set_epoch`."
                )
        self._move_to(*(arguments.whole(key, state[key], 0) for key in ("epoch", "step")))
        self._in_last_step, self._is_loaded = bool(state["in_last_step"]), True

    def close(self) -> None:
        """Ends the workers now. A later pass starts new ones."""
        if self._workers:
            self._workers.close()
        self._workers = None

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        order = self._made.order
        weights = None if order.weights is None else xxhash.xxh3_64_hexdigest(order.weights.data)
        settings = {key: getattr(order, key) for key in ("seed", "shuffle", "remainder")}
        return {"dataset": self._made.subset.digest(), **settings, "weights": weights}

    @property
    def _batches(self) -> Batches:
        """The ranks are looked up at each use, since a trainer may set them up after the Loader."""
        order, found = self._made.order, self._current_ranks()
        if found != (order.rank, order.world_size):
            if self._start and found[1] != order.world_size:
                raise IngestError("Load the Loader's state after the ranks are set up.")
            self.close()
            order = dataclasses.replace(order, rank=found[0], world_size=found[1])
            self._made = dataclasses.replace(self._made, order=order)
        return self._made

    def _current_ranks(self) -> tuple[int, int]:
        return self._ranks or _checked_ranks(*ranks.current() or (0, 1)) or (0, 1)

    def _move_to(self, epoch: int, step: int) -> None:
        self._epoch, self._step, self._start, self._pass = epoch, step, step, None
        self._in_last_step = self._is_loaded = False

    def _batch(self, batches: Batches, number: int, workers: int) -> Any:
        if not workers:
            return batches.make(number)
        if not (self._workers and self._workers.close.alive):
            self._workers = Workers(batches, workers, number)
        return self._workers.get(number)


def _names(names: Sequence[str], features: Sequence[str] | None) -> list[str]:
    wanted = names if features is None else [features] if isinstance(features, str) else features
    if unknown := [name for name in wanted if name not in [*names, "index"]]:
        raise IngestError(f"`features` has {unknown[0]!r}, but there are {', '.join(names)}.")
    if "index" in wanted and "index" in names:
        raise IngestError("A batch has its own `index`, so leave that feature out of `features`.")
    return [name for name in names if name in wanted]


def _checked_ranks(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    rank = 0 if rank is None and world_size == 1 else rank
    if rank is None or world_size is None:
        raise IngestError("Give `rank` and `world_size` together.")
    if arguments.whole("rank", rank, 0) >= arguments.whole("world_size", world_size):
        raise IngestError(f"`rank` must be below `world_size`, but they are {rank}, {world_size}.")
    return int(rank), int(world_size)


def _ranks_here(world_size: int) -> int:
    """How many ranks share this machine: as torchrun says, or one for each GPU, or all."""
    torch = sys.modules.get("torch")
    here = int(os.environ.get("LOCAL_WORLD_SIZE", 0)) or (torch and torch.cuda.device_count())
    return min(here or world_size, world_size)
