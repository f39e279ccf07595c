"""Writes the layout that Noisy Student's code reads."""

import io
import itertools
import pathlib
import shutil
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.serializer import example
from tfds_ingest.formats import images, tfrecord
from tfds_ingest.svhn_semisupervised.options import NUM_DIGITS

# The path and shard count of each split.
_SUBSETS = {
    "train": ("train", 128),
    "dev": ("dev", 64),
    "test": ("test", 64),
    "unlabeled": ("unlabeled/extra", 128),
}
# Where a teacher model later writes its predictions.
_NO_PREDICTION = {"probabilities": [0.0] * NUM_DIGITS, "label": 0, "prob": 0.0}


def export(dataset: StoredDataset, out: pathlib.Path) -> list[str]:
    """Writes JPEG records whose label is the digit plus 1, in the unlabelled pool too."""
    suffix = "" if "dev" in dataset.info.splits else "_full"
    for split, info in dataset.info.splits.items():
        subset, shards = _SUBSETS[split]
        (out / subset).parent.mkdir(exist_ok=True)
        examples = dataset.examples(split)
        sizes = np.diff(np.linspace(0, info.num_examples, shards + 1).astype(int))
        for shard, size in enumerate(sizes):
            with (out / f"{subset}{suffix}-{shard:05d}-of-{shards:05d}").open("wb") as file:
                for stored in itertools.islice(examples, size):
                    tfrecord.write_record(file, _record(stored, unlabeled=split == "unlabeled"))
    if not suffix:
        return []
    for path in sorted(out.glob("test_full-*")):
        shutil.copyfile(path, path.with_name(path.name.replace("test", "dev")))
    return ["With `dev_size` 0, dev_full is a copy of test_full: do not tune on it."]


def _record(stored: Mapping[str, Any], *, unlabeled: bool) -> bytes:
    pixels = np.asarray(Image.open(io.BytesIO(stored["image"])))
    jpeg = images.encode_jpeg(pixels, 100, subsampling="444")
    features = {"image/encoded": jpeg, "image/class/label": stored["true_label"] + 1}
    return example(features | _NO_PREDICTION if unlabeled else features)
