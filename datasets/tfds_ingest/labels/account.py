"""Says what became of every file and table, and shows how the first rows were read."""

from typing import Any

from tfds_ingest.errors import some_of
from tfds_ingest.labels import rows, sheets
from tfds_ingest.labels.layout import Findings, Layout, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.options import is_annotation

_SHOWN_TABLES, _SHOWN_ROWS = 5, 3


def take_in(reading: Reading, findings: Findings) -> None:
    """Reports what was noted of the sheets that are used."""
    for sheet in reading.sheets:
        findings.read.add(sheets.file_of(sheet.name))
        findings.bad += sheet.bad
        findings.doubts += sheet.doubts
        findings.warnings += sheet.warnings
    if reading.sheets:
        findings.stats["tables"] = len(reading.sheets)
    if count := sum(rows.BACKWARDS in bad.reason for bad in findings.bad):
        findings.stats["spans_ending_before_start"] = count


def explain_the_rest(used: list[Row], layout: str, media: Media, findings: Findings) -> None:
    """Gives each file that is left over one reason, and says which tables were not used."""
    settled = set(findings.read)
    for reason, names in reversed(findings.ignored.items()):  # The last is the most exact.
        names[:] = [name for name in dict.fromkeys(names) if name not in settled]
        settled.update(names)
        if names:
            findings.remarks.append(f"Not used: {some_of(names, 3)} ({reason}).")
        # A sheet of a workbook is no file.
        names[:] = [name for name in names if name in media.source.files]
    if left := [name for name in media.others if name not in settled]:
        names = list({*media.names, *(row.name for row in used)})
        frames = {file for name in names for file in media.files_of(name)} if media.has_time else ()
        other = f"it is no {media.noun} or table" + ", nor a frame of one" * media.has_time
        for name in left:
            if name not in frames:
                table = f"it is not among the annotations of {layout}"
                findings.ignored[table if is_annotation(name) else other].append(name)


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
