"""What ClipDecoder and ImageDecoder have in common: how they plug into the readers."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core import compat
from tfds_ingest.errors import IngestError
from tfds_ingest.reading.draws import Draws


class MediaDecoder(tfds.decode.Decoder):
    """Decodes stored bytes as a pure function of them and of some random numbers.

    The stored form is one file's bytes, or a sequence of them with one for each frame.

    Attributes:
      is_random: Whether the result depends on the random numbers.
      num_draws: How many of them an example takes.
    """

    FEATURE: str

    def __init__(self, num_draws: int, is_random: bool, seed: int | None) -> None:
        super().__init__()
        self.is_random = is_random
        self.num_draws = num_draws
        self._draws = Draws(num_draws, seed) if is_random else None
        compat.never_cache_output_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy, or a decoder that another process unpickles, does not pass through __init__.
        self.__dict__.update(state)
        compat.never_cache_output_of(self)

    def decode(self, stored: Any, rng: np.random.Generator | None = None) -> Any:
        """Decodes with no state but `rng`. Without one, the decoder draws for itself."""
        return self.decode_drawn(stored, self._draw(stored, rng))

    @abc.abstractmethod
    def decode_drawn(self, stored: Any, draws: np.ndarray) -> Any:
        """The result in NumPy arrays, for `num_draws` numbers in [0, 1)."""

    def deferred(self) -> dict[str, tfds.decode.Decoder]:
        """The `decoders` of a reader whose examples go on to `random_map`."""
        return {self.FEATURE: _Deferred()}

    def random_map(
        self,
        example: Mapping[str, Any],
        rng: np.random.Generator | None = None,
        feature: str | None = None,
    ) -> dict[str, Any]:
        """Decodes one example with no state but `rng`, so that a Grain run repeats and resumes.

        source = tfds.data_source(name, split="train", decoders=decoder.deferred())
        grain.MapDataset.source(source).repeat().random_map(decoder.random_map, seed=0)
        """
        feature = feature or self.FEATURE
        if not self._takes(stored := example.get(feature)):
            raise IngestError(
                f"`random_map` needs the example's `{feature}` as it is stored. "
                "Open the source with `decoders=decoder.deferred()`."
            )
        return self._decode_whole(example, feature, self._draw(stored, rng))

    def decode_example_np(self, serialized_example: Any) -> Any:
        return self.decode(serialized_example)

    def decode_example(self, serialized_example: Any) -> Any:
        inputs = serialized_example, self._draw_in_tf(serialized_example)
        return call_in_graph(self.decode_drawn, inputs, self._tensor_specs())

    def _decode_whole(
        self, example: Mapping[str, Any], feature: str, draws: np.ndarray
    ) -> dict[str, Any]:
        return {**example, feature: self.decode_drawn(example[feature], draws)}

    def _draw(self, stored: Any, rng: np.random.Generator | None) -> np.ndarray:
        if self._draws is None:
            return np.zeros(self.num_draws)
        if rng is not None:
            return rng.random(self.num_draws)
        is_file = isinstance(stored, bytes)
        return self._draws.in_numpy(bytes(stored if is_file else stored[len(stored) // 2]))

    def _draw_in_tf(self, data: Any) -> Any:
        return self._draws.in_tf(data) if self._draws else np.zeros(self.num_draws)

    @abc.abstractmethod
    def _takes(self, stored: Any) -> bool:
        """Whether `decode_drawn` can work on this value."""

    @abc.abstractmethod
    def _tensor_specs(self) -> Any:
        """The `tf.TensorSpec` of each array of the result."""


def call_in_graph(function: Callable[..., Any], inputs: tuple[Any, ...], specs: Any) -> Any:
    """Calls Python on nested tensors. The libraries release the GIL, so threads run at once."""
    import tensorflow as tf

    flat = tf.nest.flatten(specs)
    results = tf.numpy_function(
        lambda *arrays: tf.nest.flatten(function(*tf.nest.pack_sequence_as(inputs, arrays))),
        tf.nest.flatten(inputs),
        [spec.dtype for spec in flat],
        stateful=False,
    )
    results = zip(tf.nest.flatten(results), flat, strict=True)
    shaped = [tf.ensure_shape(result, spec.shape) for result, spec in results]
    return tf.nest.pack_sequence_as(specs, shaped)


class _Deferred(tfds.decode.SkipDecoding):
    """TFDS's own SkipDecoding lacks the method that `data_source` calls for a sequence."""

    def decode_batch_example_np(self, serialized_example: Any) -> Any:
        return serialized_example
