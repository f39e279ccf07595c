"""Brings the spans of rows into seconds, and doubts those that do not fit their videos."""

import os

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders
from tfds_ingest.labels.layout import Row, Sheet
from tfds_ingest.labels.names import plain
from tfds_ingest.labels.tables.spans import ROLES
from tfds_ingest.video_folder import kinds
from tfds_ingest.video_folder.clip import Clip, Window
from tfds_ingest.video_folder.layouts.videos import Videos

_SAMPLE = 16  # Videos that are opened, to see how long they are.
_OTHER_UNITS = (
    'If they are milliseconds, set `span_unit` to "milliseconds". If they are seconds, to be cut '
    'at the end, set `span_unit` to "seconds". '
)


def to_seconds(rows: list[Row], media: Videos) -> None:
    """Applies `span_unit` to the rows of the user's own tables. Unset, it checks them."""
    unit, spans = media.config.span_unit, [row for row in rows if row.is_span]
    if not spans or unit == "seconds":
        return
    names = list(dict.fromkeys(row.name for row in spans))
    if unit:
        measures = _measure(names, media) if unit == "frames" else {}
        for row in spans:  # A video that cannot be measured cannot be encoded either.
            rate = measures[row.name][1] if row.name in measures else 1000
            row.start, row.end = row.start / rate, row.end and row.end / rate
    elif counting := set(filter(_counts_frames, {row.sheet for row in spans})):
        first = next(row for row in spans if row.sheet in counting)
        _doubt(f"{first.where} gives its span by the numbers of frames.", "", media)
    else:
        _check_lengths(spans, names[:: len(names) // _SAMPLE + 1], media)


def _counts_frames(sheet: Sheet | None) -> bool:
    return bool(sheet and any("frame" in plain(sheet.roles.get(role, "")) for role in ROLES))


def _check_lengths(spans: list[Row], sample: list[str], media: Videos) -> None:
    """People round an end up to the next second, so only a span that goes further overruns."""
    measures = _measure(sample, media)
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
        _doubt(evidence, _OTHER_UNITS, media)


def _doubt(evidence: str, other_units: str, media: Videos) -> None:
    media.source.doubts.append(
        f'{evidence} If the times count frames from 0, set `span_unit` to "frames". {other_units}'
        f"If the videos are cut already, {media.config.set_columns(start='', end='')}."
    )


def _measure(names: list[str], media: Videos) -> dict[str, tuple[float, float]]:
    """The seconds (or 0) and the frames a second of each video that can be opened."""
    rate = media.config.frame_rate
    if media.config.loader:  # Only loading all of a video would tell its length.
        return dict.fromkeys(names, (0.0, rate))
    found = {name: (count / rate, rate) for name in names if (count := media.frame_count(name))}
    if files := [name for name in names if name not in found]:
        results = zip(files, media.source.probe(_header, files, head_only=True), strict=True)
        found |= {name: tuple(own) for name, own in results if not isinstance(own, BadInput)}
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
