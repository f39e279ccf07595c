"""Turns a sheet into rows: finds each cell's medium, and reads its split and its span."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels import columns, paths, spans
from tfds_ingest.labels.layout import Cell, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, likeness
from tfds_ingest.labels.options import is_split_name

BACKWARDS = "is not after its `start`"
_NO_GROUP = frozenset({"na", "n/a", "nan", "null", "none", "unknown", "-1"})


def read_all(sheets: Sequence[Sheet], media: Media, **more: Any) -> Reading:
    """The rows of a publisher's sheets, under `columns`. `more` has further parts of a Reading."""
    for sheet in sheets:
        columns.apply_option(sheet, media)
    columns.check_option(sheets, media)
    parts = [read(sheet, media, reaches_out=False) for sheet in sheets]
    rows, absent = [r for p in parts for r in p.rows], [r for p in parts for r in p.absent]
    splits = [*more.pop("splits", ()), *(split for part in parts for split in part.splits)]
    return Reading(rows, sheets, absent, splits=splits, **more)


def read(sheet: Sheet, media: Media, reaches_out: bool) -> Reading:
    """The rows of one sheet. With `reaches_out`, a path may lead beyond the source's listing."""
    rows, absent = [], []
    sheet.bad = list(sheet.bad)
    failed = {bad.source for bad in sheet.bad}
    find = paths.Finder(sheet, media, reaches_out).find
    has_splits, blank = "split" in sheet.roles, "" if sheet.has_labels else None
    given, group_of = media.config.split_map() or {}, functools.cache(_group)
    scales = [spans.per_second(sheet.roles.get(role, ""), media) for role in spans.ROLES]
    roles = ("path", "label", "split", "group", *spans.ROLES)
    for index, (path, label, split, group, *times) in enumerate(
        zip(*map(sheet.cells, roles), strict=True)
    ):
        row = Row(path, "", blank if label is None else label, 0.0, None, sheet, index)
        try:
            if not path or not isinstance(path, str):
                raise BadInput(f"its `{sheet.roles['path']}` is empty, or is no path")
            own_split = (
                given.get(str(split)) or _split(str(split or "")) if has_splits else sheet.split
            )
            if any(times):
                row.start, row.end = _span(times, scales)
        except BadInput as error:
            sheet.bad.append(Bad(row.where, str(error)))
            sheet.spoilt.update(media.like(path) if isinstance(path, str) else ())
            continue
        if path in failed:
            continue
        if group:
            row.group = group_of(str(group))
        found = find(path, own_split, label)
        if len(found) == 1:
            row.name = found[0]
            row.split = own_split or media.folder_split(row.name) or "train"
            rows.append(row)
            continue
        row.split = own_split or "train"
        sheet.bad.append(_not_found(row, found, media))
        sheet.spoilt.update(found)
        # A line of a list that is nothing like a path is a title, and its last word is no class.
        if not sheet.is_list or re.search(r"/|\.\w+$", path) or str(label).isdecimal():
            absent.append(row)
    return Reading(
        rows, [sheet], absent, splits=[sheet.split] if sheet.split and not has_splits else []
    )


def _not_found(row: Row, candidates: Sequence[str], media: Media) -> Bad:
    if candidates:
        reason = f"`{row.name}` fits {some_of(candidates)}; write more of its path, or remove one"
        return Bad(row.where, reason)
    what = "file or frame folder" if media.has_time else "file"
    return Bad(media.resolve(row.name), f"no such {what} (listed at {row.where})")


@functools.lru_cache(256)
def _split(cell: str) -> str:
    split = cell.lower()
    if not is_split_name(split):
        raise BadInput(f"its `split` is {split!r}; use a name such as train, validation or test")
    return SPLIT_NAMES.get(split, split)


def _group(cell: str) -> str | None:
    """`P3` is `p3`, and `3.0` is `3`."""
    return None if cell.lower() in _NO_GROUP else likeness(cell)


def _span(cells: Sequence[Cell], scales: Sequence[int]) -> tuple[float, float | None]:
    times = map(spans.seconds, cells, spans.ROLES)
    start, last, length = (time and time / scale for time, scale in zip(times, scales, strict=True))
    first = start or 0.0
    if last is None and length is not None:
        last = round(first + length, 9)
    if last is not None and last <= first:
        raise BadInput(f"its `end` ({last:g}) {BACKWARDS} ({first:g})")
    return first, last
