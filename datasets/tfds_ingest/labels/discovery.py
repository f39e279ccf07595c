"""Finds the tables of a source that are about its media, and opens them."""

import collections
import dataclasses
import enum
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from tfds_ingest.errors import IngestError, StorageFault, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels import class_names, columns, paths, sheets, sidecars
from tfds_ingest.labels.layout import Findings, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, plain, split_folders, split_in, words
from tfds_ingest.labels.options import is_annotation, matches

Lists = Mapping[str, Sequence[str]]  # Files that are known to be lists, with their splits.

_MAX_TABLES = 500
_WORTH_A_PEEK_BYTES = 8 << 20
_TELLING = re.compile(r"metadata|(label|annotation|split|partition)s?|(ground)?truth|gt|targets")
_UNKNOWN_SPLIT = re.compile(r"(eval|evaluation|h[oe]ldout|trainval)(set|data)?")
_RESULTS = re.compile(r"submission|(?<![a-z])pred(s|ict[a-z]*)?(?![a-z])", re.IGNORECASE)


class Claim(enum.IntEnum):
    """How a table's name says that it holds the annotations. The lower goes first."""

    LIST = enum.auto()
    EXACT = enum.auto()  # train.csv, metadata.jsonl
    PARTIAL = enum.auto()  # train_folds.csv, HAM10000_metadata.csv, train/_classes.csv
    NONE = enum.auto()


def claim(name: str, media: Media) -> Claim:
    stem = sheets.stem(name)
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
        elif claim(name, media) != Claim.EXACT and stem.lower() != "labels" and media.like(stem):
            reason = f"it is about one {media.noun} only"
        elif len(tables) > _MAX_TABLES and crowd > _MAX_TABLES / 2:
            reason = "it is one of hundreds; to read them, set `annotations`"
        else:
            kept.append(name)
            continue
        findings.ignored[reason].append(name)
    return kept, beside


def open_all(
    media: Media, names: Sequence[str], lists: Lists, has_classes: bool, findings: Findings
) -> list[Sheet]:
    """The tables that name media, with their roles. `has_classes` is said of the folders."""
    naming, lost = [], {}
    for name in dict.fromkeys([*lists, *names]):
        is_given = name in lists or bool(media.config.annotations)
        try:
            found = list(_open(media, name, is_given))
        except IngestError as error:
            if isinstance(error, StorageFault):
                raise
            if is_given or _must_be_read(error, name, media, has_classes):
                findings.doubts.append(str(error))
            findings.ignored[str(error).rstrip(".")].append(name)
            continue
        for sheet in found:
            if "path" not in sheet.roles:
                findings.ignored[f"no column names the {media.noun}s here"].append(sheet.name)
                if (is_given and len(found) == 1) or _looks_like_labels(sheet, media):
                    lost[sheet] = is_given or claim(sheet.name, media) == Claim.EXACT
                continue
            sheet.is_list = name in lists or (sheet.is_list and bool(sheet.split))
            naming.append(sheet)
    features: set[str] = set()
    for sheet in sorted(naming, key=lambda sheet: -len(sheet.columns)):  # train.csv, then test.csv.
        columns.choose(sheet, media, may_guess=not has_classes, features=features)
        features.update(sheet.others() if sheet.has_labels else ())
    opened = [
        dataclasses.replace(sheet, split=split)
        for sheet in naming
        for split in lists.get(sheet.name, [sheet.split])[: 1 if "split" in sheet.roles else None]
    ]
    # Rather than build without the labels or the split that the user evidently has.
    if media.config.roles().get("label") != "" and not (has_classes and not media.config.globs()):
        are_lost = [sheet for sheet, is_meant in lost.items() if is_meant or not opened]
        findings.doubts += [_names_nothing(sheet, media, opened) for sheet in are_lost]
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


def _open(media: Media, name: str, is_given: bool) -> Iterator[Sheet]:
    """The sheets of a file. One that names media has its `path` role."""
    is_large = media.source.files[name].size > _WORTH_A_PEEK_BYTES
    if is_large and not is_given and not sheets.may_name_media(media, name):
        raise sheets.Unrelated(f"its first rows name no {media.noun} here")
    for sheet in sheets.open_sheets(media, name, is_given=is_given):
        sheet.split = _split_of(sheet.name, media)
        if not is_given and _is_class_table(sheet, media):
            sheet.roles.pop("path", None)
        elif sheet.is_list:
            if not (is_given or paths.names_media(sheet, "path", media)):
                del sheet.roles["path"]
        else:
            # The paths of a table of videos may all lead out of the source.
            is_meant = claim(name, media) == Claim.EXACT or "path" in map(plain, sheet.columns)
            reaches_out = is_given or (media.has_time and "/" not in name and is_meant)
            paths.choose_column(sheet, media, reaches_out)
        yield sheet


def _must_be_read(error: IngestError, name: str, media: Media, has_classes: bool) -> bool:
    """Whether a file that cannot be read might have decided something."""
    if isinstance(error, sheets.Unrelated):
        return False
    is_table = not name.lower().endswith((".txt", ".json"))
    is_garbled = isinstance(error, text.WrongEncoding) and is_table and not has_classes
    return is_garbled or claim(name, media) < Claim.NONE


def _looks_like_labels(sheet: Sheet, media: Media) -> bool:
    has_header = columns.names_path_and_label(sheet) and not sheet.is_list
    return has_header and not _is_class_table(sheet, media)


def _is_class_table(sheet: Sheet, media: Media) -> bool:
    """Whether it is like a classes.csv whose `0,cat` is not about 0.jpg."""
    is_labels = sheets.stem(sheet.name).lower().endswith("labels") and len(sheet.lines) != 1
    cells = (cell for column in sheet.columns.values() for cell in columns.sample(column))
    return (class_names.may_be(sheet.name) and not is_labels) and not any(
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
        problem = f"{sheet.name} has a header ({some_of(list(sheet.columns))}) and no rows."
    if opened:
        return (
            f"{problem} Mend it, or to do without it set `annotations` to '{sheets.files(opened)}'."
        )
    return f"{problem} Mend it, or to build without labels set `columns` to 'label='."


def _split_of(name: str, media: Media) -> str | None:
    """From the name of the sheet or the table, or else from its folder."""
    given = media.config.split_map() or {}
    stems = [sheets.stem(name), text.table_stem(sheets.file_of(name))]
    folders = posixpath.dirname(name).split("/")
    named = split_folders(folders, media.config.split_map())
    found = [*(given.get(stem) or split_in(stem) for stem in stems), *map(named.get, folders)]
    return next(filter(None, found), None)
