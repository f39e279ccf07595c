"""Settles where the labels come from, by a fixed order, and joins tables that complete each other.

After `annotations` and a publisher's layout come the tables that are named as annotations, then
class folders, and then the only table that names the media. Each table is a Reading of its own.
"""

import collections
import dataclasses
import re
import unicodedata
from collections.abc import Mapping, Sequence

from tfds_ingest.errors import some_of, stop_for
from tfds_ingest.labels import class_folders, columns, discovery, rows, sheets, sidecars
from tfds_ingest.labels.class_folders import Folders
from tfds_ingest.labels.discovery import Claim
from tfds_ingest.labels.layout import Findings, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import likeness, plain, split_folders

_PLACE = re.compile(r".*(dir|directory|folder|shard|part|batch)(name|id)?")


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
    reading = _join(parts, media, findings)
    return _with_folders(reading, folders, media, findings, is_chosen=given or bool(lists))


def _choose(
    parts: list[Reading], lists: discovery.Lists, folders: Folders, media: Media, findings: Findings
) -> list[Reading]:
    """The tables to use, the plainest first."""
    claims = {
        sheet: Claim.LIST if sheet.name in lists else discovery.claim(sheet.name, media)
        for sheet in map(_sheet, parts)
    }
    parts = sorted(parts, key=lambda part: claims[_sheet(part)])
    named = [part for part in parts if claims[_sheet(part)] < Claim.NONE]
    others = [part for part in parts if claims[_sheet(part)] == Claim.NONE]
    others = [part for part in others if part.rows] or ([] if named else others)
    used = _without_rivals(named, claims, findings)
    if any(_sheet(part).has_labels for part in used):
        taken = {key for part in used for row in part.rows for key in (row.name, row.split)}
        others = [p for p in others if not any({r.name, r.split} & taken for r in p.rows)]
    elif folders.has_classes and not _wants_table(media):
        others = _beside_folders(others, folders, media, findings) if not used else []
    elif labelled := [part for part in others if _sheet(part).has_labels]:
        others = labelled
    elif used:
        others = [part for part in others if columns.possible_labels(_sheet(part))]
    used += _without_rivals(others, claims, findings)
    kept = set(map(_sheet, used))
    origin = some_of([sheet.name for sheet in map(_sheet, used)], 3) or "the folders"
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
        sheet = _sheet(part)
        pairs = [(row, first[row.name]) for row in part.rows if row.name in first] if first else []
        # Two splits that share a medium are no rivals: the splitter deals with it as with a copy.
        pairs = [(a, b) for a, b in pairs if not _are_two_splits(sheet, b.sheet)]
        if pairs and (earlier := pairs[0][1].sheet):
            is_lesser = claims[sheet] > claims[earlier]
            if (sheet.has_labels and earlier.has_labels) or claims[earlier] == Claim.NONE:
                said = {_says(row) for other in kept for row in other.rows}
                clash = next((a for a, b in pairs if _says(a) not in said or _moves(a, b)), None)
                if (clash or not is_lesser) and claims[earlier] != Claim.LIST:
                    rest = [_sheet(other) for other in parts if other is not part]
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
    return bool(row.sheet and row.sheet.has_splits) and row.split != earlier.split


def _rivalry(row: Row, first: Mapping[str, Row], rest: list[Sheet]) -> str:
    shown = [f"{own.where} ({own.split}, label {own.label})" for own in (first[row.name], row)]
    return (
        f"Two tables annotate {row.name}: {' and '.join(shown)}. Name those to use: to keep to "
        f"the first, set `annotations` to '{sheets.files(rest)}'."
    )


def _beside_folders(
    parts: list[Reading], folders: Folders, media: Media, findings: Findings
) -> list[Reading]:
    """Class folders go before tables of any other name, which can only add columns and splits."""
    if any(_says_where(part) for part in parts):
        return parts
    for part in parts:
        if span := next((row for row in part.rows if row.is_span), None):
            findings.doubts.append(
                f"The class folders would give whole videos, but {span.where} gives a span of "
                f"{span.name}. For the spans, set `annotations` to '{sheets.files(part.sheets)}'. "
                "For whole videos, set `annotations` to ''."
            )
            return []
    named = [name for part in parts for name in {row.name for row in part.rows}]
    if len(set(named)) < len(named) or any(_sheet(part).doubts or not part.rows for part in parts):
        return []
    labelled = [row for part in parts for row in part.rows if row.label]
    if _differences(labelled, folders) and not _only_renames(labelled, folders):
        return []
    for row in labelled:
        row.label = None
    return parts


