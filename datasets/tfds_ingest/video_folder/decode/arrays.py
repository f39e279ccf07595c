"""Videos that are arrays: a .npy or .npz file, or what a user's loader returns."""

import math
from collections.abc import Iterator
from typing import IO

import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import image_files
from tfds_ingest.video_folder.clip import Window
from tfds_ingest.video_folder.decode import headers, rendering
from tfds_ingest.video_folder.decode.video import Damage, Timed, Video


class ArrayVideo(Video):
    """uint8 [T, H, W, C], at `frame_rate`."""

    def __init__(self, pixels: np.ndarray, job: Job) -> None:
        self._pixels = pixels
        self._settle(pixels.shape, job)

    def frames(self, window: Window) -> Iterator[Timed]:
        first = max(0, min(int(window.start * self._rate) - 1, self._count - 1))
        for index, pixels in enumerate(self._from(first), first):
            yield Timed(index / self._rate, (index + 1) / self._rate, rendering.from_pixels(pixels))

    def _settle(self, shape: tuple[int, ...], job: Job) -> None:
        if min(shape) < 1:
            raise BadInput("no frames")
        image_files.check_pixels(*shape[1:3])
        self._count, self._rate = shape[0], job.config.frame_rate
        self.duration = self._count / self._rate

    def _from(self, first: int) -> Iterator[np.ndarray]:
        return iter(self._pixels[first:])


class ArrayFile(ArrayVideo):
    """Read a frame at a time."""

    def __init__(self, file: IO[bytes], job: Job, damage: Damage) -> None:
        self._array = headers.video_array(file)
        self._damage = damage
        self._settle(self._array.shape, job)

    def _from(self, first: int) -> Iterator[np.ndarray]:
        shape, file = self._array.shape, self._array.file
        try:
            if self._array.is_fortran:  # Each frame is spread over the whole file.
                yield from self._read(shape[::-1]).T[first:]
                return
            if first:
                with headers.array_errors():
                    file.seek(file.tell() + first * math.prod(shape[1:]))
            for _ in range(first, self._count):
                yield self._read(shape[1:])
        except BadInput as error:
            self._damage.found(str(error))

    def _read(self, shape: tuple[int, ...]) -> np.ndarray:
        data, size = bytearray(), math.prod(shape)
        with headers.array_errors():
            # In pieces, so that a header that overstates the size costs no memory.
            while piece := self._array.file.read(min(size - len(data), 1 << 26)):
                data += piece
        if len(data) < size:
            raise BadInput("it is cut short")
        return np.frombuffer(data, np.uint8).reshape(shape)
