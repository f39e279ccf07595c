"""From the bytes of frame-level features back to floats."""

import sys
from typing import Any

import numpy as np


def dequantize(q: Any) -> Any:
    """Maps the uint8 `rgb` or `audio` of youtube8m_frames to float32, as the publisher does.

    The result is `q * 4/255 + 4/512 - 2`. It has the shape of `q`, and is an array of the same
    library: NumPy, TensorFlow or PyTorch.
    """
    tf = sys.modules.get("tensorflow")  # Whoever has a tensor has imported it.
    if tf is not None and tf.is_tensor(q):
        q = tf.cast(q, tf.float32)
    elif isinstance(q, np.ndarray | np.generic | list | tuple):
        q = np.asarray(q, np.float32)
    return q * (4 / 255) + (4 / 512 - 2)
