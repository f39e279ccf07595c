"""CSV and its relatives. Arrow parses them; the delimiter and the header are found here."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
import pyarrow as pa
from etils import epath
from pyarrow import csv

from tfds_ingest.formats import text
from tfds_ingest.formats.tables import grid
from tfds_ingest.formats.tables.quotes import COMMENT, SPACES, Quotes
from tfds_ingest.formats.tables.table import NO_PROBLEM, NotATable, Table, stripped

# Rarest in ordinary text first: a file with semicolons may well have decimal commas.
_DELIMITERS = ("::", "\t", ";", "|", ",", SPACES)
_NONE = "\n"  # The delimiter of a table with one column.
# Enough rows to hide the cost of a call to Polars, and small beside the memory of a build.
BLOCK_BYTES = 1 << 22
_ABSENT = "\x1a"  # `text` has removed it from every block.
_ROW_END = "\ufffe"  # A noncharacter.


def open_delimited(
    path: epath.PathLike,
    sample: bytes,
    header: grid.Header,
    encoding: str | None,
) -> Table:
    """Finds the delimiter and the header in the start of a file. There may be neither."""
    samples = _cut_each_way(sample)
    known = {d: found for d in samples if (found := grid.under_known_header(samples[d], header))}
    if known:
        delimiter = max(known, key=lambda d: (d not in (SPACES, _NONE), len(known[d].names)))
        if delimiter == SPACES and _NONE in known:
            delimiter = _NONE
        found = known[delimiter]
    else:
        delimiter = _likeliest(samples)
        found = grid.under_first_row(samples[delimiter], header, delimiter == SPACES)
    if not found.names:
        raise NotATable("it has no rows")
    return Table(
        found.names,
        functools.partial(_read, path, encoding, delimiter, found),
        delimiter=None if delimiter == _NONE else delimiter,
        head=[row.cells for row in found.body],
    )


@functools.lru_cache(4)
def _cut_each_way(sample: bytes) -> dict[str, list[grid.GridRow]]:
    """The first rows, by each delimiter. A plan opens one table under several guesses of header."""
    sample = _without_total(sample)
    present = [d for d in _DELIMITERS if d == SPACES or d.encode() in sample]
    return {
        d: grid.first_rows(_as_lists(Quotes(d).mend(sample)[0], d, 1)) for d in [*present, _NONE]
    }


def _likeliest(samples: dict[str, list[grid.GridRow]]) -> str:
    spaced = [row.cells for row in samples.get(SPACES, ())]
    if 2 * sum(len(r) > 2 and all(map(grid.NUMBER.fullmatch, r)) for r in spaced) > len(spaced):
        return SPACES  # Any comma is a decimal one.
    # A cell may hold another delimiter, as `auth0|7` does. The true one cuts the rows alike,
    # the first among them, leaves no other delimiter in each, and frees the most numbers.
    scores: dict[str, tuple[bool, bool, bool, int]] = {}
    for delimiter, sample in samples.items():
        rows = [row for row in sample if not row.is_comment]
        if 2 * sum(row.is_split for row in rows) >= len(rows) > 0 and not (
            delimiter == SPACES and scores
        ):
            cells, width = [row.cells for row in rows], grid.usual_width(rows)
            fits = [len(row) == width for row in cells]
            numbers = sum(grid.holds_values(cells, index) for index in range(width))
            is_even = sum(fits[1:]) >= 0.7 * len(fits[1:])
            leaves_one = all("\t" in "".join(row) or row[0].endswith((",", ";")) for row in cells)
            scores[delimiter] = (is_even, len(cells[0]) > 1, not leaves_one, numbers)
    return max(scores, key=scores.__getitem__, default=_NONE)


def _read(
    path: epath.PathLike,
    encoding: str | None,
    delimiter: str,
    found: grid.Grid,
    wanted: Mapping[str, int],
    rest: int | None,
) -> Iterator[pl.DataFrame]:
    quotes = Quotes(delimiter, len(found.names), [row.cells for row in found.body])
    line, carried = 1, b""
    blocks = itertools.chain(text.read_blocks(path, BLOCK_BYTES, encoding), [b""])
    for block, following in itertools.pairwise(blocks):
        block = carried + (block if following else _without_total(block))
        if line < found.start:
            *above, block = block.split(b"\n", found.start - line)
            line += len(above)
        block, carried = quotes.mend(block, bool(following) and len(block) < text.MAX_LINE_BYTES)
        count = text.count_lines(block)
        cells = None if rest is not None else _as_columns(block, count, delimiter, found, wanted)
        if cells is not None:
            values = {name: pl.col(str(index)) for name, index in wanted.items()}
            if not block.isascii() or any(
                c in block for c in b' \t\0"'.replace(delimiter.encode(), b"")
            ):
                values = {name: stripped(value) for name, value in values.items()}
            lines = pl.int_range(line, line + count, dtype=pl.UInt32).alias("line")
            yield cells.select(lines, NO_PROBLEM, **values)
        elif block:
            yield grid.pick(_as_lists(block, delimiter, line), found, wanted, rest)
        line += count


def _without_total(block: bytes) -> bytes:
    """The end of a file, less a last row of totals."""
    end = len(block.rstrip(b'\n\t ,;|"'))
    start = block.rfind(b"\n", 0, end) + 1
    return block[:start] if grid.TOTALS.fullmatch(block[start:].decode()) else block


def _parse(data: bytes, delimiter: str, width: int, wanted: Iterable[int]) -> pl.DataFrame:
    """Text columns named by their positions. A cell that is empty and has no quotes is null."""
    names = [str(index) for index in wanted]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            column_names=[str(index) for index in range(width)],
            block_size=len(data) + 1,
            use_threads=False,
        ),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            check_utf8=False,
            include_columns=names,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pl.DataFrame(table)


def _as_columns(
    block: bytes, lines: int, delimiter: str, found: grid.Grid, wanted: Mapping[str, int]
) -> pl.DataFrame | None:
    """The wanted cells of a block in which each line is one whole row of data, or else None."""
    width, is_spaced = len(found.names), delimiter == SPACES
    if width < 2 or (b"`" in block and b"```" in block) or (is_spaced and b"\t" in block):
        return None
    if delimiter == "::":
        if b'"' in block:
            return None
        block, delimiter = block.replace(b"::", _ABSENT.encode()), _ABSENT
    try:
        cells = _parse(
            block, delimiter, width, range(width) if is_spaced else {0, *wanted.values()}
        )
    except pa.ArrowInvalid:  # A row is too short or too long.
        return None
    if len(cells) != lines or (is_spaced and any(cells.null_count().row(0))):
        return None
    # A blank row, a comment or a repeated header shows in its first cell.
    first = cells["0"]
    if first.null_count() or (first < "$").any():
        is_blank = pl.all_horizontal(stripped(pl.all()).is_null())
        if cells.select((is_blank | pl.col("0").str.contains("^#( |$)")).any()).item():
            return None
    return None if found.names[0] and (first == found.names[0]).any() else cells


def _as_lists(block: bytes, delimiter: str, line: int) -> pl.DataFrame:
    """The `line`, `is_comment` and `cells` of rows that may differ in their lengths.

    Arrow wants rows of one length, so it gets a line for each cell, and one for each row's end.
    """
    content, end = block.decode().replace(_ROW_END, "\ufffd"), f"\n{_ROW_END}\n"
    flat = content.replace("\n", end)
    for mark in {SPACES: " \t", _NONE: ""}.get(delimiter, [delimiter]):
        flat = flat.replace(mark, "\n")
    cells = _parse(flat.encode() or b"\n", _ABSENT, 1, [0]).to_series()
    cells = cells.drop_nulls() if delimiter == SPACES else cells.fill_null("")
    is_end = (cells == _ROW_END).to_numpy()
    cells, ends = cells.filter(~is_end), np.flatnonzero(is_end)
    offsets = np.append(0, ends - np.arange(len(ends)))
    places = np.arange(len(ends))
    if '"' in content:  # Between quotes, the delimiters and line ends were text.
        cells = cells.str.replace_all(end, _ROW_END, literal=True)
        places += np.append(0, cells.str.count_matches(_ROW_END).cum_sum()).astype(int)[
            offsets[:-1]
        ]
        cells = cells.str.replace_many(["\n", _ROW_END], [delimiter, "\n"])
    lists = pa.LargeListArray.from_arrays(pl.Series(offsets).to_arrow(), cells.to_arrow())
    is_comment = pl.Series([content]).str.split("\n").explode().str.contains(COMMENT).gather(places)
    rows = {"line": (places + line).astype(np.uint32), "is_comment": is_comment, "cells": lists}
    return pl.DataFrame(rows)
