"""From a source's media to finished rows: one reader, and then each later step in turn."""

import contextlib
import gc
import re
from collections.abc import Callable, Iterator, Sequence

from tfds_ingest.errors import some_of, stop_for
from tfds_ingest.labels import merging, order, unlabeled, work
from tfds_ingest.labels.layout import Findings, Layout, Publisher, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.tables import discovery
from tfds_ingest.labels.values import classes, meta


def read_layout(media: Media, publishers: Sequence[Publisher]) -> Layout:
    """Doubts are left in `source.doubts`, so that the caller can add its own before it stops."""
    findings = Findings(media.source.doubts)
    tables, sidecars = discovery.candidates(media, findings)
    publisher, files = _publisher(media, publishers, tables)
    if publisher:
        reading, name = publisher.read(media, files, findings), publisher.name
    else:
        reading = order.read(media, tables, sidecars, findings)
        name = "lists" if media.lists else reading.folders.shape if reading.folders else "tables"
    work.report_sheets(reading.sheets, findings)

    rows = reading.rows + unlabeled.unlisted(reading, media, findings, bool(publisher))
    label_type = classes.type_of(reading, media)
    rows, names = classes.assign(rows, reading, label_type, media, findings)
    rows = unlabeled.settle(rows, reading, label_type, media, findings)
    if reading.sheets and not reading.keeps_repeats:
        rows = merging.merge_repeats(rows, label_type, media, findings)
    features = meta.attach(rows, reading, label_type, names, media)

    work.report_other_files(rows, name, media, findings)
    media.forget()
    declared = [sheet.split for sheet in reading.sheets if "split" not in sheet.roles]
    return Layout(
        name=name,
        publisher=publisher,
        rows=rows,
        sheets=reading.sheets,
        label_type=label_type,
        classes=names,
        features=features,
        splits=list(dict.fromkeys(filter(None, [*reading.splits, *declared]))),
        has_splits=_has_splits(rows, reading),
        group_column=_group_column(reading, media, bool(publisher)),
        findings=findings,
    )


def named(pattern: str) -> Callable[[Media, list[str]], list[str]]:
    """Picks a publisher's files by their base names, in any letter case."""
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


def _publisher(
    media: Media, publishers: Sequence[Publisher], tables: list[str]
) -> tuple[Publisher | None, list[str]]:
    """The published dataset that the source is, if any, and its files."""
    if media.lists or media.config.annotations == "":
        return None, []
    found = [(own, files) for own in publishers if (files := own.files(media, tables))]
    if len(found) > 1:
        shown = [f"{publisher.name} ({files[0]})" for publisher, files in found]
        media.source.doubts.append(
            f"{media.source.root} holds several datasets: {some_of(shown)}. Give the folder of "
            f"one, or set `annotations` to '{','.join(found[0][1])}'."
        )
        stop_for(media.source.doubts)
    return found[0] if found else (None, [])


def _has_splits(rows: list[Row], reading: Reading) -> bool:
    """A competition's test, which has no labels, leaves the rest to be divided."""
    return bool(reading.folders and reading.folders.has_splits) or any(
        row.split != "train" and not (row.split == "test" and classes.is_unlabelled(row.label))
        for row in rows
    )


def _group_column(reading: Reading, media: Media, is_published: bool) -> str | None:
    if is_published:
        return media.config.roles().get("group") or None
    return next((s.roles["group"] for s in reading.sheets if "group" in s.roles), None)
