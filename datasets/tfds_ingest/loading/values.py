"""From a feature's stored value to the one that a user gets, where no decoder is given."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.store.columns import Leaf

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def is_picture(leaf: Leaf) -> bool:
    return leaf.form == "bytes" and isinstance(leaf.feature, tfds.features.Image)


def pixels(data: bytes, feature: tfds.features.Image) -> np.ndarray:
    """[height, width, channels], with the feature's channels, as in `tfds.load`."""
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        mode = _MODES.get(feature.shape[-1]) if feature.np_dtype == np.uint8 else None
        array = np.array(image.convert(mode) if mode and mode != image.mode else image)
    return array.astype(feature.np_dtype, copy=False).reshape(*array.shape[:2], -1)


def frames(stored: list[bytes], feature: tfds.features.Image) -> np.ndarray | list[np.ndarray]:
    decoded = [pixels(data, feature) for data in stored]
    return np.stack(decoded) if len({frame.shape for frame in decoded}) == 1 else decoded


def by_tfds(record: bytes, features: Any, decoders: Mapping[str, Any] | None) -> Any:
    """The one feature of `features`, which is of a kind that only TFDS can parse."""
    [value] = features.deserialize_example_np(record, decoders=decoders).values()
    return value
