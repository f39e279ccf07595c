"""Looks inside nested TFDS features."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core import compat


def leaves(feature: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each feature that holds values, under the key that a record has for it, such as `meta/id`."""
    if isinstance(feature, tfds.features.Sequence):
        yield from leaves(feature.feature, path)
    elif isinstance(feature, tfds.features.FeaturesDict):
        for name, child in feature.items():
            yield from leaves(child, f"{path}/{name}" if path else name)
    else:
        yield path, feature


def class_labels(feature: Any) -> list[tfds.features.ClassLabel]:
    return [leaf for _, leaf in leaves(feature) if isinstance(leaf, tfds.features.ClassLabel)]


def name_classes(features: Any, names: Sequence[str]) -> None:
    """Gives these names to each ClassLabel that was declared without any."""
    for label in class_labels(features):
        if label.num_classes is None:
            label.names = list(names)


def with_classes(declared: Mapping[str, Any], names: Sequence[str]) -> tfds.features.FeaturesDict:
    """The features, with these names for each ClassLabel that has none.

    If pictures have no classes, their `label`, which is always -1, is a plain number, since
    `tfds.show_examples` fails on a ClassLabel without classes.
    """
    features = tfds.features.FeaturesDict(dict(declared))
    name_classes(features, names)
    label: Any = declared.get("label")
    is_empty = type(label) is tfds.features.ClassLabel and not label.num_classes
    if is_empty and tfds.features.Image in map(type, features.values()):
        return tfds.features.FeaturesDict({**declared, "label": np.int64})
    return features


def have_lost_names(features: Any) -> bool:
    return any(map(compat.has_lost_names, class_labels(features)))
