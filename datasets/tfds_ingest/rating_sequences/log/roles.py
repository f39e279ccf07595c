"""Which column is the user, the item, the rating and the time."""

import itertools
import re
from collections.abc import Sequence

from tfds_ingest.formats.tables import NotATable, plain
from tfds_ingest.rating_sequences.log.advice import listed
from tfds_ingest.rating_sequences.options import ROLES, ordered_roles, time_role

Columns = str | dict[str, str] | None

# In order of preference, and as `plain` spells them.
USUAL_NAMES = {
    "user": "userid user reviewerid uid customerid customer visitorid useridx sessionid session",
    "item": "itemid item movieid parentasin asin productid iid businessid bookid isbn animeid "
    "trackid songid artistid gameid articleid videoid itemidx movie product venueid stockcode aid "
    "skuid sku",
    "rating": "rating overall stars starrating bookrating score",
    "timestamp": "timestamp unixreviewtime unixtime unixtimestamp datetime eventtime ts time "
    "createdat timems timestampms utctimestamp date reviewtime reviewdate invoicedate tdat",
    "split": "split datasplit istrain istraining isval isvalidation istest",
}
_SEQUENCE_NAMES = {
    "user": USUAL_NAMES["user"],
    "item": "items itemids",
    "rating": "ratings",
    "timestamp": "timestamps",
    "split": USUAL_NAMES["split"],
}
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
# Names that stand for the split only above values such as train and test.
MAY_BE_SPLIT = ("set", "subset", "dataset", "partition", "fold", "evalset", "usage", "phase")
SPLIT_FLAG = re.compile(r"is(train|val|test)(ing|id|idation)?")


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
    if len(parts := date_parts(names)) >= 3 and "timestamp" not in {*given, *found}:
        found |= {time_role(n): name for n, name in enumerate(parts)}
    for role in ("item",) if sequences else ("user", "item"):
        if role not in found:
            raise NotATable(
                f"none of its columns ({listed(names)}) has a usual name for the {role}"
            )
    return {role: found[role] for role in ROLES if role in found} | found


def date_parts(names: Sequence[str]) -> list[str]:
    """The columns `year`, `month` and so on, as far as they go. All may start with `date_`."""
    columns = {plain(name).removeprefix("date"): name for name in names}
    return [columns[part] for part in itertools.takewhile(columns.__contains__, DATE_PARTS)]


def rival_names(role: str, names: Sequence[str]) -> list[str]:
    """The names that could also stand for a role, in order of preference."""
    return [name for word in USUAL_NAMES[role].split() for name in names if plain(name) == word]
