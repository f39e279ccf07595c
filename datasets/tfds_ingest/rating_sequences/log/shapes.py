"""What the cells of a column look like, and so how a file with no header is read."""

import re
from collections.abc import Sequence

from tfds_ingest.formats.tables import NotATable, grid
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.rating_sequences.log.advice import listed, setting
from tfds_ingest.rating_sequences.options import ROLES

HEADING = r"[^\s,]+:"  # A line that gives the item of the rows under it, as in the Netflix Prize.
TIMES = ("short date", "day", "unix time", "date")  # From the coarsest.
_CLOCK = r"\d\d?:\d\d(:\d\d)?(?![\d:])"  # Unlike a MAC address, or an id such as 12:345.
_DAY = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ](\d\d){1,2}|[A-Za-z]{3,9} \d\d?, \d{4})"
)
# The first that fits most cells of a column is its kind.
_PATTERNS = {
    "day": _DAY,
    "clock": rf"{_CLOCK}(\.\d+)? ?([AaPp][Mm])?",
    "date": rf"{_DAY}([ T].*)?|(.*[ T,]|.*/\d{{4}}:)?{_CLOCK}.*",
    "amazon user": r"A[0-9A-Z]{9,}",
    "unix time": r"(9\d{8}|[12]\d{9})(\d{3}){0,3}([.,]\d+)?",
    "short date": r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d",
    "stars": r"(10|\d)([.,][05]0*)?",
    "whole": r"[+-]?\d+(\.0+)?|\d\.\d{18}e\+\d\d",  # The second is how NumPy saves any number.
    "fraction": grid.NUMBER.pattern,
    "split": f"(?i){'|'.join(SPLIT_NAMES)}",
    "action": r"(?i)(pv|(page.?)?view|click|impression|(add.?to.?)?cart|fav|like|buy|purchase"
    r"|order|transaction|play|skip|bought)(s|e?d)?",
}
_KINDS = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
_NOT_IDS = {"day", "clock", "date", "fraction"}


def kind_of(rows: Sequence[list[str]], index: int) -> str:
    return next((kind for kind, shape in _KINDS.items() if grid.mostly(rows, index, shape)), "text")


def under_headings(head: Sequence[list[str]]) -> str | None:
    """The order of the columns, if rows of a user and a rating or a date stand under headings."""
    if not (head and len(head[0]) == 1 and re.fullmatch(HEADING, head[0][0])):
        return None
    rows = [row for row in head if len(row) > 1]
    if len(head) - len(rows) == 1 and not head[0][0][:-1].isdecimal():  # It is a title.
        return None
    roles = {"stars": "rating"} | dict.fromkeys(TIMES, "timestamp")
    order = [roles.get(kind_of(rows, index)) for index in range(1, len(rows[0]) if rows else 0)]
    if order in (["rating", "timestamp"], ["rating"], ["timestamp"]):
        return ",".join(["user", *filter(None, order)])
    return None


def assume_order(head: Sequence[list[str]], width: int) -> str:
    """The value of `columns` for a file with no header. Its cells must look the part."""
    if width < 2:
        raise NotATable("its lines are not rows of two or more columns")
    if _are_sequences(head):
        return "user,items"
    if 2 * sum(len(row) == width for row in head) < len(head):
        raise NotATable("it has no header, and most of its lines differ in their number of fields")
    if any(re.match(_CLOCK, row[-1]) for row in head[:5]):
        raise NotATable("it has no header, and its delimiter parts its dates from their times")
    kinds, usual = [kind_of(head, index) for index in range(width)], ",".join(ROLES[:width])
    third, or_else = [row[2] for row in head if len(row) > 2 and row[2]], ""
    if _NOT_IDS.intersection(kinds[:2]):
        fault = "its first two columns are not both ids"
    elif kinds[1] == "amazon user" and kinds[0] != kinds[1]:
        fault = "its ids look like Amazon's with the item first"
    # No one rates in hundreds of millions, and every Unix time since 1973 is that large.
    elif third and (kinds[2] == "short date" or not _are_under(1e8, third)):
        fault = "its third column is not a rating"
    elif width > 3 and not any(re.search(r"\d", "".join(row[3:4])) for row in head):
        fault = "its fourth column is not a time"
    elif kinds[2:3] == ["whole"] and (kinds[1] == "unix time" or not _are_under(1e4, third)):
        fault = "its third column may be no rating"
        or_else = f". If it is one, {setting(columns=usual)}"
    else:
        return usual
    raise NotATable(
        f"it has no header, and {fault} (a line holds {listed(head[0])})"
        f"{_likely_order(kinds)}{or_else}"
    )


def _are_sequences(head: Sequence[list[str]]) -> bool:
    """Whether rows of numbers, of many lengths, each start with a different one."""
    widths = [len(row) for row in head]
    return (
        max(widths) > len(ROLES)
        and max(map(widths.count, widths)) < 0.9 * len(head)
        and len({row[0] for row in head}) == len(head)
        and all(cell.isdecimal() for row in head for cell in row)
    )


def _are_under(limit: float, cells: list[str]) -> bool:
    numbers = [float(cell.replace(",", ".")) for cell in cells if grid.NUMBER.fullmatch(cell)]
    return 2 * sum(abs(number) < limit for number in numbers) >= len(cells)


def _likely_order(kinds: list[str]) -> str:
    """Advice for the user to check. The build itself never acts on this guess."""
    order = ["_"] * len(kinds)
    times = [i for kind in TIMES for i in range(1, len(kinds)) if kinds[i] == kind]
    if times:
        order[times[-1]] = "timestamp"
    ids = [i for i, kind in enumerate(kinds) if order[i] == "_" and kind not in _NOT_IDS]
    if len(ids) < 2:
        return ""
    order[ids[0]], order[ids[1]] = ("item", "user") if kinds[1] == "amazon user" else ROLES[:2]
    if kinds[2:3] == ["stars"] and order[2] == "_":
        order[2] = "rating"
    return f". If it is the order of the columns, {setting(columns=','.join(order))}"
