"""Turns a block of rows into typed events, and sets aside the rows that are malformed."""

import polars as pl

from tfds_ingest.rating_sequences.log.times import parse_times
from tfds_ingest.rating_sequences.log.values import AMBIGUOUS_COMMA, as_text, parse_ratings

_DAMAGED = r"[\x00-\x08\n\ufffd]"
_ROUNDED = r"^ *[0-9](?:[.,][0-9]{1,5})?E\+(?:0[89]|1[0-9]) *$"  # Such as 1.58869E+12.
_WAS_ROUNDED = "was rounded by a spreadsheet: format the column as a number, and save again"


def parse_rows(
    rows: pl.DataFrame, name: str, sequences: bool, id_types: dict[str, pl.DataType]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the events of a `Table`'s block, and the `line` and `problem` of each bad row.

    An event has `line`, `user`, `item`, and if the table has them, `rating` and the columns of
    `parse_times`.
    """
    if sequences:
        rows = _as_events(rows, name)
    events = rows.select("line", "problem")
    for role, id_type in id_types.items():
        ids = as_text(rows[role])
        events = events.with_columns(ids.cast(id_type).alias(role))
        events = _flag(events, ids.is_null(), role, ids, "")
        distinct = events[role].unique().cast(pl.String)
        if distinct.str.contains(_ROUNDED).any():
            events = _flag(events, ids.str.contains(_ROUNDED), role, ids, _WAS_ROUNDED)
        if distinct.str.contains(_DAMAGED).any():
            what = "holds a line break, a control character or bytes of another encoding"
            events = _flag(events, ids.str.contains(_DAMAGED), role, ids, what)
    if "rating" in rows.columns:
        events = events.with_columns(rating=parse_ratings(rows["rating"]))
        if events["rating"].null_count():
            written = as_text(rows["rating"])
            what = "could have a decimal comma or a thousands one"
            events = _flag(events, written.str.contains(AMBIGUOUS_COMMA), "rating", written, what)
            events = _flag(events, events["rating"].is_null(), "rating", written, "is not a number")
    if "timestamp" in rows.columns:
        written = rows["timestamp"]
        events = events.hstack(parse_times(written))
        if written.dtype == pl.String:
            is_rounded = written.str.contains(_ROUNDED)
            events = _flag(events, is_rounded, "timestamp", written, _WAS_ROUNDED)
        what = "is neither a 64-bit number nor a date"
        events = _flag(events, events["time"].is_null(), "timestamp", written, what)
    return set_aside(events)


def set_aside(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Separates the rows that have a `problem`. One bad event spoils its whole sequence."""
    bad = events.select("line", "problem").drop_nulls().unique("line", keep="first")
    if len(bad):
        events = events.filter(~pl.col("line").is_in(bad["line"].implode()))
    return events.drop("problem"), bad


def _flag(
    events: pl.DataFrame, is_bad: pl.Series, role: str, written: pl.Series, what: str
) -> pl.DataFrame:
    if not is_bad.any():
        return events
    shown = pl.lit(as_text(written)).str.slice(0, 40).str.replace_all(r"\p{Cc}", "\ufffd")
    reason = pl.format(f'the {role} "{{}}" {what}', shown).fill_null(f"the {role} is missing")
    return events.with_columns(problem=pl.coalesce("problem", pl.when(is_bad).then(reason)))


def _as_events(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """One row for each event of each sequence. A sequence with no user is named for its line."""
    lists = [role for role in ("item", "rating", "timestamp") if role in rows.columns]
    lengths = {role: pl.col(role).list.len().fill_null(0) for role in lists}
    problems = [pl.col("problem"), pl.when(lengths["item"] == 0).then(pl.lit("it has no items"))]
    for role in lists[1:]:
        reason = pl.format(f"it has {{}} items and {{}} {role}s", lengths["item"], lengths[role])
        problems.append(pl.when(lengths[role] != lengths["item"]).then(reason))
    user = pl.lit(f"{name}:") + pl.col("line").cast(pl.String)
    if "user" in rows.columns:
        user = pl.coalesce(as_text(rows["user"]), user)
    rows = rows.with_columns(problem=pl.coalesce(problems), user=user)
    rows = rows.with_columns(pl.when(pl.col("problem").is_null()).then(role) for role in lists)
    return rows.explode(lists, keep_nulls=True)
