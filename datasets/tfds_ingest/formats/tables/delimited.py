"""CSV and its relatives. Polars reads a block that is regular; `splitting` takes any other."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from etils import epath

from tfds_ingest.formats import text
from tfds_ingest.formats.tables import grid
from tfds_ingest.formats.tables.splitting import SPACES, Splitter
from tfds_ingest.formats.tables.table import NO_PROBLEM, NotATable, Table, stripped

# Rarest in ordinary text first: a file with semicolons may well have decimal commas.
DELIMITERS = ("::", "\t", ";", "|", ",", SPACES)
_NONE = "\n"  # The delimiter of a table with one column.
# Enough rows to hide the cost of a call to Polars, and small beside the memory of a build.
BLOCK_BYTES = 1 << 22


def open_delimited(
    path: epath.PathLike,
    sample: bytes,
    header: grid.Header,
    delimiters: Sequence[str],
    encoding: str | None,
) -> Table:
    """Finds the delimiter and the header in the start of a file."""
    sample = _without_total(sample)
    present = [d for d in delimiters if d == SPACES or d.encode() in sample]
    samples = {d: grid.first_rows(Splitter(d).split(sample, 1)[0]) for d in [*present, _NONE]}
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


def _likeliest(samples: dict[str, list[grid.Row]]) -> str:
    spaced = [row.cells for row in samples.get(SPACES, ())]
    if 2 * sum(len(r) > 2 and all(map(grid.NUMBER.fullmatch, r)) for r in spaced) > len(spaced):
        return SPACES  # Any comma is a decimal one.
    # A cell may hold another delimiter, as `auth0|7` does. The true one cuts the rows alike,
    # the first among them, and frees the most numbers.
    scores: dict[str, tuple[bool, bool, int]] = {}
    for delimiter, sample in samples.items():
        rows = [row for row in sample if not row.is_comment]
        if 2 * sum(row.is_split for row in rows) >= len(rows) > 0 and not (
            delimiter == SPACES and scores
        ):
            cells, width = [row.cells for row in rows], grid.usual_width(rows)
            fits = [len(row) == width for row in cells]
            numbers = sum(grid.holds_values(cells, index) for index in range(width))
            scores[delimiter] = (sum(fits[1:]) >= 0.7 * len(fits[1:]), len(cells[0]) > 1, numbers)
    return max(scores, key=scores.__getitem__, default=_NONE)


def _read(
    path: epath.PathLike,
    encoding: str | None,
    delimiter: str,
    found: grid.Grid,
    wanted: Mapping[str, int],
    rest: int | None,
) -> Iterator[pl.DataFrame]:
    splitter = Splitter(delimiter, len(found.names), [row.cells for row in found.body])
    line, carried = 1, b""
    blocks = itertools.chain(text.read_blocks(path, BLOCK_BYTES, encoding), [b""])
    for block, following in itertools.pairwise(blocks):
        block, carried = carried + (block if following else _without_total(block)), b""
        if line < found.start:
            *above, block = block.split(b"\n", found.start - line)
            line += len(above)
        count = _count(block, "\n")
        cells = _regular(block, count, delimiter, found.names) if rest is None else None
        if cells is not None:
            values = {name: pl.nth(index) for name, index in wanted.items()}
            if not block.isascii() or any(
                c in block for c in b' \t\0"'.replace(delimiter.encode(), b"")
            ):
                values = {name: stripped(value) for name, value in values.items()}
            lines = pl.int_range(line, line + count, dtype=pl.UInt32).alias("line")
            yield cells.select(lines, NO_PROBLEM, **values)
        elif block:
            rows, carried = splitter.split(block, line, goes_on=len(block) < text.MAX_LINE_BYTES)
            yield grid.pick(rows, found, wanted, rest)
        line += count - carried.count(b"\n")
    if carried:
        yield grid.pick(splitter.split(carried, line)[0], found, wanted, rest)


def _without_total(block: bytes) -> bytes:
    """The end of a file, less a last row of totals."""
    end = len(block.rstrip(b'\n\t ,;|"'))
    start = block.rfind(b"\n", 0, end) + 1
    return block[:start] if grid.TOTALS.fullmatch(block[start:].decode()) else block


def _regular(block: bytes, lines: int, delimiter: str, names: list[str]) -> pl.DataFrame | None:
    """The cells of a block in which each line is one whole row of data. None for any other.

    Polars fills a short row and joins the lines between stray quotes, so those are ruled out here.
    """
    width = len(names)
    if width < 2 or (b"`" in block and b"```" in block) or (delimiter == SPACES and b"\t" in block):
        return None
    if delimiter == "::":
        block, delimiter = block.replace(b"::", b"\x1f"), "\x1f"
        if b'"' in block:
            return None
    if b'"' in block:
        mark = f"\\x{ord(delimiter):02x}"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        rows = rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}\n)*\z"
        if width > 500 or not pl.Series([block.decode()]).str.contains(rows).item():
            return None
    elif _count(block, delimiter) != lines * (width - 1):
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(block, has_header=False, separator=delimiter, schema=schema)
    except (pl.exceptions.PolarsError, OSError):  # A long row, or text that looks compressed.
        return None
    if len(cells) != lines or (delimiter == SPACES and any(cells.null_count().row(0))):
        return None
    # A blank row, a comment or a repeated header shows in its first cell.
    first = cells["0"]
    if first.null_count() or (first < "$").any():
        is_blank = pl.all_horizontal(stripped(pl.all()).is_null())
        if cells.select((is_blank | pl.first().str.contains("^#( |$)")).any()).item():
            return None
    if names[0] and (first == names[0]).any():
        return None
    return cells


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
