"""Settles between class folders and tables, where a source has both."""

import re
import unicodedata
from collections.abc import Sequence

from tfds_ingest.errors import some_of
from tfds_ingest.labels import class_folders, sheets
from tfds_ingest.labels.class_folders import Folders
from tfds_ingest.labels.layout import Findings, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import likeness, plain, split_folders

_PLACE = re.compile(r".*(dir|directory|folder|shard|part|batch)(name|id)?")


def harmless(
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
    if len(set(named)) < len(named) or any(part.sheet.doubts or not part.rows for part in parts):
        return []
    labelled = [row for part in parts for row in part.rows if row.label]
    if _differences(labelled, folders) and not _only_renames(labelled, folders):
        if 2 * len(labelled) > len(media.names) and _are_batches(labelled, folders):
            reading = Reading(labelled, [part.sheet for part in parts])
            findings.doubts.append(_contradiction(labelled, reading, folders))
        return []
    for row in labelled:
        row.label = None
    return parts


def settle(
    reading: Reading, folders: Folders, media: Media, findings: Findings, is_chosen: bool
) -> Reading:
    """Class folders give the labels if the tables give none, or the same ones."""
    config, labelled = media.config, [row for row in reading.rows if row.label]
    if not folders.has_classes:
        is_bare = not any(sheet.has_labels or sheet.others() for sheet in reading.sheets)
        return _by_listed_folders(reading) if is_bare and "label" not in config.roles() else reading
    if "label" in config.roles() or _says_where(reading):
        return reading
    if labelled and (is_chosen or wants_table(media)):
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


def wants_table(media: Media) -> bool:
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


def _are_batches(labelled: Sequence[Row], folders: Folders) -> bool:
    """Whether the folders may only be such as `day1` and `day2`, of which no label speaks."""
    stem, *others = {re.sub("[0-9]+", "", name).casefold() for name in folders.classes}
    labels = {likeness(str(row.label)) for row in labelled}
    is_series = bool(stem) and not others and not re.search("class|label", stem)
    return is_series and labels.isdisjoint(map(likeness, folders.classes))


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
        f"{some_of(folders.classes, 3)}; {len(clashes):,} row(s) disagree with them. To take only "
        f"the table's rows, set `annotations` to '{sheets.files(reading.sheets)}'. To take "
        "the folders, set `annotations` to ''."
    )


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
