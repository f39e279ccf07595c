"""Cuts boxes out of decoded pictures and resizes them, with FFmpeg's scaler.

A picture is an RGB array or a 4:2:0 YUV frame. A frame is cut and resized as it is, which is half
the samples of RGB, and only the result is converted.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from tfds_ingest.reading.crops import Box, View, placed
from tfds_ingest.reading.spares import Spares

Picture = np.ndarray | av.VideoFrame

_reformatters = Spares(lambda: (VideoReformatter(), VideoReformatter()))


@contextlib.contextmanager
def resizer(views: list[View], stored: tuple[int, int]) -> Iterator["Resizer"]:
    with _reformatters.lend() as (scaler, converter):
        yield Resizer(views, stored, scaler, converter)


class Resizer:
    """Gives the same views of each picture of one example. They differ only in where they lie.

    Attributes:
      stored: The height and width of the stored pictures.
      size: The height and width of a result, before any padding.
      shrink: How many stored pixels a side of a result's pixel covers, at least.
    """

    def __init__(
        self,
        views: list[View],
        stored: tuple[int, int],
        scaler: VideoReformatter,
        converter: VideoReformatter,
    ) -> None:
        self.stored = stored
        self._views = views
        box, self.size, flip, *_ = views[0]
        self._step = -1 if flip else 1
        self.shrink = min(box.height / self.size[0], box.width / self.size[1])
        self.resizes = (box.height, box.width) != self.size
        self._scaler, self._converter = scaler, converter
        self._staged: tuple[Any, av.VideoFrame, list[np.ndarray]] | None = None

    def write(self, picture: Picture, results: Iterable[np.ndarray]) -> None:
        """Fills one RGB array for each view. An RGB picture may be smaller than the stored one."""
        for view, result in zip(self._views, results, strict=True):
            resized = result[: self.size[0], : self.size[1]]
            if isinstance(picture, np.ndarray):
                self._from_rgb(picture, view.box, resized)
            else:
                self._from_yuv(picture, view.box, resized)
            if view.within or any(view.shift):
                result[:] = placed(resized, view)

    def _from_rgb(self, pixels: np.ndarray, box: Box, result: np.ndarray) -> None:
        rows = _reduced(box.top, box.height, len(pixels), self.stored[0])
        columns = _reduced(box.left, box.width, pixels.shape[1], self.stored[1])
        cut = pixels[rows, columns][:, :: self._step]
        if cut.shape[:2] == self.size:
            result[:] = cut
            return
        # The scaler would take RGB to YUV and back. Passed off as YUV, it is only resized.
        staged, planes = self._stage(len(cut), cut.shape[1], "yuv444p")
        for channel, plane in enumerate(planes):
            plane[:] = cut[..., channel]
        for channel, plane in enumerate(_planes(self._scaled(staged))):
            result[..., channel] = plane

    def _from_yuv(self, frame: av.VideoFrame, box: Box, result: np.ndarray) -> None:
        if (box.height, box.width) != self.stored or self._step < 0:
            staged, planes = self._stage(box.height, box.width, frame.format.name)
            staged.colorspace, staged.color_range = frame.colorspace, frame.color_range
            for source, plane, by in zip(_planes(frame), planes, (1, 2, 2), strict=True):
                cut = source[box.top // by :, box.left // by :][: len(plane), : plane.shape[1]]
                plane[:] = cut[:, :: self._step]
            frame = staged
        colors = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
        if self.shrink >= 2:
            # There is a colour sample for each pixel of the result, which 4:2:0 would not keep.
            full = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT
            rgb = self._scaled(frame, format="rgb24", interpolation=full, **colors)
        else:
            # Two steps take under half the time of one, as each has vector code of its own.
            frame = self._scaled(frame, **colors) if self.resizes else frame
            rgb = self._converter.reformat(frame, format="rgb24", threads=1, **colors)
        packed: Any = rgb.planes[0]
        result[:] = np.ndarray(result.shape, np.uint8, packed, strides=(packed.line_size, 3, 1))

    def _scaled(self, frame: av.VideoFrame, **options: Any) -> av.VideoFrame:
        return self._scaler.reformat(frame, self.size[1], self.size[0], threads=1, **options)

    def _stage(self, height: int, width: int, layout: str) -> tuple[av.VideoFrame, list[Any]]:
        """A frame to copy a crop into, and its planes. PyAV cannot crop a frame in place."""
        if self._staged is None or self._staged[0] != (height, width, layout):
            frame = av.VideoFrame(width, height, layout)
            self._staged = (height, width, layout), frame, _planes(frame)
        return self._staged[1:]


def _reduced(start: int, length: int, decoded: int, stored: int) -> slice:
    """Where a stretch of the stored picture lies in one that was decoded at a smaller size."""
    length = max(round(length * decoded / stored), 1)
    start = min(round(start * decoded / stored), decoded - length)
    return slice(start, start + length)


def _planes(frame: Any) -> list[np.ndarray]:
    return [
        np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
        for plane in frame.planes
    ]
