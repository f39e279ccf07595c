"""Finds the tables of a source that are about its media, and opens them."""

import collections
import dataclasses
import enum
import posixpath
import re
from collections.abc import Iterator

from tfds_ingest.errors import IngestError, StorageFault, some_of, stop_for
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings, Folders, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, plain, split_folders, split_in, words
from tfds_ingest.labels.options import is_annotation, matches, may_name_classes
from tfds_ingest.labels.tables import columns, paths, sheets, sidecars

_MAX_TABLES = 500
_WORTH_A_PEEK_BYTES = 8 << 20
_TELLING = re.compile(r"metadata|(label|annotation|split|partition)s?|(ground)?truth|gt|targets")
_UNKNOWN_SPLIT = re.compile(r"(eval|evaluation|h[oe]ldout|trainval)(set|data)?")
_RESULTS = re.compile(r"submission|(?<![a-z])pred(s|ict[a-z]*)?(?![a-z])", re.IGNORECASE)


class Claim(enum.IntEnum):
    """How a table's name says that it holds the annotations. The lower goes first."""

    GIVEN = enum.auto()  # By `annotations`, or as a list of videos.
    EXACT = enum.auto()  # train.csv, metadata.jsonl
    PARTIAL = enum.auto()  # train_folds.csv, HAM10000_metadata.csv, train/_classes.csv
    NONE = enum.auto()


def claim(name: str, media: Media) -> Claim:
    stem = sheets.stem(name)
    if media.config.annotations or name in media.lists:
        return Claim.GIVEN
    if stem.lower() in (*SPLIT_NAMES, "metadata") or stem in (media.config.split_map() or ()):
        return Claim.EXACT
    in_split = split_folders(name.split("/")[-2:-1], media.config.split_map())
    is_telling = any(map(_TELLING.fullmatch, words(posixpath.basename(name))))
    is_telling = is_telling or name == sidecars.NAME or bool(_UNKNOWN_SPLIT.fullmatch(plain(stem)))
    return Claim.PARTIAL if is_telling or in_split or split_in(stem) else Claim.NONE


def is_result(name: str) -> bool:
    """Whether a table holds a model's answers, or shows their form."""
    return bool(_RESULTS.search(posixpath.basename(name)))


def candidates(media: Media, findings: Findings) -> tuple[list[str], dict[str, str]]:
    """The files that may be annotation tables, and the sidecars. The others get a reason."""
    names = [name for name in media.others if is_annotation(name)]
    if media.lists_are_all:
        findings.ignored["`list_files` leaves it out"] += names
        return [], {}
    if media.config.annotations is not None:
        chosen = {name: None for glob in media.config.globs() for name in _fitting(glob, media)}
        findings.ignored["`annotations` leaves it out"] += [n for n in names if n not in chosen]
        beside = sidecars.find(media, chosen)
        return [name for name in chosen if name not in beside], beside
    beside = sidecars.find(media, names)
    tables = [name for name in names if name not in beside and text.is_table(name)]
    places = collections.Counter(p for name in tables for p in enumerate(posixpath.split(name)))
    kept = []
    for name in tables:
        stem = text.table_stem(name).removesuffix(".info")  # As yt-dlp names them.
        crowd = max(places[place] for place in enumerate(posixpath.split(name)))
        if is_result(name):
            reason = "a sample submission or a table of predictions gives no labels"
        elif claim(name, media) > Claim.EXACT and stem.lower() != "labels" and media.like(stem):
            reason = f"it is about one {media.noun} only"
        elif len(tables) > _MAX_TABLES and crowd > _MAX_TABLES / 2:
            reason = "it is one of hundreds; to read them, set `annotations`"
        else:
            kept.append(name)
            continue
        findings.ignored[reason].append(name)
    return kept, beside


def open_all(
    media: Media, names: list[str], beside: dict[str, str], folders: Folders, findings: Findings
) -> list[Sheet]:
    """The sheets that name media, with their roles. The sidecars (`beside`) make one of them."""
    found: list[Sheet] = []
    for name in dict.fromkeys([*media.lists, *names]):
        if beside and sheets.stem(name).removesuffix("_stats") in folders.parts:
            # A shard's own table repeats its sidecars, and lists failed downloads too.
            findings.ignored["it is about one shard, whose sidecars are read"].append(name)
            continue
        try:
            found += list(_open(media, name))
        except StorageFault:
            raise
        except IngestError as error:
            if _must_be_read(error, name, media, folders):
                findings.doubts.append(str(error))
            findings.ignored[str(error).rstrip(".")].append(name)
    naming = [sheet for sheet in found if "path" in sheet.roles]
    for sheet in found:
        if "path" not in sheet.roles:
            findings.ignored[f"no column names the {media.noun}s here"].append(sheet.name)
            if _is_missed(sheet, naming, media, folders):
                findings.doubts.append(_names_nothing(sheet, media, naming))
    features, may_guess = set[str](), not folders.has_classes or folders.are_series
    for sheet in sorted(naming, key=lambda sheet: -len(sheet.columns)):  # train.csv, then test.csv.
        columns.choose(sheet, media, may_guess=may_guess, features=features)
        features.update(sheet.others() if sheet.has_labels else ())
    opened: list[Sheet] = []
    for sheet in naming:  # One list may serve two splits.
        splits = () if "split" in sheet.roles else media.lists.get(sheet.name, ())
        copies = [dataclasses.replace(sheet, split=split, bad=[*sheet.bad]) for split in splits]
        opened += copies or [sheet]
    if beside and (own := sidecars.read(media, beside, findings)):
        columns.choose(own, media, may_guess=not folders.has_classes)
        opened.append(own)
    if not opened:
        stop_for(findings.doubts)  # Any more would only follow from these.
    columns.check_option(opened, media)
    return opened


