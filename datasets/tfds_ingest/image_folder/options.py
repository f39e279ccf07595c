"""Options of `image_folder`."""

import dataclasses

from tfds_ingest.objects.options import ObjectsConfig


@dataclasses.dataclass(eq=False, kw_only=True)
class ImageFolderConfig(ObjectsConfig):
    """Where the labels, boxes and masks come from, and how the images are split."""
