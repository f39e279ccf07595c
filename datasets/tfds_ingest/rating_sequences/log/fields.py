"""Splits delimited text into fields, a block at a time.

A CSV library would stop at a malformed row or drop it in silence, lose its line number, and know
neither `::` nor runs of spaces. So rows are cut by Polars's string functions instead.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from tfds_ingest.formats.text import MAX_LINE_BYTES
from tfds_ingest.rating_sequences.log.blocks import split_lines

SPACES = " "  # As a delimiter: any run of spaces and tabs.
_UNCLOSED = r' *"(?:[^"]|"")*'
_QUOTED = _UNCLOSED + '" *'


def split_rows(blocks: Iterable[str], delimiter: str) -> Iterator[pl.DataFrame]:
    """Yields frames with each row's first `line`, its `text` and its `fields`, without quotes.

    A quote counts only around a whole field, so a lone one does not swallow the rows after it.
    """
    if delimiter == "::":  # The patterns below need a delimiter of one character.
        blocks, delimiter = (block.replace("::", "\x1f") for block in blocks), "\x1f"
    line, carried = 1, ""
    for block in blocks:
        block, carried = carried + block, ""
        if '"' not in block:
            rows = split_lines(block, line)
            yield rows.with_columns(fields=_bare_fields(block, delimiter))
            line += len(rows)
            continue
        # The block may end inside a quoted field, so its last row is read again with the next.
        texts = _row_texts(block, delimiter, may_be_cut=True)
        if len(texts[-1]) <= MAX_LINE_BYTES:
            texts, carried = texts[:-1], texts[-1]
        else:
            texts = _row_texts(block, delimiter, may_be_cut=False)
        yield _quoted_rows(texts, line, delimiter)
        line += block.count("\n") - carried.count("\n")
    if carried:
        yield _quoted_rows(_row_texts(carried, delimiter, may_be_cut=False), line, delimiter)


def _bare_fields(block: str, delimiter: str) -> pl.Expr:
    text = pl.col("text")
    if delimiter == SPACES:
        text = text.str.strip_chars()
        if "\t" in block or "  " in block:
            text = text.str.replace_all(r"[ \t]+", " ")
    return text.str.split(delimiter)


def _patterns(delimiter: str) -> tuple[str, str]:
    """The characters that end a bare field, and the pattern of a delimiter."""
    return (" \t", "[ \t]+") if delimiter == SPACES else (delimiter, f"[{delimiter}]")


def _row_texts(block: str, delimiter: str, may_be_cut: bool) -> pl.Series:
    """Cuts a block after each line end that is not inside a quoted field."""
    stops, gap = _patterns(delimiter)
    field = rf'(?:{_QUOTED}| *(?:[^" \n{stops}][^\n{stops}]*)?)'
    end = rf"(?:{field}\n|{_UNCLOSED}\z)" if may_be_cut else rf"{field}\n"
    return pl.Series([block]).str.extract_all(rf"(?:{field}{gap})*{end}|[^\n]*\n").explode()


def _quoted_rows(texts: pl.Series, first_line: int, delimiter: str) -> pl.DataFrame:
    stops, gap = _patterns(delimiter)
    text = pl.col("text")
    lines = text.str.count_matches("\n", literal=True)
    row = text.str.strip_chars() if delimiter == SPACES else text.str.strip_suffix("\n")
    fields = (row + delimiter).str.extract_all(f"(?:{_QUOTED}|[^{stops}]*){gap}")
    field = pl.element().str.strip_suffix(delimiter).str.strip_chars()
    inside = field.str.strip_prefix('"').str.strip_suffix('"')
    is_quoted = field.str.len_bytes() == inside.str.len_bytes() + 2
    unquoted = pl.when(is_quoted).then(inside.str.replace_all('""', '"', literal=True))
    return texts.to_frame("text").select(
        line=lines.cum_sum() - lines + first_line,
        text=text.str.strip_suffix("\n"),
        fields=fields.list.eval(unquoted.otherwise(field)),
    )


def undo_stray_quotes(
    rows: pl.DataFrame, delimiter: str, width: int, numeric: list[int]
) -> pl.DataFrame:
    """Cuts into lines any row whose every line is a whole row: two stray quotes had joined them.

    `numeric` lists the columns that hold numbers or dates.
    """
    text = pl.col("text")
    joined = rows.filter(text.str.contains("\n", literal=True))
    if not len(joined):
        return rows
    lines = joined.select(row="line", text=text.str.split("\n")).explode("text")
    lines = lines.with_columns(
        line=pl.col("row") + pl.int_range(pl.len(), dtype=pl.UInt32).over("row"),
        fields=_bare_fields("\t", "\x1f" if delimiter == "::" else delimiter),
    )
    fields = pl.col("fields")
    digits = (fields.list.get(i, null_on_oob=True).str.contains(r"^ *[+-]?\d") for i in numeric)
    is_row = pl.all_horizontal(fields.list.len() >= width, *digits).fill_null(False)
    lines = lines.filter((is_row | (text == "")).all().over("row"))
    kept = rows.filter(~pl.col("line").is_in(lines["row"].implode()))
    return pl.concat([kept, lines.select(rows.columns)], how="vertical_relaxed").sort("line")
