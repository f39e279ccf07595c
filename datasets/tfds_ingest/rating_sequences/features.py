"""The features of an example."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.rating_sequences.options import RatingSequencesConfig


def features_of(config: RatingSequencesConfig) -> dict[str, Any]:
    features = {
        "user": np.int64,
        "user_id": tfds.features.Text(),
        "items": _history(np.int64, "The items before the label, oldest first."),
        "ratings": _history(np.float32, "Zeros if the log has no ratings, NaN for a missing one."),
        "timestamps": _history(np.int64, "Zeros if the log has no times."),
        "item_len": np.int64,
        "label": np.int64,
        "label_rating": np.float32,
        "label_timestamp": np.int64,
    }
    if config.session_gap:
        features["session"] = np.int64
    for name, column, kind in config.stored_fields:
        dtype = np.float32 if kind == "float" else np.int64
        # The plan makes a ClassLabel of a class field's label, once it knows the names.
        features |= {name: _history(dtype, f"The column {column}."), f"label_{name}": dtype}
    return features


def _history(dtype: type, doc: str) -> tfds.features.Tensor:
    # Raw bytes are written dozens of times faster than a Sequence, and load the same.
    return tfds.features.Tensor(shape=(None,), dtype=dtype, encoding="bytes", doc=doc)
