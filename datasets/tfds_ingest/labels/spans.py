"""Finds the columns of a table that give a part of a video, and reads their times."""

import contextlib
import math
import re

from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels.layout import Cell, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import plain, words
from tfds_ingest.labels.options import LabelledConfig

ROLES = ("start", "end", "duration")

_UNIT = (
    r"(time|timestamp|ts|t|clip|segment|event|action|at|s|secs?|seconds"
    r"|ms|msecs?|millis|milliseconds|frames?|index|idx){0,2}"
)
_HEADERS = {
    "start": re.compile(rf"{_UNIT}(start|begin|first|from|onset|in){_UNIT}"),
    "end": re.compile(rf"{_UNIT}(end|stop|last|to|until|finish|offset|out){_UNIT}"),
    "duration": re.compile(rf"{_UNIT}(duration|dur|length|len){_UNIT}"),
}
_TELLING = frozenset({"start", "begin", "onset", "stop", "end"})
_MILLISECONDS = re.compile(r".*(ms|msecs?|millis|milliseconds)|ms(start|begin|end|stop)")
_BOTH = re.compile(r"(time)?(segment|span|interval|range|window|timestamps?|times?)")
_PAIR = re.compile(r"[\[(]?\s*'?([0-9:.]+)'?\s*(?:,|-|\u2013|to)\s*'?([0-9:.]+)'?\s*[\])]?")
_SAMPLE = 100


def choose(sheet: Sheet, free: list[str], config: LabelledConfig) -> None:
    """Gives the roles `start` and `end`, or `duration`. Times that get none are a doubt."""
    given = config.roles()
    if not given.keys() & set(ROLES) and _read_pairs(sheet, free):
        return
    timed = [name for name in free if _holds_times(sheet.columns[name][:_SAMPLE])]
    found = {}
    for role, header in _HEADERS.items():
        exact = [name for name in free if plain(name) == role != "duration"]
        names = exact or [name for name in timed if header.fullmatch(plain(name))]
        # Beside times, frame numbers only say the same again.
        names = [name for name in names if "frame" not in plain(name)] or names
        if role not in given and len(names) == 1:
            found[role] = names[0]
    roles = {*found, *sheet.roles}
    if "end" in roles or "start" not in roles or "end" in given:
        found.pop("duration", None)
    is_pair = "start" in roles and bool({"end", "duration"} & roles)
    sheet.roles |= {role: name for role, name in found.items() if is_pair or plain(name) == role}
    unread = [name for name in timed if name not in sheet.roles.values()]
    unread = [name for name in unread if _TELLING & set(words(name)) or _is_bare_time(name)]
    if unread and not is_pair and not given.keys() & _HEADERS.keys():
        advice = _advice(unread)
        sheet.doubts.append(
            f"{sheet.name} has times that may give a span: {some_of(unread)}. If they do, set "
            f"`columns` to '{config.columns_with(**advice)}', or as it should be. For whole "
            f"videos, set `columns` to '{config.columns_with(start='', end='')}'."
        )


def per_second(header: str, media: Media) -> int:
    """How many of a column's units make a second, going by its header."""
    return 1000 if not media.span_unit and _MILLISECONDS.fullmatch(plain(header)) else 1


def seconds(cell: Cell, role: str) -> float | None:
    if not cell:
        return None
    try:
        parts = [float(part) for part in str(cell).replace(",", ".").split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(math.isfinite(p) and 0 <= p < 1e9 for p in parts):
        raise BadInput(f"its `{role}` is {cell!r}; give seconds, or h:mm:ss")
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


def _is_bare_time(header: str) -> bool:
    return bool(re.fullmatch(r"offset|(t|time)[012]", plain(header)))


def _read_pairs(sheet: Sheet, free: list[str]) -> bool:
    """Parts a column such as `segment`, with `[0.2, 0.8]` or `0:02-0:08`, into two."""
    if any(plain(name) in ROLES[:2] for name in free):
        return False
    for name in filter(lambda name: _BOTH.fullmatch(plain(name)), free):
        cells = sheet.columns[name]
        pairs = [_PAIR.fullmatch(str(cell)) for cell in cells]
        if 2 * sum(map(bool, pairs)) > len(cells):
            for group, role in enumerate(ROLES[:2], 1):
                sheet.roles[role] = f"{name} ({role})"
                own = zip(pairs, cells, strict=True)
                sheet.columns[sheet.roles[role]] = [p[group] if p else cell for p, cell in own]
            del sheet.columns[name]
            return True
    return False


def _advice(unread: list[str]) -> dict[str, str]:
    ends = [name for name in unread if {"stop", "end"} & set(words(name))]
    ends = ends or unread[1:]
    starts = [name for name in unread if name not in ends]
    return {role: names[0] for role, names in (("start", starts), ("end", ends)) if names}


def _holds_times(cells: list[Cell]) -> bool:
    count = 0
    for cell in filter(None, cells):
        count -= 1
        with contextlib.suppress(BadInput):
            seconds(cell, "")
            count += 2
    return count > 0
