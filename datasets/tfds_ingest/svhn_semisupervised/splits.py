"""Divides the rows of the train file."""

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.svhn_semisupervised.options import NUM_DIGITS, SvhnConfig


def divide_train(digits: np.ndarray, config: SvhnConfig) -> dict[str, np.ndarray]:
    """The ascending row numbers of each split that gets any."""
    if config.dev_size >= len(digits):
        raise IngestError(
            f"`dev_size` {config.dev_size:,} leaves no training rows: the train file has "
            f"{len(digits):,}. Lower it."
        )
    # The legacy generator, whose stream NumPy has frozen: the protocol is defined by it.
    order = np.random.RandomState(config.seed).permutation(len(digits))
    dev, train = np.split(order, [config.dev_size])
    rows = {"train": train, "dev": dev}
    if config.num_labeled is not None:
        rows["train"] = _first_of_each_digit(train, digits, config.num_labeled // NUM_DIGITS)
        rows["unlabeled"] = np.setdiff1d(train, rows["train"])
    return {split: np.sort(numbers) for split, numbers in rows.items() if len(numbers)}


def _first_of_each_digit(rows: np.ndarray, digits: np.ndarray, count: int) -> np.ndarray:
    by_digit = [rows[digits[rows] == digit] for digit in range(NUM_DIGITS)]
    rarest = min(range(NUM_DIGITS), key=lambda digit: len(by_digit[digit]))
    if (available := len(by_digit[rarest])) < count:
        raise IngestError(
            f"`num_labeled` {count * NUM_DIGITS:,} needs {count:,} rows of each digit, but digit "
            f"{rarest} has {available:,} outside `dev`. Lower `num_labeled` or `dev_size`."
        )
    return np.concatenate([numbers[:count] for numbers in by_digit])
