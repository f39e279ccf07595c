"""The base of the builders of still images."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.files import folders
from tfds_ingest.formats import image_files
from tfds_ingest.images import layouts
from tfds_ingest.images.encode import encode_image


class ImageBuilder(IngestBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Stores upright RGB images. A subclass's plan says which."""

    VERSION = tfds.core.Version("1.1.0")
    SUPPORTED_VERSIONS = ["1.0.0"]
    RELEASE_NOTES = {
        "1.0.0": "First release.",
        "1.1.0": "Groups and copies stay in one split. Pictures are in sRGB, without metadata.",
    }
    MANUAL_DOWNLOAD_INSTRUCTIONS = layouts.ACCEPTED
    SUPERVISED_KEYS = ("image", "label")
    COMPRESSIBLE = False
    _REUSES_RECORDS = True

    def features(self) -> dict[str, Any]:
        return {
            "image": tfds.features.Image(shape=(None, None, 3)),
            "label": tfds.features.ClassLabel(),
            "filename": tfds.features.Text(),
            "height": np.int64,
            "width": np.int64,
        }

    def is_data(self, name: str) -> bool:
        return folders.suffix(name) in image_files.EXTENSIONS

    def accepts(self, name: str) -> bool:
        return self.is_data(name) or self.builder_config.may_annotate(name)

    encode = staticmethod(encode_image)
