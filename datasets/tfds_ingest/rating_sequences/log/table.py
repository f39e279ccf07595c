"""What every kind of log file looks like once opened, and how its columns are recognised."""

import dataclasses
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences.options import ROLES, ordered_roles

Columns = str | dict[str, str] | None

# In order of preference, and as `_plain` spells them.
_USUAL_NAMES = {
    "user": "userid user reviewerid uid customerid customer visitorid useridx sessionid session",
    "item": "itemid item movieid parentasin asin productid iid businessid bookid isbn animeid "
    "trackid songid artistid gameid articleid videoid itemidx movie product",
    "rating": "rating overall stars starrating bookrating score",
    "timestamp": "timestamp unixreviewtime unixtime unixtimestamp datetime eventtime ts time "
    "createdat date reviewtime reviewdate",
}
_SEQUENCE_NAMES = {
    "user": _USUAL_NAMES["user"],
    "item": "items itemids",
    "rating": "ratings",
    "timestamp": "timestamps",
}


class NotALog(Exception):
    """A file is something else than a log. The message says what it lacks."""


@dataclasses.dataclass(frozen=True)
class Table:
    """One log file.

    Attributes:
      columns: For each role that the file has, its column's name, or its number from 1.
      blocks: Reads the rows, a bounded number at a time. Each frame has `line`, `problem` (why the
        row is malformed, or null) and one column for each role, with the values as written.
      guessed: The file has no header, and the order of its columns is assumed.
      sequences: A row is a user's whole sequence: all roles but `user` hold lists.
      others: The names of the columns that are not read.
      looks: What tells a table that is read by position from an unrelated one, in words.
    """

    columns: dict[str, str | int]
    blocks: Callable[[], Iterator[pl.DataFrame]]
    guessed: bool = False
    sequences: bool = False
    others: Sequence[str] = ()
    looks: str = ""


def find_roles(names: Sequence[str], columns: Columns, sequences: bool = False) -> dict[str, int]:
    """The position of each role among the column names. Raises NotALog without user and item."""
    if isinstance(columns, str):
        return roles_in_order(columns, len(names))
    plain = [_plain(name) for name in names]
    found = {}
    for role, name in (columns or {}).items():
        if name in names:
            found[role] = names.index(name)
        elif name and _plain(name) in plain:
            found[role] = plain.index(_plain(name))
        elif name:
            raise NotALog(f"it has no column {name!r}, only {listed(names)}")
    for role, usual in (_SEQUENCE_NAMES if sequences else _USUAL_NAMES).items():
        matches = [plain.index(name) for name in usual.split() if name in plain]
        matches = [index for index in matches if index not in found.values()]
        if matches and role not in (columns or {}):
            found[role] = matches[0]
    for role in ("item",) if sequences else ("user", "item"):
        if role not in found:
            raise NotALog(f"none of its columns ({listed(names)}) has a usual name for the {role}")
    return {role: found[role] for role in ROLES if role in found}


def roles_in_order(columns: str, width: int) -> dict[str, int]:
    """The positions that the option `columns` gives, if a table this wide has them."""
    roles = ordered_roles(columns)
    if max(roles.values()) >= width:
        raise NotALog(f"it has {width} columns, fewer than `columns` lists")
    return roles


def named_table(
    names: Sequence[str],
    roles: dict[str, int],
    blocks: Callable[[], Iterator[pl.DataFrame]],
    sequences: bool = False,
) -> Table:
    """A table whose columns have names."""
    for role, index in roles.items():
        if names[index] and names.count(names[index]) > 1:
            raise IngestError(
                f"two columns are named {names[index]!r}. Say which is the {role} by listing "
                'the columns in order in the option `columns`, with "_" for one to skip.'
            )
    others = [name for index, name in enumerate(names) if name and index not in roles.values()]
    columns: dict[str, str | int] = {role: names[index] for role, index in roles.items()}
    return Table(columns, blocks, sequences=sequences, others=others)


def find_record_roles(
    names: Sequence[str], lists: set[str], columns: Columns
) -> tuple[dict[str, int], bool]:
    """`find_roles` for formats in which a column can hold lists. Also says if the items do."""
    for sequences in (True, False):
        try:
            roles = find_roles(names, columns, sequences)
        except NotALog:
            if not sequences:
                raise
        else:
            if (names[roles["item"]] in lists) == sequences:
                return roles, sequences
    return find_roles(names, {role: names[i] for role, i in roles.items()}, True), True


def rival_names(role: str, names: Sequence[str]) -> list[str]:
    """The names that could also stand for a role."""
    # Amazon's `reviewTime` only spells out its `unixReviewTime`.
    usual = set(_USUAL_NAMES[role].split()) - {"reviewtime"}
    return [name for name in names if _plain(name) in usual]


def listed(names: Sequence[str]) -> str:
    return some_of([repr(name[:40]) for name in names], limit=12)


def _plain(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` are one name. So is `Time (UTC)` `time`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", re.split(r"[:(\[]", name)[0])
