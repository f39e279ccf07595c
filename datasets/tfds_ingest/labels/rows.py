"""Turns a sheet into rows: finds each cell's medium, and reads its split and its span."""

import collections
import functools
import posixpath
import re
import sys
from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels import columns, spans
from tfds_ingest.labels.layout import Cell, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES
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
    find = _Finder(sheet, media, reaches_out).find
    has_splits, blank = "split" in sheet.roles, "" if sheet.has_labels else None
    given = media.config.split_map() or {}
    roles = ("path", "label", "split", "group", "start", "end", "duration")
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
                row.start, row.end = _span(*times)
        except BadInput as error:
            sheet.bad.append(Bad(row.where, str(error)))
            sheet.spoilt.update(media.like(path) if isinstance(path, str) else ())
            continue
        if path in failed:
            continue
        if group and str(group).lower() not in _NO_GROUP:
            row.group = sys.intern(str(group))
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


class _Finder:
    """Finds the media of one sheet in the way that most of its rows name them.

    Where they give whole paths, an absent file is not replaced by its namesake in another folder.
    """

    def __init__(self, sheet: Sheet, media: Media, reaches_out: bool) -> None:
        self._media = media
        self._reaches_out = reaches_out
        self._folder = posixpath.dirname(sheet.name)
        self._bases = [self._folder, ""] if self._folder and not media.root else [""]
        if sheet.is_list:
            self._bases.reverse()
        cells = columns.sample(sheet.cells("path"))
        inexact = [cell for cell in cells if not self._exact(cell, "/" in cell or bool(media.root))]
        loose = sum(bool(media.like(cell)) for cell in inexact)
        exact = len(cells) - len(inexact)
        self._is_exact = exact >= 9 * loose and (exact > 0 or sheet.is_list)
        self._tries_exact = self._is_exact or exact > 0
        # A split is at home if most of its rows have a medium in a folder of that split.
        balance = collections.Counter[str | None]()
        step = len(sheet.lines) // 1000 + 1
        for path, cell in zip(*(sheet.cells(r)[::step] for r in ("path", "split")), strict=True):
            if isinstance(path, str) and (found := media.like(path)):
                split = SPLIT_NAMES.get(str(cell).lower(), sheet.split)
                balance[split] += 1 if split in map(media.folder_split, found) else -1
        self._at_home = {split for split, lead in balance.items() if split and lead > 0}

    def find(self, cell: str, split: str | None, label: Cell) -> Sequence[str]:
        if self._tries_exact and (found := self._exact(cell, self._is_exact)):
            return (found,)
        if self._is_exact:
            return ()
        fits = self._media.like(cell)
        if split in self._at_home:  # Kaggle numbers train/ and test/ from 1 each.
            fits = [name for name in fits if self._media.folder_split(name) in (split, None)]
        if len(fits) > 1 and self._folder:
            fits = [name for name in fits if name.startswith(f"{self._folder}/")] or fits
        if len(fits) > 1:  # Each class folder may have its own 1.jpg.
            fits = [name for name in fits if name.split("/")[-2:-1] == [label]] or fits
        return fits

    def _exact(self, cell: str, looks_up: bool) -> str | None:
        media = self._media
        for base in self._bases:
            if found := media.at(media.resolve(cell, base)):
                return found
        return media.look_up(media.resolve(cell)) if looks_up and self._reaches_out else None


@functools.lru_cache(256)
def _split(cell: str) -> str:
    split = cell.lower()
    if not is_split_name(split):
        raise BadInput(f"its `split` is {split!r}; use a name such as train, validation or test")
    return SPLIT_NAMES.get(split, split)


def _span(start: Cell, end: Cell, duration: Cell) -> tuple[float, float | None]:
    first, last = spans.seconds(start, "start") or 0.0, spans.seconds(end, "end")
    if last is None and (length := spans.seconds(duration, "duration")) is not None:
        last = round(first + length, 9)
    if last is not None and last <= first:
        raise BadInput(f"its `end` ({last:g}) {BACKWARDS} ({first:g})")
    return first, last
