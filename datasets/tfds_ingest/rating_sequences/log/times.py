"""Timestamps. A block is parsed on its own; `settle` then decides what needs the whole column."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.log.values import as_text, plain_numbers

MICROSECONDS = 1_000_000
_MAX_SECONDS = (2**63 - 1) // MICROSECONDS

_CLOCK = r"(?:T|[\s,]+)(\d{1,2}:\d\d.*)$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_BASIC_ISO = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_CLOCK_FORMATS = [
    f"%Y-%m-%d {clock}{offset}"
    for offset in ("", "%#z")
    for clock in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
]
# Patterns come first because %Y would also take the 01 of 01/02/24.
_DAY_FIRST = [(r"^\d\d? \d\d? \d{4}$", "%d %m %Y"), (r"^\d\d? \d\d? \d\d$", "%d %m %y")]
_MONTH_FIRST = [(pattern, form.replace("%d %m", "%m %d")) for pattern, form in _DAY_FIRST]
_YEAR_FIRST = [(r"^\d\d \d\d \d\d$", "%y %m %d")]
_UNAMBIGUOUS = [
    (r"^\d{4} \d\d? \d\d?$", "%Y %m %d"),
    (r"^\d\d? [A-Za-z]+ \d{4}$", "%d %B %Y"),
    (r"^\d\d? [A-Za-z]+ \d\d$", "%d %B %y"),
    (r"^[A-Za-z]+ \d\d? \d{4}$", "%B %d %Y"),
]


class Kind(enum.IntEnum):
    """How a time was written."""

    WHOLE = 0  # `time` is the number itself. For all other kinds it is in microseconds.
    FRACTION = 1
    DATE = 2
    DAY_FIRST = 3  # Such as 31/01/2024.
    MONTH_FIRST = 4
    EITHER = 5  # `time` reads it day first, and `swapped` month first.


def parse_times(values: pl.Series) -> pl.DataFrame:
    """`time` (null if it is none), its `kind`, and any readings `swapped` or `year_first`."""
    if values.dtype.is_temporal():
        return _of_kind(values.dt.epoch("us"), Kind.DATE)
    if values.dtype.is_integer() or values.dtype == pl.String:
        whole = values.cast(pl.Int64, strict=False)
        if not whole.null_count():
            return _of_kind(whole, Kind.WHOLE)
    text = as_text(values)
    numbers = _parse_numbers(text)
    is_other = numbers["time"].is_null() & text.is_not_null()
    if not is_other.any():
        return numbers
    dates = _parse_dates(text.filter(is_other)).with_columns(row=is_other.arg_true())
    numbers = numbers.with_row_index("row").filter(~is_other)
    return pl.concat([numbers, dates], how="diagonal").sort("row").drop("row")


def _of_kind(times: pl.Series, kind: Kind) -> pl.DataFrame:
    return times.to_frame("time").with_columns(kind=pl.lit(kind.value, pl.UInt8))


def _parse_numbers(text: pl.Series) -> pl.DataFrame:
    # Decimals, because a float cannot hold every nanosecond count or microsecond fraction.
    exact = text.cast(pl.Decimal(38, 6), strict=False)
    if exact.null_count():
        exact = plain_numbers(text).cast(pl.Decimal(38, 6), strict=False)
    micros = pl.col("micros")
    is_whole = micros % MICROSECONDS == 0
    time = pl.when(is_whole).then(micros // MICROSECONDS).otherwise(micros)
    kind = pl.when(is_whole).then(Kind.WHOLE.value).otherwise(Kind.FRACTION.value)
    frame = exact.to_physical().to_frame("micros")
    return frame.select(time=time.cast(pl.Int64, strict=False), kind=kind.cast(pl.UInt8))


def _parse_dates(text: pl.Series) -> pl.DataFrame:
    text = text.str.replace(_WEEKDAY, "").str.replace(_BASIC_ISO, "$1-$2-$3 $4:$5:$6")
    # Days and clock times are parsed apart: each has few formats, and few distinct values.
    days = text.str.replace(_CLOCK, "")
    distinct = days.unique()
    words = pl.lit(distinct).str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()

    def midnight(formats: list[tuple[str, str]]) -> pl.Expr:
        fitting = [(pl.when(words.str.contains(p)).then(words), form) for p, form in formats]
        parsed = pl.coalesce(day.str.to_date(form, strict=False) for day, form in fitting)
        return parsed.dt.epoch("us")

    table = pl.select(
        day=distinct,
        sure=midnight(_UNAMBIGUOUS),
        dmy=midnight(_DAY_FIRST),
        mdy=midnight(_MONTH_FIRST),
        ymd=midnight(_YEAR_FIRST),
    )
    sure, dmy, mdy, clock = (pl.col(name) for name in ("sure", "dmy", "mdy", "clock"))
    kind = (
        pl.when(sure.is_not_null() | (dmy == mdy))
        .then(Kind.DATE.value)
        .when(mdy.is_null())
        .then(Kind.DAY_FIRST.value)
        .when(dmy.is_null())
        .then(Kind.MONTH_FIRST.value)
        .otherwise(Kind.EITHER.value)
    )
    rows = pl.DataFrame({"day": days, "clock": _parse_clocks(text.str.extract(_CLOCK))})
    rows = rows.join(table, on="day", how="left", maintain_order="left")
    columns = {"time": pl.coalesce(sure, dmy, mdy) + clock, "kind": kind.cast(pl.UInt8)}
    if table["mdy"].is_not_null().any():
        columns["swapped"] = mdy + clock
    if table["ymd"].is_not_null().any():
        columns["year_first"] = pl.col("ymd") + clock
    return rows.select(**columns)


def _parse_clocks(clocks: pl.Series) -> pl.Series:
    """Microseconds from midnight UTC. No clock is midnight, and no offset is UTC."""
    clocks = clocks.fill_null("00:00:00").str.replace_all(r"\s+|UTC|GMT", "")
    stamps = "1970-01-01 " + clocks.str.replace(",", ".", literal=True)
    micros = pl.repeat(None, len(stamps), dtype=pl.Int64, eager=True)
    for form in _CLOCK_FORMATS:
        left = micros.is_null().arg_true()
        if not len(left):
            break
        parsed = stamps.gather(left).str.to_datetime(form, time_unit="us", strict=False)
        micros = micros.scatter(left, parsed.dt.epoch("us"))
    return micros


def settle(
    frames: Sequence[pl.DataFrame], date_order: str | None, place: Callable[[Kind], str]
) -> tuple[str, pl.Expr, pl.Expr]:
    """Decides the unit and the order of day and month from all the blocks of a log.

    Args:
      frames: Each has the columns that `parse_times` gives.
      date_order: The option of that name.
      place: Says where the first time of a kind stands, for an error.

    Returns:
      The unit's name, and expressions for a row's final time and for its problem, if any.
    """
    counts = {k: sum(int((frame["kind"] == k.value).sum()) for frame in frames) for k in Kind}
    time, kind = pl.col("time"), pl.col("kind")
    numbers = counts[Kind.WHOLE] + counts[Kind.FRACTION]
    is_number = kind <= Kind.FRACTION.value
    if numbers >= sum(counts.values()) - numbers:
        problem: Any = pl.when(~is_number).then(pl.lit("the time is a date, and most are numbers"))
        if not counts[Kind.FRACTION]:
            return "unchanged", time, problem
        is_whole = kind == Kind.WHOLE.value
        problem = problem.when(is_whole & ~time.is_between(-_MAX_SECONDS, _MAX_SECONDS)).then(
            pl.lit("the time is too large for seconds, and others have fractions of a second")
        )
        return "microseconds", pl.when(is_whole).then(time * MICROSECONDS).otherwise(time), problem
    problem = pl.when(is_number).then(pl.lit("the time is a number, and most are dates"))
    if date_order == "year_first":
        is_other = pl.col("year_first").is_null() & (kind != Kind.DATE.value)
        problem = problem.when(is_other).then(pl.lit("the date is not year_first"))
        return "microseconds", pl.coalesce("year_first", time), problem
    if date_order is None and _may_be_year_first(frames):
        raise IngestError(
            f"The date in {place(max(counts, key=counts.__getitem__))} could have its year first. "
            'Set the option `date_order` to "year_first", "day_first" or "month_first".'
        )
    order = date_order or _order_shown(counts, place)
    misfit = Kind.MONTH_FIRST if order == "day_first" else Kind.DAY_FIRST
    problem = problem.when(kind == misfit.value).then(pl.lit(f"the date is not {order}"))
    if order == "month_first" and counts[Kind.EITHER]:
        time = pl.when(kind == Kind.EITHER.value).then("swapped").otherwise(time)
    return "microseconds", time, problem


def _order_shown(counts: dict[Kind, int], place: Callable[[Kind], str]) -> str:
    remedy = 'Set the option `date_order` to "day_first" or "month_first".'
    if counts[Kind.DAY_FIRST] and counts[Kind.MONTH_FIRST]:
        raise IngestError(
            f"The date in {place(Kind.DAY_FIRST)} has its day first, and that in "
            f"{place(Kind.MONTH_FIRST)} its month. {remedy}"
        )
    if counts[Kind.EITHER] and not (counts[Kind.DAY_FIRST] or counts[Kind.MONTH_FIRST]):
        raise IngestError(
            f"The date in {place(Kind.EITHER)} could have its day or its month first, "
            f"and no other date shows which. {remedy}"
        )
    return "day_first" if counts[Kind.DAY_FIRST] else "month_first"


def _may_be_year_first(frames: Sequence[pl.DataFrame]) -> bool:
    """Whether all dates also read as yy-mm-dd, and then span less time, as a true reading does."""
    filled = [frame for frame in frames if len(frame)]
    if not all("year_first" in frame.columns for frame in filled):
        return False
    both = pl.concat(frame.select("time", "year_first") for frame in filled)
    spans = both.select(pl.all().max() - pl.all().min()).row(0)
    return not both["year_first"].null_count() and bool(spans[1] < spans[0])
