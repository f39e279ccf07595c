"""From a source's media to finished rows: one reader, and then each later step in turn."""

import collections
import contextlib
import gc
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import some_of, stop_for
from tfds_ingest.labels import account, classes, discovery, meta, order, unlabeled
from tfds_ingest.labels.layout import Findings, Layout, Publisher, Reading, Row
from tfds_ingest.labels.media import Media


def named(pattern: str) -> Callable[[Media, list[str]], list[str]]:
    """Picks files by their base names, in any letter case."""
    regex = re.compile(pattern, re.IGNORECASE)
    return lambda media, names: [n for n in names if regex.fullmatch(n.rpartition("/")[2])]


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pauses Python's collector of cycles. Rows have none, and scanning them takes a third more."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_layout(
    media: Media, publishers: Sequence[Publisher], lists: discovery.Lists | None = None
) -> Layout:
    """Doubts are left in `source.doubts`, so that the caller can add its own before it stops."""
    findings = Findings(media.source.doubts)
    tables, sidecars = discovery.candidates(media, findings)
    if lists and media.lists_are_all:
        findings.ignored["`list_files` leaves it out"] += [n for n in tables if n not in lists]
        tables, sidecars = [], {}
    publisher = None if lists else _publisher(media, publishers, tables, findings)
    if publisher:
        name, reading = (
            publisher.name,
            publisher.read(media, publisher.files(media, tables), findings),
        )
    else:
        reading = order.read(media, tables, sidecars, lists or {}, findings)
        name = "lists" if lists else reading.shape or "tables"
    account.take_in(reading, findings)
    rows = reading.rows + unlabeled.unlisted(reading, media, findings, bool(publisher))
    labels = classes.assign(rows, reading, media, findings)
    rows = unlabeled.settle(labels.rows, reading, labels.label_type, media, findings)
    rows = _merge_repeats(rows, labels.label_type, media, findings)
    features = labels.features | meta.attach(rows, reading, labels.label_type, media)
    account.explain_the_rest(rows, name, media, findings)
    media.forget()
    return Layout(
        name=name,
        rows=rows,
        sheets=reading.sheets,
        label_type=labels.label_type,
        classes=labels.classes,
        features=features,
        splits=list(dict.fromkeys(reading.splits)),
        has_splits="<split>" in reading.shape or any(_is_held_out(row) for row in rows),
        has_class_folders=bool(reading.shape and labels.classes),
        group_column=_group_column(reading, media, bool(publisher)),
        findings=findings,
    )


def _publisher(
    media: Media, publishers: Sequence[Publisher], tables: list[str], findings: Findings
) -> Publisher | None:
    if media.config.annotations == "":
        return None
    found = {p: files for p in publishers if (files := p.files(media, tables))}
    if len(found) > 1:
        shown = [f"{publisher.name} ({files[0]})" for publisher, files in found.items()]
        findings.doubts.append(
            f"{media.source.root} holds several datasets: {some_of(shown)}. Give the folder of "
            f"one, or set `annotations` to '{','.join(next(iter(found.values())))}'."
        )
        stop_for(findings.doubts)
    return next(iter(found), None)


def _is_held_out(row: Row) -> bool:
    """A competition's test, which has no labels, leaves the rest to be divided."""
    return row.split != "train" and not (row.split == "test" and classes.is_unlabelled(row.label))


def _group_column(reading: Reading, media: Media, is_published: bool) -> str | None:
    if is_published:
        return media.config.roles().get("group") or None
    return next((s.roles["group"] for s in reading.sheets if "group" in s.roles), None)


def _merge_repeats(rows: list[Row], label_type: str, media: Media, findings: Findings) -> list[Row]:
    """Makes one example of the rows that share a medium, a split and a span."""
    counts = collections.Counter([row.name for row in rows])
    if len(counts) == len(rows):
        return rows
    first: dict[tuple[object, ...], Row] = {}
    copies = collections.Counter[Row]()
    kept, clashes = [], []
    for row in rows:
        key = (row.name, row.split, row.start, row.end)
        earlier = first.setdefault(key, row) if counts[row.name] > 1 else row
        is_new = label_type == "classes" and not set(row.label) <= set(earlier.label)
        if earlier is row:
            kept.append(row)
        elif row.sheet and row.sheet.keeps_repeats:
            copies[earlier] += 1
            row.repeat = copies[earlier]
            kept.append(row)
        elif label_type != "classes" and str(earlier.label) != str(row.label):
            clashes.append(Bad(row.where, f"{earlier.where} gives {row.name} another label"))
        elif _others(row) == _others(earlier) and not is_new:
            findings.unused["it repeats an earlier line"].append(row.where)
        else:
            earlier.more = (*earlier.more, row)
            if is_new:
                earlier.label = tuple(dict.fromkeys(earlier.label + row.label))
    if clashes and not media.config.label_type:
        findings.doubts.append(
            f"{len(clashes):,} row(s) give a second label, as at {': '.join(clashes[0])}. To keep "
            'all labels, set `label_type` to "classes". To keep the first and count the others '
            'as bad input, set `label_type` to "class".'
        )
    findings.bad += clashes
    return kept


def _others(row: Row) -> list[Any]:
    sheet = row.sheet
    return [sheet.columns[name][row.index] for name in sheet.others()] if sheet else []
