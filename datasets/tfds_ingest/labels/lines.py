"""Reads a list with lines `path label`, where paths and class names may both hold spaces."""

import re
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.formats import text
from tfds_ingest.labels.columns import is_path_word
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.numbers import whole

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_QUOTED = re.compile(r"""(["'])(.+?)\1(?:[\s,;]+(.*))?""")
_COUNTED = re.compile(r"([0-9]{1,18})[\s,;]+(.+)")
_NUMBERS = re.compile(r"[0-9]+([\s,;]+[0-9]+)*")
_COMMENT = re.compile(r"(^|\s)#\s.*")
_TITLE_LINES = 10
_MAX_LINE = 4096  # Longer than any path.


def read(media: Media, name: str, *, reaches_out: bool) -> Sheet:
    """With `reaches_out`, a path may lead beyond the source's listing."""
    sheet = Sheet(name, {"path": [], "label": []}, [], {"path": "path"}, fields=(), is_list=True)
    label_type = media.config.label_type
    paths, numbers, found, rests = sheet.columns["path"], list[int](), list[Any](), list[str]()
    for number, line in media.lines(name):
        if line is None or len(line := line.strip()) > _MAX_LINE:
            reason = text.LINE_TOO_LONG if line is None else "not a path"
            sheet.bad.append(Bad(f"{name}:{number}", reason))
        elif line.strip(",; \t"):
            path, medium, rest = split_line(media, line, reaches_out)
            if not medium and _is_header(line):
                if len(found) < _TITLE_LINES and not any(
                    [*found, *map(media.has_extension, paths)]
                ):
                    del numbers[:], paths[:], found[:], rests[:]  # They were titles.
            elif medium or not line.startswith("#"):
                numbers.append(number)
                paths.append(path)
                found.append(medium)
                rests.append((_COMMENT.sub("", rest) if "#" in rest else rest).strip(",; \t"))
    sheet.lines = numbers
    present = [(medium, rest) for medium, rest in zip(found, rests, strict=True) if medium]
    if label_type == "classes":  # Only the frames can tell their count from a first label.
        has_counts = all(_counts_frames(media, *pair) for pair in present)
    else:  # One `3 point shot` is a class. A number before every label is a count of frames.
        has_counts = all(_COUNTED.fullmatch(rest) for _, rest in present)
    for index, (medium, rest) in enumerate(zip(found, rests, strict=True)):
        if medium and label_type != "classes":
            rest = _label_of(media, medium, rest, has_counts, sheet, index)
        elif has_counts and (counted := _COUNTED.fullmatch(rest)):
            rest = counted[2]
        sheet.columns["label"].append(rest.strip("\"'") or None)
    if any(sheet.columns["label"]):
        sheet.roles["label"] = "label"
    return sheet


def split_line(media: Media, line: str, reaches_out: bool = False) -> tuple[str, str | None, str]:
    """The path, the medium if it exists, and the rest. The path is the longest start that fits."""

    def beyond(path: str) -> str | None:
        found = media.look_up(media.resolve(path)) if reaches_out else None
        return found or next(iter(media.like(path)), None)

    path, _, rest = line.partition(" ")
    if rest.isdecimal() and not media.root and media.has(path) and not media.has(line):
        return path, path, rest  # The usual line, several times quicker.
    if quoted := _QUOTED.fullmatch(line):
        return quoted[2], media.at(media.resolve(quoted[2])) or beyond(quoted[2]), quoted[3] or ""
    cuts = [(line[: gap.start()], line[gap.end() :]) for gap in _SEPARATOR.finditer(line)]
    cuts = [(line, ""), *reversed(cuts)]
    for path, rest in cuts:
        if medium := media.at(media.resolve(path)):
            return path, medium, rest
    likely = [cut for cut in cuts if media.has_extension(cut[0])][:1] or cuts[:5]
    for path, rest in [*likely, *cuts[-1:]]:
        if medium := beyond(path):
            return path, medium, rest
    # Missing: the path ends at its extension, or else before the numbers or the last word.
    numeric = [cut for cut in likely if _NUMBERS.fullmatch(cut[1])]
    path, rest = numeric[-1] if numeric else likely[min(1, len(likely) - 1)]
    return path, None, _SEPARATOR.split(rest)[-1] if numeric else rest


def _is_header(line: str) -> bool:
    if line == "0,1":  # From pandas, for columns without names.
        return True
    first, *others = _SEPARATOR.split(line)
    return is_path_word(first) and not any(re.search(r"[0-9./]", word) for word in [first, *others])


def _counts_frames(media: Media, medium: str, rest: str) -> bool:
    counted = _COUNTED.fullmatch(rest)
    return counted is not None and int(counted[1]) == media.frame_count(medium)


def _label_of(
    media: Media, medium: str, rest: str, has_counts: bool, sheet: Sheet, index: int
) -> str:
    """The one label in what follows a path."""
    if rest.isalnum():
        return rest
    label, is_doubtful = rest, False
    if counted := _COUNTED.fullmatch(rest):
        is_doubtful = is_count = has_counts or bool(_NUMBERS.fullmatch(rest))
        if (count := media.frame_count(medium)) is not None:
            if is_count or count == int(counted[1]):
                label = counted[2]
                is_doubtful = bool(_NUMBERS.fullmatch(label)) and not label.isdecimal()
            if is_count and count != int(counted[1]):
                sheet.warnings.append(
                    f"{sheet.where(index)}: says {medium} has {counted[1]} frames. "
                    f"It has {count}; all are used."
                )
    has_cells = re.search(r"[,;\t]", label) and whole(label) is None
    if (is_doubtful or (has_cells and label[0] not in "\"'")) and not sheet.doubts:
        last = len(_SEPARATOR.split(rest)) + 1
        sheet.doubts.append(
            f"{sheet.where(index)}: cannot tell what `{rest}` means after {medium}. If these are "
            'several labels, set `label_type` to "classes". If they are more columns, number '
            f"them: set `columns` to 'path=1,label={last}', or as it should be. If it is one "
            "name, quote it."
        )
    return label
