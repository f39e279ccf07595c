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
    used = _without_rivals(named, claims, findings)
    if any(part.sheet.has_labels for part in used):
        taken = {key for part in used for row in part.rows for key in (row.name, row.split)}
        others = [p for p in others if not any({r.name, r.split} & taken for r in p.rows)]
    elif folders.has_classes and not folder_labels.wants_table(media):
        others = folder_labels.harmless(others, folders, media, findings) if not used else []
    elif labelled := [part for part in others if part.sheet.has_labels]:
        others = labelled
    elif used:
        others = [part for part in others if columns.possible_labels(part.sheet)]
    used += _without_rivals(others, claims, findings)
    kept = {part.sheet for part in used}
    origin = some_of([part.sheet.name for part in used], 3) or "the folders"
    reason = f"the annotations come from {origin}; to use it, name it in `annotations`"
    findings.ignored[reason] += [sheet.name for sheet in claims if sheet not in kept]
    return used


def _without_rivals(
    parts: list[Reading], claims: Mapping[Sheet, Claim], findings: Findings
) -> list[Reading]:
    """Of two tables about the same media, the later may only add to the first, or repeat it."""
    kept: list[Reading] = []
    first: dict[str, Row] = {}
    for part in parts:
        sheet = part.sheet
        pairs = [(row, first[row.name]) for row in part.rows if row.name in first] if first else []
        # Two splits that share a medium are no rivals: the splitter deals with it as with a copy.
        pairs = [(a, b) for a, b in pairs if not _are_two_splits(sheet, b.sheet)]
        if pairs and (earlier := pairs[0][1].sheet):
            is_lesser = claims[sheet] > claims[earlier]
            if (sheet.has_labels and earlier.has_labels) or claims[earlier] == Claim.NONE:
                said = {_says(row) for other in kept for row in other.rows}
                clash = next((a for a, b in pairs if _says(a) not in said or _moves(a, b)), None)
                if (clash or not is_lesser) and claims[earlier] != Claim.LIST:
                    rest = [other.sheet for other in parts if other is not part]
                    findings.doubts.append(_rivalry(clash or pairs[0][0], first, rest))
                continue
            if is_lesser and earlier.has_labels and earlier.has_splits and not sheet.glob:
                continue
        kept.append(part)
        if len(parts) > 1:
            first |= {r.name: r for r in part.rows if sheet.has_labels or r.name not in first}
    return kept


def _are_two_splits(one: Sheet, other: Sheet | None) -> bool:
    return bool(other and one.split and other.split and one.split != other.split)


def _says(row: Row) -> tuple[object, ...]:
    return row.name, row.start, row.end, str(row.label)


def _moves(row: Row, earlier: Row) -> bool:
    return row.has_split and row.split != earlier.split


def _rivalry(row: Row, first: Mapping[str, Row], rest: list[Sheet]) -> str:
    shown = [f"{own.where} ({own.split}, label {own.label})" for own in (first[row.name], row)]
    return (
        f"Two tables annotate {row.name}: {' and '.join(shown)}. Name those to use: to keep to "
        f"the first, set `annotations` to '{sheets.files(rest)}'."
    )
