"""Turns a batch's NumPy arrays into a framework's, sharing their memory where it can."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

NAMES = ("numpy", "torch", "jax", "tensorflow")


def converter(framework: str) -> Callable[[Any], Any]:
    """Text and bytes stay lists in every framework."""
    if framework == "torch":
        import torch

        return functools.partial(_converted, lambda array: torch.from_numpy(_writable(array)))
    if framework == "jax":
        return functools.partial(_converted, _to_jax)
    if framework == "tensorflow":
        import tensorflow as tf

        return functools.partial(_converted, tf.convert_to_tensor)
    return lambda batch: batch


def _converted(convert: Callable[[np.ndarray], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _converted(convert, own) for key, own in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], str | bytes):
        return [_converted(convert, own) for own in value]
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return convert(value) if is_numbers else value


def _writable(array: np.ndarray) -> np.ndarray:
    return np.require(array, requirements=["C", "W"])


def _to_jax(array: np.ndarray) -> Any:
    """JAX cuts integers to 32 bits without a word, so those that would not survive stay NumPy's."""
    import jax

    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if array.dtype.kind in "iu" and dtype != array.dtype and (array.astype(dtype) != array).any():
        return array
    return jax.device_put(array)
