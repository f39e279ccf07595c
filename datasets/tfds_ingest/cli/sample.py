"""Reads enough of a built dataset to chart it. It goes by the features, so any builder works."""

import collections
import dataclasses
import itertools
import math
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.cli import overlays
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.video_folder import stored

# Records are stored shuffled, so the first of a split are a fair sample of it.
_MAX_EXAMPLES = 20_000
_MAX_BYTES = 2 << 30
_STRIP_FRAMES = 6


@dataclasses.dataclass
class Shown:
    """One example as the page shows it.

    Attributes:
      pictures: Its picture, or a few of its frames. Empty if it has none.
      video: The example, if it is a video.
      fields: Its other values, with classes by name.
      overlay: Its picture with its boxes and its mask, if it has those.
    """

    pictures: list[bytes]
    video: dict[str, Any] | None
    fields: dict[str, Any]
    overlay: overlays.Overlay | None = None


@dataclasses.dataclass
class SplitSample:
    total: int
    read: int = 0
    classes: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    measures: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    shown: list[Shown] = dataclasses.field(default_factory=list)


def take(dataset: StoredDataset) -> dict[str, SplitSample]:
    features = dataset.info.features
    inner = {name: getattr(feature, "feature", feature) for name, feature in features.items()}
    names = _class_names(features)
    pictures = [name for name, feature in inner.items() if isinstance(feature, tfds.features.Image)]
    charted = next((k for k in ("label", "labels", *names) if isinstance(names.get(k), list)), None)
    is_video = {"video", "timestamps", "num_frames"} <= inner.keys()
    has_overlays = overlays.applies_to(features)
    show = 12 if has_overlays else 16 if pictures and not is_video else 4
    samples = {}
    for split, info in dataset.info.splits.items():
        limit = min(_MAX_EXAMPLES, max(show, _MAX_BYTES * info.num_examples // info.num_bytes))
        samples[split] = sample = SplitSample(info.num_examples)
        for example in itertools.islice(dataset.examples(split), limit):
            sample.read += 1
            measures = _measures(example) | (_video_measures(example) if is_video else {})
            for title, value in measures.items():
                sample.measures.setdefault(title, []).append(value)
            named = _with_names(example, names)
            if has_overlays and "objects" in named:
                sample.classes.update(named["objects"]["label"])
            elif charted:
                sample.classes.update(named[charted])
            if len(sample.shown) < show:
                sample.shown.append(shown := _shown(named, pictures, is_video))
                shown.overlay = overlays.make(example, dataset.info) if has_overlays else None
    return samples


def _class_names(features: Any) -> dict[str, Any]:
    """The names of each ClassLabel, nested as the features are."""
    names: dict[str, Any] = {}
    for key, feature in features.items():
        feature = getattr(feature, "feature", feature)
        if isinstance(feature, tfds.features.ClassLabel):
            names[key] = feature.names
        elif isinstance(feature, tfds.features.FeaturesDict):
            names[key] = _class_names(feature)
    return names


def _with_names(value: Any, names: dict[str, Any] | list[str]) -> Any:
    if isinstance(names, dict):
        return value | {key: _with_names(value[key], own) for key, own in names.items()}
    return [names[label] if label >= 0 else "(no label)" for label in np.ravel(value).tolist()]


def _measures(example: dict[str, Any]) -> dict[str, Any]:
    measures = {}
    if "num_frames" in example:
        measures["Frames an example"] = example["num_frames"]
    if "item_len" in example:
        measures["Items in a history"] = example["item_len"]
    if (label := example.get("labels", example.get("label"))) is not None:
        if np.ndim(label):
            measures["Labels an example"] = len(label)
        elif np.asarray(label).dtype.kind == "f" and math.isfinite(label):
            measures["Label"] = float(label)
    if isinstance(objects := example.get("objects"), dict) and "bbox" in objects:
        measures["Objects an image"] = np.size(objects["bbox"]) // 4
    if "height" in example and "width" in example:
        measures["Short side, in pixels"] = min(example["height"], example["width"])
    return measures


def _video_measures(example: dict[str, Any]) -> dict[str, float]:
    times, measures = example["timestamps"], {}
    if len(times) > 1:
        rate = (len(times) - 1) / float(times[-1])
        measures = {"Duration, in seconds": len(times) / rate, "Frame rate": round(rate, 2)}
    if "end" in example:  # Version 1.0.0 has only the times of the frames.
        measures["Duration, in seconds"] = round(float(example["end"] - example["start"]), 2)
    return measures


def _shown(example: dict[str, Any], pictures: list[str], is_video: bool) -> Shown:
    hidden = ["video"] if is_video else pictures
    fields = {key: value for key, value in example.items() if key not in hidden}
    if is_video:
        frames = stored.jpeg_frames(example, _spread(example["num_frames"]))
        return Shown(frames, example, fields)
    own = example[pictures[0]] if pictures else []
    own = [own] if isinstance(own, bytes) else [own[place] for place in _spread(len(own))]
    return Shown(own, None, fields)


def _spread(count: int) -> list[int]:
    return [round(place) for place in np.linspace(0, count - 1, min(_STRIP_FRAMES, count))]
