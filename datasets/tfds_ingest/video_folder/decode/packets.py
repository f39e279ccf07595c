"""Reads a video stream's packets from the start or from a key frame, with the same times.

MP4, Matroska and AVI files have an index, and FFmpeg seeks in them by time. In the others a seek
may land anywhere, and times may restart or be missing. So such a file is read through once, without
decoding, and a seek goes to a packet that is known from that pass.
"""

import array
import bisect
import collections
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import av

from tfds_ingest.video_folder.decode import media, timeline
from tfds_ingest.video_folder.decode.video import Damage

_INDEXED = {"avi", "matroska", "mov"}
# FFmpeg can take up reading these at the first byte of a packet.
_BYTE_SEEKABLE = {"flv", "h264", "hevc", "ivf", "m4v", "mjpeg", "mpeg", "mpegts", "mpegvideo"}
_NO_STAMP = -(2**63)
_MOST_FAILED_READS = 100


class _Key(NamedTuple):
    """A key frame's packet. No earlier one has both its position and its size."""

    time: float
    number: int
    position: int
    size: int
    own_stamp: int | None


class _Survey(NamedTuple):
    stamps: "array.array[int]"
    keys: list[_Key]
    restarts: list[tuple[int, float]]  # From this byte on, times are moved by these seconds.


# The segments of a file come one after another, so a worker remembers the last few files.
_surveys: dict[tuple[Any, ...], _Survey] = {}
_SURVEYS_KEPT = 8


class Packets:
    """The packets of one stream. Only the iterator that was made last may be used."""

    def __init__(self, file: media.MediaFile, stream: Any, heartbeat: Callable[[], None]) -> None:
        self.format = media.format_of(stream.container)
        self.unit = float(stream.time_base)
        self.step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._file = file
        self._stream = stream
        self._heartbeat = heartbeat
        media.read_only(stream)

    def from_start(self, damage: Damage) -> Iterator[Any]:
        """For a stream that nothing was read from yet."""
        indexed = len(self._stream.index_entries) if self.format in ("avi", "mov") else 0
        packets = self._demux(self._stream, damage)
        if self.format not in _INDEXED:
            packets = (packet for packet, _ in self._clocked(packets, timeline.Clock(self.step)))
        return self._checked(packets, damage, indexed)

    def from_key_before(self, time: float, damage: Damage) -> Iterator[Any] | None:
        """From a key frame that should be no later than `time`, or None if there is no way to."""
        if self.format in _INDEXED:
            if not self.seek(self._stream.container, time):
                return None
            return self._checked(self._demux(self._stream, damage), damage)
        survey = self._survey()
        at = bisect.bisect_right(survey.keys, time, key=lambda key: key.time) - 1
        if at < 0:
            return None
        return self._checked(self._from_key(survey, at, damage), damage)

    def seek(self, container: Any, time: float) -> bool:
        """Moves a container of this file to about the key frame before `time`."""
        stream = container.streams[self._stream.index]
        with contextlib.suppress(av.FFmpegError):
            if self.format in _INDEXED:
                container.seek(math.floor(time / self.unit), stream=stream)
                return True
            keys = self._survey().keys
            if (at := bisect.bisect_right(keys, time, key=lambda key: key.time) - 1) < 0:
                return False
            if self.format in _BYTE_SEEKABLE:
                container.seek(keys[at].position, unsupported_byte_offset=True)
                return True
            if keys[at].own_stamp is not None:
                container.seek(keys[at].own_stamp, stream=stream)
                return True
        return False

    def restarts(self) -> list[tuple[int, float]]:
        """The bytes at which the file's clock restarts, with the seconds to add from there on."""
        return [] if self.format in _INDEXED else self._survey().restarts

    def _from_key(self, survey: _Survey, at: int, damage: Damage) -> Iterator[Any]:
        key = survey.keys[at]
        packets: Iterator[Any] | None = None
        # Aiming one key frame early gives FFmpeg's parser time to find its footing.
        if at and self.seek(self._stream.container, survey.keys[at - 1].time):
            for packet in self._demux(self._stream, Damage(keep=True)):
                if (packet.pos, packet.size) == (key.position, key.size):
                    packets = itertools.chain([packet], self._demux(self._stream, damage))
                if packets or (packet.pos or 0) > key.position:
                    break
        if packets is None:
            stream = self._reopened()
            skipped = itertools.islice(self._demux(stream, Damage(keep=True)), key.number)
            collections.deque(skipped, maxlen=0)
            packets = self._demux(stream, damage)
        for packet, stamp in zip(packets, memoryview(survey.stamps)[key.number :], strict=False):
            packet.pts = None if stamp == _NO_STAMP else stamp
            yield packet

    def _survey(self) -> _Survey:
        identity = self._file.path, self._file.stat
        if identity not in _surveys:
            if len(_surveys) == _SURVEYS_KEPT:
                del _surveys[next(iter(_surveys))]
            _surveys[identity] = self._read_through()
        return _surveys[identity]

    def _read_through(self) -> _Survey:
        survey = _Survey(array.array("q"), [], [])
        clock, offset, position = timeline.Clock(self.step), 0.0, 0
        seen: collections.Counter[tuple[int, int]] = collections.Counter()
        packets = self._demux(self._reopened(), Damage(keep=True))
        for number, (packet, own_stamp) in enumerate(self._clocked(packets, clock)):
            survey.stamps.append(_NO_STAMP if packet.pts is None else packet.pts)
            if packet.pos is not None:
                if packet.pos != position:
                    seen.clear()
                position = packet.pos
                seen[position, packet.size] += 1
                is_unique = seen[position, packet.size] == 1
                if packet.is_keyframe and packet.pts is not None and is_unique:
                    time = packet.pts * self.unit
                    survey.keys.append(_Key(time, number, position, packet.size, own_stamp))
            if clock.offset != offset:
                offset = clock.offset
                survey.restarts.append((position, offset))
        return survey

    def _reopened(self) -> Any:
        stream = self._file.open().streams[self._stream.index]
        media.read_only(stream)
        return stream

    def _clocked(
        self, packets: Iterator[Any], clock: timeline.Clock
    ) -> Iterator[tuple[Any, int | None]]:
        """Puts packets on a clock that never restarts. Each comes with the stamp that it had."""
        counted: float | None = 0.0  # A raw stream has no times, so its packets are counted.
        for packet in packets:
            own_stamp = packet.pts
            if own_stamp is not None:
                counted = None
                # No frame is both decoded before a key frame and shown after it.
                disorder = self.step if packet.is_keyframe else max(1.0, 32 * self.step)
                packet.pts = round(clock.time(own_stamp * self.unit, disorder) / self.unit)
            elif counted is not None:
                packet.pts = round(counted / self.unit)
                counted += (packet.duration or 0) * self.unit or self.step
            yield packet, own_stamp

    def _demux(self, stream: Any, damage: Damage) -> Iterator[Any]:
        errors, demuxer = self._file.errors, stream.container.format.name
        errors.clear()
        for _ in range(_MOST_FAILED_READS):
            try:
                for packet in media.demux(stream):
                    self._heartbeat()
                    if errors:
                        if complaints := [text for _, name, text in errors if name == demuxer]:
                            damage.found(
                                self._file.cut or f"it is damaged ({complaints[0].strip()})"
                            )
                        errors.clear()
                    if packet.size:
                        yield packet
                return
            except av.FFmpegError as error:
                damage.found(self._file.explain(error, "it is damaged"))

    def _checked(self, packets: Iterator[Any], damage: Damage, indexed: int = 0) -> Iterator[Any]:
        incomplete = self._file.cut or "it is damaged (a packet is incomplete)"
        # Where two transport streams were joined, FFmpeg flags one of the last packets of the
        # first. Nothing is lost if a key frame follows at once, with no gap in time.
        grace = 3 if self.format == "mpegts" else 0
        count, deadline, latest = 0, math.inf, -math.inf
        for count, packet in enumerate(packets, 1):
            if packet.is_corrupt:
                deadline = min(deadline, count + grace)
            if grace and packet.pts is not None:
                time = packet.pts * self.unit
                if (
                    packet.is_keyframe
                    and not packet.is_corrupt
                    and time < latest + 1.75 * self.step
                ):
                    deadline = math.inf
                latest = max(latest, time)
            if count >= deadline:
                damage.found(incomplete)
            yield packet
        if self._file.cut or deadline < math.inf:
            damage.found(incomplete)
        if count < indexed:
            damage.found(f"it is damaged: {count:,} of its {indexed:,} indexed frames remain")
