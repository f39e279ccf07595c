"""Clips of JPEG frames from TensorFlow's own operations.

A graph without Python in it can be sent to other machines, as the tf.data service does.
"""

import functools
from typing import Any

import tensorflow as tf

from tfds_ingest.reading import crops
from tfds_ingest.video_folder.read.sampling import Sampling

_FACTORS = (1, 2, 4, 8)
# Up to this shrink, plain bilinear sampling passes over no pixel, at a third of a filter's cost.
_UNFILTERED = 1.2


def read(jpegs: Any, sampling: Sampling, crop: crops.Crop, draws: Any) -> Any:
    """uint8 [clips, crops, frames, height, width, 3]."""
    xp = tf.experimental.numpy
    count = tf.cast(tf.size(jpegs), tf.float64)
    numbers = tf.cast(sampling.by_count(xp, count, draws[crops.DRAWS :]), tf.int32)
    distinct, places = tf.unique(tf.reshape(numbers, [-1]))
    jpegs = tf.gather(jpegs, distinct)
    if crop.size is None:
        frames = _decode(jpegs, 1)[None]
    else:
        height, width, _ = tf.unstack(tf.image.extract_jpeg_shape(jpegs[0]))
        stored = tf.cast(tf.stack([height, width]), tf.float64)
        boxes = crop.boxes(xp, stored[0], stored[1], draws)
        shrink = tf.minimum(boxes[0].height / crop.size[0], boxes[0].width / crop.size[1])
        whole = tf.switch_case(
            tf.reduce_sum(tf.cast(shrink >= _FACTORS[1:], tf.int32)),
            [functools.partial(_decode, jpegs, factor) for factor in _FACTORS],
        )
        frames = tf.stack([_resize(_cut(whole, box, stored), crop.size) for box in boxes])
    if crop.flip:
        frames = tf.cond(crop.flips(draws), lambda: tf.reverse(frames, [3]), lambda: frames)
    by_clip = tf.unstack(tf.reshape(places, [sampling.clips, -1]))
    return tf.stack([tf.gather(frames, clip, axis=1) for clip in by_clip])


def _decode(jpegs: Any, factor: int) -> Any:
    decode = functools.partial(tf.io.decode_jpeg, channels=3, ratio=factor)
    return tf.map_fn(decode, jpegs, fn_output_signature=tf.uint8)


def _cut(frames: Any, box: crops.Box, stored: Any) -> Any:
    """The frames may have been decoded at less than their stored size."""
    decoded = tf.cast(tf.shape(frames)[1:3], tf.float64)
    sides = tf.maximum(tf.round(tf.stack([box.height, box.width]) * decoded / stored), 1)
    corner = tf.minimum(tf.round(tf.stack([box.top, box.left]) * decoded / stored), decoded - sides)
    start, end = tf.cast(corner, tf.int32), tf.cast(corner + sides, tf.int32)
    return frames[:, start[0] : end[0], start[1] : end[1]]


def _resize(frames: Any, size: tuple[int, int]) -> Any:
    resized = tf.cond(
        tf.reduce_max(tf.shape(frames)[1:3] / size) > _UNFILTERED,
        lambda: tf.image.resize(frames, size, antialias=True),
        lambda: tf.image.resize(frames, size),
    )
    return tf.cast(resized + 0.5, tf.uint8)
