"""Deinterlaces the frames that a file marks as interlaced, a frame for a frame."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import av

from tfds_ingest.video_folder.decode import rendering
from tfds_ingest.video_folder.decode.video import Timed

_PARITIES = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}  # By FFmpeg's AVFieldOrder.
_LEAST_SIDE = 8  # The filter refuses planes of a few pixels.


def declared_parity(codec: Any) -> str | None:
    """The field that the container puts first, for a codec whose frames may carry no such mark."""
    return _PARITIES.get(codec.field_order) if codec.codec.intra_only else None


def deinterlaced(frames: Iterable[Timed], parity: str | None) -> Iterator[Timed]:
    """A frame keeps its first field. The other lines come from that and the frames around it."""
    for _, run in itertools.groupby(frames, key=lambda frame: rendering.kind_of(frame.picture)):
        for frame in run:
            picture = frame.picture
            is_marked = picture.interlaced_frame
            if (is_marked or parity) and min(picture.height, picture.width) >= _LEAST_SIDE:
                which = "deint=interlaced" if is_marked else f"deint=all:parity={parity}"
                yield from _filtered(frame, run, which)  # noqa: B031
            else:
                yield frame


def _filtered(first: Timed, rest: Iterator[Timed], which: str) -> Iterator[Timed]:
    graph = rendering.filter_graph(first.picture, ("bwdif", f"mode=send_frame:{which}"))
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
