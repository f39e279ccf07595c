"""Turns finished rows into a plan, whose report says what became of every table and file."""

import collections
from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Findings, Layout, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.options import is_annotation
from tfds_ingest.labels.tables import sheets, spans
from tfds_ingest.splitting.candidates import Candidates

_SHOWN_TABLES, _SHOWN_ROWS = 5, 3


def work_item(row: Row, files: tuple[str, ...] | None = None, args: Any = None) -> Work:
    label = row.label if isinstance(row.label, int) else None
    return Work(row.name, row.split, label, files, args, row.fields)


def candidates_of(layout: Layout, rows: Sequence[Row], noun: str) -> Candidates:
    return Candidates(rows, noun, layout.classes, layout.group_column)


def in_turn(work: Sequence[Work]) -> list[Work]:
    """The first of each class, then the second of each, so that a capped build has all classes."""
    seen = collections.Counter[tuple[str, int | None]]()

    def turn(item: Work) -> int:
        seen[item.split, item.label] += 1
        return seen[item.split, item.label]

    return sorted(work, key=turn)


def make_plan(layout: Layout, work: Sequence[Work], **more: Any) -> Plan:
    """`more` has further fields of the plan. This is the last use of the sheets' cells."""
    findings = layout.findings
    unused = {reason: names for reason, names in findings.unused.items() if names}
    ignored = {reason: names for reason, names in findings.ignored.items() if names}
    fields: dict[str, Any] = {
        "classes": layout.classes,
        "features": layout.features,
        "splits": layout.splits,
        "unused": sum(map(len, unused.values())),
        "ignored": sum(map(len, ignored.values())),
        "why_unused": unused,
        "why_ignored": ignored,
        "bad": findings.bad,
        "warnings": findings.warnings,
        "remarks": findings.remarks,
        "bad_in": findings.bad_in,
        "stats": {"layout": layout.name, "classes": len(layout.classes), **findings.stats},
        "preview": _preview(layout),
    }
    for sheet in layout.sheets:  # The splitter keeps the rows, and so the sheets, to the end.
        sheet.columns.clear()
    return Plan(work=work, **fields | more)


def report_sheets(used: Sequence[Sheet], findings: Findings) -> None:
    """Passes on what was noted of the sheets that are used."""
    for sheet in used:
        findings.read.add(sheets.file_of(sheet.name))
        findings.bad += sheet.bad
        findings.doubts += sheet.doubts
        findings.warnings += sheet.warnings
    if used:
        findings.stats["tables"] = len(used)
    if count := sum(spans.BACKWARDS in bad.reason for bad in findings.bad):
        findings.stats["spans_ending_before_start"] = count


def report_other_files(rows: list[Row], layout: str, media: Media, findings: Findings) -> None:
    """Gives each file that is left over one reason, and says which tables were not used."""
    settled = set(findings.read)
    for reason, names in reversed(findings.ignored.items()):  # The last is the most exact.
        names[:] = [name for name in dict.fromkeys(names) if name not in settled]
        settled.update(names)
        if names:
            findings.remarks.append(f"Not used: {some_of(names, 3)} ({reason}).")
        # A sheet of a workbook is no file.
        names[:] = [name for name in names if name in media.source.files]
    left, other = [n for n in media.others if n not in settled], f"it is no {media.noun} or table"
    if left and media.has_time:
        videos = {*media.names, *(row.name for row in rows)}
        frames = {file for name in videos for file in media.files_of(name)}
        left, other = [name for name in left if name not in frames], f"{other}, nor a frame of one"
    for name in left:
        reason = f"it is not among the annotations of {layout}" if is_annotation(name) else other
        findings.ignored[reason].append(name)


def _preview(layout: Layout) -> list[str]:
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
