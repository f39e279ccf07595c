"""Doubts about columns that are not read, but could have a role. They judge a file's first rows."""

import re
from collections.abc import Iterator

import polars as pl

from tfds_ingest.formats.tables import plain
from tfds_ingest.labels.names import words
from tfds_ingest.rating_sequences.log.advice import setting
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.roles import SPLIT_FLAG, date_parts, rival_names
from tfds_ingest.rating_sequences.log.shapes import TIMES
from tfds_ingest.rating_sequences.log.values import parse_numbers
from tfds_ingest.rating_sequences.options import RatingSequencesConfig

# Pairs in which the second is known to be another view of the first, and not its rival.
_CONVENTIONS = re.compile(
    r"parentasin asin|unixreviewtime reviewtime|\w+ session(id)?|(track|song)id artistid"
    r"|(?P<thing>\w+)id (?P=thing)"
)
_NUMBERS = ("stars", "whole", "fraction")
_TIME_WORD = re.compile(
    r"time(?!zone|s$).*|.*(date|time|stamp)|ts|dt|day|week|month|year|hour|when|at|epoch"
    r"|step|pos|position|seq|sequence"
)
_RATING_WORD = re.compile(r"rate|rated|ratings?|stars?|score|vote|grade")


def on_columns(file: LogFile, config: RatingSequencesConfig) -> Iterator[str]:
    """What `columns` has not settled."""
    chosen = config.columns or {}
    if isinstance(chosen, str) or file.guessed or not file.spare:
        return
    for role in ("user", "item", "rating", "timestamp", "split"):
        if role in chosen or (role == "split" and not config.keeps_splits):
            continue
        own, stored = file.roles.get(role, ""), {plain(f.column) for f in config.stored_fields}
        rivals = [c for c in _rivals(file, role) if role != "rating" or plain(c) not in stored]
        if not rivals:
            continue
        choices = [c for c in (time_choices(file) if role == "timestamp" else rivals) if c != own]
        shown = ", ".join(f"{c!r} ({file.shown(c)})" for c in filter(None, [own, *rivals[:4]]))
        advice = [f"For {c!r}, {setting(columns=chosen | {role: c})}." for c in choices[:3]]
        last = f"For {repr(own) if own else 'none'}, {setting(columns=chosen | {role: own})}."
        lead = "More than one column" if own else f"It has no usual name for a {role}, but a column"
        yield f"{file.name}: {lead} could be the {role}: {shown}. {' '.join([*advice, last])}"


def _rivals(file: LogFile, role: str) -> list[str]:
    own = file.roles.get(role)
    if role == "split":
        return [c for c in file.spare if SPLIT_FLAG.fullmatch(plain(c)) or file.kind(c) == "split"]
    if role == "timestamp":
        return _rival_times(file)
    if own is None:
        named = (c for c in file.spare if any(map(_RATING_WORD.fullmatch, words(c))))
        return [column for column in named if role == "rating" and file.kind(column) in _NUMBERS]
    return [
        column
        for column in rival_names(role, file.spare)
        if not _is_convention(own, column) and not _are_one_to_one(file.sample, own, column)
    ]


def _rival_times(file: LogFile) -> list[str]:
    own = file.roles.get("timestamp")
    if own is None:
        return [
            column
            for column in file.spare
            if file.kind(column) in (*TIMES, "clock")
            or (file.kind(column) in _NUMBERS and any(map(_TIME_WORD.fullmatch, words(column))))
        ]
    if "timestamp2" in file.roles:
        return []
    rivals = [c for c in rival_names("timestamp", file.spare) if not _is_convention(own, c)]
    others = [column for column in file.spare if column not in rivals]
    if file.kind(own) in ("day", "short date"):  # A finer time would order each day's events.
        rivals += [c for c in others if file.kind(c) in ("clock", "date", "unix time")]
    elif file.kind(own) in TIMES:  # A day beside it, or another spelling, adds nothing.
        finer = [c for c in rivals if file.kind(c) not in ("day", "short date", "clock")]
        rivals = [c for c in finer if not _follows(file.sample, own, c)]
    elif file.kind(own) != "text":  # Small numbers may be durations, and a clock needs its day.
        rivals += [column for column in others if file.kind(column) in TIMES]
    return rivals


def time_choices(file: LogFile) -> list[str]:
    """Values for the timestamp in `columns`, the likeliest first. A day may need a later column."""
    own, rivals = file.roles.get("timestamp"), _rival_times(file)
    rivals.sort(key=lambda c: -TIMES.index(file.kind(c)) if file.kind(c) in TIMES else 1)
    if len(parts := date_parts(rivals)) > 1:
        return [",".join(parts), *(column for column in rivals if column not in parts)]
    columns = [*rivals, *filter(None, [own])]
    day = next((c for c in columns if file.kind(c) in ("day", "short date")), None)
    later = [c for c in columns if file.kind(c) == "clock" or re.search("(?i)time", c)]
    later = [column for column in later if file.kind(column) not in TIMES]
    if not (day and later) or file.kind(columns[0]) in ("unix time", "date"):
        return rivals
    both = f"{day},{later[0]}"
    # A number that is just called `time` is more often a duration than a time of day.
    return [day, both] if later[0] == own and file.kind(own) != "clock" else [both, day]


def _is_convention(own: str, other: str) -> bool:
    return bool(_CONVENTIONS.fullmatch(f"{plain(own)} {plain(other)}"))


def _are_one_to_one(sample: pl.DataFrame, own: str, other: str) -> bool:
    """Whether two columns are names for the same things. That shows only where values repeat."""
    pairs = sample.select(own, other).n_unique()
    return len(sample) > pairs == sample[own].n_unique() == sample[other].n_unique()


def _follows(sample: pl.DataFrame, own: str, other: str) -> bool:
    """Whether two columns of times put the events in one order."""
    numbers = (parse_numbers(sample[column], pl.Float64) for column in (own, other))
    first, second = (
        n if n.count() else sample[c] for n, c in zip(numbers, (own, other), strict=True)
    )
    rows = pl.DataFrame({"first": first, "second": second}).drop_nulls()
    return rows.sort("first", "second")["second"].is_sorted()
