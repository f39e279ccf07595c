"""Reads the layout of a source of videos, and turns it into work items."""

import bisect
import collections
import functools
import urllib.parse
from typing import Any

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
from tfds_ingest.video_folder.layouts.catalog import Videos, frame_number
from tfds_ingest.video_folder.options import VideoFolderConfig

_WHOLE = Window()  # One for a million work items.
_paths = functools.lru_cache(1)(Paths)


@planning.without_collection()
def plan_videos(source: Source, config: VideoFolderConfig) -> Plan:
    if config.loader:
        resolve_loader(config.loader)  # So that a mistyped one is refused before any work.
    catalog = Videos(source, config, lists.given(source, config))
    kinetics.refuse_clips_alone(catalog)
    catalog.lists = catalog.lists or lists.by_name(catalog)
    layout = planning.read_layout(catalog, published.PUBLISHERS)
    _refuse_idle_options(layout, catalog)
    if not layout.publisher:
        spans.to_seconds(layout.rows, catalog)
    stop_for(source.doubts)
    findings, rows, work = layout.findings, [], []
    if not layout.sheets:
        reason = "it holds frames and also folders of frames; name the videos in a train.txt"
        findings.bad += [Bad(name, reason) for name in catalog.overshadowed]
    seen = collections.Counter[tuple[object, ...]]()
    for row in layout.rows:
        repeat = 0
        if layout.publisher:  # Some have two examples of one span.
            repeat = seen[key := (row.name, row.split, row.start, row.end)]
            seen[key] += 1
        try:
            work.append(_work_item(row, repeat, layout.publisher, catalog))
            rows.append(row)
        except BadInput as error:
            findings.bad.append(Bad(row.name, str(error)))
            findings.bad_in[row.split, row.label if layout.label_type == "class" else None] += 1
    if gaps := sorted(catalog.with_gaps):
        findings.remarks.append(f"The numbers of the frames have gaps in {some_of(gaps)}.")
    settler = Settler(
        source, config, candidates_of(layout, rows, "video"), work, stored.middle_frame
    )
    return settler.take_over(make_plan(layout, work, summarize=notes.summarize))


def _refuse_idle_options(layout: Layout, catalog: Videos) -> None:
    config = catalog.config
    for name, is_idle in (
        ("root", config.root and not layout.sheets),
        ("fold", config.fold != 1 and layout.publisher not in classic.PUBLISHERS),
        ("span_unit", config.span_unit and layout.publisher),
    ):
        if is_idle:
            raise IngestError(
                f"Option `{name}` does not apply to {catalog.source.root}, whose layout is "
                f"{layout.name}. Leave it out."
            )


def _work_item(row: Row, repeat: int, publisher: Publisher | None, catalog: Videos) -> Work:
    config, filename, window = catalog.config, _filename(row, catalog), _WHOLE
    if row.is_span:
        window = Window(row.start, row.end, only_if_untrimmed=publisher is kinetics.PUBLISHER)
    kind: Any = "loader" if config.loader else "file"
    if (stat := catalog.source.files.get(row.name)) is not None:
        if stat.size <= 0:
            raise BadInput("a broken link" if stat.size else "the file is empty")
        return work_item(row, None, Clip(kind, filename, window, repeat))
    frames = catalog.frames(row.name)
    if config.loader:
        return work_item(row, frames, Clip(kind, filename, window, repeat))
    is_cut_anew = config.frame_rate != config.defaults()["frame_rate"]  # By the user.
    timing = published.timing(None if is_cut_anew else publisher, row, frames)
    if timing.frames and timing.rate:
        first, last = timing.frames
        window = Window((first - 1) / timing.rate, last / timing.rate)
        frames, skipped = _numbered(frames, first, last), first - 1
    else:  # Each of a work item's files is read, to sign it.
        if row.is_span and row.name in catalog.with_gaps and config.on_damage != "keep":
            raise BadInput(
                "gaps in its frame numbers would shift its spans; `on_damage` can keep it"
            )
        part = window.frames(len(frames), timing.rate or config.frame_rate)
        frames, skipped = frames[part], part.start
    return work_item(row, frames, Clip("frames", filename, window, repeat, skipped, timing.rate))


def _filename(row: Row, catalog: Videos) -> str:
    """A video outside the source is stored as it was listed, but never with a host or from `/`."""
    root = catalog.root
    is_outside = "://" in row.name or (root.startswith("/") and row.name.startswith("../"))
    listed = clean(row.sheet.cells("path")[row.index]) if row.sheet and is_outside else row.name
    if "://" in listed:
        return urllib.parse.urlsplit(listed).path.lstrip("/")
    name = row.name if listed.startswith("/") else listed
    return _paths(catalog.source.location).hide_name(name) if name.startswith("../") else name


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
