"""The options of rating_sequences."""

import contextlib
import dataclasses
import datetime
import fnmatch
import math
import posixpath
import re
from typing import Literal, NamedTuple

from tfds_ingest.core.api.options import IngestConfig, option
from tfds_ingest.errors import IngestError

ROLES = ("user", "item", "rating", "timestamp")
SPLITS = ("train", "validation", "test")
CUTS = ("validation_from", "test_from")
# The feature that holds each role's history, and the one that holds the label's value.
HISTORIES = {
    "item": ("items", "label"),
    "rating": ("ratings", "label_rating"),
    "time": ("timestamps", "label_timestamp"),
}
_TAKEN_NAMES = {"user", "user_id", "session", "item_len", "item_mask", "targets", *ROLES[2:]}
# What publishers ship beside a log. `users.dat` and `tags.csv` could pass for one.
_SIDE_FILE = re.compile(
    r"(readme|licen[sc]e|checksums?|movies|users|items|tags|links|genome-\w+|meta(data|_.*)?"
    r"|movie_titles|probe|qualifying)\..*",
    re.IGNORECASE,
)


class Field(NamedTuple):
    """One entry of `fields`: the feature's name, the column that it is read from, and its kind."""

    name: str
    column: str
    kind: str


@dataclasses.dataclass(eq=False, kw_only=True)
class RatingSequencesConfig(IngestConfig):
    """How the log is read, filtered and split. The options apply in this order."""

    FORMER_DEFAULTS = {"split_by": "leave_one_out", "dedupe": "none"}

    files: str | None = option(
        None, "Globs that pick the log's files, with commas between.", scope="plan"
    )
    columns: str | dict[str, str] | None = option(
        None,
        'The columns in order, as "item,user,rating,timestamp" ("_" skips one), '
        "or a mapping from those roles and split to column names.",
        scope="plan",
    )
    date_order: Literal["day_first", "month_first", "year_first"] | None = option(
        None, "How to read a date such as 01/02/2024.", scope="plan"
    )
    where: str | None = option(
        None, "Keep the rows that meet this SQL condition, such as event = 'view'.", scope="plan"
    )
    fields: str | None = option(
        None, 'More columns to store, as "event:class,price:float,count:int".', scope="plan"
    )
    session_gap: float | None = option(
        None, "Cut a history into sessions at longer pauses, in seconds.", above=0, scope="plan"
    )
    min_rating: float | None = option(None, "Drop events rated below this.", scope="plan")
    dedupe: Literal["repeats", "none", "first", "last"] = option(
        "repeats",
        "Drop exact repeats of a timed row, nothing, or all but a user's first or last "
        "event on an item.",
        scope="plan",
    )
    min_user_events: int = option(1, "Drop users with fewer events.", at_least=1, scope="plan")
    min_item_events: int = option(1, "Drop items with fewer events.", at_least=1, scope="plan")
    filter: Literal["iterative", "once"] = option(
        "iterative", "Apply the two minimums until both hold, or once.", scope="plan"
    )
    reindex: bool = option(
        True, "Number items from 1. If false, keep their whole-number ids.", scope="plan"
    )
    item_ids_from: str | None = option(
        None, "An item_ids.json whose item numbers this dataset keeps.", scope="plan"
    )
    item_table: str | None = option(
        None, "A file of item attributes to store, such as movies.csv.", scope="plan"
    )
    item_table_id: str | None = option(
        None, "The column of `item_table` that holds the log's item ids.", scope="plan"
    )
    split_by: Literal["auto", "files", "time_last", "time", "leave_one_out", "none"] = option(
        "auto",
        "How events become the labels of each split. auto takes the source's own splits, "
        "else time_last if there are times, else leave_one_out.",
        scope="plan",
    )
    validation_from: int | float | str = option(
        0.8, "Where validation starts in a time split: a time, or a quantile below 1.", scope="plan"
    )
    test_from: int | float | str = option(
        0.9, "Where test starts in a time split: a time, or a quantile below 1.", scope="plan"
    )
    drop_cold_items: bool = option(
        False, "Leave out validation and test labels that training never saw.", scope="plan"
    )
    window: int | None = option(
        None, "Cut training events into examples with this many targets.", at_least=1, scope="plan"
    )
    prefixes: bool = option(False, "Make a training example of every prefix.", scope="plan")
    max_length: int | None = option(
        None, "Keep only this many of the latest events of a history.", at_least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        fields = self.stored_fields
        if isinstance(self.columns, str):
            known = [*(field.column for field in fields), *re.findall(r"\w+", self.where or "")]
            _check_order(self.columns, {word.lower() for word in known})
        elif self.columns and not self.columns.keys() <= {*ROLES, "split"}:
            raise IngestError(
                f"Option `columns` maps the roles {', '.join(ROLES)} and split to column names, "
                f"but got {self.columns!r}."
            )
        for name in CUTS:
            value = getattr(self, name)
            if isinstance(value, str):
                setattr(self, name, _cut(name, value))
        if self.sets_cuts and self.split_by not in ("auto", "time", "time_last"):
            raise IngestError(
                'A cut in `validation_from` or `test_from` applies only with `split_by` "time" or '
                '"time_last".'
            )
        if self.item_table_id and not self.item_table:
            raise IngestError("Option `item_table_id` applies only with `item_table`.")
        if self.window and self.prefixes:
            raise IngestError("Options `window` and `prefixes` each cover every step. Choose one.")
        if self.window and (self.max_length or self.window) < self.window:
            raise IngestError("`max_length` would cut every `window` short. Make it as large.")
        for name in ("item_ids_from", "item_table"):
            if getattr(self, name) and not self.reindex:
                raise IngestError(f"Option `{name}` needs item numbers, so leave `reindex` on.")

    @property
    def sets_cuts(self) -> bool:
        return any(getattr(self, name) != getattr(type(self), name) for name in CUTS)

    @property
    def keeps_splits(self) -> bool:
        """Whether the source's own splits count, if it has any."""
        return self.split_by in ("auto", "files")

    def picks(self, name: str, any_sheet: bool = False) -> bool:
        """Whether `files` matches a file or a `file#sheet`, by its path or its base name."""
        given = self.files or "*"
        globs = {given, *map(str.strip, given.split(","))}
        globs |= {glob.rpartition("#")[0] for glob in globs if any_sheet}
        # `*` crosses folders here, so `**/` need only be able to match nothing.
        globs |= {glob.replace("**/", "") for glob in globs}
        names = {name, name.rpartition("#")[0] or name}
        names |= {*map(posixpath.basename, names)}
        return any(fnmatch.fnmatchcase(own, glob) for own in names for glob in globs)

    @property
    def event_bytes(self) -> int:
        """What each event of a history takes in a record."""
        return 20 + sum(4 if field.kind == "float" else 8 for field in self.stored_fields)

    @property
    def stored_fields(self) -> list[Field]:
        fields: dict[str, Field] = {}
        taken = _TAKEN_NAMES.union(*HISTORIES.values())
        for entry in filter(str.strip, (self.fields or "").split(",")):
            column, colon, kind = (part.strip() for part in entry.rpartition(":"))
            column, kind = (column, kind) if colon else (kind, "class")
            name = re.sub(r"\W+", "_", column).strip("_")
            if not name or kind not in ("class", "int", "float"):
                raise IngestError(
                    "Option `fields` lists columns with their kinds, which are class, int and "
                    f'float, as in "event:class,price:float", but got {entry!r}.'
                )
            if {name, f"label_{name}"} & taken:
                raise IngestError(
                    f"Option `fields` cannot store {name!r}: the name is taken. List the columns "
                    "in order in `columns`, with another name for this one, and store that."
                )
            taken |= {name, f"label_{name}"}
            fields[name] = Field(name, column, kind)
        return list(fields.values())


def is_side_file(name: str) -> bool:
    return bool(_SIDE_FILE.fullmatch(posixpath.basename(name)))


def time_role(index: int) -> str:
    """The role of each of several timestamp columns."""
    return f"timestamp{index + 1}" if index else "timestamp"


def ordered_roles(columns: str) -> dict[str, int]:
    """The position of each name in a value of `columns` such as "item,user,_,timestamp"."""
    words = [word.strip().lower() for word in columns.split(",")]
    found = {
        time_role(words[:index].count(word)) if word == "timestamp" else word: index
        for index, word in enumerate(words)
        if word not in ("", "_")
    }
    return {role: found[role] for role in ROLES if role in found} | found


def _check_order(columns: str, other_names: set[str]) -> None:
    words = [word.strip().lower() for word in columns.split(",")]
    names = [word for word in words if word not in ("", "_", "timestamp")]
    is_a_line_a_user = words[-1] == "items" and names in (["user", "items"], ["items"])
    is_an_event = {"user", "item"} <= set(names) <= {*ROLES, "split", *other_names}
    if len(set(names)) < len(names) or not (is_a_line_a_user or is_an_event):
        raise IngestError(
            "Option `columns` lists user, item and optionally rating and timestamp, in the order "
            f'of the file and with "_" for a column to skip, but got {columns!r}. Any other name '
            'must be one that `where` or `fields` uses. "user,items" reads a line for each user. '
            'To pick columns by name, give a mapping such as {"user": "customer"}.'
        )


def _cut(name: str, text: str) -> int | float | str:
    """A number written as text becomes that number. Any other text must be a date."""
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    with contextlib.suppress(ValueError):
        datetime.datetime.fromisoformat(text)
        return text
    raise IngestError(
        f"Option `{name}` accepts a quantile below 1, a time as the log counts it, "
        f'or a date such as "2018-01-31", but got {text!r}.'
    )
