"""Turns decoded frames into what a player shows: cropped, opaque, upright, square-pixel sRGB."""

from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from PIL import Image

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import depth, gamut, image_files, images
from tfds_ingest.video_folder import notes
from tfds_ingest.video_folder.decode.video import Display

# Matrices from YUV to RGB, by their numbers in ITU-T H.273. FFmpeg takes an untagged one as BT.601.
BT709, SMPTE170M, _YCGCO, _BT2020 = 1, 6, 8, 9
BT601 = {2, 5, SMPTE170M}
_SCALER_KNOWS = {BT709, *BT601, 4, 7, _BT2020}
_MEANINGLESS = {0, 3}  # "RGB" on YUV pixels, and a reserved number.
_DERIVED, _CONSTANT_LUMINANCE = 12, {10, 13}
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Renderer:
    """Renders the frames of one video. The first settles the size and orientation of all.

    Each frame goes through `clean`, then `rgb` or `yuv`.

    Attributes:
      size: The (height, width) that frames are scaled to, before they are turned upright.
      shown_size: The same, after.
      halves_chroma: Whether the video holds colour at half the size, as nearly all do.
    """

    def __init__(self, display: Display, job: Job, *, even: bool) -> None:
        self._display = display
        self._job = job
        self._even = even
        self._reformatter = VideoReformatter()
        self._helper = VideoReformatter()
        self._kind: tuple[str, int, int] | None = None
        self._coded: tuple[int, int] | None = None

    def clean(self, frame: av.VideoFrame) -> av.VideoFrame:
        """The frame without its hidden border or alpha, in colours that the scaler gets right."""
        if (kind := kind_of(frame)) != self._kind:
            self._kind = kind
            self._adapt(frame)
        tags = frame.color_primaries, frame.color_trc
        if self._framing:
            self._framing.vpush(frame)
            frame = self._framing.vpull()
        if self._is_yuv and frame.colorspace not in _SCALER_KNOWS:
            frame = self._with_known_matrix(frame)
        if self._has_alpha:
            frame = self._over_white(frame)
        if gamut.differs(*tags):
            return self._in_srgb(frame, *tags)
        is_deep = frame.format.components[0].bits == 16 and not is_yuv(frame)
        return self._from_16_bits(frame) if is_deep else frame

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
        filters = []
        if min(height, width) < 1:
            height, width = frame.height, frame.width
        elif any(self._display.crop):
            filters.append(("crop", f"{width}:{height}:{left}:{top}:exact=1"))
        self._is_yuv = is_yuv(frame)
        components = frame.format.components
        self._has_alpha = frame.format.has_palette or any(part.is_alpha for part in components)
        if self._coded is None:
            self._coded = height, width
            self._settle(frame, height, width)
        elif self._coded != (height, width):
            notes.found(self._job, "changing_size")
            rows, columns = self._coded
            # Broadcasts change only the width, and with it the shape of a pixel.
            if height != rows and abs(width * rows / (height * columns) - 1) > 0.02:
                filters.append(("pad", f"aspect={columns}/{rows}:x=-1:y=-1"))
        self._framing = filter_graph(frame, *filters) if filters else None

    def _settle(self, frame: av.VideoFrame, height: int, width: int) -> None:
        if round(abs(self._display.pixel_aspect - 1), 9) > 0.01:
            width = max(1, round(width * self._display.pixel_aspect))
        image_files.check_pixels(height, width)
        height, width = images.fit_short_side(height, width, self._job.config.short_side)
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

    def _with_known_matrix(self, frame: av.VideoFrame) -> av.VideoFrame:
        tag = frame.colorspace
        if tag in _CONSTANT_LUMINANCE:
            notes.found(self._job, "with_approximate_colors")
            frame.colorspace = _BT2020
        elif tag == _DERIVED:
            frame.colorspace = _BT2020 if frame.color_primaries == _BT2020 else BT709
        elif tag in (*_MEANINGLESS, _YCGCO):
            frame.colorspace = SMPTE170M
        else:
            raise BadInput(
                f"FFmpeg cannot convert its colour matrix (number {tag} of H.273, as in Dolby "
                "Vision without an HDR10 or HLG base); export it as HDR10, HLG or ordinary video"
            )
        return self._from_ycgco(frame) if tag == _YCGCO else frame

    def _in_srgb(self, frame: av.VideoFrame, primaries: int, transfer: int) -> av.VideoFrame:
        """It is scaled first, which leaves fewer pixels to convert."""
        if gamut.is_hdr(transfer):
            notes.found(self._job, "tone_mapped")
        deep = self._helper.reformat(
            frame, *self.size[::-1], format="rgb48le", interpolation=_EXACT, threads=1
        )
        return from_pixels(gamut.to_srgb(deep.to_ndarray(), primaries, transfer))

    def _from_16_bits(self, frame: av.VideoFrame) -> av.VideoFrame:
        format = "rgb48le" if frame.format.is_rgb else "gray16le"
        values = np.atleast_3d(self._helper.reformat(frame, format=format, threads=1).to_ndarray())
        return from_pixels(depth.from_16_bits(values, self._job.config.white_level))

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


def kind_of(frame: av.VideoFrame) -> tuple[str, int, int]:
    return frame.format.name, frame.height, frame.width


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


def filter_graph(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.filter.Graph:
    """A chain of FFmpeg's filters, each a name and its options, for frames like this one."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000)
    )
    nodes = [graph.add(name, options) for name, options in filters]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph
