"""Rules on time: puts frame times in order, and decides which frames go to which example."""

import collections
import heapq
import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tfds_ingest.video_folder.clip import Window
from tfds_ingest.video_folder.decode.video import Timed

Frame = TypeVar("Frame")

# Many containers round times to the millisecond.
SLACK = 1e-3


def tick(time: float, rate: float) -> int:
    """Which of the intervals of 1/rate seconds a time falls in."""
    return math.floor((time + min(SLACK, 0.1 / rate)) * rate)


class Clock:
    """Where a file's clock restarts, as in two recordings joined, this one carries on."""

    def __init__(self, step: float) -> None:
        self.latest = -math.inf
        self.offset = 0.0
        self._step = step

    def time(self, stamp: float | None, disorder: float) -> float:
        """A stamp more than `disorder` seconds before the latest is a restart."""
        if stamp is None:
            time = max(self.latest + self._step, 0.0)
        else:
            if stamp + self.offset < self.latest - disorder:
                self.offset = self.latest + self._step - stamp
            time = stamp + self.offset
        if time > self.latest:
            self.latest = time
        return time


def ascending(
    frames: Iterable[tuple[float | None, Frame]], step: float, depth: int
) -> Iterator[tuple[float, Frame]]:
    """Gives frames, which a decoder delivers in the right order, times that strictly ascend.

    Times up to `depth` places out of order are sorted, as AVI files with B-frames need. A missing
    time is `step` after the last.
    """
    held: collections.deque[Frame] = collections.deque()
    times: list[float] = []
    clock, disorder = Clock(step), max(1.0, 2 * depth * step)
    last = -math.inf

    def release() -> tuple[float, Frame]:
        nonlocal last
        time = heapq.heappop(times)
        last = time if time > last else last + step / 2
        return last, held.popleft()

    for stamp, frame in frames:
        heapq.heappush(times, clock.time(stamp, disorder))
        held.append(frame)
        if len(held) > depth:
            yield release()
    while held:
        yield release()


class Selection:
    """Yields the frames to keep, each after the number of its example.

    `fps` keeps the first frame of each 1/fps seconds. It stops reading as soon as it can.

    Attributes:
      reached: When the latest frame that was read, kept or not, stops showing.
      ran_out: Whether the video ended before the reading did.
    """

    def __init__(
        self,
        frames: Iterable[Timed],
        window: Window,
        fps: float | None,
        clip_seconds: float | None,
        max_frames: int | None,
    ) -> None:
        self.reached = 0.0
        self.ran_out = False
        self._frames = frames
        self._start = window.start
        self._end = math.inf if window.end is None else window.end
        self._fps = fps
        self._clip_seconds = clip_seconds
        self._max_frames = max_frames

    def __iter__(self) -> Iterator[tuple[int, Timed]]:
        last_tick = clip = None
        kept = 0
        for frame in self._frames:
            self.reached = frame.until
            if frame.time < self._start - SLACK:
                continue
            if frame.time >= self._end - SLACK:
                return
            elapsed = max(frame.time - self._start, 0.0)
            if self._fps:
                if tick(elapsed, self._fps) == last_tick:
                    continue
                last_tick = tick(elapsed, self._fps)
            number = tick(elapsed, 1 / self._clip_seconds) if self._clip_seconds else 0
            if number != clip:
                clip, kept = number, 0
            if kept != self._max_frames:
                kept += 1
                yield number, frame
            if kept == self._max_frames and not self._clip_seconds:
                return
        self.ran_out = True

    def span(self, number: int) -> tuple[float, float]:
        """The seconds that an example covers, once all its frames were taken."""
        start, end = self._start, min(self._end, self.reached)
        if self._clip_seconds:
            start += number * self._clip_seconds
            end = min(end, start + self._clip_seconds)
        return start, end
