"""Settles where the labels come from, by a fixed order.

After `annotations` and a publisher's layout come the tables that are named as annotations, then
class folders, and then the only table that names the media. Each table is a Reading of its own.
"""

from collections.abc import Mapping

from tfds_ingest.errors import some_of, stop_for
from tfds_ingest.labels import (
    class_folders,
    columns,
    discovery,
    folder_labels,
    joining,
    rows,
    sheets,
    sidecars,
)
from tfds_ingest.labels.class_folders import Folders
from tfds_ingest.labels.discovery import Claim
from tfds_ingest.labels.layout import Findings, Reading, Row, Sheet
from tfds_ingest.labels.media import Media


def read(
    media: Media,
    names: list[str],
    beside: Mapping[str, str],
    lists: discovery.Lists,
    findings: Findings,
) -> Reading:
    """Reads the source's own tables, its sidecars (`beside`) and its folders."""
    folders = class_folders.survey(media, set(beside.values()))
    if beside:  # A shard's own table repeats its sidecars, and lists failed downloads too.
        own = {n for n in names if sheets.stem(n).removesuffix("_stats") in folders.parts}
        findings.ignored["it is about one shard, whose sidecars are read"] += sorted(own)
        names = [name for name in names if name not in own]
    opened = discovery.open_all(media, names, lists, folders.has_classes, findings)
    if beside and (sheet := sidecars.read(media, beside, findings)):
        columns.choose(sheet, media, may_guess=not folders.has_classes)
        opened.append(sheet)
    stop_for(findings.doubts if not opened else ())  # Any more would only follow from these.
    columns.check_option(opened, media)
    given = bool(media.config.annotations)
    parts = [rows.read(sheet, media, given or sheet.is_list or media.has_time) for sheet in opened]
    if not given:
        parts = _choose(parts, lists, folders, media, findings)
    if not parts:
        return class_folders.read(folders, media, findings)
    reading = joining.join(parts, media)
    return folder_labels.settle(reading, folders, media, findings, is_chosen=given or bool(lists))


def _choose(
    parts: list[Reading], lists: discovery.Lists, folders: Folders, media: Media, findings: Findings
) -> list[Reading]:
    """The tables to use, the plainest first."""
    claims = {
        sheet: Claim.LIST if sheet.name in lists else discovery.claim(sheet.name, media)
        for sheet in (part.sheet for part in parts)
    }
    parts = sorted(parts, key=lambda part: claims[part.sheet])
    named = [part for part in parts if claims[part.sheet] < Claim.NONE]
    others = [part for part in parts if claims[part.sheet] == Claim.NONE]
    others = [part for part in others if part.rows] or ([] if named else others)
    rivals: list[tuple[Row, Row]] = []
    used = _without_rivals(named, claims, rivals)
    if any(part.sheet.has_labels for part in used):
        taken = {key for part in used for row in part.rows for key in (row.name, row.split)}
        if media.config.held_out:  # A table of patients must keep them in one split.
            used += [p for p in others if "group" in p.sheet.roles and not p.sheet.has_labels]
        others = [p for p in others if not any({r.name, r.split} & taken for r in p.rows)]
    elif folders.has_classes and not folder_labels.wants_table(media):
        is_alone = all(part.sheet.glob for part in used)
        others = folder_labels.harmless(others, folders, media, findings) if is_alone else []
    elif labelled := [part for part in others if part.sheet.has_labels]:
        others = labelled
    elif used:
        others = [part for part in others if columns.possible_labels(part.sheet)]
    used += _without_rivals(others, claims, rivals)
    findings.doubts += [_rivalry(pair, used) for pair in rivals[:1]]
    kept = {part.sheet for part in used}
    origin = some_of([part.sheet.name for part in used], 3) or "the folders"
    reason = f"the annotations come from {origin}; to use it, name it in `annotations`"
    findings.ignored[reason] += [sheet.name for sheet in claims if sheet not in kept]
    return used


def _without_rivals(
    parts: list[Reading], claims: Mapping[Sheet, Claim], rivals: list[tuple[Row, Row]]
) -> list[Reading]:
    """A later table about the same media may add to the first, or repeat it. Else it is a rival."""
    kept: list[Reading] = []
    first: dict[str, Row] = {}
    for part in parts:
        sheet = part.sheet
        pairs = [(first[row.name], row) for row in part.rows if row.name in first] if first else []
        # Two splits that share a medium are no rivals: the splitter deals with it as with a copy.
        pairs = [(one, other) for one, other in pairs if not _are_two_splits(sheet, one.sheet)]
        earlier = pairs[0][0].sheet if pairs else None
        if not earlier or _adds_to(sheet, earlier, claims):
            kept.append(part)
            if len(parts) > 1:
                first |= {r.name: r for r in part.rows if sheet.has_labels or r.name not in first}
        elif claims[earlier] != Claim.LIST:
            said = {_says(row) for other in kept for row in other.rows}
            moved = [(a, b) for a, b in pairs if b.has_split and a.split != b.split]
            relabelled = [(a, b) for a, b in pairs if sheet.has_labels and _says(b) not in said]
            rivals += (relabelled or moved or pairs * (claims[sheet] == claims[earlier]))[:1]
    return kept


def _adds_to(sheet: Sheet, earlier: Sheet, claims: Mapping[Sheet, Claim]) -> bool:
    """Whether one of two tables has the labels or the splits, and the other something else."""
    if claims[earlier] == Claim.NONE or (sheet.has_labels and earlier.has_labels):
        return False
    is_complete = earlier.has_labels and earlier.has_splits and claims[sheet] > claims[earlier]
    are_folds = sheet.has_splits and earlier.has_splits and claims[sheet] == claims[earlier]
    return bool(sheet.glob) or sheet.has_labels or not (is_complete or are_folds)


def _are_two_splits(one: Sheet, other: Sheet | None) -> bool:
    return bool(other and one.split and other.split and one.split != other.split)


def _says(row: Row) -> tuple[object, ...]:
    return row.name, row.start, row.end, str(row.label)


def _rivalry(rows: tuple[Row, Row], used: list[Reading]) -> str:
    shown = [f"{row.where} ({row.split}, label {row.label})" for row in rows]
    return (
        f"Two tables annotate {rows[0].name}: {' and '.join(shown)}. Name those to use: to keep "
        f"to the first, set `annotations` to '{sheets.files(part.sheet for part in used)}'."
    )
