"""The youtube8m dataset: video-level features, or labels alone."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.youtube8m.builder import ShardBuilder
from tfds_ingest.youtube8m.options import Youtube8mConfig
from tfds_ingest.youtube8m.planning import plan_shards
from tfds_ingest.youtube8m.records import AUDIO_SIZE, RGB_SIZE


class Youtube8m(ShardBuilder):
    """YouTube-8M at video level. A label is the vocabulary's `Index`, with no offset.

    tfds build youtube8m/video --imports tfds_ingest --manual_dir ~/yt8m/video
    tfds.load("youtube8m/video", split="train")
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES = {"1.0.0": "Initial release."}
    BUILDER_CONFIGS = [
        Youtube8mConfig(name="video", description="Labels, ids and mean features."),
        Youtube8mConfig(name="labels", description="Labels and ids alone.", features=False),
    ]
    DESCRIPTION = "YouTube-8M videos: labels, YouTube ids, and mean visual and audio features."

    @property
    def SUPERVISED_KEYS(self) -> tuple[str, str]:
        return ("mean_rgb" if self.builder_config.features else "id", "labels")

    def features(self) -> dict[str, Any]:
        features = super().features()
        if self.builder_config.features:
            for key, size in {"mean_rgb": RGB_SIZE, "mean_audio": AUDIO_SIZE}.items():
                # As raw bytes they are written several times as fast as a list of floats.
                features[key] = tfds.features.Tensor(
                    shape=(size,), dtype=np.float32, encoding="bytes"
                )
        return features

    def plan(self, source: Source) -> Plan:
        config = self.builder_config
        return plan_shards(source, "video" if config.features else None, config)