def _join(parts: list[Reading], media: Media, findings: Findings) -> Reading:
    """Tables without labels give their splits and their columns to the rows of the others."""
    leaders = [part for part in parts if _sheet(part).has_labels] or parts[:1]
    joined = [row for part in leaders for row in part.rows]
    has_labels, divided = _sheet(leaders[0]).has_labels, set[Row]()
    by_name = collections.defaultdict(list)
    for row in joined if len(leaders) < len(parts) else ():
        by_name[row.name].append(row)
    # Those with splits come first, so that the columns of the others reach the rows they make.
    followers = [part for part in parts if not any(part is leader for leader in leaders)]
    for part in sorted(followers, key=lambda part: not _sheet(part).has_splits):
        has_splits = _sheet(part).has_splits
        for row in part.rows:
            own = by_name[row.name]
            fits = [r for r in own if not row.is_span or (r.start, r.end) == (row.start, row.end)]
            free = [r for r in fits if r.sheet and not r.sheet.has_splits and not r.more]
            same = [r for r in fits if not has_splits or (r.split == row.split and r not in free)]
            for leader in same:
                leader.more = (*leader.more, row)
                leader.group = leader.group or row.group
            if not same:
                made = [_in_split(leader, row) for leader in free]
                divided.update(free)
                if made := made or ([row] if has_splits or row.is_span or not has_labels else []):
                    joined += made
                    own += made
    # Once a table says what train is, a row that none gives a split is not put there.
    is_whole = any(
        row.split == "train" for p in followers if _sheet(p).has_splits for row in p.rows
    )
    if divided:
        joined = [row for row in joined if row not in divided and (not is_whole or _has_split(row))]
    used = list(map(_sheet, parts))
    if any(sheet.split == "train" for sheet in used):
        _doubt_additions([part for part in parts if not _sheet(part).has_splits], joined, media)
    absent = [row for part in parts for row in part.absent]
    return Reading(joined, used, absent, splits=[s for part in parts for s in part.splits])


def _in_split(leader: Row, row: Row) -> Row:
    return dataclasses.replace(leader, split=row.split, group=leader.group or row.group, more=[row])


def _has_split(row: Row) -> bool:
    return any(own.sheet and own.sheet.has_splits for own in (row, *row.more))


def _doubt_additions(parts: list[Reading], joined: list[Row], media: Media) -> None:
    """Beside a train.csv, a holdout.csv is more likely held out than meant for training too."""
    loose = {_sheet(part) for part in parts if not _sheet(part).glob}
    added = (row for row in joined if row.sheet in loose and not _has_split(row))
    for sheet in {row.sheet: None for row in added if not media.folder_split(row.name)}:
        if sheet:
            sheet.doubts.append(
                f"{sheet.name} names no split, and another table is that of train. Say which it "
                f"is: set `split_names` to '{sheets.stem(sheet.name)}=validation', or "
                "as it should be."
            )


def _with_folders(
    reading: Reading, folders: Folders, media: Media, findings: Findings, is_chosen: bool
) -> Reading:
    """Class folders give the labels if the tables give none, or the same ones."""
    config, labelled = media.config, [row for row in reading.rows if row.label]
    if not folders.has_classes:
        is_bare = not any(sheet.has_labels or sheet.others() for sheet in reading.sheets)
        return _by_listed_folders(reading) if is_bare and "label" not in config.roles() else reading
    _keep_in_train(reading, folders)
    if "label" in config.roles() or _says_where(reading):
        return reading
    if labelled and (is_chosen or _wants_table(media)):
        return reading
    if not reading.rows and any(sheet.has_labels for sheet in reading.sheets):
        return reading  # None of its rows can be used, and the report says why.
    if clashes := _differences(labelled, folders):
        if not _only_renames(labelled, folders) and _are_classes(labelled, folders):
            findings.doubts.append(_contradiction(clashes, reading, folders))
            findings.unused["its label is in doubt"] += media.names
        return reading
    spelled = {likeness(name): name for name in folders.classes}
    is_same = not is_chosen and not config.roles().keys() & {"split", "start", "end"}
    for row in reading.rows:
        place = folders.place(row.name)
        row.label = (place and place.label) or spelled.get(likeness(str(row.label or "")))
        is_same = is_same and not row.is_span and (not place or place.split == row.split)
    if not is_same:  # The tables give the splits or the spans, and so say which media count.
        return reading._replace(known={"": folders.classes}, shape=folders.shape)
    # What such a table lacks or gets wrong costs the dataset no example.
    for sheet in reading.sheets:
        if sheet.bad:
            lost = [f"{bad.source}: {bad.reason}" for bad in sheet.bad]
            findings.warnings.append(f"{len(lost):,} row(s) were passed over: {some_of(lost, 2)}.")
            sheet.bad = []
    placed = [row for row in reading.rows if row.label or folders.place(row.name)]
    return class_folders.read(folders, media, findings, placed)._replace(sheets=reading.sheets)


