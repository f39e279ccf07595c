"""Padded batches in tf.data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfds_ingest.errors import IngestError
from tfds_ingest.loading.padding import CLASS_LISTS, Padding, Side

if TYPE_CHECKING:
    import tensorflow as tf


def padded_batch(
    ds: "tf.data.Dataset",
    batch_size: int,
    max_length: int | None = None,
    side: Side = "right",
    bucket_boundaries: Sequence[int] | None = None,
    targets: bool = False,
) -> "tf.data.Dataset":
    """Batches rating histories or YouTube-8M's frames, with an int32 mask that is 0 on padding.

    The mask is `item_mask` or `frame_mask`. YouTube-8M's lists of classes are padded with -1.

    Args:
      ds: Unbatched examples, as dicts.
      batch_size: The last batch may be smaller, and so may the last of each bucket.
      max_length: Keeps the latest events or the first frames of a longer sequence, and makes every
        batch this wide. Without it, or with buckets, a batch is as wide as its longest sequence.
      side: Where the padding goes.
      bucket_boundaries: Ascending lengths. Only examples between the same two share a batch.
      targets: Adds `targets`, which is the next item at each position, and 0 on padding.
    """
    import tensorflow as tf

    spec = ds.element_spec
    padding = Padding.of(spec, max_length, side, targets)
    first = "items" if "items" in spec else "rgb"
    if spec[first].shape.rank != (1 if first == "items" else 2):
        raise IngestError("`padded_batch` takes unbatched examples: load without `batch_size`.")
    if list(bucket_boundaries or ()) != sorted(set(bucket_boundaries or ())):
        raise IngestError(f"`bucket_boundaries` must ascend, but got {bucket_boundaries!r}.")
    fillers = tf.nest.map_structure(lambda own: tf.zeros([], own.dtype), spec)
    if first == "items":
        # A `map` of each example would take ten times as long as all the rest, so a history's
        # length is found from a filler that no item has.
        fillers["items"] = tf.constant(spec["items"].dtype.min, spec["items"].dtype)
    else:
        ds = ds.map(lambda own: own | {padding.length: tf.shape(own[first], tf.int64)[0]})
        fillers[padding.length] = tf.zeros([], tf.int64)
        for name in spec.keys() & CLASS_LISTS:
            fillers[name] -= 1

    def length_of(example: dict[str, Any]) -> Any:
        return tf.minimum(tf.shape(example[first])[0], max_length or tf.int32.max)

    if bucket_boundaries:
        sizes = [batch_size] * (len(bucket_boundaries) + 1)
        ds = ds.bucket_by_sequence_length(length_of, [*bucket_boundaries], sizes, None, fillers)
    else:
        ds = ds.padded_batch(batch_size, padding_values=fillers)
    width = None if bucket_boundaries else padding.max_length
    return ds.map(lambda batch: _aligned(batch, padding, width))


def _aligned(batch: dict[str, Any], padding: Padding, fixed_width: int | None) -> dict[str, Any]:
    """Cuts and shifts the sequences of a batch that TensorFlow has padded on the right."""
    import tensorflow as tf

    lists = {name: batch[name] for name in padding.names}
    if "items" in lists:
        is_item = tf.cast(lists["items"] != lists["items"].dtype.min, lists["items"].dtype)
        lengths = tf.cast(tf.reduce_sum(is_item, 1), tf.int32)
        lists["items"] *= is_item
    else:
        lengths = tf.cast(batch[padding.length], tf.int32)
    kept = tf.minimum(lengths, padding.max_length or tf.int32.max)[:, None]
    width = fixed_width or tf.reduce_max(kept)
    widths = [tf.shape(values)[1] for values in lists.values()]
    longest = widths[0]
    unlike = f"Some of {', '.join(lists)} differ in length. Change all alike, or leave some out."
    tf.debugging.assert_equal(widths, longest, unlike)
    steps = tf.range(width)[None] - (width - kept if padding.side == "left" else 0)
    mask = steps >= 0 if padding.side == "left" else steps < kept

    def widened(values: Any, more: Any) -> Any:
        return tf.pad(values, [(0, 0), (0, more), *[(0, 0)] * (values.shape.rank - 2)])

    def moved() -> dict[str, Any]:
        """Where the mask is not set, it takes the zeros of one further step."""
        wanted = steps + (lengths[:, None] - kept if padding.keeps_end else 0)
        places = tf.range(tf.size(lengths))[:, None] * (longest + 1) + tf.where(
            mask, wanted, longest
        )
        return {
            name: tf.gather(tf.reshape(widened(values, 1), [-1, *values.shape[2:]]), places)
            for name, values in lists.items()
        }

    def in_place() -> dict[str, Any]:
        return {name: widened(values, width - longest) for name, values in lists.items()}

    padded = moved() if padding.side == "left" else tf.cond(longest > width, moved, in_place)
    if padding.targets:
        following = widened(padded["items"][:, 1:], 1) * tf.cast(mask, padded["items"].dtype)
        padded["targets"] = tf.where(mask & (steps == kept - 1), batch["label"][:, None], following)
    padded[padding.mask] = tf.cast(mask, tf.int32)
    for name, values in padded.items():
        values.set_shape([None, fixed_width, *(lists[name].shape[2:] if name in lists else ())])
    return batch | padded | {padding.length: tf.cast(kept[:, 0], tf.int64)}
