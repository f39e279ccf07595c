"""Makes the batch of a step: reads, decodes, transforms and pads."""

import concurrent.futures
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_ingest.core.store.columns import Ragged
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import padding, trees
from tfds_ingest.loading.decoding import for_each
from tfds_ingest.loading.order import Order, Step
from tfds_ingest.loading.padding import Padding
from tfds_ingest.loading.randomness import Randomness
from tfds_ingest.loading.subset import Fetched, Subset
from tfds_ingest.loading.trees import Tree

Transform = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]

# From a bucket, each reader asks for about this many records ahead, in at most so many batches.
_RECORDS_AHEAD, _MOST_BATCHES_AHEAD = 64, 16


@dataclasses.dataclass
class Batches:
    """A rank's batches of all epochs, by one running number."""

    subset: Subset
    order: Order
    names: Sequence[str]
    transform: Transform | None
    padding: Padding
    max_objects: int | None

    def __post_init__(self) -> None:
        self._ahead: dict[int, tuple[Step, concurrent.futures.Future[Fetched]]] = {}
        self._threads: concurrent.futures.ThreadPoolExecutor | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_ahead": {}, "_threads": None}

    def make(self, number: int, stride: int = 1) -> Tree:
        """`stride` is the step to the number that this reader is likely to be asked for next."""
        step, fetched = self._fetch(number, stride)
        randomness = Randomness(self.order.seed, number // len(self.order), step.positions)
        tree = fetched.decode(randomness) | {"index": step.indices}

        def name_of(place: int) -> str:
            return self.subset.name_of(step.indices[place])

        if self.transform:
            examples = trees.examples(tree, len(step.indices))
            examples = for_each(
                self._transformed, "`transform`", name_of, examples, randomness.fresh()
            )
            if odd := [at for at, own in enumerate(examples) if own.keys() != examples[0].keys()]:
                raise IngestError(
                    f"`transform` gave other keys for {name_of(odd[0])} than for {name_of(0)}."
                )
            tree = trees.collected(examples, tree) | {"index": step.indices}
        tree = self.padding.apply(tree)
        if isinstance(tree.get("objects"), dict):
            tree["objects"] = self._objects(tree["objects"], name_of)
        if self.order.remainder == "pad":
            tree["is_real"] = step.positions < self.order.count
        return trees.mapped(lambda own: list(own) if isinstance(own, Ragged) else own, tree)

    def _fetch(self, number: int, stride: int) -> tuple[Step, Fetched]:
        if not any(part.waits for part in self.subset.parts):
            step = self.order.step(*divmod(number, len(self.order)))
            return step, self.subset.fetch(step.indices, self.names)
        depth = min(max(_RECORDS_AHEAD // self.order.batch_size, 2), _MOST_BATCHES_AHEAD)
        self._threads = self._threads or concurrent.futures.ThreadPoolExecutor(depth + 1)
        wanted = range(number, number + stride * depth + 1, stride)
        self._ahead = {own: ahead for own, ahead in self._ahead.items() if own in wanted}
        for own in wanted:
            if own not in self._ahead:
                step = self.order.step(*divmod(own, len(self.order)))
                future = self._threads.submit(self.subset.fetch, step.indices, self.names)
                self._ahead[own] = step, future
        step, future = self._ahead.pop(number)
        return step, future.result()

    def _transformed(self, example: dict[str, Any], rng: np.random.Generator) -> Mapping[str, Any]:
        assert self.transform
        if not isinstance(result := self.transform(example, rng), Mapping):
            raise IngestError(f"It must return a dict, but returned {type(result).__name__}.")
        return {
            key: trees.mapped(functools.partial(_in_numpy, key), own) for key, own in result.items()
        }

    def _objects(self, objects: Tree, name_of: Callable[[int], str]) -> Tree:
        """Lists even where all the counts agree, or arrays of `max_objects` rows."""
        if (width := self.max_objects) is None:
            return trees.mapped(list, objects)
        padded: Tree = {}
        for key, column in objects.items():
            if isinstance(column, np.ndarray) and column.ndim == 1:  # One value for each image.
                padded[key] = column
                continue
            if len(over := np.flatnonzero((counts := np.array(list(map(len, column)))) > width)):
                raise IngestError(
                    f"{name_of(over[0])} has {counts[over[0]]} objects, and `max_objects` is "
                    f"{width}. Raise it, or choose among the objects in a `transform`."
                )
            if any(isinstance(own, list) for own in column):
                if not all(isinstance(value, str | bytes) for own in column for value in own):
                    raise IngestError(
                        f"`max_objects` pads arrays, and `transform` gave `{key}` as a list. "
                        "Return NumPy arrays, as in np.reshape(boxes, (-1, 4))."
                    )
                padded[key] = [[*own, *[""] * (width - len(own))] for own in column]
            else:
                mask = np.arange(width) < counts[:, None]
                padded[key] = padding.spread(Ragged.of(column).values, mask, -(key == "label"))
        return padded


def _in_numpy(key: str, value: Any) -> Any:
    """A framework's tensor as an array. Any other value stays as it is."""
    if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "__array__"):
        return value
    with contextlib.suppress(TypeError, RuntimeError):
        if (array := np.asarray(value)).dtype.kind != "V":  # As JAX's bfloat16 comes.
            return array
    raise IngestError(
        f"A batch is put together in NumPy, which cannot hold its `{key}`, of type "
        f"{getattr(value, 'dtype', type(value))}. Return a type such as float32, on the CPU and "
        "without a gradient, and convert the batch."
    )
