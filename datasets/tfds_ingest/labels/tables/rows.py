"""Turns a sheet into rows: finds each cell's medium, and reads its split and its span."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels.layout import Cell, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, likeness
from tfds_ingest.labels.options import is_split_name
from tfds_ingest.labels.tables import columns, paths, spans

_NO_GROUP = frozenset({"na", "n/a", "nan", "null", "none", "unknown", "-1"})


def read(sheet: Sheet, media: Media, reaches_out: bool = True) -> Reading:
    """The rows of one sheet. With `reaches_out`, a path may lead beyond the source's listing."""
    rows, absent = [], []
    failed = {bad.source for bad in sheet.bad}
    find, span_of = paths.Finder(sheet, media, reaches_out).find, spans.reader(sheet, media)
    has_splits, blank = "split" in sheet.roles, "" if sheet.has_labels else None
    renamed, group_of = media.config.split_map() or {}, functools.cache(_group)
    spanned = zip(*map(sheet.cells, spans.ROLES), strict=True)
    cells = zip(*map(sheet.cells, ("path", "label", "split", "group")), spanned, strict=True)
    for index, (path, label, split, group, times) in enumerate(cells):
        row = Row(path, "", blank if label is None else label, 0.0, None, sheet, index)
        try:
            if not path or not isinstance(path, str):
                raise BadInput(f"its `{sheet.roles['path']}` is empty, or is no path")
            split = _split(split, renamed) if has_splits else sheet.split
            if any(times):
                row.start, row.end = span_of(times)
        except BadInput as error:
            sheet.bad.append(Bad(row.where, str(error)))
            sheet.spoilt.update(media.like(path) if isinstance(path, str) else ())
            continue
        if path in failed:  # Its sidecar is broken.
            continue
        if group:
            row.group = group_of(str(group))
        found = find(path, split, label)
        if len(found) == 1:
            row.name = found[0]
            row.split = split or media.folder_split(row.name) or "train"
            rows.append(row)
            continue
        row.split = split or "train"
        sheet.bad.append(_not_found(row, found, media))
        sheet.spoilt.update(found)
        # A line of a list that is nothing like a path is a title, and its last word is no class.
        if not sheet.is_list or re.search(r"/|\.\w+$", path) or str(label).isdecimal():
            absent.append(row)
    return Reading(rows, [sheet], absent)


def read_all(sheets: Sequence[Sheet], media: Media, **more: Any) -> Reading:
    """The rows of a publisher's sheets, under `columns`. `more` has further parts of a Reading."""
    for sheet in sheets:
        columns.apply_option(sheet, media)
    columns.check_option(sheets, media)
    parts = [read(sheet, media, reaches_out=False) for sheet in sheets]
    rows, absent = [r for p in parts for r in p.rows], [r for p in parts for r in p.absent]
    return Reading(rows, sheets, absent, **more)


def _not_found(row: Row, candidates: Sequence[str], media: Media) -> Bad:
    if candidates:
        reason = f"`{row.name}` fits {some_of(candidates)}; write more of its path, or remove one"
        return Bad(row.where, reason)
    what = "file or frame folder" if media.has_time else "file"
    return Bad(media.resolve(row.name), f"no such {what} (listed at {row.where})")


def _split(cell: Cell, renamed: Mapping[str, str]) -> str:
    split = str(cell or "").lower()
    if known := renamed.get(str(cell)) or SPLIT_NAMES.get(split):
        return known
    if not is_split_name(split):
        raise BadInput(f"its `split` is {split!r}; use a name such as train, validation or test")
    return split


def _group(cell: str) -> str | None:
    """`P3` is `p3`, and `3.0` is `3`."""
    return None if cell.lower() in _NO_GROUP else likeness(cell)
