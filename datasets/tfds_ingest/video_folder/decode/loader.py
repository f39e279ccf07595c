"""Calls a user's loader, and checks what it returns."""

import errno
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfds_ingest.core.api.signatures import digest_of
from tfds_ingest.errors import BadInput, IngestError

Loader = Callable[[str], Any]


def resolve_loader(loader: str | Loader) -> Loader:
    if callable(loader):
        return loader
    if os.getcwd() not in sys.path:  # A command, unlike `python`, does not look there by itself.
        sys.path.append(os.getcwd())
    try:
        function: Loader = pkgutil.resolve_name(loader)
    except Exception as error:  # The module is the user's, and may raise anything.
        raise IngestError(
            f"Option `loader` names {loader}, which cannot be imported: {error}. "
            "Put its module in the current folder or on PYTHONPATH."
        ) from error
    if not callable(function):
        raise IngestError(f"Option `loader` names {loader}, which is not a function.")
    return function


def load(loader: str | Loader, path: str) -> np.ndarray:
    """The loader's uint8 [T, H, W, C] array. What it raises for a file makes that a bad input."""
    function = resolve_loader(loader)
    try:
        video = np.asarray(function(path))
    except (IngestError, MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BadInput(f"the loader raised {type(error).__name__}: {str(error)[:500]}") from error
    if video.size == 0:
        raise BadInput("the loader returned no frames")
    if video.dtype != np.uint8 or video.ndim != 4 or video.shape[3] not in (1, 3, 4):
        raise IngestError(
            f"For {path}, `loader` returned {video.dtype} of shape {video.shape}. It must return "
            "uint8 from 0 to 255, shaped [frames, height, width, channels] with 1, 3 or 4 channels."
        )
    return video


def code_digest(loader: str | Loader) -> str:
    """A digest of the loader's own text. It does not cover what the loader calls or captures."""
    function = resolve_loader(loader)
    try:
        return digest_of(inspect.getsource(getattr(function, "func", function)))
    except (OSError, TypeError):
        return ""
