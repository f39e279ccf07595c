"""Joins tables that complete each other: one has the labels, and others splits or captions."""

import collections
import dataclasses

from tfds_ingest.labels import sheets
from tfds_ingest.labels.layout import Reading, Row
from tfds_ingest.labels.media import Media


def join(parts: list[Reading], media: Media) -> Reading:
    """Makes one Reading of those of single tables."""
    leaders = [part for part in parts if part.sheet.has_labels] or parts[:1]
    followers = [part for part in parts if part.sheet not in {own.sheet for own in leaders}]
    rows = [row for part in leaders for row in part.rows]
    if splitters := [row for part in followers if part.sheet.has_splits for row in part.rows]:
        rows = _divide(rows, splitters)
    for part in followers:
        if not part.sheet.has_splits:
            left = _add_cells(rows, part.rows)
            rows += [row for row in left if row.is_span or not leaders[0].sheet.has_labels]
    if any(part.sheet.split == "train" for part in parts):
        _doubt_additions(rows, media)
    return Reading(
        rows,
        [part.sheet for part in parts],
        [row for part in parts for row in part.absent],
        splits=[split for part in parts for split in part.splits],
    )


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
