"""Makes `tf.train.Example` and `SequenceExample` records, without TensorFlow.

TFDS's serializer takes about 90 µs an example and copies bytes several times. Values that it would
store as they are therefore go straight into the record, and only the others go through it.
"""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

_BYTES, _FLOATS, _INTEGERS = "bytes_list", "float_list", "int64_list"
# The tags of a tf.train.Feature's three kinds of list.
BYTES_TAG, FLOATS_TAG, INTEGERS_TAG = b"\x0a", b"\x12", b"\x1a"
# The tags of any message's fields 1 and 2, if they have a length.
_FIRST, _SECOND = b"\x0a", b"\x12"
_ONE_BYTE = [bytes([number]) for number in range(0x80)]
_FEW = 8  # Protobuf is quicker for a longer list of integers.


def example(values: Mapping[str, Any]) -> bytes:
    """Each value is an int, a float, text, bytes, or a list or array of one of those.

    An empty list must be an array, whose dtype gives its kind. The bytes are those of protobuf,
    which takes several times as long and copies large values four times.
    """
    parts: list[bytes] = []
    for key in stored_order(tuple(values)):
        value = values[key]
        kind = type(value)
        if kind is bytes or kind is str:
            data = value if kind is bytes else value.encode()
            parts += feature_head(key, BYTES_TAG, len(data)), data
        elif data := _few_varints([value] if kind is int else value):
            parts += feature_head(key, INTEGERS_TAG, len(data)), data
        elif kind is list and set(map(type, value)) == {bytes}:
            items = [part for item in value for part in (_FIRST + varint(len(item)), item)]
            size = sum(map(len, items))
            parts += _entry_head(key, BYTES_TAG + varint(size), size), *items
        else:
            _fill(feature := tf_feature_pb2.Feature(), value)
            parts.append(_entry_head(key, feature.SerializeToString(), 0))
    return b"".join([_FIRST, varint(sum(map(len, parts))), *parts]) if parts else b""


@functools.lru_cache(256)
def stored_order(keys: tuple[str, ...]) -> list[str]:
    """Protobuf's deterministic order, which puts a name after those that begin with it."""
    return sorted(keys, key=lambda key: key.encode() + b"\xff")


@functools.lru_cache(1 << 16)
def feature_head(key: str, tag: bytes, size: int) -> bytes:
    """What goes before a feature's one string, or its packed numbers, of this size."""
    value = _FIRST + varint(size)
    return _entry_head(key, tag + varint(len(value) + size) + value, size)


def _entry_head(key: str, start: bytes, rest: int) -> bytes:
    """A feature's entry in an Example, as far as a `start` that `rest` more bytes will follow."""
    name = key.encode()
    head = b"".join([_FIRST, varint(len(name)), name, _SECOND, varint(len(start) + rest), start])
    return _FIRST + varint(len(head) + rest) + head


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that another byte follows."""
    if number < 0x80:
        return _ONE_BYTE[number]
    if number < 0x4000:
        return bytes((number & 0x7F | 0x80, number >> 7))
    return bytes((number & 0x7F | 0x80, number >> 7 & 0x7F | 0x80)) + varint(number >> 14)


def _few_varints(value: Any) -> bytes:
    """Empty unless this is a short list of integers, none of them negative."""
    if type(value) is not list or len(value) > _FEW:
        return b""
    data = b""
    for number in value:
        if type(number) is not int or not 0 <= number < 1 << 63:
            return b""
        data += varint(number)
    return data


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


class _Plain(NamedTuple):
    """A feature that stores values of these Python types as they are."""

    types: frozenset[type]
    dtype: type
    classes: int | None = None
    is_list: bool = False


class Serializer:
    """Serializes values of some of a dataset's features, as TFDS would."""

    def __init__(self, features: tfds.features.FeaturesDict) -> None:
        self._features = features
        self._plain = {name: _plain_form(feature) for name, feature in features.items()}
        self._stock = functools.cache(self._make_stock)

    def __call__(self, values: Mapping[str, Any], names: Collection[str]) -> bytes:
        """An Example of the features `names`. It is an error if `values` has more or fewer."""
        plain: dict[str, Any] = {}
        rest = {
            name: value
            for name, value in values.items()
            if not (name in names and _take(self._plain.get(name), name, value, plain))
        }
        if not rest and len(values) == len(names):
            return example(plain)
        wanted = frozenset(name for name in names if name in rest or name not in values)
        if unknown := (wanted | rest.keys()) - self._plain.keys():
            raise KeyError(f"`{min(unknown)}` is not one of the features {list(self._plain)}.")
        features, stock = self._stock(wanted)
        proto = stock.get_tf_example(features.encode_example(rest))
        for key, value in plain.items():
            _fill(proto.features.feature[key], value)
        return bytes(proto.SerializeToString(deterministic=True))

    def _make_stock(self, names: frozenset[str]) -> tuple[Any, Any]:
        features = tfds.features.FeaturesDict({name: self._features[name] for name in names})
        return features, tfds.core.ExampleSerializer(features.get_serialized_info())


def _plain_form(feature: Any) -> Any:
    """A `_Plain`, a dict of forms for a dict of features, or None if TFDS must encode it."""
    kind, stock = type(feature), tfds.features
    if kind is stock.FeaturesDict:
        return {name: _plain_form(child) for name, child in feature.items()}
    if kind is stock.Sequence:
        inner = _plain_form(feature.feature)
        is_flat = isinstance(inner, _Plain) and not inner.is_list and feature.shape[0] is None
        return inner._replace(is_list=True) if is_flat else None
    if kind is stock.ClassLabel:
        return _Plain(frozenset({int}), np.int64, feature.num_classes or 0)
    if kind is stock.Image:
        return _Plain(frozenset({bytes}), object)
    if kind in (stock.Text, stock.Scalar, stock.Tensor) and feature.shape == ():
        types: dict[type, set[type]] = {
            np.int64: {int},
            np.float32: {float},
            np.object_: {str, bytes},
        }
        dtypes = feature.np_dtype, feature.get_serialized_info().np_dtype
        given, stored = (np.object_ if dtype in (np.str_, object) else dtype for dtype in dtypes)
        if given == stored and given in types:
            return _Plain(frozenset(types[given]), given)
    return None


def _take(form: Any, key: str, value: Any, plain: dict[str, Any]) -> bool:
    """Puts a value in `plain`, unless TFDS must convert it or would refuse it."""
    if isinstance(form, dict):
        found: dict[str, Any] = {}
        fits = isinstance(value, dict) and value.keys() == form.keys()
        if fits and all(_take(form[k], f"{key}/{k}", v, found) for k, v in value.items()):
            plain.update(found)
            return True
        return False
    if form is None or form.is_list != isinstance(value, list | tuple):
        return False
    values = value if form.is_list else (value,)
    if not form.types.issuperset(map(type, values)):
        return False
    if form.classes is not None and not all(-1 <= label < form.classes for label in values):
        return False
    plain[key] = values or np.empty(0, form.dtype)
    return True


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
