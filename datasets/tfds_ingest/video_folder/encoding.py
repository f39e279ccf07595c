"""Encodes one video. Frames stream from the source into a storage, so no raw video is held."""

import functools
import itertools
import posixpath
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.formats import depth, images
from tfds_ingest.splitting.fingerprints import VideoSampler
from tfds_ingest.video_folder import notes
from tfds_ingest.video_folder.clip import Clip
from tfds_ingest.video_folder.decode import timeline
from tfds_ingest.video_folder.decode.video import Damage, Still, Timed, Video

Examples = Iterator[tuple[str, dict[str, Any]]]


def encode_video(work: Work, job: Job) -> Examples:
    """Yields the examples of one video, and leaves a `Note` in `job.note`."""
    # Imported here, so that a process that only plans does not load FFmpeg.
    from tfds_ingest.video_folder.decode.opening import open_video
    from tfds_ingest.video_folder.storage.h264 import H264Storage
    from tfds_ingest.video_folder.storage.jpeg import JpegStorage

    damage = Damage(keep=job.config.on_damage == "keep")
    job.note = notes.Note(frames=0)
    with depth.naming(printable(work.name)), open_video(work, job, damage) as video:
        storage = (H264Storage if job.config.storage == "h264" else JpegStorage)(video.display, job)
        yield from _Encoder(work, job, video, storage, damage).examples()


class _Encoder:
    def __init__(self, work: Work, job: Job, video: Video, storage: Any, damage: Damage) -> None:
        self._work = work
        self._job = job
        self._video = video
        self._storage = storage
        self._damage = damage
        self._note: notes.Note = job.note
        config = self._config = job.config
        self._window = work.args.window.within(video.duration)
        self._selection = timeline.Selection(
            video.frames(self._window),
            self._window,
            config.fps,
            config.clip_seconds,
            config.max_frames,
        )
        self._frame_seconds = 0.0
        self._sampler = VideoSampler()

    def examples(self) -> Examples:
        note = self._note
        for number, group in itertools.groupby(self._selection, key=lambda pair: pair[0]):
            if example := self._example(number, (frame for _, frame in group)):
                note["frames"] += example["num_frames"]
                yield _key(self._work.args, number), example
        if not note["frames"] and "short_tail" not in note:
            start = self._window.start
            nothing = f"it has no frames in the part from {start:g} s" if start else "no frames"
            raise BadInput(self._damage.reason or nothing)
        if self._damage.reason:
            note["damage"] = self._damage.reason
        self._note_early_end()
        self._job.fingerprint = self._sampler.fingerprint()

    def _example(self, number: int, frames: Iterable[Timed]) -> dict[str, Any] | None:
        writer, size, times = None, (0, 0), []
        for frame in frames:
            self._job.heartbeat()
            if (rendered := self._render(frame.picture)) is None:
                continue
            if writer is None:
                writer, size = self._storage.start(self._sound), (rendered.width, rendered.height)
            elif size != (rendered.width, rendered.height):
                sizes = sorted(f"{w}x{h}" for w, h in (size, (rendered.width, rendered.height)))
                raise BadInput(f"its frames differ in size: {' and '.join(sizes)}")
            self._sampler.add(frame.time, frame.until, functools.partial(_small, rendered))
            writer.add(rendered, frame)
            times.append(frame.time)
            until = frame.until
            if writer.size > self._config.max_example_mb * 2**20:
                raise self._too_large(frame.time - times[0])
        if writer is None:
            return None
        self._frame_seconds = until - times[-1]
        start, end = self._selection.span(number)
        is_short = end - start < (self._config.clip_seconds or 0) - self._frame_seconds / 2
        if len(times) == self._config.max_frames:
            end = min(end, until)
        stored = writer.finish(max(end, until))
        if is_short and self._config.drop_short_tail:
            self._note["short_tail"] = True
            return None
        return {
            "video": stored,
            "filename": printable(self._work.args.filename),
            "num_frames": len(times),
            "height": size[1],
            "width": size[0],
            "timestamps": (np.array(times) - times[0]).astype(np.float32),
            "start": float(start),
            "end": float(end),
        }

    def _render(self, picture: Any) -> Any:
        """None for a damaged file of a frame folder, if `on_damage` lets the rest be kept."""
        try:
            return self._storage.render(picture)
        except BadInput as error:
            if not isinstance(picture, Still):
                raise
            self._damage.found(f"frame {printable(posixpath.basename(picture.name))}: {error}")
            return None

    @functools.cached_property
    def _sound(self) -> Any:
        if not self._config.audio:
            return None
        if (sound := self._video.sound(self._window)) is None:
            notes.found(self._job, "without_sound")
        return sound

    def _note_early_end(self) -> None:
        if self._window.end is None:
            return
        if self._selection.ran_out:
            video_end = self._selection.reached
        else:  # `max_frames` may have stopped the reading early.
            video_end = max(self._selection.reached, self._video.duration or self._window.end)
        # Annotators round the length of a video, so less than a frame over is not counted.
        if self._window.end > video_end + self._frame_seconds:
            self._note["video_end"] = video_end

    def _too_large(self, seconds: float) -> IngestError:
        smaller = "`storage` to h264, " if self._config.storage == "jpeg" else ""
        return IngestError(
            f"{printable(self._work.name)} passes `max_example_mb` "
            f"({self._config.max_example_mb:g}) after {seconds:.1f} s. Leaving it out would bias "
            f"the data. Set {smaller}`fps` or `short_side` to store less, or `clip_seconds` to cut "
            "it into examples."
        )


def _small(rendered: Any) -> Any:
    """A frame as either storage renders it, as a small image of Pillow's."""
    if isinstance(rendered, images.Picture):
        return images.check(rendered.data, with_small=True).small
    return rendered.to_image(width=64, height=64, interpolation="AREA", threads=1)


def _key(clip: Clip, number: int) -> str:
    parts = [clip.filename, clip.window.start, clip.window.end, number]
    if clip.repeat:
        parts.append(clip.repeat)
    return "|".join(map(str, parts))
