"""Makes `tf.train.Example` and `SequenceExample` records, and joins features to them."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

_BYTES, _FLOATS, _INTEGERS = "bytes_list", "float_list", "int64_list"
# The tags of a tf.train.Feature's three kinds of list.
BYTES_TAG, FLOATS_TAG, INTEGERS_TAG = b"\x0a", b"\x12", b"\x1a"
# The tags of any message's fields 1 and 2, if they have a length.
_FIRST, _SECOND = b"\x0a", b"\x12"
_ONE_BYTE = [bytes([number]) for number in range(0x80)]


def example(values: Mapping[str, Any]) -> bytes:
    """Each value is an int, a float, text, bytes, or a list or array of one of those.

    An empty list must be an array, whose dtype gives its kind.
    """
    proto = tf_example_pb2.Example()
    for key, value in values.items():
        _fill(proto.features.feature[key], value)
    return bytes(proto.SerializeToString(deterministic=True))


@functools.lru_cache(256)
def stored_order(keys: tuple[str, ...]) -> list[str]:
    """Protobuf's deterministic order, which puts a name after those that begin with it."""
    return sorted(keys, key=lambda key: key.encode() + b"\xff")


@functools.lru_cache(1 << 16)
def feature_head(key: str, tag: bytes, size: int) -> bytes:
    """What goes before a feature's one string, or its packed numbers, of this size."""
    value = _FIRST + varint(size)
    start, name = tag + varint(len(value) + size) + value, key.encode()
    head = b"".join([_FIRST, varint(len(name)), name, _SECOND, varint(len(start) + size), start])
    return _FIRST + varint(len(head) + size) + head


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that another byte follows."""
    if number < 0x80:
        return _ONE_BYTE[number]
    if number < 0x4000:
        return bytes((number & 0x7F | 0x80, number >> 7))
    return bytes((number & 0x7F | 0x80, number >> 7 & 0x7F | 0x80)) + varint(number >> 14)


def sequence_example(context: Mapping[str, Any], lists: Mapping[str, Iterable[Any]]) -> bytes:
    """Each element of a list is one step, and is a value as for `example`."""
    proto = tf_example_pb2.SequenceExample()
    for key, value in context.items():
        _fill(proto.context.feature[key], value)
    for key, steps in lists.items():
        feature_list = proto.feature_lists.feature_list[key]
        for value in steps:
            _fill(feature_list.feature.add(), value)
    return bytes(proto.SerializeToString(deterministic=True))


def _fill(feature: Any, value: Any) -> None:
    if isinstance(value, np.ndarray | np.generic):
        value = value.astype(int) if value.dtype == bool else value
        kind = {"f": _FLOATS, "i": _INTEGERS, "u": _INTEGERS}.get(value.dtype.kind, _BYTES)
        values = value.ravel().tolist()
    else:
        values = list(value) if isinstance(value, list | tuple) else [value]
        is_text, is_float = isinstance(values[0], bytes | str), isinstance(values[0], float)
        kind = _BYTES if is_text else _FLOATS if is_float else _INTEGERS
    if kind == _BYTES:
        values = [text.encode() if isinstance(text, str) else text for text in values]
    if values:
        getattr(feature, kind).value.extend(values)
    else:
        getattr(feature, kind).SetInParent()  # TFDS's NumPy reader needs the kind of an empty list.


class Serializer:
    """Serializes values of some of a dataset's features, as TFDS would.

    TFDS takes over 20 µs a value, and one process serializes the columns of every row of a table.
    So an example of nothing but plain numbers and text does not go through it.
    """

    def __init__(self, features: tfds.features.FeaturesDict) -> None:
        self._features = features
        self._stock = functools.cache(self._make_stock)

    def __call__(self, values: Mapping[str, Any], names: Collection[str]) -> bytes:
        """An Example of the features `names`. It is an error if `values` has more or fewer."""
        features, stock, tests = self._stock(frozenset(names))
        flat = dict(_flattened(values))
        if flat.keys() == tests.keys() and all(tests[key](value) for key, value in flat.items()):
            return example(flat)
        proto = stock.get_tf_example(features.encode_example(values))
        return bytes(proto.SerializeToString(deterministic=True))

    def _make_stock(self, names: frozenset[str]) -> tuple[Any, Any, dict[str, Any]]:
        if unknown := names - self._features.keys():
            raise KeyError(f"`{min(unknown)}` is not one of the features {list(self._features)}.")
        features = tfds.features.FeaturesDict({name: self._features[name] for name in names})
        tests: dict[str, Any] = {}
        for key, feature in _flattened(features):
            is_open = (
                type(feature) is tfds.features.Sequence and feature.to_json_content().length < 0
            )
            tests |= _plain_columns(key, feature.feature) if is_open else {key: _is_plain(feature)}
        return features, tfds.core.ExampleSerializer(features.get_serialized_info()), tests


def _flattened(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, child in tree.items():
        if type(child) in (dict, tfds.features.FeaturesDict):
            yield from _flattened(child, f"{path}{name}/")
        else:
            yield path + name, child


def _is_plain(feature: Any) -> Callable[[Any], bool]:
    """A test of whether this feature stores a value just as it is."""
    kind, stock = type(feature), tfds.features
    if kind is stock.ClassLabel:
        return lambda value: type(value) is int and -1 <= value < (feature.num_classes or 0)
    types: tuple[type, ...] = ()
    if kind is stock.Text:
        types = (str, bytes)
    elif kind in (stock.Scalar, stock.Tensor) and feature.shape == ():
        dtypes = feature.np_dtype, feature.get_serialized_info().np_dtype
        types = {(np.int64, np.int64): (int,), (np.float32, np.float32): (float,)}.get(dtypes, ())
    return lambda value: type(value) in types


def _plain_columns(key: str, item: Any) -> dict[str, Callable[[Any], bool]]:
    """The same for a Sequence of this item, such as `objects`, which is given as its columns."""
    kind, stock = type(item), tfds.features
    if kind is stock.FeaturesDict:
        columns = (_plain_columns(f"{key}/{name}", own) for name, own in item.items())
        return {name: test for own in columns for name, test in own.items()}

    def is_plain(values: Any) -> bool:
        if kind is stock.Text:
            return type(values) is list and set(map(type, values)) == {str}
        if not (type(values) is np.ndarray and values.ndim and values.dtype == item.np_dtype):
            return False
        if kind is stock.ClassLabel:
            return all(map(_is_plain(item), values.tolist()))
        if kind is stock.BBoxFeature and values.shape[1:] == (4,):
            boxes = values.tolist()
            return all(0 <= y <= end <= 1 and 0 <= x <= side <= 1 for y, x, end, side in boxes)
        return values.dtype == bool and item.get_serialized_info().shape == values.shape[1:] == ()

    return {key: is_plain}


def body(record: bytes) -> memoryview:
    """The features of a serialized Example, without its wrapping. Bodies can be joined."""
    length = shift = 0
    for at, byte in enumerate(record[1:11], 2):
        length, shift = length | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if record[:1] == _FIRST and at + length == len(record):
                return memoryview(record)[at:]
            break
    if not record:
        return memoryview(b"")
    features = tf_example_pb2.Example.FromString(record).features
    return memoryview(features.SerializeToString(deterministic=True))


def with_fields(record: bytes, fields: bytes, replacing: int = 0) -> bytes:
    """The Example with a body of further features at its end, in place of so many bytes there."""
    if not (fields or replacing):
        return record
    own = body(record)
    kept = len(own) - replacing
    return b"".join((_FIRST, varint(kept + len(fields)), own[:kept], fields))
