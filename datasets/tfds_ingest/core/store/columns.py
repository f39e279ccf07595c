"""Parses many records at once into a column for each feature, without TensorFlow.

TFDS parses an example at a time, and nearly all that a small record then costs is Python's. Here
protobuf parses a whole batch in a call or two, and NumPy takes one step for each feature.
"""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
import tensorflow_datasets as tfds
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from tfds_ingest.errors import IngestError

# Joining records copies them, which costs more than it saves for larger ones.
_JOINED_RECORD_BYTES = 16 << 10
_SMALL_TENSOR = 16


@dataclasses.dataclass(frozen=True)
class Ragged:
    """Arrays that differ in their first axis. Row `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: np.ndarray
    bounds: np.ndarray

    @classmethod
    def with_lengths(cls, values: np.ndarray, lengths: Any) -> Self:
        return cls(values, bounds_of(lengths))

    @classmethod
    def of(cls, rows: Any) -> "Ragged":
        if isinstance(rows, Ragged):
            return rows
        return cls.with_lengths(np.concatenate(list(rows)), [len(row) for row in rows])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.values[start:stop] for start, stop in itertools.pairwise(self.bounds.tolist()))

    def __getitem__(self, rows: np.ndarray) -> "Ragged":
        starts = self.bounds[rows]
        return self.stretches(starts, self.bounds[rows + 1] - starts)

    def stretches(self, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        """A row for each stretch of `values`."""
        bounds = bounds_of(lengths)
        places = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
        return Ragged(self.values.take(places, 0), bounds)


def bounds_of(lengths: Any) -> np.ndarray:
    """Where each of these stretches starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


Column = np.ndarray | Ragged | list[Any]


@dataclasses.dataclass(frozen=True)
class Leaf:
    """A feature that holds values, and how a record stores them.

    Attributes:
      key: As a record has it, such as `meta/id`.
      form: A list of "numbers", the "raw" bytes of a tensor, "text", or other "bytes", such as a
        picture's. Only TFDS itself can parse one of the form "other".
      shape: Of the numbers or the strings in one example. Only the first axis may be None.
      in_sequence: Whether that axis is a Sequence's.
      dtype: Of the numbers.
    """

    key: str
    feature: Any
    form: Literal["numbers", "raw", "text", "bytes", "other"]
    shape: tuple[Any, ...] = ()
    in_sequence: bool = False
    dtype: Any = None

    @property
    def is_small(self) -> bool:
        """Whether it describes an example, as a label does, and is not the data itself."""
        if self.form != "numbers":
            return self.form == "text"
        own = self.feature.shape
        return None not in own and math.prod(own) <= _SMALL_TENSOR

    @property
    def has_fixed_count(self) -> bool:
        """Whether every record's list for it is equally long."""
        return self.form == "raw" or None not in self.shape


def leaves_of(feature: Any, key: str = "", axes: tuple[Any, ...] = ()) -> list[Leaf]:
    """`axes` are those of the Sequences that the feature is in. TFDS keeps no order of keys."""
    kind, stock = type(feature), tfds.features
    if kind is stock.FeaturesDict:
        keys = {name: f"{key}/{name}" if key else name for name in sorted(feature.keys())}
        return [leaf for name in keys for leaf in leaves_of(feature[name], keys[name], axes)]
    if kind in (stock.Sequence, stock.Video) and not axes:
        return leaves_of(feature.feature, key, (None,))
    if kind is stock.Text:
        return [Leaf(key, feature, "text", axes, bool(axes))]
    if isinstance(feature, stock.Image) and feature.np_dtype != np.float32:
        return [Leaf(key, feature, "bytes", axes, bool(axes))]
    if kind in (stock.Tensor, stock.Scalar, stock.ClassLabel, stock.BBoxFeature):
        shape, stored = (*axes, *feature.shape), feature.get_serialized_info()
        if None not in shape[1:] and not stored.optional:
            if (dtype := np.dtype(feature.np_dtype)).kind not in "biuf":
                form = "other" if feature.shape else "bytes"
            elif np.dtype(stored.np_dtype).kind in "biuf":
                form = "numbers"
            else:
                is_raw = not axes and feature.to_json_content().encoding == "bytes"
                form = "raw" if is_raw else "other"
            return [Leaf(key, feature, form, shape, bool(axes), dtype)]  # type: ignore[arg-type]
    return [Leaf(key, feature, "other")]


