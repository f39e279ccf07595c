"""Brings the spans of rows into seconds, and doubts those that do not fit their videos."""

import os
from typing import NamedTuple

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders
from tfds_ingest.labels.layout import Row, Sheet
from tfds_ingest.labels.names import plain
from tfds_ingest.labels.spans import ROLES
from tfds_ingest.video_folder import kinds
from tfds_ingest.video_folder.clip import Clip, Window
from tfds_ingest.video_folder.layouts.catalog import Videos

_SAMPLE = 16  # Videos that are opened, to see how long they are.


class Timing(NamedTuple):
    """The `payload` of a row: what its publisher says of its time.

    Attributes:
      rate: The frames a second, if the video is a folder of frames.
      frames: The numbers in the names of its first and its last frame. They count from 1.
      is_mostly_trimmed: Whether the files are mostly cut to their spans already.
    """

    rate: float | None = None
    frames: tuple[int, int] | None = None
    is_mostly_trimmed: bool = False


def to_seconds(rows: list[Row], catalog: Videos) -> None:
    """Applies `span_unit` to the rows of the user's own tables. Unset, it checks them."""
    unit, spans = catalog.config.span_unit, [row for row in rows if row.is_span]
    counting = {sheet for sheet in {row.sheet for row in spans} if sheet and _counts_frames(sheet)}
    if unit in ("frames", "milliseconds"):
        names = list(dict.fromkeys(row.name for row in spans))
        measures = _measure(names, catalog) if unit == "frames" else {}
        for row in spans:  # A video that cannot be measured cannot be encoded either.
            rate = measures[row.name][1] if row.name in measures else 1000
            row.start, row.end = row.start / rate, row.end and row.end / rate
    elif not unit and (counted := next((row for row in spans if row.sheet in counting), None)):
        _doubt(f"{counted.where} gives its span by the numbers of frames.", "frames", catalog)
    elif not unit and spans:
        _check_lengths(spans, catalog)


def _counts_frames(sheet: Sheet) -> bool:
    return any("frame" in plain(sheet.roles.get(role, "")) for role in ROLES)


def _check_lengths(spans: list[Row], catalog: Videos) -> None:
    """People round an end up to the next second, so only a span that goes further overruns."""
    names = list(dict.fromkeys(row.name for row in spans))
    measures = _measure(names[:: len(names) // _SAMPLE + 1], catalog)
    tried = [(row, length) for row in spans if (length := measures.get(row.name, (0, 0))[0])]
    over = [
        (row, length)
        for row, length in tried
        if row.start >= length or (row.end or 0) >= length + min(1, length)
    ]
    if 2 * len(over) > len(tried):
        row, length = over[0]
        evidence = (
            f"{len(over):,} of {len(tried):,} spans that were tried overrun their video: "
            f"{row.where} runs to {row.end or row.start:g} s, and {row.name} lasts {length:.2f} s."
        )
        _doubt(evidence, "milliseconds", catalog)


def _doubt(evidence: str, unit: str, catalog: Videos) -> None:
    others = (
        'If they are milliseconds, set `span_unit` to "milliseconds". If they are seconds, to be '
        'cut at the end, set `span_unit` to "seconds". '
    )
    whole = catalog.config.columns_with(start="", end="")
    catalog.source.doubts.append(
        f'{evidence} If the times count frames from 0, set `span_unit` to "frames". '
        f"{others * (unit != 'frames')}If the videos are cut already, set `columns` to '{whole}'."
    )


def _measure(names: list[str], catalog: Videos) -> dict[str, tuple[float, float]]:
    """The seconds (or 0) and the frames a second of each video that can be opened."""
    rate = catalog.config.frame_rate
    found = {name: (count / rate, rate) for name in names if (count := catalog.frame_count(name))}
    files = [name for name in names if name not in found]
    if catalog.config.loader:  # Only loading all of a video would tell its length.
        return dict.fromkeys(names, (0.0, rate))
    for name, result in zip(
        files, catalog.source.probe(_header, files, head_only=True) if files else [], strict=True
    ):
        if not isinstance(result, BadInput):
            found[name] = tuple(result)
    return found


def _header(work: Work, job: Job) -> list[float]:
    # Imported here, so that a process that only plans does not load FFmpeg.
    from tfds_ingest.video_folder.decode import media
    from tfds_ingest.video_folder.decode.opening import open_video
    from tfds_ingest.video_folder.decode.video import Damage

    whole = Work(work.name, args=Clip("file", work.name, Window()))
    with open_video(whole, job, Damage(keep=True)) as video:
        duration, rate = video.duration, job.config.frame_rate
    if folders.suffix(work.name) not in kinds.ANIMATION_EXTENSIONS | kinds.ARRAY_EXTENSIONS:
        with media.opened(os.fspath(job.path(work.name))) as file:
            stream = media.main_stream(file.open())
            rate = stream.average_rate or stream.guessed_rate or rate
    return [duration, float(rate)]
