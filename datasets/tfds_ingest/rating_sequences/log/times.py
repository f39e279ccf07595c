"""Timestamps. A block is parsed on its own; `settle` then decides what needs the whole column.

The `kind` of a date is DATE plus the code of its day, and its `time` counts microseconds from that
day. `units` has the kinds of numbers.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import as_text
from tfds_ingest.rating_sequences.log import units
from tfds_ingest.rating_sequences.log.units import DATE, FRACTION
from tfds_ingest.rating_sequences.log.values import ROUNDED, Codes, Lookup, fault, plain_numbers

NOT_A_TIME = "is neither a 64-bit number nor a date"
MICROSECONDS = 1_000_000

_CLOCK = r"(?:T|[\s,]+)(\d{1,2}:\d\d.*)$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_BASIC_ISO = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_YEAR_LAST = r"^([A-Za-z]+ +\d\d?) (\d\d?:\d\d.*) (\d{4})$"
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
    (r"^\d{8}$", "%Y%m%d"),
    (r"^\d{4} \d\d? \d\d?$", "%Y %m %d"),
    (r"^\d{4} [A-Za-z]+ \d\d?$", "%Y %B %d"),
    (r"^\d\d? [A-Za-z]+ \d{4}$", "%d %B %Y"),
    (r"^\d\d? [A-Za-z]+ \d\d$", "%d %B %y"),
    (r"^[A-Za-z]+ \d\d? \d{4}$", "%B %d %Y"),
]


def parse_times(values: pl.Series, days: Codes) -> pl.DataFrame:
    """`time` (null if it is none), its `kind`, and perhaps the `nanos` that it has lost."""
    if values.dtype in (pl.Date, pl.Datetime):
        times = values.dt.epoch("us").to_frame("time").with_columns(kind=pl.lit(DATE, pl.UInt32))
        is_fine = values.dtype == pl.Datetime("ns")
        return times.with_columns(nanos=values.to_physical() % 1000) if is_fine else times
    if values.dtype.is_integer() or values.dtype == pl.String:
        whole = values.cast(pl.Int64, strict=False)
        if not whole.null_count():
            return whole.to_frame("time").with_columns(kind=units.kinds(whole.to_numpy()))
    text = as_text(values)
    is_date = text.str.contains(r":|\d[-/]|[A-Za-z]{3}").fill_null(False)
    numbers = _parse_numbers(text.filter(~is_date)).with_columns(row=(~is_date).arg_true())
    numbers = numbers.filter(pl.col("time").is_not_null())
    is_other = pl.repeat(True, len(text), eager=True).scatter(numbers["row"], False)
    dates = _parse_dates(text.filter(is_other), days).with_columns(row=is_other.arg_true())
    return pl.concat([numbers, dates], how="diagonal").sort("row").drop("row")


def _parse_numbers(text: pl.Series) -> pl.DataFrame:
    # Decimals, because a float cannot hold every nanosecond count or microsecond fraction.
    exact = text.cast(pl.Decimal(38, 6), strict=False)
    if exact.null_count():
        exact = plain_numbers(text).cast(pl.Decimal(38, 6), strict=False)
    micros = pl.lit(exact.to_physical())
    whole, is_whole = micros // MICROSECONDS, micros % MICROSECONDS == 0
    time = pl.when(is_whole).then(whole).otherwise(micros).cast(pl.Int64, strict=False)
    numbers = pl.select(whole.cast(pl.Int64, strict=False).fill_null(0)).to_series()
    unit = units.kinds(numbers.to_numpy())
    kind = pl.when(is_whole).then(unit).otherwise(unit + FRACTION)
    return pl.select(time=pl.when(~text.str.contains(ROUNDED)).then(time), kind=kind)


def _parse_dates(text: pl.Series, days: Codes) -> pl.DataFrame:
    if not text.str.contains(r"^\d{4}-").all():
        text = text.str.replace(_WEEKDAY, "").str.replace(_YEAR_LAST, "$1 $3 $2")
        text = text.str.replace(_BASIC_ISO, "$1-$2-$3 $4:$5:$6")
    if (text.str.len_bytes() == len("2014-12-06 09")).any():
        text = text.str.replace(r"^(\d{4}-\d\d-\d\d[ T]\d\d)$", "$1:00")
    # Days and clock times are parsed apart: each has few formats, and few distinct values.
    day = text.str.replace(_CLOCK, "")
    clocks = pl.select(pl.lit(text).str.slice(day.str.len_chars())).to_series()
    distinct = clocks.drop_nulls().unique()
    nanos = clocks.replace_strict(
        distinct, _parse_clocks(distinct), default=None, return_dtype=pl.Int64
    )
    nanos = pl.select(pl.when(~text.str.contains(ROUNDED)).then(nanos)).to_series()
    return pl.DataFrame({"time": nanos // 1000, "kind": days.of(day) + DATE, "nanos": nanos % 1000})


def _parse_clocks(clocks: pl.Series) -> pl.Series:
    """Nanoseconds from midnight UTC. No clock is midnight, and no offset is UTC."""
    clocks = clocks.str.replace_all(r"^[T\s,]+|\s+|UTC|GMT", "").replace("", "00:00:00")
    stamps = "1970-01-01 " + clocks.str.replace(",", ".", literal=True)
    nanos = pl.repeat(None, len(stamps), dtype=pl.Int64, eager=True)
    for form in _CLOCK_FORMATS:
        if len(left := nanos.is_null().arg_true()):
            parsed = stamps.gather(left).str.to_datetime(form, time_unit="ns", strict=False)
            nanos = nanos.scatter(left, parsed.dt.epoch("ns"))
    return nanos


def settle(
    days: pl.Series, counts: np.ndarray, order: str | None, place: Callable[[int], str]
) -> Lookup:
    """Decides between numbers and dates, and the order of day and month, from all of a log's times.

    Args:
      days: The text of each day's code.
      counts: How many times there are of each kind.
      order: The option `date_order`.
      place: Says where the first time of a kind stands, for an error.

    Returns:
      What to add to the `time` of each kind.
    """
    words = pl.col("day").str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()

    def midnight(formats: list[tuple[str, str]]) -> pl.Expr:
        fitting = [(pl.when(words.str.contains(p)).then(words), form) for p, form in formats]
        return pl.coalesce(d.str.to_date(form, strict=False) for d, form in fitting).dt.epoch("us")

    kind, sure, dmy, mdy, ymd = map(
        pl.col, ("kind", "sure", "day_first", "month_first", "year_first")
    )
    table = pl.concat([pl.Series([""] * DATE), days]).to_frame("day").with_row_index("kind")
    table = table.with_columns(
        count=counts,
        sure=pl.when(kind <= DATE).then(0).otherwise(midnight(_UNAMBIGUOUS)),
        day_first=midnight(_DAY_FIRST),
        month_first=midnight(_MONTH_FIRST),
        year_first=midnight(_YEAR_FIRST),
    ).with_columns(sure=pl.coalesce(sure, pl.when(dmy == mdy, ymd.is_null()).then(dmy)))
    is_time = pl.coalesce(sure, dmy, mdy, ymd).is_not_null()
    dates = table.filter(is_time, kind >= DATE, pl.col("count") > 0)
    problem = pl.when(~is_time).then(fault("timestamp", pl.col("day"), NOT_A_TIME))
    if table["count"][:DATE].sum() >= dates["count"].sum():
        start = sure
        misfit = problem.when(kind >= DATE).then(pl.lit("the time is a date, and most are numbers"))
    else:
        order = order or _order_shown(dates, place)
        start = pl.coalesce(sure, order)
        misfit = problem.when(kind < DATE).then(pl.lit("the time is a number, and most are dates"))
        misfit = misfit.when(start.is_null()).then(pl.lit(f"the date is not {order}"))
        # In a log that writes the 5th as 05, a lone 2020-01-1 is what a cut leaves of the 17th.
        if dates["day"].str.contains(r"^\d{4}-(0\d-\d\d|\d\d-0\d)$").any():
            is_short = pl.col("day").str.contains(r"^\d{4}-\d\d-[1-3]$")
            misfit = misfit.when(is_short, pl.col("count").filter(is_short).sum() == 1).then(
                fault("timestamp", pl.col("day"), "looks cut short")
            )
    starts, problems = table.select(start=start.fill_null(0), problem=misfit)
    return Lookup(starts.to_numpy(), problems)


def _order_shown(dates: pl.DataFrame, place: Callable[[int], str]) -> str:
    dmy, mdy, ymd = pl.col("day_first"), pl.col("month_first"), pl.col("year_first")
    usual = pl.coalesce(dmy, mdy)
    # Dates span less time when they are read rightly.
    is_closer = (ymd.max() - ymd.min() < usual.max() - usual.min()) | usual.is_null().all()
    if dates.select(ymd.is_not_null().all() & is_closer).item():
        raise IngestError(
            f"The date in {place(dates['kind'][0])} could have its year first. "
            'Set the option `date_order` to "year_first", "day_first" or "month_first".'
        )
    tests = (dmy.is_not_null() & mdy.is_null(), mdy.is_not_null() & dmy.is_null(), dmy != mdy)
    day_first, month_first, either = (dates.filter(test)["kind"].to_list() for test in tests)
    remedy = 'Set the option `date_order` to "day_first" or "month_first".'
    if day_first and month_first:
        raise IngestError(
            f"The date in {place(day_first[0])} has its day first, and that in "
            f"{place(month_first[0])} its month. {remedy}"
        )
    if either and not (day_first or month_first):
        raise IngestError(
            f"The date in {place(either[0])} could have its day or its month first, "
            f"and no other date shows which. {remedy}"
        )
    return "day_first" if day_first else "month_first"
