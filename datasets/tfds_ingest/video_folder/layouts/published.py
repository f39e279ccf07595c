"""Turns the files of published video datasets into sheets."""

import collections
import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings, Publisher, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name, split_in
from tfds_ingest.labels.numbers import whole
from tfds_ingest.labels.planning import named
from tfds_ingest.labels.tables import rows, sheets
from tfds_ingest.labels.values import class_names
from tfds_ingest.video_folder.layouts import classic, kinetics

_SOMETHING = r"(something-something-v2-)?"
_EPIC_TIMES = {"start": "start_timestamp", "end": "stop_timestamp"}
_EPIC_FRAME = re.compile(r".*/frame_[0-9]{10}\.jpg")
_ACTION = re.compile(r"c([0-9]{1,6})\s+([0-9.]+)\s+([0-9.]+)")


class Timing(NamedTuple):
    """What a publisher says of its folders of frames.

    Attributes:
      rate: The frames a second.
      frames: The numbers in the names of a row's first and last frame. They count from 1.
    """

    rate: float | None = None
    frames: tuple[int, int] | None = None


def timing(publisher: Publisher | None, row: Row, frames: tuple[str, ...]) -> Timing:
    """EPIC's first videos, such as P01_11, have 60 frames a second, and P01_101 has 50."""
    if row.sheet and publisher is _CHARADES:
        return Timing(24)
    is_timed = row.sheet and row.sheet.roles.items() >= _EPIC_TIMES.items()
    if not (row.sheet and publisher is _EPIC and is_timed and _EPIC_FRAME.fullmatch(frames[0])):
        return Timing()
    cells = {name: column[row.index] or "" for name, column in row.sheet.columns.items()}
    first, last = whole(cells.get("start_frame", "")), whole(cells.get("stop_frame", ""))
    rate = 50 if re.search(r"_[0-9]{3}$", cells["video_id"]) else 60
    return Timing(rate, None if first is None or last is None else (max(first, 1), last))


def _side_file(media: Media, pattern: str, findings: Findings) -> str | None:
    """A file that goes with the annotations, whichever of them `annotations` chose."""
    found = named(pattern)(media, media.others)[:1]
    findings.read.update(found)
    return next(iter(found), None)


def _table(media: Media, name: str, roles: dict[str, str], *needed: str) -> Sheet:
    """A table whose split is in its name. It may lack the column of any role but `path`."""
    sheet = sheets.from_table(media, name, sheets.having(roles["path"]))
    if lacking := [column for column in (roles["path"], *needed) if column not in sheet.columns]:
        raise IngestError(f"{name} lacks its publisher's column `{lacking[0]}`. Download it again.")
    sheet.roles = {role: column for role, column in roles.items() if column in sheet.columns}
    sheet.split = split_in(text.table_stem(name))
    return sheet


@contextlib.contextmanager
def _document(media: Media, name: str) -> Iterator[Any]:
    from tfds_ingest.formats import tables

    document = tables.read_json(media.load(name), media.config.encoding)
    try:
        yield document
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise IngestError(
            f"{name} is not shaped as its publisher's file is ({error!r}). Download it again."
        ) from error


def _something_files(media: Media, names: list[str]) -> list[str]:
    """The names are common ones, so a `template` in one of the files has to confirm them."""
    files = named(rf"{_SOMETHING}(train|validation|test)\.json")(media, names)
    for name in named(rf"{_SOMETHING}(train|validation)\.json")(media, media.others):
        start = next(text.read_chunks(media.load(name), 4096, media.config.encoding), "")
        if re.search(r'"template"\s*:\s*"[^"]*\[', start):
            return files
    return []


def _something(media: Media, files: list[str], findings: Findings) -> Reading:
    known, tables = {}, []
    if labels := _side_file(media, rf"{_SOMETHING}labels\.json", findings):
        known["class"] = class_names.in_order(class_names.read(media, labels)[0], labels)
    answers = {}
    if name := _side_file(media, rf"{_SOMETHING}test-answers\.csv", findings):
        cells = (line.partition(";") for _, line in media.lines(name))
        answers = {id.strip(): label for id, _, label in cells}
    for name in files:
        sheet = _table(media, name, {"path": "id", "label": "class"})
        if "label" in sheet.columns:
            sheet.columns["caption"] = sheet.columns.pop("label")
        templates = sheet.columns.get("template") or map(answers.get, sheet.columns["id"])
        sheet.columns["class"] = [re.sub(r"[][]", "", template or "") for template in templates]
        sheet.roles["label"] = "class"
        tables.append(sheet)
    return rows.read_all(tables, media, known=known)


