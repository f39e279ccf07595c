"""Opens a video file with PyAV, and reads what its header says."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import av
import av.logging

from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders
from tfds_ingest.video_folder.decode import truncation

# HMDB51's titles are not UTF-8. PyAV 18 must be told to bear that, and 19 has no such argument.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
)
_CROP = re.compile(r"^ +Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)$", re.IGNORECASE | re.MULTILINE)


class MediaFile:
    """A file that can be opened several times over, to read at several places.

    Attributes:
      errors: What FFmpeg has logged, as (level, component, message).
      cut: If the file is shorter than it says it is, a sentence that says so.
    """

    def __init__(self, path: str, errors: list[Any], stack: contextlib.ExitStack) -> None:
        self.path = path
        self.stat = folders.stat(path)
        self.errors = errors
        self._stack = stack
        if (size := self.stat.size) <= 0:
            raise BadInput("the file is empty" if size == 0 else "no such file, or a broken link")
        try:
            with folders.open_file(path) as file:
                declared = truncation.declared_size(file, size)
        except OSError as error:
            raise BadInput(f"cannot be read: {error.strerror or error}") from error
        self.cut = f"it is cut short: {size:,} of {declared:,} bytes" if declared > size else None

    def open(self) -> Any:
        """A new container, at the start of the file. It is closed with this object."""
        source: Any = f"file:{self.path}"
        if not folders.is_local(self.path):
            source = self._stack.enter_context(folders.open_file(self.path))
        # A playlist named .mp4 must not make a build contact a host.
        options = {"protocol_whitelist": "file"}
        return self._stack.enter_context(
            av.open(source, "r", container_options=options, **_ANY_METADATA)
        )

    def explain(self, error: av.FFmpegError, what: str) -> str:
        detail = self.errors[-1][2].strip() if self.errors else error.strerror
        return f"{self.cut or what} ({detail})"


@contextlib.contextmanager
def opened(path: str) -> Iterator[MediaFile]:
    """Whatever FFmpeg objects to while the file is open becomes BadInput."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture(local=False) as errors, contextlib.ExitStack() as stack:
        file = MediaFile(path, errors, stack)
        try:
            yield file
        except av.FFmpegError as error:
            if isinstance(error, MemoryError) and file.cut is None and not errors:
                raise
            raise BadInput(file.explain(error, "it is damaged, or not a video")) from error


def format_of(container: Any) -> str:
    return str(container.format.name.split(",")[0])


def main_stream(container: Any) -> Any:
    """The video stream that a player would show, or None."""
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    best = container.streams.best("video")
    return best if best in streams else next(iter(streams), None)


def read_only(stream: Any) -> None:
    """Spares the container the work of reading its other streams."""
    for other in stream.container.streams:
        if other.index != stream.index:
            other.discard = av.stream.Discard.all


def demux(stream: Any) -> Iterator[Any]:
    """The stream's packets, the last of which is an empty one that flushes its decoder."""
    for packet in stream.container.demux(stream):
        yield packet
        # PyAV would go on to flush streams that appeared in mid-file, and fail on them.
        if not packet.size and (packet.pts, packet.dts, packet.pos) == (None, None, None):
            return


def crop_of(stream: Any) -> tuple[int, int, int, int]:
    """The border that the container hides: MP4's clean aperture, or Matroska's pixel crop."""
    if format_of(stream.container) not in ("mov", "matroska"):
        return 0, 0, 0, 0
    # PyAV 18 shows this only in FFmpeg's description of the file.
    av.logging.set_level(av.logging.INFO)
    try:
        description = stream.container.dumps_format()
    finally:
        av.logging.set_level(av.logging.ERROR)
    own = re.search(
        rf"^ +Stream #0:{stream.index}\D.*?(?=^ +Stream #|\Z)", description, re.M | re.S
    )
    found = _CROP.search(own[0]) if own else None
    left, right, top, bottom = map(int, found.groups()) if found else (0, 0, 0, 0)
    return left, right, top, bottom
