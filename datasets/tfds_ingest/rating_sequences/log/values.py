"""Ids and numbers, as files spell them."""

import polars as pl

_THOUSANDS = r"^[+-]?\d{1,3}(?:(?:,\d{3}){2,}|(?:\.\d{3}){2,}|(?:[ ']\d{3})+)(?:[.,]\d+)?$"
AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def as_text(values: pl.Series) -> pl.Series:
    """The values as stripped text, with null for an empty one. A whole float has no point."""
    if values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        exact = pl.when(whole == values).then(whole.cast(pl.String))
        values = pl.select(exact.otherwise(values.fill_nan(None).cast(pl.String))).to_series()
    elif values.dtype == pl.Binary:
        # A cast would fail the whole column for one value that is not UTF-8.
        decoded = [None if v is None else v.decode(errors="replace") for v in values]
        values = pl.Series(values.name, decoded, pl.String)
    text = values.cast(pl.String).str.strip_chars(" \t\n\r\xa0\u3000\x00\x1a")
    return text.replace("", None) if (text == "").any() else text


def parse_ratings(values: pl.Series) -> pl.Series:
    """float32, with null for what is not a finite number."""
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        ratings = values.cast(pl.Float32)
    else:
        if values.dtype != pl.String:
            values = as_text(values)
        ratings = values.cast(pl.Float32, strict=False)
        if ratings.null_count():
            ratings = plain_numbers(as_text(values)).cast(pl.Float32, strict=False)
    return pl.select(pl.when(ratings.is_finite()).then(ratings)).to_series()


def plain_numbers(text: pl.Series) -> pl.Series:
    """Rewrites decimal commas, thousands marks and typographic digits and signs."""
    value = pl.first()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    ungrouped = (
        pl.when(value.str.count_matches(",", literal=True) > 1)
        .then(value.str.replace_all(",", "", literal=True))
        .when(value.str.count_matches(".", literal=True) > 1)
        .then(value.str.replace_all(".", "", literal=True))
        .otherwise(value.str.replace_all(r"[ ']", ""))
    )
    plain = pl.when(value.str.contains(_THOUSANDS)).then(ungrouped).otherwise(value)
    plain = pl.when(~value.str.contains(AMBIGUOUS_COMMA)).then(
        plain.str.replace(",", ".", literal=True)
    )
    return text.to_frame().select(plain).to_series()


def natural_order(ids: pl.Series) -> pl.Series:
    """The permutation that sorts ids with runs of digits as numbers: 9, 010, 10, a2, a10."""
    longest = ids.str.extract_all("[0-9]+").explode().str.len_bytes().max()
    digits = min(int(longest or 1), 40)  # type: ignore[arg-type]
    padded = ids.str.replace_all("[0-9]+", "0" * digits + "${0}")
    key = padded.str.replace_all(f"0*([0-9]{{{digits}}})", "${1}")
    return pl.DataFrame({"key": key, "id": ids}).select(pl.arg_sort_by("key", "id")).to_series()
