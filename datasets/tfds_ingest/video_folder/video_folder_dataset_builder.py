"""video_folder: videos and frame folders, stored as JPEG frames or as H.264."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.files import folders
from tfds_ingest.files.archives.listing import is_archive
from tfds_ingest.labels.options import is_paperwork
from tfds_ingest.video_folder import kinds
from tfds_ingest.video_folder.decode import loader
from tfds_ingest.video_folder.encoding import encode_video
from tfds_ingest.video_folder.layouts import planning, videos
from tfds_ingest.video_folder.options import VideoFolderConfig

_MEDIA = (
    videos.VIDEO_EXTENSIONS
    | videos.FRAME_EXTENSIONS
    | kinds.ANIMATION_EXTENSIONS
    | kinds.ARRAY_EXTENSIONS
)


class VideoFolder(IngestBuilder):
    """Builds a dataset from your own videos.

        tfds build video_folder --imports tfds_ingest --manual_dir ~/clips
        tfds.load("video_folder", decoders={"video": tfds_ingest.ClipDecoder(size=112)})

    Labels count from 0. A video without one has -1.
    """

    VERSION = tfds.core.Version("1.2.0")
    SUPPORTED_VERSIONS = ["1.0.0", "1.1.0"]
    RELEASE_NOTES = {
        "1.0.0": "First release.",
        "1.1.0": "Adds `start` and `end`, H.264 storage, and animations and arrays as videos. "
        "Segments count from the first frame, alpha is white, and a container's crop is applied.",
        "1.2.0": "Groups and copies stay in one split. HDR is tone-mapped, interlaced video is "
        "deinterlaced, and frames are in sRGB, without metadata.",
    }
    BUILDER_CONFIGS = [VideoFolderConfig(description="Every frame, at its own size.")]
    MANUAL_DOWNLOAD_INSTRUCTIONS = videos.LAYOUTS
    DESCRIPTION = "Videos with their frame times, upright, stored as JPEG frames or as H.264."
    SUPERVISED_KEYS = ("video", "label")
    COMPRESSIBLE = False
    _REUSES_RECORDS = True

    def features(self) -> dict[str, Any]:
        if self.builder_config.storage == "h264":
            video = tfds.features.Tensor(shape=(), dtype=np.str_)
        else:  # The Video feature stores the same thing, but imports TensorFlow when it is made.
            frame = tfds.features.Image(shape=(None, None, 3), encoding_format="jpeg")
            video = tfds.features.Sequence(frame)
        return {
            "video": video,
            "label": tfds.features.ClassLabel(),
            "filename": tfds.features.Text(),
            "num_frames": np.int64,
            "height": np.int64,
            "width": np.int64,
            "timestamps": tfds.features.Tensor(shape=(None,), dtype=np.float32),
            "start": np.float32,
            "end": np.float32,
        }

    def accepts(self, name: str) -> bool:
        config = self.builder_config
        lists = config.list_files or {}
        return self.is_data(name) or config.may_annotate(name) or name in lists.values()

    def is_data(self, name: str) -> bool:
        if not self.builder_config.loader:
            return folders.suffix(name) in _MEDIA
        is_other = self.builder_config.may_annotate(name) or is_paperwork(name)
        return not is_other and not is_archive(name)

    def plan(self, source: Source) -> Plan:
        return planning.plan_videos(source, self.builder_config)

    encode = staticmethod(encode_video)

    def _user_code(self) -> str:
        return loader.code_digest(self.builder_config.loader) if self.builder_config.loader else ""
