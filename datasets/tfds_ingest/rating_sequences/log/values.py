"""Ids and numbers, as files spell them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tfds_ingest.formats.tables import as_text

_THOUSANDS = {  # Each mark, and the numbers in which it can only part thousands.
    ",": r"^[+-]?\d{1,3}((,\d{3}){2,}|(,\d{3})+\.\d+)$",
    r"\.": r"^[+-]?\d{1,3}((\.\d{3}){2,}|(\.\d{3})+,\d+)$",
    "[ ']": r"^[+-]?\d{1,3}([ ']\d{3})+([.,]\d+)?$",
}
_AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"
MISSING_MARKS = ["NULL", "null", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "\\N"]
ROUNDED = r"^ *[0-9](?:[.,][0-9]{1,5})?E\+(?:0[89]|1[0-9]) *$"  # Such as 1.58869E+12.
_DAMAGED = r"[\x00-\x08\n\ufffd]"
_NESTED = r'^\[([-\d"\[{].*)?\]$|^\{(".*)?\}$'
_CAUSES = {  # Of a value that is bad in any role.
    ROUNDED: "was rounded by a spreadsheet: format the column as a number, and save again",
    _DAMAGED: "holds a line break, a control character or bytes of another encoding",
    _AMBIGUOUS_COMMA: "could have a decimal comma or a thousands one",
}


class Codes:
    """Gives each distinct text a number, so that only one copy is held. 0 is a missing one."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the numbers once no column has them.
        self._anchor = pl.Series([""]).cast(pl.Categorical(self._categories))
        # Most ids are small numbers, which an array finds several times faster than a hash table.
        self._by_number = np.zeros(1 << 24, np.uint32)

    def of(self, values: pl.Series) -> pl.Series:
        text = values if values.dtype == pl.String else as_text(values)
        if not (len(text) and (text[0] or "").isdecimal()):
            return self._look_up(text)
        numbers = text.cast(pl.UInt32, strict=False).fill_null(0).to_numpy()
        is_plain = (text >= "1").fill_null(False).to_numpy()  # Unlike 007 and +7.
        numbers = numbers * (is_plain & (numbers < len(self._by_number)))
        codes = self._by_number.take(numbers)
        if len(new := np.flatnonzero(codes == 0)):
            codes[new] = self._by_number[numbers[new]] = self._look_up(text.gather(new)).to_numpy()
            self._by_number[0] = 0
        return pl.Series(codes)

    def _look_up(self, text: pl.Series) -> pl.Series:
        return text.cast(self._anchor.dtype).to_physical().fill_null(0)

    def texts(self) -> pl.Series:
        return self._categories.to_series().rename("text")


class Lookup(NamedTuple):
    """What each code stands for, and why it spoils a row, or null."""

    values: np.ndarray
    problems: pl.Series


def settle_ids(texts: pl.Series, role: str) -> tuple[pl.Series, Lookup]:
    """The distinct good ids in natural order, and the position of each code among them."""
    text = pl.col("text")
    table = as_text(texts).to_frame("text").with_row_index("code")
    is_bad = table["text"].str.contains(f"{ROUNDED}|{_DAMAGED}|{_NESTED}").fill_null(True)
    bad = table.filter(is_bad).select("code", problem=fault(role, text, "is a list or an object"))
    problems = pl.repeat(None, len(table), dtype=pl.String, eager=True).scatter(*bad)
    codes, ids = table.filter(~is_bad)
    # pandas saves 7 as 7.0 in a column that has a gap. Beside a 7.1, the point means something.
    if ids.str.contains(r"\.0+$").any() and not ids.str.contains(r"^[0-9]+\.[0-9]*[1-9]").any():
        ids = ids.str.replace(r"^(-?[0-9]+)\.0+$", "$1")
    if (ids.str.len_bytes() != ids.str.len_chars()).any():
        # Two spellings of one text are one id. An id with one spelling keeps it.
        ids = ids.to_frame().select(text.max().over(text.str.normalize("NFC"))).to_series()
    order = natural_order(ids)
    ids = ids.gather(order)
    is_new = ids.ne_missing(ids.shift())
    positions = np.zeros(len(table), np.uint32)
    positions[codes.gather(order).to_numpy()] = (is_new.cum_sum() - 1).to_numpy()
    return ids.filter(is_new), Lookup(positions, problems)


def settle_classes(texts: pl.Series, field: str) -> tuple[pl.Series, Lookup]:
    """As `settle_ids`, but classes count from 1, so that one can be missing."""
    names, (positions, problems) = settle_ids(texts, field)
    is_given = as_text(texts).is_not_null()
    return names, Lookup((positions + 1) * is_given.to_numpy(), problems.set(~is_given, None))


def fault(role: str, written: pl.Expr, what: str) -> pl.Expr:
    """The reason that a bad row is given: a known cause, or else `what`."""
    shown = written.str.slice(0, 40).str.replace_all(r"\p{Cc}", "\ufffd")
    causes = (pl.when(written.str.contains(p)).then(pl.lit(why)) for p, why in _CAUSES.items())
    reason = pl.lit(f'the {role} "') + shown + '" ' + pl.coalesce(*causes, pl.lit(what))
    return reason.fill_null(f"the {role} is missing")


def parse_numbers(values: pl.Series, dtype: type[pl.DataType] = pl.Float32) -> pl.Series:
    """Floats, with null for what is not a finite number."""
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.String)):
        values = as_text(values)
    numbers = values.cast(dtype, strict=False)
    if numbers.null_count() > values.null_count():
        numbers = plain_numbers(as_text(values)).cast(dtype, strict=False)
    is_finite = numbers.is_finite()
    return numbers if is_finite.all() else pl.select(pl.when(is_finite).then(numbers)).to_series()


def plain_numbers(text: pl.Series) -> pl.Series:
    """Rewrites decimal commas, thousands marks and typographic digits and signs."""
    value = pl.first()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    ungrouped = (
        pl.when(value.str.contains(pattern)).then(value.str.replace_all(mark, ""))
        for mark, pattern in _THOUSANDS.items()
    )
    plain = pl.coalesce(*ungrouped, pl.when(~value.str.contains(_AMBIGUOUS_COMMA)).then(value))
    return text.to_frame().select(plain.str.replace(",", ".", literal=True)).to_series()


def natural_order(ids: pl.Series) -> pl.Series:
    """The permutation that sorts ids with runs of digits as numbers: 9, 010, 10, a2, a10."""
    if ids.str.contains("^[0-9]{1,18}$").all():
        key = ids.cast(pl.Int64)
    else:
        digits = next(
            (n for n in range(1, 40) if not ids.str.contains(f"[0-9]{{{n + 1}}}").any()), 40
        )
        keys = (  # In slices, since the padding is many times as long as the ids at first.
            ids[start : start + (1 << 16)]
            .str.replace_all("[0-9]+", "0" * digits + "${0}")
            .str.replace_all(f"0*([0-9]{{{digits}}})", "${1}")
            for start in range(0, len(ids), 1 << 16)
        )
        key = pl.concat(keys)
    if key.n_unique() == len(key):  # Sorting by two columns takes a copy of both.
        return key.arg_sort()
    return pl.DataFrame({"key": key, "id": ids}).select(pl.arg_sort_by("key", "id")).to_series()
