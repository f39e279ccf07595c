"""Serializes all the examples of a work item at once, to the bytes that protobuf would give."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.store import serializer
from tfds_ingest.core.store.serializer import BYTES_TAG, FLOATS_TAG, INTEGERS_TAG
from tfds_ingest.rating_sequences.events import ranges
from tfds_ingest.rating_sequences.options import HISTORIES
from tfds_ingest.rating_sequences.shelf import OnDisk

if TYPE_CHECKING:
    import pyarrow as pa

_ABSENT = {"rating": np.float32, "time": np.int64}


class Chunk(NamedTuple):
    """Some examples of a partition, as `work.write_partition` lays them out.

    Attributes:
      digest: Of the file, so that work is reused only for the same contents.
      first_key: The position of the partition in the whole sorted log.
    """

    arrays: OnDisk
    digest: str
    first_key: int


class _Pieces(NamedTuple):
    """A run of bytes for each example, end to end."""

    data: np.ndarray
    sizes: np.ndarray


def encode_chunk(work: Work, job: Job) -> Iterator[tuple[int, bytes]]:
    arrays = work.args.arrays.read()
    start, label = (arrays[key].astype(np.int64) for key in ("start", "label"))
    keys = (label + work.args.first_key).tolist()
    start, label = start - start[0], label - start[0]
    lengths = label - start
    steps = ranges(start, lengths)
    user, starts = arrays["user"] - arrays["user"][0], arrays["user_starts"]
    sizes = np.diff(starts)[user]
    user_ids = arrays["user_ids"].take(ranges(starts[user] - starts[0], sizes))
    features = {
        "user": (INTEGERS_TAG, _varints(arrays["number"])),
        "user_id": (BYTES_TAG, _Pieces(user_ids, sizes)),
        "item_len": (INTEGERS_TAG, _varints(lengths)),
    }
    if "session" in arrays:
        features["session"] = INTEGERS_TAG, _varints(arrays["session"])
    fields = {key: (key[6:], f"label_{key[6:]}") for key in arrays if key.startswith("field:")}
    for key, (history, last) in (HISTORIES | fields).items():
        values = arrays[key] if key in arrays else np.zeros(len(arrays["item"]), _ABSENT[key])
        if values.dtype == np.float32:
            features[last] = FLOATS_TAG, _Pieces(values[label], np.full(len(label), 4))
        else:
            values = values.astype(np.int64, copy=False)
            features[last] = INTEGERS_TAG, _varints(values[label])
        features[history] = BYTES_TAG, _Pieces(values.take(steps), lengths * values.itemsize)
    return zip(keys, _records(features, len(keys)), strict=True)


def _records(features: dict[str, tuple[bytes, _Pieces]], count: int) -> list[bytes]:
    import pyarrow.compute as pc  # Only a worker of this builder needs it.

    columns, total = [], np.zeros(count, np.int64)
    for name in serializer.stored_order(tuple(features)):
        kind, values = features[name]
        # What goes before a value depends only on its size, and sizes are few.
        distinct, which = _distinct(values.sizes)
        heads = [serializer.feature_head(name, kind, size) for size in distinct.tolist()]
        table = _Pieces(np.frombuffer(b"".join(heads), np.uint8), np.array([*map(len, heads)]))
        columns += [_as_arrow(table).take(_as_indices(which)), _as_arrow(values)]
        total += table.sizes[which] + values.sizes
    tag = _Pieces(np.full(count, 0x0A, np.uint8), np.ones(count, np.int64))
    separator = _as_arrow(_Pieces(tag.data, np.zeros(1, np.int64)))[0]  # No bytes at all.
    columns = [_as_arrow(tag), _as_arrow(_varints(total)), *columns]
    _, offsets, data = pc.binary_join_element_wise(*columns, separator).buffers()
    # Slicing is several times quicker than `to_pylist`.
    joined, ends = data.to_pybytes(), np.frombuffer(offsets, np.int64, count + 1).tolist()
    return [joined[start:end] for start, end in itertools.pairwise(ends)]


def _distinct(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct sizes, and the place of each among them. Counting is quicker than sorting."""
    if sizes.max() > 1 << 20:
        return np.unique(sizes, return_inverse=True)
    is_used = np.bincount(sizes) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[sizes]


def _varints(numbers: np.ndarray) -> _Pieces:
    """As `serializer.varint`, for each number."""
    unsigned = numbers.astype(np.int64).view(np.uint64)
    shifts = np.arange(0, max(int(unsigned.max()).bit_length(), 1), 7, dtype=np.uint64)
    rest = unsigned[:, None] >> shifts
    is_needed = rest > 0
    is_needed[:, 0] = True
    data = (rest.astype(np.uint8) & 127) | (rest > 127).view(np.uint8) << 7
    return _Pieces(data[is_needed], is_needed.sum(axis=1))


def _as_arrow(pieces: _Pieces) -> "pa.Array":
    import pyarrow as pa

    # From buffers, since `pa.array` imports pandas.
    buffers = [None, pa.py_buffer(np.append(0, np.cumsum(pieces.sizes))), pa.py_buffer(pieces.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(pieces.sizes), buffers)


def _as_indices(positions: np.ndarray) -> "pa.Array":
    import pyarrow as pa

    return pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions)])
