"""Decodes the examples of one opened split, a batch at a time."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.store import columns
from tfds_ingest.core.store.columns import Column, Leaf
from tfds_ingest.errors import IngestError
from tfds_ingest.loading import trees, values
from tfds_ingest.loading.memory import Memory
from tfds_ingest.loading.randomness import Randomness
from tfds_ingest.loading.records import Records
from tfds_ingest.loading.trees import Tree
from tfds_ingest.reading.decoder import MediaDecoder
from tfds_ingest.reading.image_decoder import ImageDecoder


class Decoding:
    """Records, with the features and the decoders that make examples of them.

    Attributes:
      leaves: The features that hold values, by name. A dict of features has several.
    """

    def __init__(self, records: Records, features: Any, decoders: Any, cache: bool) -> None:
        self.records = records
        self._features = features
        self._decoders = _checked(decoders, features)
        self.leaves = {name: self._leaves_of(name) for name in sorted(features.keys())}
        self._media = {
            name: decoder
            for name, decoder in self._decoders.items()
            if isinstance(decoder, MediaDecoder) and name in self.leaves
        }
        leaves = [leaf for own in self.leaves.values() for leaf in own]
        pixels = list(filter(self._is_held_as_pixels, leaves))
        self._memory = Memory(records, leaves, pixels) if cache and len(records) else None

    @property
    def is_ready_made(self) -> bool:
        """Whether a batch is no more than slices of arrays in memory."""
        return self._memory is not None and not (self._memory.keeps_records or self._decoders)

    @property
    def crops_images(self) -> bool:
        return any(isinstance(decoder, ImageDecoder) for decoder in self._media.values())

    @property
    def waits(self) -> bool:
        """Whether `fetch` waits for a bucket."""
        return self.records.is_remote and self._memory is None

    def fetch(self, rows: np.ndarray, names: Collection[str]) -> dict[str, Column]:
        """The stored values of these features. This is the part that may wait for a store."""
        leaves = [leaf for name in names for leaf in self.leaves[name]]
        if self._memory:
            return self._memory.columns(rows, leaves)
        return columns.parse(self.records.read(rows), leaves)

    def decode(
        self,
        stored: Mapping[str, Column],
        rows: np.ndarray,
        names: Collection[str],
        randomness: Randomness | None,
    ) -> Tree:
        """Without `randomness`, decoders draw for themselves."""
        decoded = {}
        for leaf in (leaf for name in names for leaf in self.leaves[name]):
            column = stored[leaf.key]
            if function := self._function(leaf, column):
                column = trees.collected(self._each(function, rows, column))
            decoded[leaf.key] = column
        tree = trees.nested(decoded)
        for name, decoder in self._media.items():
            if name in tree:
                decoder.setup(feature=self._features[name])
                is_drawn = randomness and decoder.is_random
                rngs = randomness.reused(name) if randomness and is_drawn else [None] * len(rows)
                function = functools.partial(decoder.random_map, feature=name)
                examples = self._each(function, rows, trees.examples(tree, len(rows)), rngs)
                tree = trees.collected(examples, tree)
        return tree

    def _each(self, function: Callable[..., Any], rows: np.ndarray, *lists: Any) -> list[Any]:
        return for_each(function, "Decoding", lambda at: self.records.name_of(rows[at]), *lists)

    def _function(self, leaf: Leaf, column: Column) -> Callable[[Any], Any] | None:
        """What decodes one stored value. None if that is ready, or is for a MediaDecoder."""
        decoder = self._decoders.get(leaf.key)
        if leaf.form == "other":
            features = tfds.features.FeaturesDict({leaf.key: leaf.feature})
            own = {k: v for k, v in self._decoders.items() if k.split("/")[0] == leaf.key}
            return lambda record: values.by_tfds(record, features, trees.nested(own) or None)
        if leaf.key in self._media or isinstance(decoder, tfds.decode.SkipDecoding):
            return None
        if decoder:
            decoder.setup(feature=leaf.feature)
            return (
                decoder.decode_batch_example_np if leaf.in_sequence else decoder.decode_example_np
            )
        if values.is_picture(leaf) and isinstance(column, list):
            decode = values.frames if leaf.in_sequence else values.pixels
            return functools.partial(decode, feature=leaf.feature)
        return None

    def _leaves_of(self, name: str) -> list[Leaf]:
        leaves = columns.leaves_of(self._features[name], name)
        if any(leaf.form == "other" for leaf in leaves):
            return [Leaf(name, self._features[name], "other")]
        return [  # A decoder is given what is stored, as in TFDS.
            dataclasses.replace(leaf, form="bytes", shape=())
            if leaf.form == "raw" and leaf.key in self._decoders
            else leaf
            for leaf in leaves
        ]

    def _is_held_as_pixels(self, leaf: Leaf) -> bool:
        """A decoder gives the same for a PNG as for its pixels, which is not so for a JPEG."""
        if not values.is_picture(leaf) or leaf.in_sequence or None in leaf.feature.shape:
            return False
        is_png = leaf.feature.encoding_format == "png" and leaf.feature.shape[-1] == 3
        return leaf.key not in self._decoders or (is_png and leaf.key in self._media)


def for_each(
    function: Callable[..., Any], doing: str, name_of: Callable[[int], str], *lists: Any
) -> list[Any]:
    """As `map`, with an error that names the example."""
    results: list[Any] = []
    try:
        for arguments in zip(*lists, strict=False):
            results.append(function(*arguments))
    except Exception as error:
        cause = str(error) if isinstance(error, IngestError) else f"{type(error).__name__}: {error}"
        raise IngestError(f"{doing} failed for {name_of(len(results))}. {cause}") from error
    return results


def _checked(decoders: Any, features: Any) -> dict[str, Any]:
    """By the key of their feature."""
    if not isinstance(decoders, Mapping | None):
        raise IngestError(
            f'`decoders` accepts a dict by feature, such as {{"image": decoder}}, but got '
            f"{decoders!r}. To decode only some features, give the Loader `features`."
        )
    flat = {key: own for key, own in trees.flattened(decoders or {}) if own is not None}
    keys = [leaf.key for leaf in columns.leaves_of(features)]
    for key, decoder in flat.items():
        if key not in keys:
            raise IngestError(f"`decoders` names `{key}`, but the features are {', '.join(keys)}.")
        if not isinstance(decoder, tfds.decode.Decoder):
            raise IngestError(
                f"The decoder of `{key}` must be a tfds.decode.Decoder, but is {decoder!r}. "
                "A plain function can be the Loader's `transform`."
            )
    return flat