def _charades(media: Media, files: list[str], findings: Findings) -> Reading:
    names = [f"c{number:03}" for number in range(157)]
    if name := _side_file(media, r"Charades_v1_classes\.txt", findings):
        for _, line in media.lines(name):
            if found := re.fullmatch(r"c([0-9]{3})\s+(.+)", line):
                names[int(found[1]) : int(found[1]) + 1] = [class_name(found[2])]
    counts, tables = collections.Counter[str](), []
    for name in files:
        sheet = _table(media, name, {"path": "id"}, "actions")
        spans = [_ACTION.findall(actions or "") for actions in sheet.columns["actions"]]
        for index, column in enumerate(("span_class", "span_start", "span_end")):
            sheet.columns[column] = [[span[index] for span in own] for own in spans]
        sheet.columns["classes"] = [[str(int(span[0])) for span in own] for own in spans]
        sheet.columns["span_class"] = sheet.columns["classes"]
        sheet.roles["label"] = "classes"
        for index, length in enumerate(sheet.columns.get("length", [None] * len(spans))):
            if len(spans[index]) != (sheet.columns["actions"][index] or "").count("c"):
                findings.doubts.append(
                    f"{sheet.where(index)}: `actions` is not as published, such as "
                    "`c092 11.9 21.2;c147 0.0 12.6`. Mend it, or download the table again."
                )
            for _, start, end in spans[index]:
                with contextlib.suppress(ValueError):
                    counts["spans_ending_before_start"] += float(end) <= float(start)
                    counts["spans_past_end"] += float(end) > float(length or end)
        tables.append(sheet)
    findings.stats |= +counts
    if late := counts["spans_past_end"]:
        findings.remarks.append(f"{late:,} span(s) in `meta` end after their video's `length`.")
    label_type = None if "label" in media.config.roles() else "classes"
    known = {"classes": names, "span_class": names}
    return rows.read_all(tables, media, known=known, label_type=label_type)


def _epic(media: Media, files: list[str], findings: Findings) -> Reading:
    known, tables = {}, []
    for part in ("verb", "noun"):
        if name := _side_file(media, rf"EPIC_100_{part}_classes\.csv", findings):
            table = _table(media, name, {"path": "id"}, "key").columns
            pairs = zip(table["id"], table["key"], strict=True)
            names = {int(id): key for id, key in pairs if str(id).isdecimal()}
            known[f"{part}_class"] = class_names.in_order(names, name)
    for name in files:
        sheet = _table(media, name, {"path": "video_id", "label": "verb_class", **_EPIC_TIMES})
        sheet.fields = ("narration_id", "narration", "noun_class", "verb_class")
        tables.append(sheet)
    return rows.read_all(tables, media, known=known, keeps_repeats=True)


def _activitynet(media: Media, files: list[str], findings: Findings) -> Reading:
    name = max(files)  # Version 1.3 holds all of 1.2.
    found = []
    with _document(media, name) as document:
        for number, (id, video) in enumerate(document["database"].items(), 1):
            path = id if media.like(id) and not media.like(f"v_{id}") else f"v_{id}"
            entire = {"path": path, "split": video["subset"], "label": None}
            for part in video.get("annotations") or ():
                start, end = map(str, part["segment"][:2])
                found.append(
                    (number, entire | {"label": part["label"], "start": start, "end": end})
                )
            if not video.get("annotations"):
                found.append((number, entire))
    return rows.read_all([Sheet.of(name, found)], media, keeps_repeats=True)


def _msr_vtt(media: Media, files: list[str], findings: Findings) -> Reading:
    tables = []
    for name in files:
        with _document(media, name) as document:
            captions = collections.defaultdict(list)
            for sentence in document.get("sentences", ()):
                captions[sentence["video_id"]].append(sentence["caption"])
            # A video's `start time` is a place in the YouTube original, so it is no span.
            found = [
                {
                    "path": video["video_id"],
                    "label": str(video.get("category", "")),
                    "split": video["split"],
                    "captions": captions[video["video_id"]],
                }
                for video in document["videos"]
            ]
        tables.append(Sheet.of(name, enumerate(found, 1)))
    return rows.read_all(tables, media)


_CHARADES = Publisher("charades", named(r"Charades_v1_(train|test)\.csv"), _charades)
_EPIC = Publisher(
    "epic-kitchens-100", named(r"EPIC_100_(train|validation|test_timestamps)\.csv"), _epic
)
PUBLISHERS = [
    *classic.PUBLISHERS,
    kinetics.PUBLISHER,
    Publisher("something-something-v2", _something_files, _something),
    _CHARADES,
    _EPIC,
    Publisher("activitynet", named(r"activity_net\.v1-[23](\.min)?\.json"), _activitynet),
    Publisher("msr-vtt", named(r"(train_val|test)_videodatainfo\.json"), _msr_vtt),
]
