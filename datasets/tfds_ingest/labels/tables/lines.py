"""Reads a list with lines `path label`, where paths and class names may both hold spaces."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.numbers import whole
from tfds_ingest.labels.tables.columns import is_path_word

MAX_LINE = 4096  # Longer than any path.

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_QUOTED = re.compile(r"""(["'])(.+?)\1(?:[\s,;]+(.*))?""")
_COUNTED = re.compile(r"([0-9]{1,18})[\s,;]+(.+)")
_NUMBERS = re.compile(r"[0-9]+([\s,;]+[0-9]+)*")
_COMMENT = re.compile(r"(^|\s)#\s.*")
_TITLE_LINES = 10
_PADDING = ",; \t"


class _Line(NamedTuple):
    number: int
    path: str
    medium: str | None
    rest: str


def read(media: Media, name: str, *, reaches_out: bool) -> Sheet:
    """With `reaches_out`, a path may lead beyond the source's listing."""
    sheet = Sheet(name, {}, [], {"path": "path"}, fields=(), is_list=True)
    found: list[_Line] = []
    for number, line in media.lines(name):
        if line == text.TOO_LONG or len(line) > MAX_LINE:
            reason = text.LINE_TOO_LONG if line == text.TOO_LONG else "not a path"
            sheet.bad.append(Bad(f"{name}:{number}", reason))
        elif line.strip(_PADDING):
            path, medium, rest = split_line(media, line, reaches_out)
            if medium or not (_is_header(line) or line.startswith("#")):
                rest = _COMMENT.sub("", rest) if "#" in rest else rest
                found.append(_Line(number, path, medium, rest.strip(_PADDING)))
            elif _is_header(line) and _are_titles(found, media):
                found.clear()
    sheet.lines = [line.number for line in found]
    labels = [label.strip("\"'") or None for label in _labels(found, sheet, media)]
    sheet.columns = {"path": [line.path for line in found], "label": labels}
    if any(labels):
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


def _are_titles(lines: list[_Line], media: Media) -> bool:
    return len(lines) < _TITLE_LINES and not any(
        line.medium or media.has_extension(line.path) for line in lines
    )


def _labels(lines: list[_Line], sheet: Sheet, media: Media) -> Iterator[str]:
    """What follows each path, less any count of frames."""
    is_multiple = media.config.label_type == "classes"

    def has_count(medium: str, rest: str) -> bool:
        """Where labels are several numbers, only the frames tell their count from the first."""
        if not (counted := _COUNTED.fullmatch(rest)):
            return False
        return not is_multiple or int(counted[1]) == media.frame_count(medium)

    # One `3 point shot` is a class. A number before every label is a count of frames.
    has_counts = all(has_count(line.medium, line.rest) for line in lines if line.medium)
    for number, _, medium, rest in lines:
        if rest.isalnum():
            yield rest
        elif medium and not is_multiple:
            yield _one_label(media, medium, rest, has_counts, sheet, number)
        else:
            yield counted[2] if has_counts and (counted := _COUNTED.fullmatch(rest)) else rest


def _one_label(
    media: Media, medium: str, rest: str, has_counts: bool, sheet: Sheet, line: int
) -> str:
    """Further numbers or cells are a doubt, unless they count a folder's frames."""
    label, is_doubtful = rest, False
    if counted := _COUNTED.fullmatch(rest):
        is_doubtful = has_counts or bool(_NUMBERS.fullmatch(rest))
        count = media.frame_count(medium)
        if count is not None and (is_doubtful or count == int(counted[1])):
            label = counted[2]
            is_doubtful = bool(_NUMBERS.fullmatch(label)) and not label.isdecimal()
            if count != int(counted[1]):
                sheet.warnings.append(
                    f"{sheet.name}:{line}: says {medium} has {counted[1]} frames. "
                    f"It has {count}; all are used."
                )
    has_cells = re.search(r"[,;\t]", label) and whole(label) is None and label[0] not in "\"'"
    if (is_doubtful or has_cells) and not sheet.doubts:
        last = len(_SEPARATOR.split(rest)) + 1
        sheet.doubts.append(
            f"{sheet.name}:{line}: cannot tell what `{rest}` means after {medium}. If these are "
            'several labels, set `label_type` to "classes". If they are more columns, number '
            f"them: set `columns` to 'path=1,label={last}', or as it should be. If it is one "
            "name, quote it."
        )
    return label
