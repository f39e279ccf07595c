"""Options of `image_folder`."""

import dataclasses

from tfds_ingest.images.options import ImageConfig


@dataclasses.dataclass(eq=False, kw_only=True)
class ImageFolderConfig(ImageConfig):
    """Where the labels come from, and how the images are split."""
