"""Which column is the user, the item, the rating and the time."""

import json
import re
from collections.abc import Sequence

from tfds_ingest.errors import some_of
from tfds_ingest.formats.tables import NotATable, grid, plain
from tfds_ingest.rating_sequences.options import ROLES, ordered_roles, time_role

Columns = str | dict[str, str] | None

# In order of preference, and as `plain` spells them.
USUAL_NAMES = {
    "user": "userid user reviewerid uid customerid customer visitorid useridx sessionid session",
    "item": "itemid item movieid parentasin asin productid iid businessid bookid isbn animeid "
    "trackid songid artistid gameid articleid videoid itemidx movie product venueid stockcode aid",
    "rating": "rating overall stars starrating bookrating score",
    "timestamp": "timestamp unixreviewtime unixtime unixtimestamp datetime eventtime ts time "
    "createdat timems timestampms utctimestamp date reviewtime reviewdate invoicedate tdat",
}
_SEQUENCE_NAMES = {
    "user": USUAL_NAMES["user"],
    "item": "items itemids",
    "rating": "ratings",
    "timestamp": "timestamps",
}
_CLOCK = r"\d\d?:\d\d(:\d\d)?(?![\d:])"  # Unlike a MAC address, or an id such as 12:345.
# What most cells of a column look like in a file with no header. The first that fits is its kind.
_KINDS = {
    "date": r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})([ T].*)?"
    rf"|(.*[ T,]|.*/\d{{4}}:)?{_CLOCK}.*",
    "amazon user": r"A[0-9A-Z]{9,}",
    "unix time": r"(9\d{8}|[12]\d{9})(\d{3}){0,3}([.,]\d+)?",
    "short date": r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d",
    "stars": r"(10|\d)([.,][05]0*)?",
    "whole": r"[+-]?\d+(\.0+)?|\d\.\d{18}e\+\d\d",  # The second is how NumPy saves any number.
    "fraction": grid.NUMBER.pattern,
}
_NOT_IDS = {"date", "fraction"}


def named(name: str, names: Sequence[str]) -> str | None:
    """The column of this name, ignoring case and punctuation unless one is spelled just so."""
    return name if name in names else next((n for n in names if plain(n) == plain(name)), None)


def find_roles(names: Sequence[str], columns: Columns, sequences: bool = False) -> dict[str, str]:
    """The column of each role. Raises NotATable without user and item."""
    if isinstance(columns, str):
        positions = ordered_roles(columns)
        if max(positions.values()) >= len(names):
            raise NotATable(f"it has {len(names)} columns, fewer than `columns` lists")
        return {role: names[index] for role, index in positions.items()}
    given = dict(columns or {})
    if (times := given.get("timestamp")) and times not in names:
        given |= {time_role(n): name.strip() for n, name in enumerate(times.split(",")) if name}
    found = {}
    for role, name in given.items():
        if name and (column := named(name, names)):
            found[role] = column
        elif name:
            raise NotATable(f"it has no column {name!r}, only {listed(names)}")
    first = {plain(name): name for name in reversed(names)}
    for role, usual in (_SEQUENCE_NAMES if sequences else USUAL_NAMES).items():
        free = [first[n] for n in usual.split() if n in first and first[n] not in found.values()]
        if free and role not in given:
            found[role] = free[0]
    for role in ("item",) if sequences else ("user", "item"):
        if role not in found:
            raise NotATable(
                f"none of its columns ({listed(names)}) has a usual name for the {role}"
            )
    return {role: found[role] for role in ROLES if role in found} | found


def assume_order(head: Sequence[list[str]], width: int) -> tuple[str, str]:
    """The value of `columns` for a file with no header whose cells look the part, and any doubt."""
    if width < 2:
        raise NotATable("its lines are not rows of two or more columns")
    if _are_sequences(head):
        return "user,items", ""
    if 2 * sum(len(row) == width for row in head) < len(head):
        raise NotATable("it has no header, and most of its lines differ in their number of fields")
    if any(re.match(_CLOCK, row[-1]) for row in head[:5]):
        raise NotATable("it has no header, and its delimiter parts its dates from their times")
    kinds = [
        next((kind for kind, p in _KINDS.items() if grid.mostly(head, i, re.compile(p))), "text")
        for i in range(width)
    ]
    third = [row[2] for row in head if len(row) > 2]
    if _NOT_IDS.intersection(kinds[:2]):
        fault = "its first two columns are not both ids"
    elif kinds[1] == "amazon user" and kinds[0] != kinds[1]:
        fault = "its ids look like Amazon's with the item first"
    # No one rates in hundreds of millions, and every Unix time since 1973 is that large.
    elif third and (kinds[2] == "short date" or not _are_under(1e8, third)):
        fault = "its third column is not a rating"
    elif width > 3 and not any(re.search(r"\d", "".join(row[3:4])) for row in head):
        fault = "its fourth column is not a time"
    else:
        is_odd = kinds[1] == "unix time" or not _are_under(1e4, third)
        doubt = f" Its third column may be no rating{_likely_order(kinds)}."
        return ",".join(ROLES[:width]), doubt * (is_odd and kinds[2:3] == ["whole"])
    raise NotATable(
        f"it has no header, and {fault} (a line holds {listed(head[0])}){_likely_order(kinds)}"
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
    clocks = "short date", "unix time", "date"
    times = [i for kind in clocks for i in range(1, len(kinds)) if kinds[i] == kind]
    if times:
        order[times[-1]] = "timestamp"
    ids = [i for i, kind in enumerate(kinds) if order[i] == "_" and kind not in _NOT_IDS]
    if len(ids) < 2:
        return ""
    order[ids[0]], order[ids[1]] = ("item", "user") if kinds[1] == "amazon user" else ROLES[:2]
    if kinds[2:3] == ["stars"] and order[2] == "_":
        order[2] = "rating"
    return f". If it is the order of the columns, {setting('columns', ','.join(order))}"


def rival_names(role: str, names: Sequence[str]) -> list[str]:
    """The names that could also stand for a role, in order of preference."""
    # Amazon's `reviewTime` only spells out its `unixReviewTime`.
    usual = (word for word in USUAL_NAMES.get(role, "").split() if word != "reviewtime")
    return [name for word in usual for name in names if plain(name) == word]


def listed(names: Sequence[str]) -> str:
    return some_of([repr(name[:40]) for name in names], limit=12)


def setting(option: str, value: object) -> str:
    return f"set `{option}` to {json.dumps(value, ensure_ascii=False)}"
