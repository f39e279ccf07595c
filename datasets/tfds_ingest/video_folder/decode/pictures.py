"""Videos made of pictures: a frame folder, an animated PNG or WebP, or a TIFF of several pages."""

import functools
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from PIL import Image

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import colors, image_files
from tfds_ingest.video_folder.clip import Clip, Window
from tfds_ingest.video_folder.decode import headers, rendering
from tfds_ingest.video_folder.decode.video import Damage, Still, Timed, Video


class FrameFolder(Video):
    def __init__(self, names: Sequence[str], clip: Clip, job: Job) -> None:
        self._names = names
        self._skipped = clip.skipped
        self._rate = clip.rate or job.config.frame_rate
        self._job = job
        self.duration = (clip.skipped + len(names)) / self._rate

    def frames(self, window: Window) -> Iterator[Timed]:
        rate = self._rate
        for index, name in enumerate(self._names, self._skipped):
            still = Still(name, functools.partial(self._read, name))
            yield Timed(index / rate, (index + 1) / rate, still)

    def _read(self, name: str) -> bytes:
        data = self._job.read_bytes(name)
        if headers.is_moving(data):
            raise BadInput("it is an animation among still frames; move it out of the folder")
        return data


class Animation(Video):
    """Frames show for as long as the file says, and otherwise for 1 / `frame_rate` seconds."""

    def __init__(self, file: IO[bytes], job: Job, damage: Damage) -> None:
        self._job = job
        self._damage = damage
        self._format, self._count = headers.count_pictures(file)
        if self._count < 2:
            raise BadInput("it is a still picture, not a video")
        file.seek(0)
        self._file = file
        with image_files.pillow_errors():
            self._image = Image.open(file, formats=[self._format])
        # An animated PNG may start with a poster, for programs that cannot play it.
        self._first = 1 if self._image.info.get("default_image") else 0

    def frames(self, window: Window) -> Iterator[Timed]:
        step, time, shape = 1 / self._job.config.frame_rate, 0.0, None
        first = self._first
        if self._format == "TIFF":  # Its pages stand alone, so those before the window are spared.
            first = max(0, min(int(window.start / step) - 1, self._count - 1))
            time = first * step
        for index in range(first, self._count):
            self._job.heartbeat()
            try:
                pixels, seconds = self._read(index)
            except BadInput as error:
                self._damage.found(f"frame {index + 1:,}: {error}")
                return
            if pixels.shape[:2] != (shape := shape or pixels.shape[:2]):
                raise BadInput(f"its frames differ in size, from frame {index + 1:,}")
            yield Timed(time, time + (seconds or step), rendering.from_pixels(pixels))
            time += seconds or step

    def _read(self, index: int) -> tuple[np.ndarray, float]:
        with image_files.pillow_errors():
            self._image.seek(index)
            image_files.check_pixels(self._image.height, self._image.width)
            rgb = colors.to_rgb(self._image, self._file, self._job.config.white_level)
            # WebP tells a frame's duration only once the frame is decoded.
            return np.asarray(rgb), self._image.info.get("duration", 0) / 1000
