"""The publisher's records, at either level and of either release, read without TensorFlow."""

import functools
from collections.abc import Generator
from typing import Any, Literal, NamedTuple

import numpy as np
from etils import epath
from google.protobuf.message import DecodeError
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.files import folders
from tfds_ingest.formats import tfrecord

Level = Literal["video", "frame"]

RGB_SIZE = 1024
AUDIO_SIZE = 128


class Release(NamedTuple):
    """A numbering of the classes. The segments of 2019 are in the numbering of 2018."""

    year: int
    id_key: str
    num_classes: int


RELEASE_2017 = Release(2017, "video_id", 4716)
RELEASE_2018 = Release(2018, "id", 3862)
RELEASES = (RELEASE_2018, RELEASE_2017)


class Record:
    """One video. Whatever departs from the publisher's schema raises BadInput when it is read."""

    def __init__(self, data: bytes, offset: int) -> None:
        self.offset = offset
        try:
            # On the wire, an Example is a SequenceExample that has only a context.
            message = tf_example_pb2.SequenceExample.FromString(data)
        except DecodeError:
            raise self.bad("is not a tf.train.Example or SequenceExample") from None
        self._context = dict(message.context.feature.items())  # Each look into it is slow.
        self._message = message

    @property
    def _lists(self) -> Any:
        return self._message.feature_lists.feature_list

    def bad(self, fault: str) -> BadInput:
        return BadInput(f"the record at byte {self.offset} {fault}")

    @property
    def keys(self) -> str:
        """The keys that it has, for a message."""
        return some_of(sorted([*self._context, *self._lists]), limit=10) or "none"

    @property
    def levels(self) -> list[Level]:
        """Whose features it has. The publisher's feature extractor writes those of both."""
        return [level for level in ("video", "frame") if self.has(level)]

    def has(self, level: Level) -> bool:
        return "mean_rgb" in self._context if level == "video" else "rgb" in self._lists

    @property
    def release(self) -> Release:
        for release in RELEASES:
            if release.id_key in self._context:
                return release
        raise self.bad(f"has neither `id` nor `video_id` (its keys: {self.keys})")

    @property
    def id(self) -> str:
        values = self._values(self.release.id_key, "bytes_list")
        # Bytes that are not UTF-8 become surrogates, which are not printable.
        text = values[0].decode(errors="surrogateescape") if len(values) == 1 else ""
        if text and text.isprintable():
            return text
        raise self.bad("has an id that is not one line of text")

    def integers(self, key: str) -> list[int]:
        """The values of an optional feature."""
        return self._values(key, "int64_list")

    def floats(self, key: str) -> list[float]:
        """The values of an optional feature."""
        return self._values(key, "float_list")

    def vector(self, key: str, size: int) -> bytes:
        """A feature of `size` floats, as little-endian float32."""
        # Floats end the serialized feature as one packed block. Taking that is twenty times as
        # fast as going through Python floats, and keeps every bit.
        data = self._context[key].SerializeToString() if key in self._context else b""
        prefix = _vector_prefix(size)
        if len(data) != len(prefix) + 4 * size or not data.startswith(prefix):
            raise self.bad(f"has no `{key}` of {size} floats (its keys: {self.keys})")
        return data[len(prefix) :]

    def frames(self, key: str, size: int) -> np.ndarray:
        """A feature list with one value of `size` bytes a frame, as uint8 [frames, size]."""
        if key in self._lists:
            # Every frame serializes to the same prefix and then its bytes: no loop is needed.
            data = np.frombuffer(self._lists[key].SerializeToString(), np.uint8)
            prefix = np.frombuffer(_frame_prefix(size), np.uint8)
            if len(data) % (len(prefix) + size) == 0:
                rows = data.reshape(-1, len(prefix) + size)
                if (rows[:, : len(prefix)] == prefix).all():
                    return np.ascontiguousarray(rows[:, len(prefix) :])
        raise self.bad(f"has no `{key}` of {size} bytes a frame (its keys: {self.keys})")

    def _values(self, key: str, kind: str) -> list[Any]:
        if (feature := self._context.get(key)) is None:
            return []
        values: list[Any] = getattr(feature, kind).value[:]
        if not values and (found := feature.WhichOneof("kind")) not in (kind, None):
            raise self.bad(f"has `{key}` as {found}, where {kind} is expected")
        return values


def read_shard(path: epath.Path) -> Generator[Record, None, None]:
    """Yields the records of a shard. One that is damaged, unreadable or empty raises BadInput."""
    offset = 0
    try:
        with folders.open_file(str(path)) as file:
            for data in tfrecord.read_records(file):
                yield Record(data, offset)
                offset = file.tell()
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror or error}") from error
    if not offset:
        raise BadInput("the file is empty")


@functools.cache
def _vector_prefix(size: int) -> bytes:
    feature = tf_feature_pb2.Feature(float_list={"value": [0.0] * size})
    return feature.SerializeToString()[: -4 * size]


@functools.cache
def _frame_prefix(size: int) -> bytes:
    one_frame = tf_feature_pb2.FeatureList(feature=[{"bytes_list": {"value": [bytes(size)]}}])
    return one_frame.SerializeToString()[:-size]
