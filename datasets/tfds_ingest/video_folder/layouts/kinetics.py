"""Kinetics: DeepMind's tables, and the folders that CVDF's download scripts leave."""

import collections
import posixpath
import re

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings, Publisher, Reading, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES, class_name, plain, split_folders, split_in
from tfds_ingest.labels.numbers import whole
from tfds_ingest.labels.options import is_annotation
from tfds_ingest.labels.tables import columns, rows, sheets
from tfds_ingest.video_folder.layouts.classic import find, report_copies
from tfds_ingest.video_folder.layouts.videos import Videos

_COLUMNS = ("youtube_id", "time_start", "time_end")
_CLIP = re.compile(r"([\w-]{11})[_,\s]+([0-9]{1,6})[_,\s]+([0-9]{1,6})\b(\.\w+|,[a-z]+.*)?$")
_PACKED_CLIP = re.compile(r"(.*/)?part_[0-9]+/[\w-]{11}_[0-9]{6}_[0-9]{6}\.mp4")
_REPLACEMENTS = "replacement_for_corrupted_k400"  # Its clips win over their namesakes.
_BOTH_HALVES = (
    "CVDF's script leaves the tables in k400/ and the clips in k400_targz/ beside it. "
    "Give the folder that holds both"
)


def refuse_clips_alone(media: Videos) -> None:
    """Stops for CVDF's archives without their tables, which would give no labels."""
    if media.config.annotations is not None or any(map(is_annotation, media.others)):
        return
    if clip := next(filter(_PACKED_CLIP.fullmatch, media.names), None):
        raise IngestError(
            f"{media.source.root} has clips of Kinetics, such as {clip}, but none of its "
            f"tables. {_BOTH_HALVES}: {_parent(media)}. To build without labels, set "
            "`annotations` to ''."
        )


def files(media: Media, names: list[str]) -> list[str]:
    """Its tables, and the plain lists that Kinetics-600 has for train and val."""
    lists = [name for name in names if name.lower().endswith(".txt")]
    lists = [name for name in lists if text.table_stem(name).lower() in SPLIT_NAMES]
    tables = [name for name in names if name.lower().endswith(".csv")]
    found = [name for name in (*tables, *lists) if _has_header(media, name)]
    folders = {posixpath.dirname(name) for name in found}
    for name in lists:
        first = next(iter(_head(media, name)), "")
        is_listing = first.endswith(":") and any(_CLIP.match(own) for _, own in media.lines(name))
        is_beside = posixpath.dirname(name) in folders and _CLIP.search(first)
        if name not in found and (is_listing or is_beside or re.search(f",{_CLIP.pattern}", first)):
            found.append(name)
    return found


def _read(media: Videos, names: list[str], findings: Findings) -> Reading:
    if not media.names:
        raise IngestError(
            f"{media.source.root} has Kinetics' tables ({some_of(names, 3)}), but no video. "
            f"{_BOTH_HALVES}: {_parent(media)}."
        )
    tables, classes = [], set[str]()
    for table in _tables(media, names, classes):
        sheet = _clips(table, media)
        is_absent = not any(map(media.has, sheet.cells("path")))
        # CVDF's script fetches the table of Kinetics-600's held-out clips, but not the clips.
        if "holdout" in sheet.name and names[1:] and is_absent:
            findings.ignored["none of its videos is here"].append(sheet.name)
        else:
            tables.append(sheet)
            classes.update(filter(None, sheet.cells("label")))
    if not media.config.annotations:
        findings.doubts += _several_versions(tables)
    splits = [split for sheet in tables for split in dict.fromkeys(sheet.cells("split"))]
    known = {"": sorted(set(map(class_name, classes)))}
    reading = rows.read_all(tables, media, known=known, splits=splits)
    return report_copies(reading, media, findings)


def _parent(media: Videos) -> str:
    """The folder above `k400` or `k400_targz`, or else just above the source."""
    root = media.source.location
    inside = re.fullmatch(r"(.+)/k[467]00[^/]*(/(annotations|train|val|test)(/[^/]+\.gz)?)?", root)
    return inside[1] if inside else posixpath.dirname(root)


def _head(media: Media, name: str) -> list[str]:
    """The first lines. Text in another encoding is left to the reader of tables, to refuse."""
    try:
        return [line[:999] for _, line in media.lines(name, 50)]
    except text.WrongEncoding:
        return []


