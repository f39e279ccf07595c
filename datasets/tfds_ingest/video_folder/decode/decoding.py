"""Decodes a video file with PyAV, and notices damage anywhere in what is read."""

import itertools
from collections.abc import Iterator
from typing import Any

import av
from av.video.frame import PictureType

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import image_files
from tfds_ingest.video_folder import notes
from tfds_ingest.video_folder.clip import Window
from tfds_ingest.video_folder.decode import interlacing, media, timeline
from tfds_ingest.video_folder.decode.packets import Packets
from tfds_ingest.video_folder.decode.sound import Sound
from tfds_ingest.video_folder.decode.video import Damage, Display, Timed, Video

# Containers whose packets each hold one frame, with the time at which it is shown.
_TRUE_TIMES = {"flv", "matroska", "mov", "mpegts"}
# These have no index of frames, and FFmpeg reads on past a damaged stretch without a word.
_LOSE_FRAMES_SILENTLY = {"asf", "flv", "mpeg", "mpegts"}
# These decoders pass over damage without marking the frame, unless told to fail.
_FAIL_ON_DAMAGE = {"hevc", "mjpeg"}
# Given packets from before their first key frame, these decoders fail or paint grey.
_NEED_KEY_FRAME = {"av1", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "theora", "vp8", "vp9"}
# FFmpeg's own decoders for these leave out the alpha channel.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}

_SEEK_AFTER_SECONDS = 2
# How much further back to aim, each time that a seek lands too late.
_RETREAT_SECONDS = (0, 2, 10, 60)

Frames = Iterator[tuple[float, av.VideoFrame]]


