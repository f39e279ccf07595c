"""Finds the columns of a table that give a part of a video, and reads their times."""

import re
from collections.abc import Callable, Sequence

from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.labels.layout import Cell, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import plain, words
from tfds_ingest.labels.options import LabelledConfig

ROLES = ("start", "end", "duration")
BACKWARDS = "is not after its `start`"

_UNIT = (
    r"(time|timestamp|ts|t|clip|segment|event|action|at|s|secs?|seconds"
    r"|ms|msecs?|millis|milliseconds|frames?|index|idx){0,2}"
)
_HEADERS = {
    "start": re.compile(rf"{_UNIT}(start|begin|first|from|onset|in){_UNIT}"),
    "end": re.compile(rf"{_UNIT}(end|stop|last|to|until|finish|offset|out){_UNIT}"),
    "duration": re.compile(rf"{_UNIT}(duration|dur|length|len){_UNIT}"),
}
_MILLISECONDS = re.compile(r".*(ms|msecs?|millis|milliseconds)|ms(start|begin|end|stop)")
_BOTH = re.compile(r"(time)?(segment|span|interval|range|window|timestamps?|times?)")
_PAIR = re.compile(r"[\[(]?\s*'?([0-9:.]+)'?\s*(?:,|-|\u2013|to)\s*'?([0-9:.]+)'?\s*[\])]?")
_SAMPLE = 100


def choose(sheet: Sheet, free: list[str], config: LabelledConfig) -> None:
    """Gives the roles `start` and `end`, or `duration`. Times that get none are a doubt."""
    given = config.roles()
    if not given.keys() & set(ROLES) and _read_pairs(sheet, free):
        return
    timed = [name for name in free if _holds_times(sheet.columns[name])]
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
    unread = [name for name in timed if name not in sheet.roles.values() and _is_telling(name)]
    if unread and not is_pair and not given.keys() & _HEADERS.keys():
        ends = [name for name in unread if {"stop", "end"} & set(words(name))] or unread[1:]
        starts = [name for name in unread if name not in ends]
        likely = {role: names[0] for role, names in (("start", starts), ("end", ends)) if names}
        sheet.doubts.append(
            f"{sheet.name} has times that may give a span: {some_of(unread)}. If they do, "
            f"{config.set_columns(**likely)}, or as it should be. For whole videos, "
            f"{config.set_columns(start='', end='')}."
        )


def reader(sheet: Sheet, media: Media) -> Callable[[Sequence[Cell]], tuple[float, float | None]]:
    """Gives a row's start and end from its cells of `ROLES`. A header may say milliseconds."""
    headers = [plain(sheet.roles.get(role, "")) for role in ROLES]
    scales = [1000 if not media.span_unit and _MILLISECONDS.fullmatch(h) else 1 for h in headers]

    def span_of(cells: Sequence[Cell]) -> tuple[float, float | None]:
        start, end, duration = map(_time, cells, ROLES, scales)
        start = start or 0.0
        if end is None and duration is not None:
            end = round(start + duration, 9)
        if end is not None and end <= start:
            raise BadInput(f"its `end` ({end:g}) {BACKWARDS} ({start:g})")
        return start, end

    return span_of


def _time(cell: Cell, role: str, per_second: int) -> float | None:
    if not cell:
        return None
    if (seconds := _seconds(cell)) is None:
        raise BadInput(f"its `{role}` is {cell!r}; give seconds, or h:mm:ss")
    return seconds / per_second


def _seconds(cell: Cell) -> float | None:
    """Of `90.5`, `90,5`, `1:30.5` or `0:01:30.5`."""
    try:
        if ":" not in cell:
            return seconds if 0 <= (seconds := float(cell.replace(",", "."))) < 1e9 else None
        parts = [_seconds(part) for part in reversed(cell.split(":"))]
    except (ValueError, AttributeError):
        return None
    known = [part * 60.0**power for power, part in enumerate(parts) if part is not None]
    return sum(known) if len(known) == len(parts) <= 3 else None


def _holds_times(cells: list[Cell]) -> bool:
    are_times = [_seconds(cell) is not None for cell in cells[:_SAMPLE] if cell]
    return 2 * sum(are_times) > len(are_times)


def _is_telling(header: str) -> bool:
    is_bare = re.fullmatch(r"offset|(t|time)[012]", plain(header))
    return bool(is_bare or {"start", "begin", "onset", "stop", "end"} & set(words(header)))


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
