"""Deinterlaces the frames that a file marks as interlaced, a frame for a frame."""

import collections
import itertools
from collections.abc import Iterable, Iterator

import av

from tfds_ingest.video_folder.decode import rendering
from tfds_ingest.video_folder.decode.video import Timed

_LEAST_SIDE = 8  # The filter refuses planes of a few pixels.


def deinterlaced(frames: Iterable[Timed]) -> Iterator[Timed]:
    """A frame keeps its first field. The other lines come from that and the frames around it."""
    for _, run in itertools.groupby(frames, key=lambda frame: rendering.kind_of(frame.picture)):
        for frame in run:
            picture = frame.picture
            if picture.interlaced_frame and min(picture.height, picture.width) >= _LEAST_SIDE:
                yield from _filtered(frame, run)  # noqa: B031 - It takes the rest of the run.
            else:
                yield frame


def _filtered(first: Timed, rest: Iterator[Timed]) -> Iterator[Timed]:
    graph = rendering.filter_graph(first.picture, ("bwdif", "mode=send_frame:deint=interlaced"))
    waiting: collections.deque[Timed] = collections.deque()
    for frame in itertools.chain([first], rest, [None]):
        graph.vpush(frame.picture if frame else None)
        waiting.extend([frame] if frame else [])
        while waiting:
            try:
                picture = graph.vpull()
            except av.BlockingIOError:  # It holds a frame until it has seen the next.
                break
            yield waiting.popleft()._replace(picture=picture)