class VideoFile(Video):
    """The main video stream of a file. Times count from the first frame that decodes."""

    def __init__(self, file: media.MediaFile, job: Job, damage: Damage) -> None:
        self._file = file
        self._job = job
        self._damage = damage
        self._origin: float | None = None
        self._first_decoding_time: float | None = None
        self._is_interlaced = False
        self._open()
        self._parity = interlacing.declared_parity(self._codec)
        self.duration = (self._stream.container.duration or 0) / av.time_base
        self.display = Display(
            pixel_aspect=float(self._stream.sample_aspect_ratio or 1),
            crop=media.crop_of(self._stream),
            pads_alpha=self._packets.format == "avi",
        )

    def frames(self, window: Window) -> Iterator[Timed]:
        return interlacing.deinterlaced(self._timed(window), self._parity)

    def _timed(self, window: Window) -> Iterator[Timed]:
        step, unit = self._packets.step, self._packets.unit
        may_lose_frames = self._packets.format in _LOSE_FRAMES_SILENTLY
        last = damaged_at = None
        for time, frame in self._from_about(window):
            if self._origin is None:
                self._origin = time
            time -= self._origin
            if frame.is_corrupt:
                damaged_at = time
            elif damaged_at is not None and frame.key_frame:
                damaged_at = None  # Until here, frames were built on the damaged one.
            if time > window.start - step:
                if damaged_at is not None:
                    self._damage.found(self._file.cut or f"it is damaged at {damaged_at:.2f} s")
                if may_lose_frames and last is not None and time - last > 1.75 * step:
                    notes.found(self._job, "with_gaps")
            last = time
            yield Timed(time, time + max(frame.duration * unit, step), frame)

    def sound(self, window: Window) -> Sound | None:
        if not self._stream.container.streams.audio:
            return None
        container = self._file.open()
        stream = container.streams.best("audio") or container.streams.audio[0]
        if stream.codec_context is None or not stream.codec_context.sample_rate:
            return None
        assert self._origin is not None
        if window.start > 2 * _SEEK_AFTER_SECONDS:
            # Sound and picture of the same moment may lie a little apart in the file.
            self._packets.seek(container, self._origin + window.start - _SEEK_AFTER_SECONDS)
        media.read_only(stream)
        origin = self._origin
        if self._packets.format == "avi" and self._first_decoding_time is not None:
            # AVI has no times of showing. Those that FFmpeg makes up are a few frames late.
            origin = self._first_decoding_time
        return Sound(stream, origin, window.start, self._packets.restarts(), self._job)

    def _open(self) -> None:
        self._stream = media.main_stream(self._file.open())
        if self._stream is None:
            raise BadInput(self._file.cut or "it has no video stream")
        self._codec = self._stream.codec_context
        if self._codec is None:
            raise BadInput("FFmpeg has no decoder for its video stream")
        image_files.check_pixels(self._codec.height, self._codec.width)
        self._name = self._codec.codec.canonical_name
        metadata = {key.lower(): value for key, value in self._stream.metadata.items()}
        if self._name in _ALPHA_DECODERS and metadata.get("alpha_mode") == "1":
            self._codec = av.CodecContext.create(_ALPHA_DECODERS[self._name], "r")
        self._codec.thread_count = 1  # Each core has a worker, and threads hide errors.
        options = {"max_pixels": str(image_files.MAX_PIXELS)}
        if self._name in _FAIL_ON_DAMAGE:
            options["err_detect"] = "crccheck+explode"
        self._codec.options = options
        self._packets = Packets(self._file, self._stream, self._job.heartbeat)
        # How many places out of order the times of frames may be.
        self._depth = 4 if self._packets.format in _TRUE_TIMES else 16

    def _from_about(self, window: Window) -> Frames:
        """The frames from the window's start or earlier, as decoding the whole file gives them."""
        # Each frame of a GIF is painted over the one before.
        if window.start > _SEEK_AFTER_SECONDS and self._name != "gif":
            # Besides the origin of time, the first frames tell a decoder of the encoder's quirks.
            lenient = Damage(keep=True)
            first = next(self._decode(self._packets.from_start(lenient), Window(), lenient), None)
            if first is not None:
                self._origin = first[0]
                if frames := self._after_seek(self._origin, window):
                    return frames
            self._open()
        return self._decode(self._from_first_key(), window, self._damage)

    def _from_first_key(self) -> Iterator[Any]:
        packets = self._packets.from_start(self._damage)
        for packet in packets:
            if not packet.is_keyframe and self._name in {*_NEED_KEY_FRAME, "h264"}:
                notes.found(self._job, "before_key_frame")
            return itertools.chain([packet], packets)
        return packets

    def _after_seek(self, origin: float, window: Window) -> Frames | None:
        # Where times were only counted, those just after a seek may belong to other frames.
        margin = 0 if self._packets.format in _TRUE_TIMES else self._depth * self._packets.step
        margin += self._is_interlaced * self._packets.step  # The filter needs the frame before.
        latest = origin + window.start - margin + timeline.SLACK
        for retreat in _RETREAT_SECONDS:
            if latest - retreat <= origin:
                break
            self._codec.flush_buffers()
            if (packets := self._packets.from_key_before(latest - retreat, self._damage)) is None:
                break
            frames = self._decode(packets, window, self._damage)
            for time, frame in frames:
                if time > latest:
                    break
                # An index can be wrong about key frames. H.264's decoder waits for one itself.
                if frame.key_frame or frame.pict_type == PictureType.I or self._name == "h264":
                    return itertools.chain([(time, frame)], frames)
        return None

    def _decode(self, packets: Iterator[Any], window: Window, damage: Damage) -> Frames:
        if self._name in _NEED_KEY_FRAME:
            packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)
        if self._name == "h264" and self._packets.format in ("matroska", "mov"):
            packets = self._thinned(packets, window)
        stamped = self._stamped(packets, damage)
        return timeline.ascending(stamped, self._packets.step, self._depth)

    def _stamped(
        self, packets: Iterator[Any], damage: Damage
    ) -> Iterator[tuple[float | None, av.VideoFrame]]:
        errors, unit = self._file.errors, self._packets.unit
        # H.264's decoder is given what comes before a key frame, as some streams have none.
        may_fail = self._name == "h264"
        for packet in itertools.chain(packets, [None]):
            if packet is not None and packet.is_keyframe:
                may_fail = False
                if self._first_decoding_time is None and packet.dts is not None:
                    self._first_decoding_time = packet.dts * unit
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError) and not (errors or self._file.cut):
                    raise
                frames = []
                if not may_fail:
                    damage.found(self._file.explain(error, "it is damaged, or not a video"))
            may_fail = may_fail and not frames
            if errors:  # Most decoders also complain of what does no harm.
                if self._name == "gif":  # The log is this one's only sign.
                    damage.found(f"it is damaged ({errors[0][2].strip()})")
                errors.clear()
            for frame in frames:
                if frame.interlaced_frame or self._parity:
                    self._is_interlaced = True
                    notes.found(self._job, "deinterlaced")
                yield None if frame.pts is None else frame.pts * unit, frame

    def _thinned(self, packets: Iterator[Any], window: Window) -> Iterator[Any]:
        """A frame that will be dropped, and that no other builds on, need not be decoded."""
        fps, unit = self._job.config.fps, self._packets.unit
        earliest: dict[int, float] = {}
        for packet in packets:
            if (fps or window.start) and self._origin is not None and packet.pts is not None:
                time = packet.pts * unit - self._origin - window.start
                is_dropped = time < -2 * timeline.SLACK
                if fps and time >= 0:
                    tick = timeline.tick(time, fps)
                    earliest[tick] = min(time, earliest.get(tick, time))
                    is_dropped = earliest[tick] < time
                is_dropped &= not self._is_interlaced  # Its neighbours are deinterlaced by it.
                self._codec.skip_frame = "NONREF" if is_dropped else "DEFAULT"
            yield packet
