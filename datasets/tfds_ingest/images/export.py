"""Writes the ImageNet-style layout that TF-Slim reads."""

import itertools
import math
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.serializer import example
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import images, jpeg, tfrecord

_SHARDS = 10


def export(dataset: StoredDataset, out: pathlib.Path) -> list[str]:
    """Writes ten shards for each split, and label.pbtxt. Labels count from 1."""
    label = dataset.info.features["label"]
    if label.shape or label.np_dtype != np.int64:
        raise IngestError('This layout holds one class an image: it needs `label_type` "class".')
    names = getattr(label, "names", [])  # Without classes, the label is a plain number.
    converted = 0
    for split, info in dataset.info.splits.items():
        (out / split).mkdir()
        examples = dataset.examples(split)
        for shard in range(_SHARDS):
            with (out / split / f"{split}-{shard:05d}-of-{_SHARDS:05d}").open("wb") as file:
                for stored in itertools.islice(examples, math.ceil(info.num_examples / _SHARDS)):
                    converted += not jpeg.is_jpeg(stored["image"])
                    tfrecord.write_record(file, _record(stored, names))
    items = (
        f"item {{\n  name: {name}\n  id: {number}\n  display_name: {name}\n}}\n"
        for number, name in enumerate(map(_quoted, names), start=1)
    )
    (out / "label.pbtxt").write_bytes("".join(items).encode())
    if not converted:
        return []
    return [f"{converted:,} lossless images were converted, since this layout holds only JPEG."]


def _record(stored: Mapping[str, Any], names: Sequence[str]) -> bytes:
    data = stored["image"]
    if jpeg.is_jpeg(data):
        data = jpeg.strip(data)  # Version 1.0.0 stored a file's metadata.
    else:
        data = images.normalize(data, jpeg_quality=images.JPEG_QUALITY).data
    return example(
        {
            "image/height": stored["height"],
            "image/width": stored["width"],
            "image/channels": 3,
            "image/class/label": stored["label"] + 1,
            "image/colorspace": "RGB",
            "image/format": "JPEG",
            "image/class/synset": names[stored["label"]] if stored["label"] >= 0 else "",
            "image/filename": stored["filename"].rpartition(b"/")[2],
            "image/encoded": data,
        }
    )


def _quoted(name: str) -> str:
    """A string literal of the protobuf text format."""
    from google.protobuf import text_encoding

    return f'"{text_encoding.CEscape(name, as_utf8=True)}"'
