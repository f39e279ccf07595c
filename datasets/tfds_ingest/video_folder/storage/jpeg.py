"""Stores an example as one JPEG a frame."""

from typing import Any

import av
import simplejpeg

from tfds_ingest.core.api.job import Job
from tfds_ingest.formats import images
from tfds_ingest.formats.images import Picture
from tfds_ingest.video_folder.decode import rendering
from tfds_ingest.video_folder.decode.video import Display, Still, Timed

# The matrices that FFmpeg's colorspace filter is used for, by the names that it gives them.
_MATRICES = dict.fromkeys(rendering.BT601, "smpte170m") | {rendering.BT709: "bt709"}


class JpegStorage:
    def __init__(self, display: Display, job: Job) -> None:
        self._config = job.config
        self._quality = job.config.jpeg_quality
        self._renderer = rendering.Renderer(display, job, even=False)
        self._graphs: dict[int, av.filter.Graph] = {}

    def render(self, picture: av.VideoFrame | Still) -> Picture:
        if isinstance(picture, Still):
            return images.normalize(
                picture.read(),
                short_side=self._config.short_side,
                white_level=self._config.white_level,
                jpeg_quality=self._quality,
            )
        renderer = self._renderer
        frame = renderer.clean(picture)
        # Colour stays as sharp as it was.
        chroma = "420" if renderer.halves_chroma else "444"
        if full := self._as_jpeg_yuv(frame, f"yuv{chroma}p"):
            # libjpeg's quick transform is as good as the exact one up to about this quality.
            is_fast = self._quality <= 95
            planes = renderer.planes(full)
            data = simplejpeg.encode_jpeg_yuv_planes(*planes, self._quality, fastdct=is_fast)
        else:
            data = images.encode_jpeg(renderer.rgb(frame), self._quality, subsampling=chroma)
        return Picture(data, *renderer.shown_size)

    def start(self, sound: None) -> "JpegWriter":
        return JpegWriter()

    def _as_jpeg_yuv(self, frame: av.VideoFrame, format: str) -> Any:
        """JPEG stores YUV too. Going there directly is quicker, and spares a rounding."""
        height, width = self._renderer.size
        if height % 2 or width % 2:
            return None
        is_usual = (frame.format.name, frame.height, frame.width) == (format, height, width)
        if is_usual and frame.colorspace in _MATRICES and not rendering.is_full(frame):
            return self._filtered(frame)
        if rendering.is_yuv(frame) and frame.colorspace in rendering.BT601:
            return self._renderer.yuv(frame, format, rendering.SMPTE170M, full=True)
        return None

    def _filtered(self, frame: av.VideoFrame) -> Any:
        """This filter is twice as quick as the scaler, and more exact."""
        if (graph := self._graphs.get(frame.colorspace)) is None:
            # `all` and `iall` are alike, which leaves primaries and gamma as they are.
            options = f"iall=smpte170m:all=smpte170m:ispace={_MATRICES[frame.colorspace]}"
            graph = rendering.filter_graph(frame, ("colorspace", f"{options}:irange=tv:range=pc"))
            self._graphs[frame.colorspace] = graph
        graph.vpush(frame)
        return graph.vpull()


class JpegWriter:
    def __init__(self) -> None:
        self.size = 0
        self._frames: list[bytes] = []

    def add(self, rendered: Picture, frame: Timed) -> None:
        self._frames.append(rendered.data)
        self.size += len(rendered.data)

    def finish(self, end: float) -> list[bytes]:
        return self._frames
