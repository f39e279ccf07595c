"""Reads clips from a stored video, in either storage, decoding only the frames that it needs."""

from typing import Any, Literal

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.reading import arguments, crops
from tfds_ingest.reading.decoder import MediaDecoder
from tfds_ingest.video_folder.read.sampling import Sampling


class ClipDecoder(MediaDecoder):
    """Gives uint8 [num_frames, height, width, 3], in `Dataset`, `tfds.load` and `data_source`.

    Args:
      num_frames: The length of a clip, or None for the whole video. A video that is too short
        repeats its last frame.
      stride: The step from one frame of a clip to the next, in "center" and "random" mode.
      mode: Take the clip from the "center" or from a "random" place, spread it "uniform"ly from
        the first frame to the last, or draw one frame from each of `num_frames` equal "segments".
      size: A side of a square, or (height, width). Frames are resized to cover it and cropped, so
        that clips batch: at the centre, or in "random" and "segments" mode anywhere.
      seed: Makes a program draw the same clips each time it runs. Epochs and ranks still differ.
      resize: Resizes the shorter side to this, or frames to (height, width), before the crop.
      views: (clips, crops) for testing, both spread evenly. It adds a first axis of clips * crops.
      scale: Makes it a random resized crop, of a share of the area between (low, high).
      flip: Mirrors half of the clips, at random.
      fps: Steps by time in place of `stride`. It needs a dataset built with storage="h264".
      audio_rate: With `fps`, gives {"frames", "audio"}. The audio is the clip's own, as mono
        float32 with this many samples a second, and zeros where there is none.
    """

    FEATURE = "video"

    def __init__(
        self,
        num_frames: int | None = 16,
        stride: int = 1,
        mode: Literal["center", "random", "uniform", "segments"] = "center",
        size: int | tuple[int, int] | None = None,
        seed: int | None = None,
        *,
        resize: int | tuple[int, int] | None = None,
        views: tuple[int, int] | None = None,
        scale: tuple[float, float] | None = None,
        flip: bool = False,
        fps: float | None = None,
        audio_rate: int | None = None,
    ) -> None:
        self._has_views = views is not None
        num_clips, num_crops = 1, 1
        if self._has_views:
            num_clips, num_crops = arguments.pair("views", views, "(clips, crops)", arguments.whole)
        self._sampling = Sampling.checked(num_frames, stride, mode, fps, num_clips)
        anywhere = self._sampling.is_random
        self._crop = crops.Crop.checked(size, scale, flip, anywhere, num_crops, resize)
        self._audio_rate = None if audio_rate is None else arguments.whole("audio_rate", audio_rate)
        is_random = self._sampling.is_random or self._crop.is_random
        if self._has_views and is_random:
            raise IngestError(
                '`views` are for testing, and are never random: use `mode` "center" or "uniform", '
                "without `scale` and `flip`."
            )
        if self._audio_rate and not fps:
            raise IngestError("`audio_rate` needs `fps`, which gives every clip one duration.")
        super().__init__(crops.DRAWS + self._sampling.num_draws, is_random, seed)

    def __repr__(self) -> str:
        return f"ClipDecoder({self._sampling}, {self._crop}, audio_rate={self._audio_rate})"

    def decode_batch_example(self, serialized_example: Any) -> Any:
        """The TensorFlow path for JPEG frames. TFDS gives an MP4 to `decode_example`."""
        import tensorflow as tf

        from tfds_ingest.video_folder.read import jpeg_graph

        self._check_suits_jpeg()
        draws = self._draw_in_tf(serialized_example[tf.size(serialized_example) // 2])
        clips = jpeg_graph.read(serialized_example, self._sampling, self._crop, draws)
        shape = tf.concat([[-1] * self._has_views, tf.shape(clips)[2:]], 0)
        return tf.ensure_shape(tf.reshape(clips, shape), self._tensor_specs().shape)

    def decode_batch_example_np(self, serialized_example: Any) -> Any:
        return self.decode_example_np(serialized_example)

    def decode_drawn(self, stored: Any, draws: np.ndarray) -> Any:
        # Imported here, so that importing the package does not load FFmpeg.
        from tfds_ingest.reading import pictures
        from tfds_ingest.video_folder.read import arrays, audio

        is_mp4 = isinstance(stored, bytes)
        if not is_mp4:
            self._check_suits_jpeg()
        try:
            if not is_mp4:
                return self._as_views(arrays.from_jpegs(stored, self._sampling, self._crop, draws))
            clips, starts = arrays.from_mp4(stored, self._sampling, self._crop, draws)
            if not self._audio_rate:
                return self._as_views(clips)
            sound = audio.read(stored, starts, self._num_samples(clips.shape[2]), self._audio_rate)
        except pictures.DECODING_ERRORS as error:
            raise IngestError(
                f"A stored video does not decode ({error}). ClipDecoder is for the `video` of a "
                "video_folder dataset. If that is what it was given, build the dataset again."
            ) from error
        sound = np.repeat(sound[:, None], self._crop.count, axis=1)
        return {"frames": self._as_views(clips), "audio": self._as_views(sound)}

    def _takes(self, stored: Any) -> bool:
        is_frames = isinstance(stored, list | np.ndarray) and len(stored)
        return isinstance(stored[0] if is_frames else stored, bytes)

    def _tensor_specs(self) -> Any:
        import tensorflow as tf

        views = [self._sampling.clips * self._crop.count] * self._has_views
        length, size = self._sampling.num_frames, self._crop.size or (None, None)
        frames = tf.TensorSpec([*views, length, *size, 3], tf.uint8)
        if not self._audio_rate:
            return frames
        sound = tf.TensorSpec([*views, length and self._num_samples(length)], tf.float32)
        return {"frames": frames, "audio": sound}

    def _as_views(self, by_clip_and_crop: np.ndarray) -> np.ndarray:
        clips, num_crops, *rest = by_clip_and_crop.shape
        return by_clip_and_crop.reshape([clips * num_crops] * self._has_views + rest)

    def _num_samples(self, num_frames: int) -> int:
        assert self._sampling.fps and self._audio_rate
        return round(num_frames / self._sampling.fps * self._audio_rate)

    def _check_suits_jpeg(self) -> None:
        if self._sampling.fps:
            raise IngestError(
                "`fps` needs the frames' times, and a decoder of JPEG frames does not see them. "
                'Build the dataset with `storage="h264"`. Or build it with the option `fps`, and '
                "read it with `stride`."
            )
