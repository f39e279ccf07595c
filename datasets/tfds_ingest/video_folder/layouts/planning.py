"""Reads the layout of a source of videos, and turns it into work items."""

import bisect
import collections
import functools
import urllib.parse
from typing import Literal

from tfds_ingest.core.api.plan import Bad, Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.errors import BadInput, IngestError, some_of, stop_for
from tfds_ingest.labels import planning
from tfds_ingest.labels.layout import Layout, Publisher, Row
from tfds_ingest.labels.media import clean
from tfds_ingest.labels.work import candidates_of, make_plan, work_item
from tfds_ingest.splitting.settling import Settler
from tfds_ingest.video_folder import notes, stored
from tfds_ingest.video_folder.clip import Clip, Window
from tfds_ingest.video_folder.decode.loader import resolve_loader
from tfds_ingest.video_folder.layouts import classic, kinetics, lists, published, spans
from tfds_ingest.video_folder.layouts.videos import Videos, frame_number
from tfds_ingest.video_folder.options import VideoFolderConfig

_WHOLE = Window()  # One for a million work items.
_paths = functools.lru_cache(1)(Paths)


@planning.without_collection()
def plan_videos(source: Source, config: VideoFolderConfig) -> Plan:
    if config.loader:
        resolve_loader(config.loader)  # So that a mistyped one is refused before any work.
    media = Videos(source, config, lists.given(source, config))
    kinetics.refuse_clips_alone(media)
    media.lists = media.lists or lists.by_name(media)
    layout = planning.read_layout(media, published.PUBLISHERS)
    _refuse_idle_options(layout, media)
    if not layout.publisher:
        spans.to_seconds(layout.rows, media)
    stop_for(source.doubts)
    if not layout.sheets:
        reason = "it holds frames and also folders of frames; name the videos in a train.txt"
        layout.findings.bad += [Bad(name, reason) for name in media.overshadowed]
    rows, work = _work(layout, media)
    if gaps := sorted(media.with_gaps):
        layout.findings.remarks.append(f"The numbers of the frames have gaps in {some_of(gaps)}.")
    members = candidates_of(layout, rows, "video")
    settler = Settler(source, config, members, work, stored.middle_frame)
    return settler.take_over(make_plan(layout, work, summarize=notes.summarize))


def _refuse_idle_options(layout: Layout, media: Videos) -> None:
    config = media.config
    for name, is_idle in (
        ("root", config.root and not layout.sheets),
        ("fold", config.fold != 1 and layout.publisher not in classic.PUBLISHERS),
        ("span_unit", config.span_unit and layout.publisher),
    ):
        if is_idle:
            raise IngestError(
                f"Option `{name}` does not apply to {media.source.root}, whose layout is "
                f"{layout.name}. Leave it out."
            )


def _work(layout: Layout, media: Videos) -> tuple[list[Row], list[Work]]:
    """The rows that are not bad input, and the work item of each."""
    config, publisher, rows, work = media.config, layout.publisher, [], []
    kind: Literal["loader", "file"] = "loader" if config.loader else "file"
    are_trimmed = publisher is kinetics.PUBLISHER
    empty = {name: stat.size for name, stat in media.source.files.items() if stat.size <= 0}
    seen = collections.Counter[tuple[object, ...]]()
    for row in layout.rows:
        window = Window(row.start, row.end, are_trimmed) if row.is_span else _WHOLE
        clip = Clip(kind, _filename(row, media), window)
        if publisher:  # Some have two examples of one span.
            clip = clip._replace(repeat=seen[row.name, row.split, window])
            seen[row.name, row.split, window] += 1
        try:
            if row.name in empty:
                raise BadInput("a broken link" if empty[row.name] else "the file is empty")
            if media.is_folder(row.name):
                work.append(_of_frames(row, clip, publisher, media))
            else:
                work.append(work_item(row, None, clip))
            rows.append(row)
        except BadInput as error:
            layout.findings.bad.append(Bad(row.name, str(error)))
            label = row.label if layout.label_type == "class" else None
            layout.findings.bad_in[row.split, label] += 1
    return rows, work


def _of_frames(row: Row, clip: Clip, publisher: Publisher | None, media: Videos) -> Work:
    config, frames, window = media.config, media.frames(row.name), clip.window
    if config.loader:
        return work_item(row, frames, clip)
    is_cut_anew = config.frame_rate != config.defaults()["frame_rate"]  # By the user.
    timing = published.timing(None if is_cut_anew else publisher, row, frames)
    if timing.frames and timing.rate:
        first, last = timing.frames
        window = Window((first - 1) / timing.rate, last / timing.rate)
        frames, skipped = _numbered(frames, first, last), first - 1
    else:  # Each of a work item's files is read, to sign it.
        if row.is_span and row.name in media.with_gaps and config.on_damage != "keep":
            raise BadInput(
                "gaps in its frame numbers would shift its spans; `on_damage` can keep it"
            )
        part = window.frames(len(frames), timing.rate or config.frame_rate)
        frames, skipped = frames[part], part.start
    clip = clip._replace(kind="frames", window=window, skipped=skipped, rate=timing.rate)
    return work_item(row, frames, clip)


def _filename(row: Row, media: Videos) -> str:
    """A video outside the source is stored as it was listed, but never with a host or from `/`."""
    if not row.name.startswith("../") and "://" not in row.name:
        return row.name
    is_outside = "://" in row.name or media.root.startswith("/")
    listed = clean(row.sheet.cells("path")[row.index]) if row.sheet and is_outside else row.name
    if "://" in listed:
        return urllib.parse.urlsplit(listed).path.lstrip("/")
    name = row.name if listed.startswith("/") else listed
    return _paths(media.source.location).hide_name(name) if name.startswith("../") else name


def _numbered(frames: tuple[str, ...], first: int, last: int) -> tuple[str, ...]:
    """The frames from one number to another, or to the video's end."""
    start, stop = (
        bisect.bisect_left(frames, number, key=lambda name: frame_number(name) or 0)
        for number in (first, last + 1)
    )
    own = frames[start:stop]
    if not own or frame_number(own[-1]) != first + len(own) - 1:
        raise BadInput(f"it lacks some of the frames from {first:,} to {last:,}")
    return own
