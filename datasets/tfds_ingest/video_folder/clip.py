"""What a work item of video_folder says: which video, and which part of it."""

from typing import Literal, NamedTuple


class Window(NamedTuple):
    """The part of a video to keep, in seconds from its first frame."""

    start: float = 0.0
    end: float | None = None
    # For Kinetics, whose files are mostly cut to their window already.
    only_if_untrimmed: bool = False

    def within(self, duration: float) -> "Window":
        """The window to cut from a video that says it is this long."""
        if not self.only_if_untrimmed or self.end is None:
            return self
        # A trimmed clip runs a little over its window, as it was cut at key frames.
        is_untrimmed = duration > max(self.start + 1, 2 * (self.end - self.start))
        return self if is_untrimmed else Window()

    def frames(self, count: int, rate: float) -> slice:
        """Which of a folder's frames to hand to `encode`: the window's, and a few on each side."""
        if self.only_if_untrimmed:
            return slice(0, count)
        first = max(0, min(int(self.start * rate) - 1, count - 1))
        return slice(first, count if self.end is None else max(int(self.end * rate), first) + 2)


class Clip(NamedTuple):
    """The `args` of a work item.

    Attributes:
      repeat: Tells apart rows that name the same part of a video.
      skipped: How many frames of a frame folder come before the work item's files.
      rate: The frames a second of a frame folder, if its publisher says. Otherwise `frame_rate`.
    """

    kind: Literal["file", "frames", "loader"]
    filename: str
    window: Window
    repeat: int = 0
    skipped: int = 0
    rate: float | None = None