def _wants_table(media: Media) -> bool:
    """Whether the options ask for something that folders cannot give."""
    config = media.config
    roles = {role for role, column in config.roles().items() if column}
    return bool(roles - {"group"}) or config.label_type in ("classes", "number")


def _differences(labelled: Sequence[Row], folders: Folders) -> list[Row]:
    """The rows whose label is not their folder's. Those in a flat `val/` may have any class."""
    keys = {name: likeness(name) for name in (*folders.classes, *{str(r.label) for r in labelled})}
    classes = {keys[name] for name in folders.classes}

    def differs(row: Row) -> bool:
        place, key = folders.place(row.name), keys[str(row.label)]
        return key != keys[place.label] if place and place.label else key not in classes

    return list(filter(differs, labelled))


def _only_renames(labelled: Sequence[Row], folders: Folders) -> bool:
    """Whether each folder has one label of its own, as `0` for cat/ and `1` for dog/."""
    pairs = {(_folder(row, folders), likeness(str(row.label))) for row in labelled}
    classes = set(map(likeness, folders.classes))
    if any(label in classes and label != likeness(own or "") for own, label in pairs):
        return False
    pairs = {(own, label) for own, label in pairs if own}
    return 1 < len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


def _are_classes(labelled: Sequence[Row], folders: Folders) -> bool:
    """They are not if all that is labelled lies in one, as in `images/` beside `unlabeled/`."""
    labels = {likeness(str(row.label)) for row in labelled}
    own = {_folder(row, folders) for row in labelled}
    if not folders.has_splits:
        own -= split_folders(folders.classes).keys()
    return len(own) > 1 or own == {None} or not labels.isdisjoint(map(likeness, folders.classes))


def _contradiction(clashes: list[Row], reading: Reading, folders: Folders) -> str:
    row = clashes[0]
    return (
        f"{row.where} labels {row.name} `{row.label}`, but the class folders are "
        f"{some_of(folders.classes, 3)}; {len(clashes):,} row(s) disagree with them. To take the "
        f"labels from the table, set `annotations` to '{sheets.files(reading.sheets)}'. To take "
        "them from the folders, set `annotations` to ''."
    )


def _keep_in_train(reading: Reading, folders: Folders) -> None:
    """A class with a split's name, as `valid` is beside `invalid`, is no split."""
    if not folders.has_splits and len(split_folders(folders.classes)) == 1:
        loose = [row for row in reading.rows if not _has_split(row)]
        pairs = {(_folder(row, folders), str(row.label)) for row in loose}
        for row in loose if len(pairs) == len(dict(pairs)) else ():
            row.split = "train"


def _says_where(reading: Reading) -> bool:
    """Whether a column such as WebVid's page_dir shows that the folders are only storage."""
    if not reading.rows or not (sheet := (row := reading.rows[0]).sheet):
        return False
    group = sheet.roles.get("group") if sheet.has_labels else None
    return any(
        cells[row.index] in row.name.split("/")[:-1]
        for name, cells in sheet.columns.items()
        if name == group or _PLACE.fullmatch(plain(name))
    )


def _by_listed_folders(reading: Reading) -> Reading:
    """A bare path such as Food-101's `apple_pie/1005649` has its class in it."""

    def listed(row: Row) -> str | None:
        path = row.sheet.cells("path")[row.index] if row.sheet else ""
        folder, *rest = path.replace("\\", "/").split("/")
        is_class = len(rest) == 1 and folder != "." and not split_folders([folder])
        return unicodedata.normalize("NFC", folder) if is_class else None

    labels = list(map(listed, reading.rows))
    if len(names := sorted(filter(None, set(labels)))) < 2:
        return reading
    for row, label in zip(reading.rows, labels, strict=True):
        row.label = label
    return reading._replace(known={"": names})


def _folder(row: Row, folders: Folders) -> str | None:
    return place.label if (place := folders.place(row.name)) else None


def _sheet(part: Reading) -> Sheet:
    return part.sheets[0]
