"""Signs that a log which could be read is not what the user meant."""

import re

import numpy as np
import polars as pl

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences.log.load import Log
from tfds_ingest.rating_sequences.log.table import Columns, Table, listed, rival_names

_MISSING_MARKS = ["NULL", "null", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "\\N"]
_AMAZON_ITEM = r"^(?:B[0-9A-Z]{9}|[0-9]{9}[0-9X])$"
_AMAZON_USER = r"^A[0-9A-Z]{9,}$"


def warnings_on(log: Log, tables: dict[str, Table], columns: Columns) -> list[str]:
    """What the report must say of how the log was read."""
    warnings = []
    if guessed := [name for name, table in tables.items() if table.guessed]:
        table = tables[guessed[0]]
        warning = f"No header in {some_of(guessed)}: the columns were read as "
        warning += ", ".join([*table.columns, *(["(not read)"] * len(table.others))]) + "."
        if _mostly(log.user_ids, _AMAZON_ITEM) and _mostly(log.item_ids, _AMAZON_USER):
            warning += " But the ids look like Amazon's with the item first."
        warnings.append(warning + " The option `columns` sets another order.")
    name, table = next(iter(tables.items()))
    chosen = table.columns if isinstance(columns, str) else columns or {}
    for role, column in table.columns.items():
        if role not in chosen and (rivals := rival_names(role, table.others)):
            warnings.append(
                f"The {role} was read from column {column!r} of {name}, not {listed(rivals)}. "
                "The option `columns` picks another."
            )
    if "timestamp" not in {*table.columns, *chosen} and table.others and not table.sequences:
        warnings.append(
            f"{name} has no timestamp column, so events are in file order. If one of "
            f"{listed(table.others)} is the time, name it in the option `columns`."
        )
    unread = [other for other in table.others if re.search("rat[ei]|star|score", other.lower())]
    if "rating" not in {*table.columns, *chosen} and unread:
        warnings.append(
            f"{name} has no rating column, so ratings are 0. If {listed(unread)} is the rating, "
            "name it in the option `columns`."
        )
    if log.timestamp_unit == "unchanged" and _mixes_units(log.events.times):
        warnings.append(
            "Some times look like Unix seconds and others like milliseconds. They are sorted as "
            "plain numbers, so convert them to one unit."
        )
    for role, ids in (("user", log.user_ids), ("item", log.item_ids)):
        if marks := ids.filter(ids.is_in(_MISSING_MARKS)).to_list():
            warnings.append(
                f"The {role} id {listed(marks)} counts as one {role}. "
                "If it marks a missing value, remove its rows."
            )
        pointed = ids.filter(ids.str.ends_with(".0")).str.strip_suffix(".0")
        if twins := pointed.filter(pointed.is_in(ids.implode())).to_list():
            warnings.append(f"Ids are text, so {twins[0]} and {twins[0]}.0 are two {role}s.")
    return warnings


def refuse_copies(log: Log) -> None:
    """Refuses a file that mostly repeats others, such as a sample beside the full log."""
    if len(log.sizes) < 2:
        return
    events = log.events
    hashes = pl.DataFrame([events.users, events.items, events.times]).hash_rows().to_numpy()
    parts = np.split(hashes, np.cumsum(list(log.sizes.values()))[:-1])
    distinct = [_without_repeats(np.sort(part)) for part in parts]
    merged = np.concatenate(distinct)
    merged.sort()
    shared = merged[1:][merged[1:] == merged[:-1]]
    if not len(shared):
        return
    copies = [
        name
        for name, part in zip(log.sizes, distinct, strict=True)
        if 2 * np.sum(shared.take(shared.searchsorted(part), mode="clip") == part) > len(part)
    ]
    if copies:
        raise IngestError(
            f"Most events of {some_of(copies)} are also in another of the files "
            f"{some_of(list(log.sizes))}, and would count twice. Pick the log with the option "
            '`files`, a glob; "*" reads them all.'
        )


def _without_repeats(ordered: np.ndarray) -> np.ndarray:
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _mostly(ids: pl.Series, pattern: str) -> bool:
    return 2 * ids.str.contains(pattern).sum() > len(ids)


def _mixes_units(times: np.ndarray) -> bool:
    return bool(times.max() >= 10**11 and ((times >= 10**8) & (times < 10**10)).any())
