"""The youtube8m_frames dataset: frame-level features, and the rated segments of 2019."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.youtube8m.builder import ShardBuilder
from tfds_ingest.youtube8m.options import Youtube8mFramesConfig
from tfds_ingest.youtube8m.planning import plan_shards
from tfds_ingest.youtube8m.records import AUDIO_SIZE, RGB_SIZE


class Youtube8mFrames(ShardBuilder):
    """YouTube-8M at frame level. A label is the vocabulary's `Index`, with no offset.

    tfds build youtube8m_frames --imports tfds_ingest --manual_dir ~/yt8m/frame
    tfds.load("youtube8m_frames", split="train")
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "Initial release."}
    BUILDER_CONFIGS = [Youtube8mFramesConfig(description="Labels, ids, frames and segments.")]
    DESCRIPTION = (
        "YouTube-8M videos: labels, YouTube ids, quantized visual and audio features for each "
        "second, and rated segments where the shards have them."
    )
    SUPERVISED_KEYS = ("rgb", "labels")

    def features(self) -> dict[str, Any]:
        tensor = tfds.features.Tensor
        return {
            **super().features(),
            "rgb": tensor(shape=(None, RGB_SIZE), dtype=np.uint8, encoding="bytes"),
            "audio": tensor(shape=(None, AUDIO_SIZE), dtype=np.uint8, encoding="bytes"),
            "num_frames": np.int64,
            "segment_labels": tfds.features.Sequence(tfds.features.ClassLabel()),
            "segment_start_times": tensor(shape=(None,), dtype=np.int64),
            "segment_scores": tensor(shape=(None,), dtype=np.float32),
        }

    def plan(self, source: Source) -> Plan:
        return plan_shards(source, "frame", self.builder_config)