def _has_header(media: Media, name: str) -> bool:
    return any(all(plain(word) in plain(line) for word in _COLUMNS) for line in _head(media, name))


def _tables(media: Videos, names: list[str], classes: set[str]) -> list[Sheet]:
    """Of a .csv and a .txt of one name, the longer: CVDF's .csv is incomplete."""
    longest: dict[str, Sheet] = {}
    for name in names:  # The tables come first, and win a tie.
        if _has_header(media, name):
            sheet = sheets.from_table(media, name, sheets.having(*_COLUMNS))
        else:
            sheet = _list(media, name, classes)
        stem = posixpath.splitext(name)[0]
        if stem not in longest or len(sheet.lines) > len(longest[stem].lines):
            longest[stem] = sheet
    return list(longest.values())


def _list(media: Videos, name: str, classes: set[str]) -> Sheet:
    """Reads lines with an id and two times, and adds to `classes` any that are only named.

    CVDF's lists are the output of `ls -R`: `val:` and the names of the classes, and then the clips
    of each under `val/<class>:`. In other lists the class stands before a clip, or is its folder.
    """
    found, bad, heading = [], list[Bad](), None
    for number, line in media.lines(name):
        if line.endswith(":"):
            heading = line[:-1].removeprefix("./")
        elif clip := _CLIP.search(line):
            before = line[: clip.start()].rstrip("/, \t") or heading
            before = before or posixpath.dirname(find(media, _trimmed(*clip.groups()[:3])) or "")
            label = posixpath.basename(before).strip('"')
            row = dict(zip(_COLUMNS, clip.groups(), strict=False))
            found.append((number, row | {"label": None if label.lower() in SPLIT_NAMES else label}))
        elif heading and (heading == "." or split_folders([heading])) and "/" not in heading:
            classes.add(line)
        else:
            reason = "expected a YouTube id with its start and its end"
            bad.append(Bad(f"{name}:{number}", reason))
    return Sheet.of(name, found, bad=bad)


def _trimmed(id: str, start: int | str, end: int | str) -> str:
    return f"{id}_{int(start):06}_{int(end):06}.mp4"


def _clips(table: Sheet, media: Videos) -> Sheet:
    """Finds the file of each row. A clip that CVDF has replaced is never used."""
    headers = [columns.find(table, column) for column in (*_COLUMNS, "label", "split")]
    cells = [table.columns.get(header or "", [None] * len(table.lines)) for header in headers]
    found, bad = [], list(table.bad)
    for number, id, *times, label, split in zip(table.lines, *cells, strict=True):
        split = split_in(split or posixpath.basename(table.name))
        start, end = (whole(time or "") for time in times)
        if not split or start is None or end is None:
            reason = "its times are not whole seconds" if split else "it names no split"
            bad.append(Bad(f"{table.name}:{number}", reason))
            continue
        trimmed = _trimmed(id, start, end)
        path = find(media, trimmed, _REPLACEMENTS)
        row = {"path": path or trimmed, "label": label, "split": split, "youtube_id": id}
        if not path and (path := find(media, f"{id}.mp4", _REPLACEMENTS)):
            row |= {"path": path, "start": str(start), "end": str(end)}
        found.append((number, row))
    sheet = Sheet.of(table.name, found, fields=(), bad=bad)
    sheet.roles |= {"group": "youtube_id"} if found else {}
    return sheet


def _several_versions(tables: list[Sheet]) -> list[str]:
    """Kinetics-400 and -600 share clips and not classes, and their scripts fill one folder."""
    by_split = collections.defaultdict(list)
    for sheet in tables:
        if "holdout" not in sheet.name:
            for split in dict.fromkeys(sheet.cells("split")):
                by_split[split].append(sheet)
    for split, own in by_split.items():
        if len({re.sub(r"(?<![0-9])[0-9]{1,2}(?![0-9])", "", sheet.name) for sheet in own}) > 1:
            beside = posixpath.dirname(own[0].name)
            first = [s for s in tables if posixpath.dirname(s.name) == beside and s not in own[1:]]
            return [
                f"Several tables of Kinetics give {split}: {some_of([s.name for s in own])}. "
                f"For the first, {sheets.set_annotations(first)}."
            ]
    return []


PUBLISHER = Publisher("kinetics", files, _read)
