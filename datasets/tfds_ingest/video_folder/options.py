"""The options of video_folder."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, Literal

from tfds_ingest.core.api.options import option
from tfds_ingest.errors import IngestError
from tfds_ingest.labels.options import LabelledConfig, is_split_name

_CRF = 19
_JPEG_QUALITY = 95


@dataclasses.dataclass(eq=False, kw_only=True)
class VideoFolderConfig(LabelledConfig):
    storage: Literal["jpeg", "h264"] = option(
        "jpeg", "JPEG frames, or an MP4 an example, which takes a small fraction of the room."
    )
    crf: float = option(
        _CRF, "The quality of H.264: lower is better and larger.", at_least=0, at_most=51
    )
    audio: bool = option(False, "Keep the sound in the MP4. It needs H.264 storage.")
    fps: float | None = option(
        None, "Keep at most this many frames a second. Default: every frame.", above=0
    )
    short_side: int | None = option(
        None, "Shrink frames until their shorter side is this many pixels.", at_least=1
    )
    white_level: float | None = option(
        None, "The value that is white in pixels of over 8 bits, such as 4095 for 12.", above=0
    )
    max_frames: int | None = option(None, "Keep the first N frames of an example.", at_least=1)
    clip_seconds: float | None = option(
        None, "Cut each video into consecutive examples of this length.", above=0
    )
    drop_short_tail: bool = option(False, "Leave out a last clip shorter than `clip_seconds`.")
    on_damage: Literal["refuse", "keep"] = option(
        "refuse", "Whether a damaged video is bad input, or is kept as far as it decodes."
    )
    jpeg_quality: int = option(
        _JPEG_QUALITY, "The quality of JPEG frames.", at_least=1, at_most=100
    )
    frame_rate: float = option(
        25, "Frames a second of frame folders, arrays and TIFF files.", above=0
    )
    loader: str | Callable[[str], Any] | None = option(
        None, "module:function that turns a path into a uint8 [T, H, W, C] array."
    )
    frame_glob: str | None = option(
        None, "Which files of a frame folder are its frames, such as 'img_*.jpg'.", scope="plan"
    )
    span_unit: Literal["seconds", "milliseconds", "frames"] | None = option(
        None,
        "What a table's starts and ends count. Default: seconds, if the spans fit.",
        scope="plan",
    )
    root: str | None = option(None, "The prefix of the paths in lists.", scope="plan")
    list_files: dict[str, str] | None = option(
        None, 'The list of each split, such as {"train": "lists/a.txt"}.', scope="plan"
    )
    fold: int = option(1, "The split of UCF101 or HMDB51.", at_least=1, at_most=3, scope="plan")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, is_set, storage in (
            ("audio", self.audio, "h264"),
            ("crf", self.crf != _CRF, "h264"),
            ("jpeg_quality", self.jpeg_quality != _JPEG_QUALITY, "jpeg"),
        ):
            if is_set and self.storage != storage:
                raise IngestError(
                    f'Option `{name}` needs `storage` "{storage}", but that is "{self.storage}". '
                    f"Set `storage`, or leave out `{name}`."
                )
        if self.drop_short_tail and not self.clip_seconds:
            raise IngestError("Option `drop_short_tail` needs `clip_seconds`. Set that too.")
        if isinstance(self.loader, str) and not re.fullmatch(r"[\w.]+:[\w.]+", self.loader):
            raise IngestError(
                f'Option `loader` accepts a function or "module:function", but got {self.loader!r}.'
            )
        for split in self.list_files or ():
            if not is_split_name(split):
                raise IngestError(
                    "Option `list_files` maps split names (letters, digits and _, but not `all`) "
                    f"to files, but got the key {split!r}."
                )
