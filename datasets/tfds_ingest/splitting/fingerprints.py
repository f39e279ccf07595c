"""Small likenesses of pictures and videos, which a re-saved or resized copy shares.

A picture's fingerprint is a thumbnail: 16×16 grey levels, then 4×4 of each of two colour
differences. A video's is four thumbnails, then its length in seconds as a float32.
"""

import collections
import struct
from collections.abc import Callable
from typing import Any

from PIL import Image

SIDE = 16
THUMBNAIL_BYTES = SIDE * SIDE + 2 * 4 * 4
VIDEO_FRAMES = 4

# Seconds from one sample of a video to the next, until they double: at 0, 0.2, 0.4, 1, 2, 4, ...
# Most frame rates have a frame at each, so a copy at another rate is sampled at the same moments.
_NEXT_SAMPLE = {0.0: 0.2, 0.4: 1.0}
_INTO_A_FRAME_SECONDS = 0.012
# A sample counts if the video is this much longer. Then no round length lies where a frame more or
# less would change the samples.
_MARGIN = 1.17


def of_picture(picture: Any) -> bytes:
    """The fingerprint of an upright RGB image of Pillow's, at any size."""
    if picture.size != (SIDE, SIDE):
        picture = picture.resize((SIDE, SIDE), Image.Resampling.HAMMING, reducing_gap=4)
    small = picture.convert("YCbCr")
    colours = small.reduce(SIDE // 4).tobytes()
    return small.tobytes()[::3] + colours[1::3] + colours[2::3]


class VideoSampler:
    """Makes a video's fingerprint as its frames stream by, looking at only a few of them."""

    def __init__(self) -> None:
        self._samples = collections.deque[tuple[float, bytes]](maxlen=VIDEO_FRAMES + 1)
        self._due = 0.0
        self._start: float | None = None
        self._seconds = 0.0

    def add(self, time: float, until: float, picture: Callable[[], Any]) -> None:
        """Takes the next frame, which shows from `time` to `until`."""
        if self._start is None:
            self._start = time
        self._seconds = until - self._start
        thumbnail = b""
        while self._due + _INTO_A_FRAME_SECONDS < self._seconds or not self._samples:
            thumbnail = thumbnail or of_picture(picture())
            self._samples.append((self._due, thumbnail))
            self._due = _NEXT_SAMPLE.get(self._due, 2 * self._due)

    def fingerprint(self) -> bytes:
        """Of the last samples, which span most of the video. It is empty if there was no frame."""
        kept = [own for due, own in self._samples if due * _MARGIN <= self._seconds]
        if not kept:
            return b""
        padded = kept[:1] * VIDEO_FRAMES + kept
        return b"".join(padded[-VIDEO_FRAMES:]) + struct.pack("<f", self._seconds)
