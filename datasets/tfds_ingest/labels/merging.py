"""Makes one example of the rows that are about the same one, in several tables or in one."""

import collections
import dataclasses
from collections.abc import Sequence

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.labels.layout import Cell, Findings, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.tables import sheets


def join(tables: Sequence[Reading], media: Media) -> Reading:
    """The tables with labels give the rows, and the others add their splits and their cells."""
    has_labels = any(table.sheet.has_labels for table in tables)
    leaders = [table for table in tables if table.sheet.has_labels] or tables[:1]
    followers = [t for t in tables if not t.sheet.has_labels] if has_labels else tables[1:]
    rows = [row for table in leaders for row in table.rows]
    if splitters := [row for table in followers if table.sheet.has_splits for row in table.rows]:
        rows = _divide(rows, splitters)
    for table in followers:
        if not table.sheet.has_splits:
            rows += [row for row in _add_cells(rows, table.rows) if row.is_span or not has_labels]
    if any(table.sheet.split == "train" for table in tables) and len(tables) > 1:
        _doubt_additions(rows, media)
    absent = [row for table in tables for row in table.absent]
    return Reading(rows, [table.sheet for table in tables], absent)


def merge_repeats(rows: list[Row], label_type: str, media: Media, findings: Findings) -> list[Row]:
    """Rows that share a medium, a split and a span add their cells, and perhaps their labels."""
    counts = collections.Counter([row.name for row in rows])
    if len(counts) == len(rows):
        return rows
    first: dict[tuple[object, ...], Row] = {}
    kept, clashes = [], []
    for row in rows:
        key = (row.name, row.split, row.start, row.end)
        earlier = first.setdefault(key, row) if counts[row.name] > 1 else row
        if earlier is row:
            kept.append(row)
        elif label_type == "classes" and not set(row.label) <= set(earlier.label):
            earlier.label = tuple(dict.fromkeys(earlier.label + row.label))
            earlier.more = (*earlier.more, row)
        elif label_type != "classes" and str(earlier.label) != str(row.label):
            clashes.append(Bad(row.where, f"{earlier.where} gives {row.name} another label"))
        elif _other_cells(row) == _other_cells(earlier):
            findings.unused["it repeats an earlier line"].append(row.where)
        else:
            earlier.more = (*earlier.more, row)
    if clashes and not media.config.label_type:
        findings.doubts.append(
            f"{len(clashes):,} row(s) give a second label, as at {': '.join(clashes[0])}. To keep "
            'all labels, set `label_type` to "classes". To keep the first and count the others '
            'as bad input, set `label_type` to "class".'
        )
    findings.bad += clashes
    return kept


def _other_cells(row: Row) -> list[Cell]:
    sheet = row.sheet
    return [sheet.columns[name][row.index] for name in sheet.others()] if sheet else []


def _divide(rows: list[Row], splitters: list[Row]) -> list[Row]:
    """Puts rows that have no split into those that other tables give their media."""
    splits: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for row in splitters:
        splits[row.name][row.split] = None
    # Once a table says what train is, a row that none gives a split is not put there.
    is_whole = any(row.split == "train" for row in splitters)
    divided = []
    for row in rows:
        if row.has_split or not (is_whole or row.name in splits):
            divided.append(row)
        else:
            divided += [dataclasses.replace(row, split=split) for split in splits.get(row.name, ())]
    return divided + _add_cells(divided, splitters)


def _add_cells(rows: list[Row], others: list[Row]) -> list[Row]:
    """Has each of the others say more of the rows of its medium. Returns those that fit none."""
    by_name, left = collections.defaultdict(list), []
    for row in rows:
        by_name[row.name].append(row)
    for other in others:
        fits = [
            row for row in by_name[other.name] if row.split == other.split or not other.has_split
        ]
        if other.is_span:
            fits = [row for row in fits if (row.start, row.end) == (other.start, other.end)]
        for row in fits:
            row.more, row.group = (*row.more, other), row.group or other.group
        if not fits:
            left.append(other)
    return left


def _doubt_additions(rows: list[Row], media: Media) -> None:
    """Beside a train.csv, a holdout.csv is more likely held out than meant for training too."""
    added = {row.sheet for row in rows if not row.has_split and not media.folder_split(row.name)}
    for sheet in filter(None, added):
        if not sheet.glob:
            sheet.doubts.append(
                f"{sheet.name} names no split, and another table is that of train. Say which it "
                f"is: set `split_names` to '{sheets.stem(sheet.name)}=validation', or as it "
                "should be."
            )
