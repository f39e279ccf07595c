"""Checks of the readers' arguments. Each returns the value in its plain form."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tfds_ingest.errors import IngestError

T = TypeVar("T")


def whole(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise IngestError(f"`{name}` accepts a whole number from {least}, but got {value!r}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise IngestError(f"`{name}` accepts a number above 0, but got {value!r}.")
    return float(value)


def pair(name: str, value: Any, meaning: str, check: Callable[[str, Any], T]) -> tuple[T, T]:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise IngestError(f"`{name}` accepts {meaning}, but got {value!r}.")
    return check(name, value[0]), check(name, value[1])


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if value not in allowed:
        listed = ", ".join(f'"{word}"' for word in allowed[:-1])
        raise IngestError(f'`{name}` accepts {listed} or "{allowed[-1]}", but got {value!r}.')
    return str(value)
