"""Options of `balanced_images`."""

import dataclasses

from tfds_ingest.core.api.options import option
from tfds_ingest.errors import IngestError
from tfds_ingest.images.options import ImageConfig


@dataclasses.dataclass(eq=False, kw_only=True)
class BalancedImagesConfig(ImageConfig):
    """Which classes and images are kept, and how they are split."""

    top_n: int | None = option(
        15, "Keep this many of the largest classes; null keeps all.", at_least=1, scope="plan"
    )
    balance: bool = option(True, "Trim every kept class to the smallest one.", scope="plan")
    val_ratio: float = option(
        0.2, "The share of each class for validation.", at_least=0, below=1, scope="plan"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.label_type not in (None, "class"):
            raise IngestError(
                "balanced_images needs one class an image, but `label_type` is "
                f'"{self.label_type}". Use the builder image_folder.'
            )
