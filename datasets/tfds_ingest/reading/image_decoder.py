"""Reads stored images at one size, so that they batch."""

from typing import Any, Literal

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments, crops
from tfds_ingest.reading.decoder import MediaDecoder


class ImageDecoder(MediaDecoder):
    """Gives uint8 [height, width, 3], in `Dataset`, `tfds.load` and `tfds.data_source`.

    Args:
      size: A side of a square, or (height, width). The image is resized to cover it, and cropped.
      mode: Crop at the "center" or at a "random" place.
      scale: Makes it a random resized crop, of a share of the area between (low, high).
      flip: Mirrors half of the images, at random.
      seed: Makes a program draw the same crops each time it runs. Epochs and ranks still differ.
      resize: Resizes the shorter side to this, or the image to (height, width), before the crop.
      views: A number of crops for testing, spread along the longer side. It adds a first axis.
      shift: Pads the result with this many black pixels on each side, and crops it at random.
    """

    FEATURE = "image"

    def __init__(
        self,
        size: int | tuple[int, int],
        mode: Literal["center", "random"] = "center",
        scale: tuple[float, float] | None = None,
        flip: bool = False,
        seed: int | None = None,
        *,
        resize: int | tuple[int, int] | None = None,
        views: int | None = None,
        shift: int = 0,
    ) -> None:
        if size is None:
            raise IngestError("`size` accepts a number or (height, width), but got None.")
        anywhere = arguments.choice("mode", mode, ("center", "random")) == "random"
        self._has_views = views is not None
        count = arguments.whole("views", views) if self._has_views else 1
        self._crop = crops.Crop.checked(size, scale, flip, anywhere, count, resize, shift)
        if self._has_views and self._crop.is_random:
            raise IngestError(
                '`views` are for testing, and are never random: use `mode` "center", without '
                "`scale`, `flip` and `shift`."
            )
        super().__init__(crops.DRAWS, self._crop.is_random, seed)

    def __repr__(self) -> str:
        return f"ImageDecoder({self._crop})"

    def decode_batch_example(self, serialized_example: Any) -> Any:
        raise IngestError("ImageDecoder is for one image. For a video, use ClipDecoder.")

    decode_batch_example_np = decode_batch_example

    def decode_drawn(self, stored: bytes | np.ndarray, draws: np.ndarray) -> np.ndarray:
        """`stored` may also be the image's pixels, as uint8 [height, width, 3]."""
        # Imported here, so that importing the package does not load FFmpeg.
        from tfds_ingest.reading import pictures, resizing

        try:
            size = pictures.size_of(stored) if isinstance(stored, bytes) else stored.shape[:2]
            views = self._crop.views(size[0], size[1], draws)
            images = np.empty((len(views), *views[0].size, 3), np.uint8)
            with resizing.resizer(views, (size[0], size[1])) as resizer:
                if isinstance(stored, bytes):
                    resizer.write(next(pictures.decode([stored], resizer)), images)
                else:
                    resizer.write(stored, images)
        except pictures.DECODING_ERRORS as error:
            raise IngestError(
                f"A stored image does not decode as JPEG or PNG ({error}). "
                "If the dataset is damaged, build it again."
            ) from error
        return images if self._has_views else images[0]

    def _takes(self, stored: Any) -> bool:
        is_pixels = isinstance(stored, np.ndarray) and stored.dtype == np.uint8
        return isinstance(stored, bytes) or (is_pixels and stored.shape[2:] == (3,))

    def _tensor_specs(self) -> Any:
        import tensorflow as tf

        views = [self._crop.count] * self._has_views
        return tf.TensorSpec([*views, *(self._crop.size or ()), 3], tf.uint8)
