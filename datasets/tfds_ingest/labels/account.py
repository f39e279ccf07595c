"""Says what became of every file and table, and shows how the first rows were read."""

import collections
import json
from typing import Any

from tfds_ingest.core.dataset.stored import REPORT_FILE
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels import classes, rows
from tfds_ingest.labels.layout import Layout, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.options import LabelledConfig

OTHER_FOLD = "it lists another fold"
_SHOWN_TABLES, _SHOWN_ROWS = 5, 3


def place_unlisted(layout: Layout, media: Media) -> None:
    """Media in no table go to `test` if they lie in a test folder, and are otherwise unused."""
    if not layout.sheets:
        return
    placed = {row.name for row in layout.rows}
    placed.update(bad.source for bad in (*layout.bad, *layout.strays))
    placed.update(*layout.unused.values(), *layout.ignored.values(), layout.read)
    # A list of the test split is whole: adding to it would change what a score means.
    is_closed = any(
        row.split == "test" and row.sheet and (row.sheet.is_list or layout.name != "tables")
        for row in layout.rows
    )
    unlisted = []
    for name in media.names:
        if name not in placed:
            if not is_closed and media.folder_split(name) == "test":
                layout.rows.append(Row(name, "test"))
            else:
                unlisted.append(name)
    if unlisted:
        layout.unused["no usable row of a table names it"] += unlisted
        layout.warnings.append(
            f"{len(unlisted):,} {media.noun}(s) are in no usable row of "
            f"{some_of(list(dict.fromkeys(sheet.name for sheet in layout.sheets)), 3)}, and are "
            f"left out: {some_of(unlisted, 3)}."
        )


def report(layout: Layout, media: Media, config: LabelledConfig, tables: list[str]) -> None:
    """Adds the warnings that need the finished rows, and a reason for each file left over."""
    has_labels = any("label" in sheet.roles for sheet in layout.sheets) or layout.classes
    if config.label_type != "class" and not has_labels and not any(layout.known.values()):
        had = [f"{sheet.name} has {some_of(sheet.others(), 20)}" for sheet in layout.sheets]
        raise IngestError(
            f'`label_type` is "{config.label_type}", but no column is known as the label: '
            f"{some_of(had, 3, '; ') or 'there is no table'}. Name it in `columns`, as `label`."
        )
    _warn_of_tables(layout, tables)
    if layout.sheets:
        layout.stats["tables"] = len(layout.sheets)
    if count := layout.stats.get(rows.BACKWARDS):
        layout.warnings.append(f"{count:,} span(s) do not end after they start.")
    bare = [r.name for r in layout.rows if classes.is_unlabelled(r.label) and r.split != "test"]
    others = list(dict.fromkeys(name for sheet in layout.sheets for name in sheet.others()))
    if bare and others and not has_labels:
        if "label" not in config.roles():
            layout.warnings.append(
                f"No column is known as the label, so there is none. If one of "
                f"{some_of(others, 10)} is it, name it in `columns`, as in 'label={others[0]}'."
            )
    elif bare and (has_labels or layout.sheets) and config.roles().get("label") != "":
        value = "NaN" if layout.label_type == "number" else "-1"
        layout.warnings.append(
            f"{len(bare):,} {media.noun}(s) outside `test` have no label, and get {value}: "
            f"{some_of(bare)}."
        )
    _warn_of_additions(layout, media)
    if layout.sheets and len({row.split for row in layout.rows}) > 1:
        _warn_of_leaks(layout, media)
    taken = {*layout.read}.union(*layout.ignored.values())
    if left := [name for name in media.others if name not in taken]:
        names = {*media.names, *(row.name for row in layout.rows)}
        taken = {file for name in names for file in media.files_of(name)}  # A video's frames.
        reason = f"it is no {media.noun} or table" + ", nor a frame of one" * media.has_time
        layout.ignored[reason] += [name for name in left if name not in taken]


def announce_changes(layout: Layout, media: Media) -> None:
    """Says so if an update reads the source in another way than the dataset's last build did."""
    try:
        old = json.loads(media.source.previous(REPORT_FILE) or b"")
        name, splits = old["stats"]["layout"], old["splits"]
    except (ValueError, KeyError, TypeError):
        return
    if name.startswith("<") and not layout.name.startswith("<"):
        layout.notices.append(
            f"This dataset took its labels and splits from folders, and now takes them from "
            f"{some_of(layout.read, 3)}. To keep to the folders, set `annotations` to ''."
        )
    elif "test" not in splits and any(row.split == "test" for row in layout.rows) and layout.sheets:
        layout.notices.append("This dataset had no test split, and now gets one.")


def _warn_of_tables(layout: Layout, tables: list[str]) -> None:
    read = set(layout.read)
    explained = read.union(*layout.ignored.values())
    layout.ignored[f"it is not among the annotations of {layout.name}"] += [
        name for name in tables if name not in explained
    ]
    for reason, names in layout.ignored.items():
        # The last reason given for a file is the most exact one.
        later = list(layout.ignored)[list(layout.ignored).index(reason) + 1 :]
        settled = read.union(*(layout.ignored[other] for other in later))
        names[:] = [name for name in names if name not in settled]
        if names and reason != OTHER_FOLD and not reason.startswith("it is not at "):
            layout.warnings.append(f"Not used: {some_of(names)} ({reason}).")


def _warn_of_additions(layout: Layout, media: Media) -> None:
    """Beside a train.csv, a dev.csv is more likely held out than meant for training too."""
    loose = {sheet for sheet in layout.sheets if not sheet.split and "split" not in sheet.roles}
    if not loose or not any(sheet.split == "train" for sheet in layout.sheets):
        return
    added = (r for r in layout.rows if r.split == "train" and not media.folder_split(r.name))
    if names := sorted({row.sheet.name for row in added if row.sheet and row.sheet in loose}):
        layout.warnings.append(
            f"{some_of(names, 3)} names no split, so its rows are in train. For another split, put "
            "`val` or `test` in its name, or give it a `split` column."
        )


def _warn_of_leaks(layout: Layout, media: Media) -> None:
    first: dict[str, str] = {}
    splits: dict[str, set[str]] = collections.defaultdict(set)
    for row in layout.rows:
        if (split := first.setdefault(row.name, row.split)) != row.split:
            splits[row.name] |= {split, row.split}
    if leaks := [f"{name} ({', '.join(sorted(own))})" for name, own in splits.items()]:
        layout.warnings.append(
            f"Leakage: {len(leaks):,} {media.noun}(s) are in more than one split: {some_of(leaks)}."
        )


def preview(layout: Layout) -> list[str]:
    """The first tables, with the columns chosen and a few rows as they were resolved."""
    shown: dict[Sheet, list[Row]] = {sheet: [] for sheet in layout.sheets}
    for row in layout.rows:
        if row.sheet in shown and len(shown[row.sheet]) < _SHOWN_ROWS:
            shown[row.sheet].append(row)
    lines = []
    for sheet, own in sorted(shown.items(), key=lambda item: not item[1])[:_SHOWN_TABLES]:
        roles = ", ".join(f"{role}={column}" for role, column in sheet.roles.items())
        lines.append(f"Table {sheet.name} ({len(sheet.lines):,} rows): {roles}")
        lines += [f"  {_describe(row, layout)}" for row in own]
    if "meta" in layout.features:
        lines.append(f"Under meta: {some_of(list(layout.features['meta'].keys()), 20)}")
    return lines


def _describe(row: Row, layout: Layout) -> str:
    label = row.label
    if layout.label_type != "number":
        numbers = label if isinstance(label, tuple) else [label] * (label >= 0)
        label = "; ".join(layout.classes[number] for number in numbers) or "none"
    span = f" {row.start:g}-{row.end:g} s" if row.end is not None else ""
    values = (row.fields or {}).get("meta", {})
    more = "".join(f", {name}={_short(value)}" for name, value in list(values.items())[:4])
    return f"{row.name}{span}: {row.split}, label {label}{more}"


def _short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
