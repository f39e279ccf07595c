"""What every kind of video looks like to the rest: timed frames, and perhaps sound."""

import abc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tfds_ingest.errors import BadInput
from tfds_ingest.video_folder.clip import Window


class Timed(NamedTuple):
    """A frame, with the seconds at which it starts and stops showing."""

    time: float
    until: float
    picture: Any  # An av.VideoFrame or a Still.


class Still(NamedTuple):
    """A file of a frame folder. It is read only if it is kept, and may be stored as it is."""

    name: str
    read: Callable[[], bytes]


class Damage:
    """Applies `on_damage`: refuses a video at its first fault, or remembers that fault."""

    def __init__(self, *, keep: bool) -> None:
        self.reason: str | None = None
        self._keep = keep

    def found(self, reason: str) -> None:
        if not self._keep:
            raise BadInput(f"{reason}; `on_damage` can keep what decodes")
        self.reason = self.reason or reason


class Display(NamedTuple):
    """What a container says of how to show its frames.

    Attributes:
      pixel_aspect: The width of a pixel over its height.
      crop: The pixels that a player hides at the left, right, top and bottom.
      pads_alpha: Whether an alpha channel that is 0 all over is only padding, as in 32-bit AVI.
    """

    pixel_aspect: float = 1.0
    crop: tuple[int, int, int, int] = (0, 0, 0, 0)
    pads_alpha: bool = False


class Video(abc.ABC):
    duration = 0.0  # The seconds that the video says it lasts, or 0.
    display = Display()

    @abc.abstractmethod
    def frames(self, window: Window) -> Iterator[Timed]:
        """The frames in order, timed from the first. It may omit any that are not wanted."""

    def sound(self, window: Window) -> Any:
        """A `Sound`, or None. Call it once `frames` has given a frame."""
        return None
