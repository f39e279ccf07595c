"""Shows one batch of each dataset in a data directory: python show_batches.py DATA_DIR"""

import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

import tfds_ingest

# TensorFlow would tell of the processor and of a missing GPU, and TFDS of its own deprecated calls.
# TFDS imports TensorFlow only when it first reads, so this is early enough.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
logging.getLogger("absl").setLevel(logging.ERROR)

DECODERS = {
    "balanced_images": {"image": tfds_ingest.ImageDecoder(32)},
    "image_folder": {"image": tfds_ingest.ImageDecoder(32)},
    "video_folder": {"video": tfds_ingest.ClipDecoder(8, size=32)},
    "youtube8m": {"labels": tfds_ingest.MultiHot()},
}


def show(batch: Mapping[str, Any], prefix: str = "") -> None:
    for name, value in batch.items():
        if isinstance(value, Mapping):
            show(value, f"{prefix}{name}/")
        else:
            shown = value.tolist() if value.size <= 12 and value.dtype != "float32" else ""
            print(f"  {prefix + name:20} {value.dtype!s:8} {list(value.shape)!s:20} {shown}")


data_dir = Path(sys.argv[1])
built = {info_file.parts[-4:-2] for info_file in data_dir.glob("*/*/*/dataset_info.json")}
for builder, config in sorted(built):
    # Boxes and masks move with their picture, so a decoder must be given the whole example.
    moving = tfds_ingest.ImageDecoder(32, fit="pad") if config == "objects" else None
    dataset = tfds.load(
        f"{builder}/{config}",
        split="train",
        data_dir=data_dir,
        decoders=moving.deferred() if moving else DECODERS.get(builder),
        read_config=tfds.ReadConfig(try_autocache=False),  # One batch would not fill the cache.
    )
    if moving:
        dataset = dataset.map(moving.random_map)
    if builder == "rating_sequences":
        batches = tfds_ingest.padded_batch(dataset, 2)
    else:
        batches = dataset.padded_batch(1 if moving else 2)  # It would pad objects with class 0.
    print(f"\n{builder}/{config}")
    show(next(batches.as_numpy_iterator()))
