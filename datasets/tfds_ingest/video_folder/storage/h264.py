"""Stores an example as an ordinary MP4 file, encoded so that any few frames decode quickly."""

import io
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import images
from tfds_ingest.video_folder.decode import rendering
from tfds_ingest.video_folder.decode.sound import Sound
from tfds_ingest.video_folder.decode.video import Display, Still, Timed

_X264_PARAMS = (
    # Groups of I BBBBBBBP BBBBBBBP. No frame builds on a B-frame, so a reader skips those that it
    # does not want, and reaches any frame by decoding at most four.
    "keyint=17:min-keyint=17:scenecut=0:bframes=7:b-adapt=0:b-pyramid=none:ref=1",
    # A model sees one frame as often as another, and in RGB, where errors of colour weigh more.
    "ipratio=1.1:pbratio=1.1:chroma-qp-offset=-4",
    # Bits go where they keep pixels closest to the source, not where they please the eye.
    "aq-mode=0:psy=0:subme=2",
    # So that the workers of a cluster give the same bytes on any processor.
    "cpu-independent=1",
)
X264_OPTIONS = {"preset": "superfast", "tune": "fastdecode", "x264-params": ":".join(_X264_PARAMS)}
# Ticks a second. It holds 24, 25, 30, 50 and 60 frames a second exactly, and NTSC's rates too.
_TIMESCALE = 120_000
_TICK = Fraction(1, _TIMESCALE)
_MUXER_OPTIONS = {"movie_timescale": str(_TIMESCALE), "fflags": "+bitexact"}
_MAX_SIDE = 16_384
_AAC_BITS_PER_CHANNEL = 64_000
_UNTAGGED = {0, 2, 3}  # For primaries and transfer: unspecified, or a reserved number.


class H264Storage:
    def __init__(self, display: Display, job: Job) -> None:
        self._job = job
        self._display = display
        self._renderer = self._new_renderer()
        self._matrix: int | None = None
        self._still_shape: tuple[int, ...] | None = None

    def render(self, picture: av.VideoFrame | Still) -> av.VideoFrame:
        """An upright yuv420p frame in limited range, which is what every player can show."""
        if isinstance(picture, Still):
            picture = self._decoded(picture)
        renderer = self._renderer
        frame = renderer.clean(picture)
        tags = frame.color_primaries, frame.color_trc
        if max(renderer.size) > _MAX_SIDE:
            raise BadInput(f"H.264 allows {_MAX_SIDE:,} pixels a side; set `short_side`")
        if self._matrix is None:  # The video's own, where possible, to spare a conversion.
            is_601 = frame.colorspace in rendering.BT601 or not rendering.is_yuv(frame)
            self._matrix = rendering.SMPTE170M if is_601 else rendering.BT709
        frame = renderer.yuv(frame, "yuv420p", self._matrix, full=False)
        if renderer.turns:
            flat = np.concatenate([plane.ravel() for plane in renderer.planes(frame)])
            frame = av.VideoFrame.from_ndarray(flat.reshape(-1, renderer.shown_size[1]), "yuv420p")
        frame.colorspace, frame.color_range = self._matrix, ColorRange.MPEG
        frame.color_primaries, frame.color_trc = tags
        return frame

    def start(self, sound: Sound | None) -> "Mp4Writer":
        return Mp4Writer(self._job, sound)

    def _new_renderer(self) -> rendering.Renderer:
        return rendering.Renderer(self._display, self._job, even=True)

    def _decoded(self, still: Still) -> av.VideoFrame:
        config = self._job.config
        pixels = images.decode(
            still.read(), short_side=config.short_side, white_level=config.white_level
        )
        if pixels.shape != self._still_shape:  # Each keeps its own size, so that a mix is noticed.
            self._still_shape, self._renderer = pixels.shape, self._new_renderer()
        return rendering.from_pixels(pixels)


class Mp4Writer:
    """Encodes frames as they come, and the sound up to each."""

    def __init__(self, job: Job, sound: Sound | None) -> None:
        self._job = job
        self._sound = sound
        self._file = io.BytesIO()
        self._container: Any = None
        self._last_tick = -1
        self._durations: dict[int, int] = {}
        self._samples = 0

    @property
    def size(self) -> int:
        return self._file.tell()

    def add(self, rendered: av.VideoFrame, frame: Timed) -> None:
        if self._container is None:
            self._open(rendered, frame)
        rendered.pts, rendered.time_base = self._advance(frame.time), _TICK
        rendered.pict_type = PictureType.NONE  # Or x264 would copy the source's key frames.
        self._mux(self._video.encode(rendered))

    def finish(self, end: float) -> bytes:
        self._advance(end)
        self._mux(self._video.encode())
        if self._sound:
            self._container.mux(self._audio.encode())
        self._container.close()
        return self._file.getvalue()

    def _open(self, first: av.VideoFrame, frame: Timed) -> None:
        self._origin = frame.time
        self._container = av.open(self._file, "w", "mp4", container_options=_MUXER_OPTIONS)
        # Only a hint, from which x264 picks the level. The times of the frames are their own.
        rate = min(1 / (frame.until - frame.time), self._job.config.fps or 1000)
        self._video = self._container.add_stream(
            "libx264",
            Fraction(max(rate, 1)).limit_denominator(1001),
            # Closed captions are not part of the picture.
            X264_OPTIONS | {"crf": f"{self._job.config.crf:g}", "a53cc": "0"},
            width=first.width,
            height=first.height,
            time_base=_TICK,
        )
        codec = self._video.codec_context
        codec.thread_count = 1  # Each core has a worker, and the bytes would depend on the count.
        codec.sample_aspect_ratio = Fraction(1)
        codec.colorspace, codec.color_range = first.colorspace, first.color_range
        # BT.709's are sRGB's near enough, which is how the frames are read.
        codec.color_primaries, codec.color_trc = (
            rendering.BT709 if tag in _UNTAGGED else tag
            for tag in (first.color_primaries, first.color_trc)
        )
        if sound := self._sound:
            bit_rate = min(_AAC_BITS_PER_CHANNEL, 4 * sound.rate) * sound.channels
            self._audio = self._container.add_stream(
                "aac", sound.rate, {"aac_coder": "fast"}, bit_rate=bit_rate
            )
            self._audio.codec_context.layout = sound.layout
            self._audio.codec_context.thread_count = 1

    def _advance(self, time: float) -> int:
        """Ends the last frame at `time`, and returns that in ticks."""
        tick = max(round((time - self._origin) * _TIMESCALE), self._last_tick + 1)
        self._durations[self._last_tick] = tick - self._last_tick
        self._last_tick = tick
        if self._sound:
            for piece in self._sound_until(self._sound, time):
                self._container.mux(self._audio.encode(piece))
        return tick

    def _sound_until(self, sound: Sound, time: float) -> Iterator[av.AudioFrame]:
        first, wanted = round(self._origin * sound.rate), round((time - self._origin) * sound.rate)
        while (count := min(wanted - self._samples, sound.rate)) > 0:
            samples = sound.read(first + self._samples, count)
            piece = av.AudioFrame.from_ndarray(samples, "fltp", sound.layout)
            piece.pts, piece.time_base = self._samples, Fraction(1, sound.rate)
            piece.sample_rate = sound.rate
            self._samples += count
            yield piece

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            # x264 gives out a frame only after it has seen the next, so this is known by now.
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)
