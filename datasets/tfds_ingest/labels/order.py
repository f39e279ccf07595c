"""Settles where the labels come from, by a fixed order.

After `annotations` and a publisher's layout come the tables that are named as annotations, then
class folders, and then the only table that names the media. Each table is a Reading of its own.
"""

from tfds_ingest.errors import some_of
from tfds_ingest.labels import class_folders, folder_labels, merging
from tfds_ingest.labels.layout import Findings, Folders, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.tables import columns, discovery, rows
from tfds_ingest.labels.tables.discovery import Claim, claim
from tfds_ingest.labels.tables.sheets import set_annotations


def read(media: Media, names: list[str], sidecars: dict[str, str], findings: Findings) -> Reading:
    """Reads the source's own tables (`names`), its sidecars and its folders."""
    folders = class_folders.survey(media, set(sidecars.values()))
    opened = discovery.open_all(media, names, sidecars, folders, findings)
    tables = [rows.read(sheet, media) for sheet in opened]
    if not media.config.annotations:
        tables = _without_rivals(_by_step(tables, folders, media, findings), media, findings)
        used = [table.sheet for table in tables]
        origin = some_of([sheet.name for sheet in used], 3) or "the folders"
        reason = f"the annotations come from {origin}; to use it, name it in `annotations`"
        findings.ignored[reason] += [sheet.name for sheet in opened if sheet not in used]
        folder_labels.doubt_unread(tables, folders, media, findings)
    if not tables:
        return class_folders.read(class_folders.beside_cover(folders, media), media, findings)
    return folder_labels.settle(merging.join(tables, media), folders, media, findings)


def _by_step(
    tables: list[Reading], folders: Folders, media: Media, findings: Findings
) -> list[Reading]:
    """The tables that are named as annotations, and those of any other name that still count."""
    tables = sorted(tables, key=lambda table: claim(table.sheet.name, media))
    named = [table for table in tables if claim(table.sheet.name, media) < Claim.NONE]
    others = tables[len(named) :]
    others = [table for table in others if table.rows] or ([] if named else others)
    if not others:
        return named
    if any(table.sheet.has_labels for table in named):  # Step 3. Others may add groups or a split.
        taken = {key for table in named for row in table.rows for key in (row.name, row.split)}
        return named + [
            table
            for table in others
            if _has_groups(table.sheet, media)
            or not any(row.name in taken or row.split in taken for row in table.rows)
        ]
    if folders.has_classes and not folder_labels.wants_table(media):  # Step 4.
        before = [table.sheet for table in named]
        others = folder_labels.harmless(others, before, folders, media, findings)
        return named + others if all(sheet.glob for sheet in before) else named
    if labelled := [table for table in others if table.sheet.has_labels]:  # Step 5.
        return named + labelled + [table for table in others if _has_groups(table.sheet, media)]
    return named + [table for table in others if not named or columns.possible_labels(table.sheet)]


def _without_rivals(tables: list[Reading], media: Media, findings: Findings) -> list[Reading]:
    """A later table about the same media may add to the first, or repeat it. Else it is a rival."""
    if len(tables) == 1:
        return tables
    kept, rivals = list[Reading](), list[tuple[Row, Row]]()
    first: dict[str, Row] = {}
    for table in tables:
        sheet = table.sheet
        pairs = [(first[row.name], row) for row in table.rows if row.name in first]
        # Two splits that share a medium are no rivals: the splitter deals with it as with a copy.
        pairs = [(one, other) for one, other in pairs if not _are_two_splits(sheet, one.sheet)]
        earlier = pairs[0][0].sheet if pairs else None
        if not earlier or _adds_to(sheet, earlier, media):
            kept.append(table)
            first |= {r.name: r for r in table.rows if sheet.has_labels or r.name not in first}
        elif earlier.name not in media.lists:  # A list is taken at its word.
            said = {_says(row) for other in kept for row in other.rows}
            rivals += [(a, b) for a, b in pairs if sheet.has_labels and _says(b) not in said]
            rivals += [(a, b) for a, b in pairs if b.has_split and a.split != b.split]
            if claim(sheet.name, media) == claim(earlier.name, media):
                rivals += pairs
    if rivals:
        shown = [f"{row.where} ({row.split}, label {row.label})" for row in rivals[0]]
        findings.doubts.append(
            f"Two tables annotate {rivals[0][0].name}: {' and '.join(shown)}. Name those to use: "
            f"to keep to the first, {set_annotations(table.sheet for table in kept)}."
        )
    return kept


def _adds_to(sheet: Sheet, earlier: Sheet, media: Media) -> bool:
    """Whether one of two tables has the labels or the splits, and the other something else."""
    own, theirs = claim(sheet.name, media), claim(earlier.name, media)
    if earlier.has_labels and _has_groups(sheet, media):
        return True
    if theirs == Claim.NONE:
        return False
    if sheet.has_labels:
        return not earlier.has_labels
    if sheet.glob:
        return True
    if own == theirs:  # Two lists of splits are those of two folds.
        return not (sheet.has_splits and earlier.has_splits)
    return not (earlier.has_labels and earlier.has_splits)


def _has_groups(sheet: Sheet, media: Media) -> bool:
    """Where a ratio divides the source, a table of patients must keep each in one split."""
    return bool(media.config.held_out) and "group" in sheet.roles and not sheet.has_labels


def _are_two_splits(one: Sheet, other: Sheet | None) -> bool:
    return bool(other and one.split and other.split and one.split != other.split)


def _says(row: Row) -> tuple[object, ...]:
    return row.name, row.start, row.end, str(row.label)
