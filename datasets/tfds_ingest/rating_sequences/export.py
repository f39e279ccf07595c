"""The classic layout: one file of SequenceExamples a split, with the label as the last step."""

import csv
import json
import math
import pathlib
from typing import Any

import numpy as np

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.serializer import sequence_example
from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tfrecord import write_record
from tfds_ingest.rating_sequences.attachments import ITEM_IDS_FILE, is_whole_number, item_ids


def export(dataset: StoredDataset, out: pathlib.Path, *, rating_scale: float = 1) -> list[str]:
    """Writes `<split>.tfrecord` files.

    Args:
      dataset: A built rating_sequences dataset.
      out: An empty folder.
      rating_scale: Multiplies the ratings, which this layout stores as whole numbers.
    """
    if not 0 < rating_scale < math.inf:
        raise IngestError(f"--rating-scale accepts a number above 0, but got {rating_scale}.")
    warnings = [
        "In this layout the label is also the last step of `items` and `ratings`. "
        "A model must not be given that step."
    ]
    originals = None
    if dataset.info.metadata["options"]["reindex"]:
        ids = item_ids(dataset.builder)
        if all(map(is_whole_number, ids[1:])):
            originals = np.array([0, *map(int, ids[1:])], np.int64)
        else:
            (out / ITEM_IDS_FILE).write_text(json.dumps(ids), encoding="utf-8")
            with (out / "item_ids.csv").open("w", encoding="utf-8", newline="") as mapping:
                csv.writer(mapping).writerows([("item", "id"), *enumerate(map(_inert, ids[1:]), 1)])
            warnings.append(
                "Not all item ids are whole numbers: item_ids.csv and .json map ours to them."
            )
    for split in dataset.info.splits:
        with (out / f"{split}.tfrecord").open("wb") as file:
            for example in dataset.examples(split):
                items = np.append(example["items"], example["label"])
                if originals is not None:
                    items = originals[items]
                context = {"item_len": len(items), "labels": items[-1]}
                steps = {"items": items.tolist(), "ratings": _whole_ratings(example, rating_scale)}
                write_record(file, sequence_example(context, steps))
    return warnings


def _inert(text: str) -> str:
    """Keeps a spreadsheet from running an id as a formula. One `'` less gives the id back."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "'", "\t", "\r")) else text


def _whole_ratings(example: dict[str, Any], scale: float) -> list[int]:
    """A missing rating is 0, as in a log that has none."""
    ratings = np.nan_to_num(np.append(example["ratings"], example["label_rating"]))
    scaled = ratings.astype(np.float64) * scale
    whole = np.rint(scaled)
    # Ratings are float32, in which 3.7 times 10 is only close to 37.
    is_off = ~np.isclose(scaled, whole, rtol=2**-23, atol=0) | (np.abs(whole) >= 2**63)
    if is_off.any():
        raise IngestError(
            f"The classic layout holds whole ratings, but the rating {ratings[is_off][0]:g} times "
            f"the scale {scale:g} is not one. Set --rating-scale: 2 suits half stars."
        )
    return whole.astype(np.int64).tolist()
