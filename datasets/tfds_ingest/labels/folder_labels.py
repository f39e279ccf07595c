"""Settles between class folders and tables, where a source has both."""

import collections
import functools
import re
from collections.abc import Iterable, Sequence

from tfds_ingest.errors import some_of
from tfds_ingest.labels import class_folders
from tfds_ingest.labels.layout import Cell, Findings, Folders, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import composed, is_filler, likeness, plain, split_folders, words
from tfds_ingest.labels.tables import columns, sheets

# The labelled rows, by their class folder and the `likeness` of their label.
_Pairs = dict[tuple[str | None, str], list[Row]]

_PLACE = re.compile(r".*(dir|directory|folder|shard|part|batch)(name|id)?")
_CODE = re.compile(r"[0-9a-f\W_]{2,}")  # A range of ids, or the start of a hash.
_OF_LABELS = frozenset({"label", "labels", "truth", "groundtruth", "gt", "targets"})
_WHOLE_DATASET = re.compile(r"(all|full)?(data(set)?|index|manifest|samples|examples)?")


def wants_table(media: Media) -> bool:
    """Whether the options ask for something that folders cannot give."""
    config = media.config
    roles = {role for role, column in config.roles().items() if column}
    return bool(roles - {"group"}) or config.label_type in ("classes", "number")


def harmless(
    tables: list[Reading], named: list[Sheet], folders: Folders, media: Media, findings: Findings
) -> list[Reading]:
    """Class folders go before tables of any other name, which can only add columns and splits.

    Returns those that do. `named` has the tables of the step before, none of which has labels.
    """
    if any(_says_where(table, folders) for table in tables):
        return tables
    for table in tables:
        if evidence := _loss(table, folders, media):
            findings.doubts.append(_either(evidence, [*named, table.sheet], named))
            return []
    names = [name for table in tables for name in {row.name for row in table.rows}]
    rows = [row for table in tables for row in table.rows]
    is_unclear = len(set(names)) < len(names) or any(t.sheet.doubts or not t.rows for t in tables)
    if is_unclear or _clashes(_pairs(rows, folders), folders):
        return []
    for row in rows:
        row.label = None
    return tables


def doubt_unread(tables: list[Reading], folders: Folders, media: Media, findings: Findings) -> None:
    """A labels.csv may contradict the class folders in a column that is not known as the label."""
    used = [table.sheet for table in tables]
    if not folders.has_classes or "label" in media.config.roles():
        return
    classes = set(map(likeness, folders.classes))
    for table in () if any(sheet.has_labels for sheet in used) else tables:
        sheet = table.sheet
        if _OF_LABELS.isdisjoint(words(sheets.stem(sheet.name))) or _says_where(table, folders):
            continue
        names = columns.possible_labels(sheet)
        readings = {name: sheet.columns[name] for name in names}
        binary = [n for n in names if likeness(n) in classes and columns.is_binary(sheet, n)]
        if len(binary) == len(classes):
            marks = ["+".join(own or ()) for own in columns.marked(sheet, binary)]
            names, readings = binary, {"+".join(binary): marks}
        clashes = (_clashes(_pairs(table.rows, folders, own), folders) for own in readings.values())
        if (label := next(iter(readings), None)) and all(clashes):
            findings.doubts.append(
                f"{sheet.name} has {columns.shown(sheet, names)}, which the class folders "
                f"({some_of(folders.classes, 3)}) do not agree with. If `{label}` is the "
                f"label, {media.config.set_columns(label=label)}. To take the folders, "
                f"{sheets.set_annotations(other for other in used if other is not sheet)}."
            )


def settle(reading: Reading, folders: Folders, media: Media, findings: Findings) -> Reading:
    """Class folders give the labels if the tables give none, or the same ones."""
    if "label" in (roles := media.config.roles()):
        return reading
    if not folders.has_classes:
        is_bare = not any(sheet.has_labels or sheet.others() for sheet in reading.sheets)
        return _by_listed_folders(reading, folders) if is_bare else reading
    pairs = _pairs(reading.rows, folders)
    is_chosen = bool(media.config.annotations or media.lists)
    if _says_where(reading, folders) or (pairs and (is_chosen or wants_table(media))):
        return reading
    if not reading.rows and any(sheet.has_labels for sheet in reading.sheets):
        return reading  # None of its rows can be used, and the report says why.
    if _differences(pairs, folders):
        if (clashes := _clashes(pairs, folders)) and _are_classes(pairs, folders):
            findings.doubts.append(_either(_contradiction(clashes, folders), reading.sheets, []))
            findings.unused["its label is in doubt"] += media.names
        return reading
    spelled = {likeness(name): name for name in folders.classes}
    only_adds = not is_chosen and not roles.keys() & {"split", "start", "end"}
    for row in reading.rows:
        place = folders.place(row.name)
        row.label = (place and place.label) or spelled.get(likeness(str(row.label or "")))
        only_adds = only_adds and not row.is_span and (not place or place.split == row.split)
    if not only_adds:  # The tables give the splits or the spans, and so say which media count.
        return reading._replace(folders=folders)
    # What such a table lacks or gets wrong costs the dataset no example.
    for sheet in reading.sheets:
        if lost := [": ".join(bad) for bad in sheet.bad]:
            findings.warnings.append(f"{len(lost):,} row(s) were passed over: {some_of(lost, 2)}.")
            sheet.bad = []
    placed = [row for row in reading.rows if row.label or folders.place(row.name)]
    return class_folders.read(folders, media, findings, placed)._replace(sheets=reading.sheets)


