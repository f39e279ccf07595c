"""All that a build shows while it runs. `tfds.disable_progress_bar()` hides the bars."""

import re
import sys
from typing import Any

import tensorflow_datasets as tfds
from tqdm.auto import tqdm


def bar(description: str, total: int, done: int = 0) -> Any:
    """A progress bar with a total and the time left, as a context manager."""
    return tfds.core.utils.tqdm(
        desc=description, total=total, initial=done, unit=" items", smoothing=0.05, leave=False
    )


def say(message: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    tqdm.write(displayable(message).encode(encoding, "backslashreplace").decode(encoding))


def displayable(text: str) -> str:
    """Spells out control characters, so that a file's name cannot steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
