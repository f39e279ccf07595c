"""Signs that a log which could be read is not what the user meant."""

import collections
import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats.tables import plain
from tfds_ingest.formats.text import table_stem
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.roles import Columns, listed, rival_names, setting
from tfds_ingest.rating_sequences.log.values import MISSING_MARKS
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays
from tfds_ingest.rating_sequences.splits import split_of


def on_files(files: list[LogFile], config: RatingSequencesConfig) -> list[str]:
    """What the report must say of how the files and their columns were read."""
    warnings, names, file = [], [file.name for file in files], files[0]
    # Parts of one log differ only in numbers, which may be hexadecimal, and in partitions.
    stems = (re.sub(r"[^/]*=[^/]*/", "", n[: n.rfind("/") + 1]) + table_stem(n) for n in names)
    kinds = {re.sub(r"[0-9a-f]*[0-9][0-9a-f]*|[0-9a-f]{4,}(?=-)|[\W_]", "", stem) for stem in stems}
    if config.split_by != "files" and len(set(map(split_of, names))) > 1:
        warnings.append(
            f"{some_of(names)} were merged and split anew. To keep the splits that their names "
            f"give, {setting('split_by', 'files')}."
        )
    elif config.split_by != "files" and config.files is None and len(kinds) > 1:
        warnings.append(
            f"{some_of(names)} were merged into one log. If they are different logs, pick one "
            'with the option `files`, a glob; "*" reads them all.'
        )
    for order in dict.fromkeys(_read_as(file) for file in files if file.guessed):
        own = [file for file in files if file.guessed and _read_as(file) == order]
        warnings.append(
            f"No header in {some_of([file.name for file in own])}: the columns were read as "
            f"{order}. The option `columns` sets another order.{own[0].doubt}"
        )
    warnings += [
        f"{f.name}: the sheets {listed(f.table.unread)} were not read."
        for f in files
        if f.table.unread
    ]
    if not isinstance(config.columns, str):
        warnings += _on_unread_columns(file, config.columns or {})
    return warnings


def _read_as(file: LogFile) -> str:
    order = [*file.roles, *["(not read)"] * len(file.others)]
    return "a user and then items" if file.rest else ", ".join(order)


def _on_unread_columns(file: LogFile, chosen: dict[str, str]) -> list[str]:
    warnings = [
        f"The {role} was read from column {column!r} of {file.name}, not {listed(rivals)}. "
        "The option `columns` picks another." + on_clock(file, chosen) * (role == "timestamp")
        for role, column in file.roles.items()
        if role not in chosen and (rivals := rival_names(role, file.others))
    ]
    settled = {*file.roles, *chosen}
    if "timestamp" not in settled and file.others and not file.sequences:
        warnings.append(
            f"{file.name} has no timestamp column, so events are in file order. If one of "
            f"{listed(file.others)} is the time, name it in the option `columns`."
            + on_clock(file, chosen)
        )
    unread = [c for c in file.others if re.search("rat(e|ing)|stars?$|score", c.lower())]
    if "rating" not in settled and unread:
        warnings.append(
            f"{file.name} has no rating column, so ratings are 0. If {listed(unread)} is the "
            "rating, name it in the option `columns`."
        )
    return warnings


def _likely_times(file: LogFile) -> dict[str, str]:
    """A column named for a date and then one named for a time, unless they are what was read."""
    own = file.roles.get("timestamp", "")
    found = (
        next((c for c in (own, *file.others) if re.search(word, c.lower())), "")
        for word in ("date|(?<![a-z])day|^dt$", "time(?!zone)|clock")
    )
    times = ",".join(dict.fromkeys(filter(None, found)))
    may_be_partial = plain(own) in ("", "time", "eventtime")
    return {"timestamp": times} if may_be_partial and times != own else {}


def on_clock(file: LogFile, chosen: Columns) -> str:
    """Advice for a file with no timestamp, or one that may be only the time of day, or ""."""
    if isinstance(chosen, str) or not (times := _likely_times(file)):
        return ""
    names = " and ".join(map(repr, times["timestamp"].split(",")))
    return (
        f" If it takes {names} to order the events, {setting('columns', (chosen or {}) | times)}."
    )