def _fitting(glob: str, media: Media) -> list[str]:
    files, glob = media.source.files, glob.removeprefix(f"{media.source.location}/")
    found = [glob] if glob in files else [name for name in media.others if matches(name, glob)]
    if not found:
        tables = [name for name in media.others if is_annotation(name)]
        raise IngestError(
            f"Option `annotations` has `{glob}`, which fits no file in {media.source.root}. "
            f"Its tables are: {some_of(tables, 10) or 'none'}."
        )
    return [n for n in found if not is_result(n) and text.table_stem(n) != "classes"] or found


def _open(media: Media, name: str) -> Iterator[Sheet]:
    """The sheets of a file. One that names media has its `path` role."""
    is_given = claim(name, media) == Claim.GIVEN
    if not (is_given or media.source.files[name].size):
        yield Sheet(name, {}, [])
        return
    is_large = media.source.files[name].size > _WORTH_A_PEEK_BYTES
    if is_large and not is_given and not sheets.may_name_media(media, name):
        raise sheets.Unrelated(f"its first rows name no {media.noun} here")
    for sheet in sheets.open_sheets(media, name, is_given=is_given):
        sheet.split = _split_of(sheet.name, media)
        if not is_given and _is_class_table(sheet, media):
            sheet.roles.pop("path", None)
        elif not sheet.is_list:
            # The paths of a table of videos may all lead out of the source.
            is_meant = claim(name, media) == Claim.EXACT or "path" in map(plain, sheet.columns)
            reaches_out = is_given or (media.has_time and "/" not in name and is_meant)
            paths.choose_column(sheet, media, reaches_out)
        elif not (is_given or paths.names_media(sheet, "path", media)):
            del sheet.roles["path"]
        if "path" in sheet.roles:
            sheet.is_list = name in media.lists or (sheet.is_list and bool(sheet.split))
        yield sheet


def _must_be_read(error: IngestError, name: str, media: Media, folders: Folders) -> bool:
    """Whether a file that cannot be read might have decided something."""
    if isinstance(error, sheets.Unrelated):
        return claim(name, media) == Claim.GIVEN
    is_garbled = isinstance(error, text.WrongEncoding) and not folders.has_classes
    is_table = not name.lower().endswith((".txt", ".json"))
    return (is_garbled and is_table) or claim(name, media) < Claim.NONE


def _is_missed(sheet: Sheet, naming: list[Sheet], media: Media, folders: Folders) -> bool:
    """Whether a sheet that names no media evidently has the user's labels, or a split's."""
    config, own = media.config, claim(sheet.name, media)
    if config.roles().get("label") == "" or (folders.has_classes and not config.annotations):
        return False
    if own == Claim.GIVEN and sheet.name in media.source.files:  # Not one sheet of a workbook.
        return True
    is_table = not sheet.name.lower().endswith((".txt", ".json"))
    if is_table and own < Claim.NONE and not (sheet.lines or naming):
        return True
    has_header = columns.names_path_and_label(sheet) and not sheet.is_list
    return has_header and not _is_class_table(sheet, media) and (own <= Claim.EXACT or not naming)


def _is_class_table(sheet: Sheet, media: Media) -> bool:
    """Whether it is like a classes.csv whose `0,cat` is not about 0.jpg."""
    is_labels = sheets.stem(sheet.name).lower().endswith("labels") and len(sheet.lines) != 1
    cells = (cell for column in sheet.columns.values() for cell in columns.sample(column))
    return (may_name_classes(sheet.name) and not is_labels) and not any(
        media.like(cell) for cell in cells if not cell.isdecimal()
    )


def _names_nothing(sheet: Sheet, media: Media, opened: list[Sheet]) -> str:
    first = [f"`{column}` ({cells[0]})" for column, cells in sheet.columns.items() if cells]
    if sheet.lines:
        problem = (
            f"No column of {sheet.name} names {media.noun}s in {media.source.root}, which has such "
            f"as {some_of(media.names[:2]) or 'none'}. Its columns are {some_of(first, 10)}."
        )
    elif sheet.bad:
        problem = f"No row of {sheet.name} can be read, as at {': '.join(sheet.bad[0])}."
    else:
        problem = (
            f"{sheet.name} has no rows (its columns: {some_of(list(sheet.columns)) or 'none'})."
        )
    if opened:
        return f"{problem} Mend it, or to do without it {sheets.set_annotations(opened)}."
    return f"{problem} Mend it, or to build without labels set `columns` to 'label='."


def _split_of(name: str, media: Media) -> str | None:
    """From the name of the sheet or the table, or else from its folder."""
    given = media.config.split_map() or {}
    stems = [sheets.stem(name), text.table_stem(sheets.file_of(name))]
    folders = posixpath.dirname(name).split("/")
    named = split_folders(folders, media.config.split_map())
    found = [*(given.get(stem) or split_in(stem) for stem in stems), *map(named.get, folders)]
    return next(filter(None, found), None)
