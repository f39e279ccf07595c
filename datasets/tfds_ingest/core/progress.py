"""All that a build shows while it runs. `tfds.disable_progress_bar()` hides the bars."""

from typing import Any

import tensorflow_datasets as tfds
from tqdm.auto import tqdm


def bar(description: str, total: int, done: int = 0) -> Any:
    """A progress bar with a total and the time left, as a context manager."""
    return tfds.core.utils.tqdm(
        desc=description, total=total, initial=done, unit=" items", smoothing=0.05, leave=False
    )


def say(message: str) -> None:
    tqdm.write(message)