def _pairs(rows: Iterable[Row], folders: Folders, column: Sequence[Cell] = ()) -> _Pairs:
    """The cells of a `column` take the place of the labels."""
    pairs, key = collections.defaultdict(list), functools.cache(likeness)
    for row in rows:
        if label := column[row.index] if column else row.label:
            pairs[folders.label(row.name), key(str(label))].append(row)
    return pairs


def _differences(pairs: _Pairs, folders: Folders) -> list[Row]:
    """The rows whose label is not their folder's. Those in a flat `val/` may have any class."""
    classes = set(map(likeness, folders.classes))
    return [
        row
        for (folder, label), rows in pairs.items()
        if (label != likeness(folder) if folder else label not in classes)
        for row in rows
    ]


def _clashes(pairs: _Pairs, folders: Folders) -> list[Row]:
    """It is none if each folder has one label of its own, as `0` for cat/ and `1` for dog/."""
    classes = set(map(likeness, folders.classes))
    is_moved = any(label in classes and label != likeness(own or "") for own, label in pairs)
    inside = [(folder, label) for folder, label in pairs if folder]
    is_renamed = 1 < len(inside) == len(dict(inside)) == len({label for _, label in inside})
    return [] if is_renamed and not is_moved else _differences(pairs, folders)


def _names_a_folder(pairs: _Pairs, folders: Folders) -> bool:
    return not {label for _, label in pairs}.isdisjoint(map(likeness, folders.classes))


def _loss(table: Reading, folders: Folders, media: Media) -> str | None:
    """Why a table is not to be passed over: it has spans, or seems to describe the dataset.

    So it seems if it labels most media and gives their splits. If its classes are its own, it is
    enough that it is a `data.csv`, or that the folders are a series, and so may only be places.
    """
    if span := next((row for row in table.rows if row.is_span), None):
        return f"The class folders give whole videos, but {span.where} gives a span of {span.name}."
    pairs, stem = _pairs(table.rows, folders), sheets.stem(table.sheet.name)
    labels_most = 2 * sum(map(len, pairs.values())) > len(media.names)
    if not (labels_most and (clashes := _clashes(pairs, folders))):
        return None
    has_splits = "split" in table.sheet.roles and not folders.has_splits
    is_main = folders.are_series or is_filler(stem) or _WHOLE_DATASET.fullmatch(plain(stem))
    if has_splits or (is_main and not _names_a_folder(pairs, folders)):
        return _contradiction(clashes, folders)
    return None


def _are_classes(pairs: _Pairs, folders: Folders) -> bool:
    """They are not if all that is labelled lies in one, as in `images/` beside `unlabeled/`."""
    own = {folder for folder, _ in pairs}
    if not folders.has_splits:
        own -= split_folders(folders.classes).keys()
    return len(own) > 1 or own == {None} or _names_a_folder(pairs, folders)


def _contradiction(clashes: list[Row], folders: Folders) -> str:
    row = clashes[0]
    return (
        f"{row.where} labels {row.name} `{row.label}`, but the class folders are "
        f"{some_of(folders.classes, 3)}; {len(clashes):,} row(s) disagree with them."
    )


def _either(evidence: str, with_table: Sequence[Sheet], without: Sequence[Sheet]) -> str:
    return (
        f"{evidence} To take only the table's rows, {sheets.set_annotations(with_table)}. "
        f"To take the folders, {sheets.set_annotations(without)}."
    )


def _says_where(reading: Reading, folders: Folders) -> bool:
    """Whether a column such as WebVid's page_dir shows that the folders are only storage.

    In a table without labels, a column `folder` that holds words only repeats the classes.
    """
    if not reading.rows or not (sheet := (row := reading.rows[0]).sheet):
        return False
    if not (sheet.has_labels or folders.are_series or all(map(_CODE.fullmatch, folders.classes))):
        return False
    group = sheet.roles.get("group") if sheet.has_labels else None
    return any(
        cells[row.index] in row.name.split("/")[:-1]
        for name, cells in sheet.columns.items()
        if name == group or _PLACE.fullmatch(plain(name))
    )


def _by_listed_folders(reading: Reading, folders: Folders) -> Reading:
    """A bare path such as Food-101's `apple_pie/1005649` has its class in it."""

    def listed(row: Row) -> str | None:
        path = row.sheet.cells("path")[row.index] if row.sheet else ""
        folder, *rest = path.replace("\\", "/").split("/")
        is_other = folder in (".", "..") or folder in folders.parts or split_folders([folder])
        return composed(folder) if len(rest) == 1 and not is_other else None

    labels = list(map(listed, reading.rows))
    if len(names := sorted(filter(None, set(labels)))) < 2:
        return reading
    for row, label in zip(reading.rows, labels, strict=True):
        row.label = label
    return reading._replace(known={"": names})
