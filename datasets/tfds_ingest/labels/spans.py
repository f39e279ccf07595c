"""Finds the columns of a table that give a part of a video, and reads their times."""

import contextlib
import math
import re

from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels.layout import Cell, Sheet
from tfds_ingest.labels.names import plain, words
from tfds_ingest.labels.options import LabelledConfig

_UNIT = (
    r"(time|timestamp|ts|t|clip|segment|event|action|at|s|secs?|seconds"
    r"|ms|msecs?|millis|milliseconds|frames?|index|idx){0,2}"
)
_HEADERS = {
    "start": re.compile(rf"{_UNIT}(start|begin|from|onset|in){_UNIT}"),
    "end": re.compile(rf"{_UNIT}(end|stop|to|until|finish|offset|out){_UNIT}"),
    "duration": re.compile(rf"{_UNIT}(duration|dur|length|len){_UNIT}"),
}
_TELLING = frozenset({"start", "begin", "onset", "stop", "end"})
_SAMPLE = 100


def choose(sheet: Sheet, free: list[str], config: LabelledConfig) -> None:
    """Gives the roles `start` and `end`, or `duration`. Times that get none are a doubt."""
    given = config.roles()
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
    unread = [name for name in unread if _TELLING & set(words(name)) or plain(name) == "offset"]
    if unread and not is_pair and not given.keys() & _HEADERS.keys():
        advice = _advice(unread)
        sheet.doubts.append(
            f"{sheet.name} has times that may give a span: {some_of(unread)}. If they do, set "
            f"`columns` to '{config.columns_with(**advice)}', or as it should be. For whole "
            f"videos, set `columns` to '{config.columns_with(start='', end='')}'."
        )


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


def _advice(unread: list[str]) -> dict[str, str]:
    ends = [name for name in unread if {"stop", "end"} & set(words(name))]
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
