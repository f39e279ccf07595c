"""Reads stored images at one size, so that they batch."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments, crops, objects
from tfds_ingest.reading.decoder import MediaDecoder, call_in_graph

_WOULD_MOVE_ALONE = """\
This dataset has boxes or masks, and a decoder in `decoders` of tfds.load or tfds.data_source sees \
only its own feature: it would move the picture and leave them behind. Read it in one of these ways:
  tfds_ingest.Dataset(name, split, decoders={"image": decoder})
  tfds.load(name, split=split, decoders=decoder.deferred()).map(decoder.random_map)
  grain.MapDataset.source(source).random_map(decoder.random_map, seed=0), where
    source = tfds.data_source(name, split=split, decoders=decoder.deferred())"""


class ImageDecoder(MediaDecoder):
    """Gives uint8 [height, width, 3], in `Dataset`, `tfds.load` and `tfds.data_source`.

    An example's boxes and its mask move with the picture, under `Dataset` and `random_map`.

    Args:
      size: A side of a square, or (height, width). The image is resized to cover it, and cropped.
      mode: Crop at the "center" or at a "random" place.
      scale: Makes it a random resized crop, of a share of the area between (low, high).
      flip: Mirrors half of the images, at random.
      seed: Makes a program draw the same crops each time it runs. Epochs and ranks still differ.
      resize: Resizes the shorter side to this, or the image to (height, width), before the crop.
      views: A number of crops for testing, spread along the longer side. It adds a first axis.
      shift: Pads the result with this many black pixels on each side, and crops it at random.
      fit: "pad" keeps the whole image, and fills the rest of `size` with black. `mode` places it.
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
        fit: Literal["crop", "pad"] = "crop",
    ) -> None:
        if size is None:
            raise IngestError("`size` accepts a number or (height, width), but got None.")
        anywhere = arguments.choice("mode", mode, ("center", "random")) == "random"
        self._has_views = views is not None
        count = arguments.whole("views", views) if self._has_views else 1
        self._crop = crops.Crop.checked(size, scale, flip, anywhere, count, resize, shift)
        if arguments.choice("fit", fit, ("crop", "pad")) == "pad":
            if scale or resize or self._has_views or shift:
                raise IngestError(
                    '`fit` "pad" keeps the whole picture, so it takes no `scale`, `resize`, '
                    '`views` or `shift`. With `mode` "random", it places the picture at random.'
                )
            self._crop = dataclasses.replace(self._crop, pads=True)
        if self._has_views and self._crop.is_random:
            raise IngestError(
                '`views` are for testing, and are never random: use `mode` "center", without '
                "`scale`, `flip` and `shift`."
            )
        super().__init__(crops.DRAWS, self._crop.is_random, seed)

    def __repr__(self) -> str:
        return f"ImageDecoder({self._crop})"

    def random_map(
        self,
        example: Mapping[str, Any],
        rng: np.random.Generator | None = None,
        feature: str | None = None,
    ) -> dict[str, Any]:
        """Decodes an example's image, and moves its boxes and its mask with it.

        It serves Grain's `random_map`, and with tensors the `map` of tf.data:

        tfds.load(name, split="train", decoders=decoder.deferred()).map(decoder.random_map)
        """
        feature = feature or self.FEATURE
        if feature == "mask":
            raise IngestError("Give ImageDecoder for `image` alone: it moves `mask` with that.")
        if self._has_views and ("objects" in example or "mask" in example):
            raise IngestError(
                "`views` gives several crops, and boxes and masks can follow only one. Leave out "
                '`views`, or read neither: Loader(features=["image", "label"]).'
            )
        tf = sys.modules.get("tensorflow")
        if tf and isinstance(example.get(feature), tf.Tensor):
            # AutoGraph would go on to rewrite the decoding itself.
            return tf.autograph.experimental.do_not_convert(self._map_tensors)(example, feature)
        return super().random_map(example, rng, feature)

    def decode_example(self, serialized_example: Any) -> Any:
        self._refuse_to_move_alone()
        return super().decode_example(serialized_example)

    def decode_example_np(self, serialized_example: Any) -> Any:
        self._refuse_to_move_alone()
        return super().decode_example_np(serialized_example)

    def decode_batch_example(self, serialized_example: Any) -> Any:
        raise IngestError("ImageDecoder is for one image. For a video, use ClipDecoder.")

    decode_batch_example_np = decode_batch_example

    def decode_drawn(self, stored: bytes | np.ndarray, draws: np.ndarray) -> np.ndarray:
        """`stored` may also be the image's pixels, as uint8 [height, width, 3]."""
        return self._decode_whole({"image": stored}, "image", draws)["image"]

    def _decode_whole(
        self, example: Mapping[str, Any], feature: str, draws: np.ndarray
    ) -> dict[str, Any]:
        # Imported here, so that importing the package does not load FFmpeg.
        from tfds_ingest.reading import pictures, resizing

        stored = example[feature]
        is_file = isinstance(stored, bytes)
        try:
            size = pictures.size_of(stored) if is_file else stored.shape[:2]
            views = self._crop.views(size[0], size[1], draws)
            images = np.empty((len(views), *(views[0].within or views[0].size), 3), np.uint8)
            with resizing.resizer(views, size) as resizer:
                picture = next(pictures.decode([stored], resizer)) if is_file else stored
                resizer.write(picture, images)
        except pictures.DECODING_ERRORS as error:
            raise IngestError(
                f"A stored image does not decode as JPEG or PNG ({error}). "
                "If the dataset is damaged, build it again."
            ) from error
        image = images if self._has_views else images[0]
        return {**example, feature: image, **objects.moved(example, views[0], size)}

    def _map_tensors(self, example: Mapping[str, Any], feature: str) -> dict[str, Any]:
        import tensorflow as tf

        if example[feature].dtype != tf.string or example[feature].shape.rank:
            raise IngestError(
                f"`random_map` needs one example's `{feature}` as it is stored. Load the dataset "
                "with `decoders=decoder.deferred()`, and map before you batch."
            )
        moving = {name: example[name] for name in objects.names_in(example)}
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, moving)
        if "mask" in specs:
            specs["mask"] = tf.TensorSpec([*(self._crop.size or ()), 1], specs["mask"].dtype)
        return dict(example) | call_in_graph(
            lambda own, draws: self._decode_whole(own, feature, draws),
            (moving | {feature: example[feature]}, self._draw_in_tf(example[feature])),
            specs | {feature: self._tensor_specs()},
        )

    def _refuse_to_move_alone(self) -> None:
        if objects.is_marked(self._feature):
            raise IngestError(_WOULD_MOVE_ALONE)

    def _takes(self, stored: Any) -> bool:
        is_pixels = isinstance(stored, np.ndarray) and stored.dtype == np.uint8
        return isinstance(stored, bytes) or (is_pixels and stored.shape[2:] == (3,))

    def _tensor_specs(self) -> Any:
        import tensorflow as tf

        views = [self._crop.count] * self._has_views
        return tf.TensorSpec([*views, *(self._crop.size or ()), 3], tf.uint8)
