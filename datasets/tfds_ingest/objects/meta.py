"""What evaluation needs of each image, under `meta`: its original size and its publisher's id."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import printable
from tfds_ingest.labels.layout import Layout
from tfds_ingest.objects.annotations import Annotations
from tfds_ingest.objects.boxes import Fitted
from tfds_ingest.objects.frames import PictureSize
from tfds_ingest.objects.pairing import stem_of


def attach(
    layout: Layout,
    merged: Annotations | None,
    headers: Mapping[str, PictureSize],
    placed: Mapping[str, Fitted],
) -> None:
    """Adds to the columns that a table of the source has given."""
    names = [row.name for row in layout.rows]
    sizes = [placed[name].size if placed else headers[name].size("upright") for name in names]
    columns: dict[str, tuple[Any, list[Any]]] = {
        "original_height": (np.int64, [round(height) for height, _ in sizes]),
        "original_width": (np.int64, [round(width) for _, width in sizes]),
        "image_id": _ids(names, merged.image_ids if merged else {}),
    }
    if any(own.orientation != 1 for own in placed.values()):
        columns["orientation"] = np.int64, [placed[name].orientation for name in names]
    if merged and merged.captions:
        captions = [list(map(printable, merged.captions.get(name, []))) for name in names]
        columns["captions"] = tfds.features.Sequence(tfds.features.Text()), captions
    given = dict(layout.features["meta"].items()) if "meta" in layout.features else {}
    if "image_id" in given:  # A table's own is the publisher's.
        del columns["image_id"]
    ours = {key: feature for key, (feature, _) in columns.items()}
    layout.features["meta"] = tfds.features.FeaturesDict(given | ours)
    for index, row in enumerate(layout.rows):
        fields = row.fields or {}
        values = {key: column[index] for key, (_, column) in columns.items()}
        row.fields = {**fields, "meta": {**fields.get("meta", {}), **values}}


def _ids(names: list[str], ids: Mapping[str, int | str]) -> tuple[Any, list[Any]]:
    """COCO's own, which are mostly numbers. Other formats know an image by its stem."""
    if ids and all(isinstance(id, int) for id in ids.values()):
        return np.int64, [ids.get(name, -1) for name in names]
    return tfds.features.Text(), [printable(str(ids.get(name, stem_of(name)))) for name in names]