def where(column: str, test: str, given: str | None = None) -> str:
    name = column if re.fullmatch(r"[A-Za-z_]\w*", column) else _quoted(column, '"')
    return setting("where", f"({given}) AND " * bool(given) + f"{name} {test}")


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def on_types(types: Mapping[str, collections.Counter[str]]) -> list[str]:
    return [
        f"Column {column!r} looks like a type of event, and all its kinds count alike: "
        f"{some_of([f'{kind} {count:,}' for kind, count in counts.most_common()], 10)}. "
        f"To keep one, {where(column, '= ' + _quoted(_likely_kind(counts)))}."
        for column, counts in types.items()
        if 1 < len(counts) < 100
    ]


def _likely_kind(counts: collections.Counter[str]) -> str:
    """The commonest kind, unless that is the "no" of a flag such as `is_click`."""
    return max(counts, key=lambda kind: (kind.lower() not in ("0", "false"), counts[kind]))


def on_ids(
    role: str, ids: pl.Series, counts: np.ndarray, file: LogFile, config: RatingSequencesConfig
) -> list[str]:
    """Stops if a mark for a missing value is a large part of the log, unless it is asked for."""
    warnings, column = [], file.roles.get(role, role)
    chosen = config.columns if isinstance(config.columns, dict) else {}
    for code in ids.is_in(MISSING_MARKS).arg_true():
        mark, count = ids[code], counts[code : code + 1].sum()
        message = f"The {role} id {mark!r} counts as one {role}, with {count:,} events. "
        message += (
            f"If it marks a missing value, {where(column, '<> ' + _quoted(mark), config.where)}"
        )
        if rivals := rival_names(role, file.others):
            times = {} if "timestamp" in file.roles else _likely_times(file)
            message += f", or {setting('columns', times | chosen | {role: rivals[0]})}"
        is_chosen = role in chosen or isinstance(config.columns, str)
        if count > max(2, counts.sum() / 10) and not is_chosen:
            raise IngestError(
                f"{file.name}: {message}. If it is a real id, name its column in `columns`."
            )
        warnings += [f"{message}."] * bool(count)
    pointed = ids.filter(ids.str.ends_with(".0")).str.strip_suffix(".0")
    if len(pointed) and len(twins := ids.filter(ids.is_in(pointed.implode()))):
        warnings.append(f"Ids are text, so {twins[0]} and {twins[0]}.0 are two {role}s.")
    return warnings


def on_times(files: list[LogFile], ends: Arrays, ticks: int) -> list[str]:
    """Warns if the earliest and the latest of these numbers cannot be Unix times in one unit."""
    times = ends["time"] // ticks
    if times.max() < 10**8 or times.min() >= times.max() // 5:
        return []
    first, last = (
        f"{times[i]} at {files[ends['file'][i]].name}:{ends['line'][i]}"
        for i in (times.argmin(), times.argmax())
    )
    return [
        f"The times run from {first} to {last}. They are sorted as plain numbers, so mend a line "
        "that was cut short, and do not mix seconds with milliseconds."
    ]


def count_repeats(events: Arrays, files: int) -> np.ndarray:
    """For each file, its distinct events in a partition, and those that another file has too."""
    key = pl.struct(key for key in ("user", "item", "time") if key in events).hash()
    rows = pl.DataFrame(events).select("file", key=key).unique()
    shared = rows["file"].filter(rows["key"].is_duplicated())
    return np.array([np.bincount(own, minlength=files) for own in (rows["file"], shared)])


def on_copies(
    files: list[LogFile], repeats: np.ndarray, config: RatingSequencesConfig
) -> list[str]:
    """Refuses a file that mostly repeats others, such as a sample, or warns if `files` chose it."""
    names, (distinct, shared) = [file.name for file in files], repeats
    if not (copies := [names[index] for index in np.flatnonzero(2 * shared > distinct)]):
        return []
    advice = 'Pick the log with the option `files`, a glob; "*" reads them all.'
    if config.split_by == "files":
        advice = (
            "Labels would be in their own histories. If each file repeats the one before it, drop "
            f"`split_by`, and {setting('files', names[distinct.argmax()])}."
        )
    message = (
        f"Most events of {some_of(copies)} are also in another of the files {some_of(names)}, "
        f"and would count twice. {advice}"
    )
    if config.files is None:
        raise IngestError(message)
    return [message]
