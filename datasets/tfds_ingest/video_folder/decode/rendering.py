"""Turns decoded frames into what a player shows: cropped, opaque, upright, with square pixels."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import (
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from PIL import Image

from tfds_ingest.formats import images
from tfds_ingest.video_folder.decode.video import Display

# Matrices from YUV to RGB, by their numbers in ITU-T H.273. FFmpeg takes an untagged one as BT.601.
BT709, SMPTE170M, _YCGCO, _BT2020 = 1, 6, 8, 9
BT601 = {2, 5, SMPTE170M}
_SCALER_KNOWS = {BT709, *BT601, 4, 7, _BT2020}
_MEANINGLESS = {0, 3}  # "RGB" on YUV pixels, and a reserved number.
_HDR = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}


class Renderer:
    """Renders the frames of one video. The first settles the size and orientation of all.

    Each frame goes through `clean`, then `rgb` or `yuv`.

    Attributes:
      size: The (height, width) that frames are scaled to, before they are turned upright.
      shown_size: The same, after.
      halves_chroma: Whether the video holds colour at half the size, as nearly all do.
    """

    def __init__(
        self, display: Display, short_side: int | None, warn: Callable[[str], None], *, even: bool
    ) -> None:
        self._display = display
        self._short_side = short_side
        self._warn = warn
        self._even = even
        self._reformatter = VideoReformatter()
        self._helper = VideoReformatter()
        self._kind: tuple[str, int, int] | None = None
        self._coded: tuple[int, int] | None = None

    def clean(self, frame: av.VideoFrame) -> av.VideoFrame:
        """The frame without its hidden border or alpha, in a matrix that the scaler knows."""
        if (kind := (frame.format.name, frame.height, frame.width)) != self._kind:
            self._kind = kind
            self._adapt(frame)
        if self._cropper:
            self._cropper.vpush(frame)
            frame = self._cropper.vpull()
        if self._is_yuv and frame.colorspace not in _SCALER_KNOWS:
            frame = self._with_known_matrix(frame)
        return self._over_white(frame) if self._has_alpha else frame

    def rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Scaled and upright."""
        scaled = self._reformatter.reformat(frame, format="rgb24", **self._scaling(frame))
        return self.upright(scaled.to_ndarray())

    def yuv(self, frame: av.VideoFrame, format: str, matrix: int, *, full: bool) -> av.VideoFrame:
        """Scaled, in BT.601 or BT.709, and not yet upright."""
        options = self._scaling(frame)
        wanted = Colorspace.ITU709 if matrix == BT709 else Colorspace.ITU601
        if not is_yuv(frame):
            options["interpolation"] = Interpolation.BICUBIC | Interpolation.ACCURATE_RND
        else:
            options["src_color_range"] = ColorRange.JPEG if is_full(frame) else ColorRange.MPEG
            if frame.colorspace in BT601:
                options["src_colorspace"] = Colorspace.ITU601
        return self._reformatter.reformat(
            frame,
            format=format,
            dst_colorspace=wanted,
            dst_color_range=ColorRange.JPEG if full else ColorRange.MPEG,
            **options,
        )

    def planes(self, frame: Any) -> list[np.ndarray]:
        """The upright planes of an 8-bit frame."""
        planes = [
            np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))
            for plane in frame.planes
        ]
        return list(map(self.upright, planes)) if self.turns else planes

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        if not self.turns:
            return pixels
        if self._transposes:
            pixels = pixels.swapaxes(0, 1)
        axes = tuple(axis for axis, flips in enumerate(self._flips) if flips)
        return np.ascontiguousarray(np.flip(pixels, axes))

    def _scaling(self, frame: av.VideoFrame) -> dict[str, Any]:
        options = {"height": self.size[0], "width": self.size[1], "threads": 1}
        if self.size != (frame.height, frame.width):
            options["interpolation"] = Interpolation.BICUBIC
        return options

    def _adapt(self, frame: av.VideoFrame) -> None:
        """Prepares for frames of this one's format and size."""
        left, right, top, bottom = self._display.crop
        height, width = frame.height - top - bottom, frame.width - left - right
        self._cropper = None
        if min(height, width) < 1:
            height, width = frame.height, frame.width
        elif any(self._display.crop):
            self._cropper = filter_graph(frame, "crop", f"{width}:{height}:{left}:{top}:exact=1")
        self._is_yuv = is_yuv(frame)
        components = frame.format.components
        self._has_alpha = frame.format.has_palette or any(part.is_alpha for part in components)
        if self._coded is None:
            self._coded = height, width
            self._settle(frame, height, width)
        elif self._coded != (height, width):
            self._warn("its frame size changes; all frames were scaled to the first one's.")

    def _settle(self, frame: av.VideoFrame, height: int, width: int) -> None:
        if round(abs(self._display.pixel_aspect - 1), 9) > 0.01:
            width = max(1, round(width * self._display.pixel_aspect))
        images.check_pixels(height, width)
        height, width = images.fit_short_side(height, width, self._short_side)
        if self._even:
            height, width = max(2, height - height % 2), max(2, width - width % 2)
        self.size = height, width
        self.halves_chroma = frame.format.chroma_height(16) < 16
        # The display matrix takes (x, y) to (a x + c y, b x + d y): quarter turns, and mirrors.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposes = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self._transposes else (d < 0, a < 0)
        self.turns = self._transposes or any(self._flips)
        self.shown_size = (width, height) if self._transposes else (height, width)
        if frame.color_trc in _HDR:
            self._warn("it is HDR and was not tone-mapped, so its frames look washed out.")
        if frame.interlaced_frame:
            self._warn("it is interlaced and was not deinterlaced.")

    def _with_known_matrix(self, frame: av.VideoFrame) -> av.VideoFrame:
        tag = frame.colorspace
        frame.colorspace = SMPTE170M if tag in (*_MEANINGLESS, _YCGCO) else _BT2020
        if tag == _YCGCO:
            return self._from_ycgco(frame)
        if tag not in _MEANINGLESS:
            self._warn("FFmpeg cannot convert its colour matrix, so its colours are approximate.")
        return frame

    def _from_ycgco(self, frame: av.VideoFrame) -> av.VideoFrame:
        full = self._helper.reformat(
            frame,
            format="yuv444p",
            src_color_range=ColorRange.JPEG if is_full(frame) else ColorRange.MPEG,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        luma, green, orange = full.to_ndarray().astype(np.int16) - [[[0]], [[128]], [[128]]]
        rgb = np.dstack([luma - green + orange, luma + green, luma - green - orange])
        return from_pixels(rgb.clip(0, 255).astype(np.uint8))

    def _over_white(self, frame: av.VideoFrame) -> av.VideoFrame:
        rgba = self._helper.reformat(frame, format="rgba", threads=1).to_ndarray()
        alpha = rgba[..., 3]
        if alpha.min() == 255 or (self._display.pads_alpha and not alpha.any()):
            return frame
        image = Image.fromarray(rgba)
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return from_pixels(np.asarray(white))


def is_yuv(frame: av.VideoFrame) -> bool:
    return not frame.format.is_rgb and len(frame.format.components) >= 3


def is_full(frame: av.VideoFrame) -> bool:
    """Whether black and white are 0 and 255, not 16 and 235."""
    return bool(frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"))


def from_pixels(pixels: np.ndarray) -> av.VideoFrame:
    """A frame from uint8 [height, width, channels]: grey, RGB or RGBA."""
    if pixels.shape[2] == 1:
        pixels = np.repeat(pixels, 3, axis=2)
    format = "rgba" if pixels.shape[2] == 4 else "rgb24"
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format)


def filter_graph(frame: av.VideoFrame, name: str, options: str) -> av.filter.Graph:
    """One of FFmpeg's filters, for frames like this one."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000)
    )
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    return graph
