"""Decodes a file's sound, and places it on the picture's clock."""

import bisect
import collections
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.video_folder import notes
from tfds_ingest.video_folder.decode import media

# Containers round the times of sound. A jump larger than this many seconds is a real one.
_JITTER = 0.04
# A decoder needs this many seconds of earlier sound before its output is right.
_WARM_UP = 0.5
_USUAL_RATE = 48_000


class Sound:
    """Mono or stereo samples, at a rate that AAC allows. Sample 0 goes with the first frame."""

    def __init__(
        self, stream: Any, origin: float, start: float, restarts: list[tuple[int, float]], job: Job
    ) -> None:
        codec = stream.codec_context
        allowed = av.Codec("aac", "w").audio_rates or ()
        self.rate: int = codec.sample_rate if codec.sample_rate in allowed else _USUAL_RATE
        self.channels = 1 if codec.layout.nb_channels == 1 else 2
        self.layout = "mono" if self.channels == 1 else "stereo"
        self._job = job
        self._pieces = self._placed(self._decoded(stream, origin, start, restarts))
        self._held: collections.deque[tuple[int, np.ndarray]] = collections.deque()

    def read(self, first: int, count: int) -> np.ndarray:
        """float32 [channels, count], silent where the file is. `first` must not go back."""
        held = self._held
        while not held or held[-1][0] < first + count:
            if (piece := next(self._pieces, None)) is None:
                break
            if piece[0] + piece[1].shape[1] > first:
                held.append(piece)
        while held and held[0][0] + held[0][1].shape[1] <= first:
            held.popleft()
        samples = np.zeros((self.channels, count), np.float32)
        for at, values in held:
            low, high = max(at, first), min(at + values.shape[1], first + count)
            if low < high:
                samples[:, low - first : high - first] = values[:, low - at : high - at]
        return np.nan_to_num(samples, copy=False, posinf=1, neginf=-1)

    def _decoded(
        self, stream: Any, origin: float, start: float, restarts: list[tuple[int, float]]
    ) -> Iterator[tuple[float | None, av.AudioFrame]]:
        unit, shift, has_started = float(stream.time_base), -origin, False
        packets = media.demux(stream)
        while True:
            self._job.heartbeat()
            try:
                if (packet := next(packets, None)) is None:
                    return
                if restarts and packet.pos is not None:
                    at = bisect.bisect_right(restarts, packet.pos, key=lambda restart: restart[0])
                    shift = (restarts[at - 1][1] if at else 0) - origin
                if packet.pts is not None:
                    until = (packet.pts + (packet.duration or 0)) * unit + shift
                    if until < start - _WARM_UP:
                        continue
                frames = packet.decode()
            except av.FFmpegError:
                if has_started:  # The first packet is often only the end of one.
                    notes.found(self._job, "with_lost_sound")
                continue
            for frame in frames:
                has_started = True
                yield None if frame.pts is None else frame.pts * unit + shift, frame

    def _placed(
        self, frames: Iterator[tuple[float | None, av.AudioFrame]]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Converted samples, each run after the number of its first."""
        resampler, kind, at = None, None, 0
        for time, frame in frames:
            own_kind = frame.format.name, frame.layout.name, frame.sample_rate
            if time is not None and (kind is None or abs(time - at / self.rate) > _JITTER):
                at = round(time * self.rate)
            if resampler is None or own_kind != kind:
                resampler = av.AudioResampler("fltp", self.layout, self.rate, threads=1)
                kind = own_kind
            frame.pts = None
            for converted in resampler.resample(frame):
                yield at, converted.to_ndarray()
                at += converted.samples
