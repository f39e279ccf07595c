"""The `balanced_images` builder."""

from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.balanced_images.selection import Chooser
from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.images.builder import ImageBuilder


class BalancedImages(ImageBuilder):
    """Equally many images of each of the largest classes of a folder.

    Labels count from 0, in the sorted order of the class names.

        tfds-ingest build balanced_images ~/photos
        tfds.load("balanced_images", split="train")
    """

    BUILDER_CONFIGS = [
        BalancedImagesConfig(description="The 15 largest classes, with a fifth for validation.")
    ]
    DESCRIPTION = (
        "Upright RGB images from class folders or annotation tables. The largest classes are "
        "kept, and each is trimmed to the same number of valid, distinct images."
    )

    def plan(self, source: Source) -> Plan:
        return Chooser(source, self.builder_config).plan()