def parse(records: Sequence[bytes], leaves: Sequence[Leaf]) -> dict[str, Column]:
    """The column of each leaf, by its key. That of the form "other" is the records themselves."""
    parsed = [leaf for leaf in leaves if leaf.form != "other"]
    lists = _lists(records, parsed) if parsed else {}
    found: dict[str, Column] = {}
    for leaf in leaves:
        with contextlib.suppress(ValueError):  # The numbers do not fill the shape.
            found[leaf.key] = _column(leaf, lists[leaf.key]) if leaf.key in lists else [*records]
        if leaf.key not in found or len(found[leaf.key]) != len(records):
            raise IngestError(
                f"A record lacks `{leaf.key}`, or has values that do not fit it. Make the "
                "builder's `encode` agree with its features."
            )
    return found


def _lists(records: Sequence[bytes], leaves: Sequence[Leaf]) -> dict[str, list[Any]]:
    """For each leaf, tf.train.Features: one for each record or, if it has a fixed count, for all.

    Protobuf reads messages that are joined as one message, whose lists hold the values of all.
    """
    if len(records) > 1 and sum(map(len, records)) < _JOINED_RECORD_BYTES * len(records):
        entries = _joined_examples().FromString(b"".join(records)).features.entry
        keys, values = entries.key, entries.value
        count = max(len(keys) // len(records), 1)
        places = {key: place for place, key in enumerate(keys[:count])}
        read, lists = tf_feature_pb2.Feature.FromString, {}
        for leaf in leaves if len(keys) == len(values) == count * len(records) else ():
            own = slice(places.get(key := leaf.key.encode(), 0), None, count)
            if keys[own] == [key] * len(records):  # All have their entries in one order.
                stored = [b"".join(values[own])] if leaf.has_fixed_count else values[own]
                lists[leaf.key] = list(map(read, stored))
        if len(lists) == len(leaves):
            return lists
    examples = [tf_example_pb2.Example.FromString(record).features.feature for record in records]
    return {leaf.key: [example[leaf.key] for example in examples] for leaf in leaves}


@functools.cache
def _joined_examples() -> Any:
    """A tf.train.Example that keeps every entry, where its own map keeps the last for a key."""
    file = descriptor_pb2.FileDescriptorProto(name="joined.proto")
    kinds = descriptor_pb2.FieldDescriptorProto
    entries = file.message_type.add(name="Entries")
    for number, name in enumerate(["key", "value"], 1):
        entries.field.add(
            name=name, number=number, type=kinds.TYPE_BYTES, label=kinds.LABEL_REPEATED
        )
    for name, field, inner in ("Features", "entry", "Entries"), ("Example", "features", "Features"):
        file.message_type.add(name=name).field.add(
            name=field, number=1, type=kinds.TYPE_MESSAGE, type_name=inner
        )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def _column(leaf: Leaf, features: Sequence[Any]) -> Column:
    if leaf.form == "numbers":
        is_float = leaf.dtype.kind == "f"
        lists = [(own.float_list if is_float else own.int64_list).value for own in features]
        values = lists[0] if len(lists) == 1 else [number for own in lists for number in own[:]]
        numbers = np.array(values, np.float32 if is_float else np.int64).astype(leaf.dtype)
        return _shaped(numbers, list(map(len, lists)), leaf.shape)
    lists = [own.bytes_list.value[:] for own in features]
    if leaf.form == "text":
        lists = [[text.decode("utf-8", "backslashreplace") for text in own] for own in lists]
    if leaf.in_sequence:
        return lists
    strings = list(itertools.chain.from_iterable(lists))
    if leaf.form != "raw":
        return strings
    numbers = np.frombuffer(bytearray().join(strings), leaf.dtype)
    sizes = np.fromiter(map(len, strings), np.int64, len(strings))
    return _shaped(numbers, sizes // numbers.itemsize, leaf.shape)


def _shaped(numbers: np.ndarray, counts: Any, shape: tuple[Any, ...]) -> Column:
    if None not in shape:
        return numbers.reshape(-1, *shape)
    rest = shape[1:]
    return Ragged.with_lengths(numbers.reshape(-1, *rest), np.asarray(counts) // math.prod(rest))
