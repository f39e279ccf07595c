"""The options of youtube8m and youtube8m_frames."""

import dataclasses

from tfds_ingest.core.api.options import IngestConfig, option


@dataclasses.dataclass(eq=False, kw_only=True)
class Youtube8mFramesConfig(IngestConfig):
    drop_unresolved: bool = option(False, "Leave out the videos that have no YouTube id.")
    keep_repeats: bool = option(False, "Go on if an id occurs more than once.", scope="plan")


@dataclasses.dataclass(eq=False, kw_only=True)
class Youtube8mConfig(Youtube8mFramesConfig):
    features: bool = option(
        True, "Store mean_rgb and mean_audio. Without them, shards of either level are accepted."
    )
