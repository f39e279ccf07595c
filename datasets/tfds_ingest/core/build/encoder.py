"""What it takes to turn a plan's work items into records."""

from collections.abc import Sequence
from typing import Any

import tensorflow_datasets as tfds

from tfds_ingest.core.api.features import name_classes
from tfds_ingest.core.api.plan import Plan, Work, printable, storable_names
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build.spec import Recipe
from tfds_ingest.core.store import serializer
from tfds_ingest.core.workers.runner import WorkerSpec


def worker_spec(
    recipe: Recipe, source: Source, plan: Plan, file_format: str | None, cache_dir: str = ""
) -> WorkerSpec:
    """What the workers need to encode a plan. Its features have their class names."""
    features = tfds.features.FeaturesDict({**recipe.features(), **plan.features})
    name_classes(features, storable_names(plan.classes))
    return WorkerSpec(
        recipe.encode,
        recipe.config,
        source.location,
        features,
        cache_dir,
        recipe.reuses_records,
        recipe.compresses(file_format),
    )


def serialize_fields(features: Any, work: Sequence[Work]) -> dict[int, bytes]:
    """What is added to the records of each item with a label or fields, by the item's `id()`."""
    serialize = serializer.Serializer(features)
    by_label: dict[int | None, bytes] = {}
    fields = {}
    for item in work:
        if not item.fields and item.label in by_label:
            fields[id(item)] = by_label[item.label]
        elif added := item.added:
            try:
                fields[id(item)] = bytes(serializer.body(serialize(added, added.keys())))
            except Exception as error:
                error.add_note(f"This happened on the label or fields of {printable(item.name)}.")
                raise
            if not item.fields:
                by_label[item.label] = fields[id(item)]
    return fields
