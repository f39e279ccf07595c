"""Opens a file as a sheet, and tells from its values whether its first row is a header."""

import array
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import plain
from tfds_ingest.labels.tables import columns, lines

_HEADER_WITHIN_ROWS = 50
_LINES_TO_JUDGE_BY = 200
_IN_WORKBOOK = re.compile(r"(.*\.xlsx)\[(.*)\]", re.IGNORECASE)

Header = bool | Callable[[list[str]], bool]


class Unrelated(IngestError):
    """A file is no table of media. The message says why, without naming it."""


def file_of(name: str) -> str:
    """`labels.xlsx` for the sheet `labels.xlsx[train]`."""
    return match[1] if (match := _IN_WORKBOOK.fullmatch(name)) else name


def stem(name: str) -> str:
    """`train` for `lists/train.csv`, and for `labels.xlsx[train]`."""
    return match[2] if (match := _IN_WORKBOOK.fullmatch(name)) else text.table_stem(name)


def set_annotations(sheets: Iterable[Sheet]) -> str:
    """The advice to read just these."""
    files = dict.fromkeys(sheet.glob or file_of(sheet.name) for sheet in sheets)
    return f"set `annotations` to '{','.join(files)}'"


def from_table(media: Media, name: str, header: Header) -> Sheet:
    """All of a table, with no roles yet."""
    return _sheet(name, _open(media, name, header))


def having(*headers: str) -> Callable[[list[str]], bool]:
    """Recognises a header row by some of its cells."""
    return lambda cells: set(map(plain, headers)) <= set(map(plain, cells))


def may_name_media(media: Media, name: str) -> bool:
    """Judges a large file by its start, since it may be gigabytes of something else."""
    table = _open(media, name, None, all_keys=False)
    cells = (cell for row in table.read(limit=_LINES_TO_JUDGE_BY).frame.rows() for cell in row)
    return (
        any(map(columns.is_path_word, [*table.names, *itertools.chain(*table.head[:1])]))
        or any(isinstance(c, str) and (media.has_extension(c) or media.like(c)) for c in cells)
        or (bool(table.head) and _starts_with_media(media, name))
    )


def open_sheets(media: Media, name: str, *, is_given: bool) -> list[Sheet]:
    """A table, each sheet of a workbook, or a list of lines. Only the last has its roles.

    A file that `is_given` is known to hold annotations, whether or not its media are here.
    """

    def is_plain_header(cells: list[str]) -> bool:
        words = [cell for cell in cells if columns.is_header_word(cell)]
        return len(words) > 1 and not any(media.has_extension(c) or c.isdecimal() for c in cells)

    try:  # Such a header is the best guide to the delimiter too.
        table = _open(media, name, is_plain_header)
    except Unrelated:
        if not (is_given and name.lower().endswith((".txt", ".csv", ".tsv"))):
            raise
        return [lines.read(media, name, reaches_out=True)]
    if table.sheets:
        return list(_workbook(media, name))
    is_spaced = _is_spaced(table)
    if (is_plain_header(list(table.names)) and not is_spaced) or (
        table.has_header and not table.head
    ):
        return [_sheet(name, table)]  # JSON and Parquet name their columns, and have no head.
    table = _open(media, name, False)
    header = _header(table.head, media)
    if header is None:
        is_numbered = any(column.isdecimal() for column in media.config.roles().values())
        is_table = is_numbered or _has_paths_later(table.head, media)
    else:  # Under `path label` or `path frames label`, a path or a label may hold spaces.
        has_more = len(header) > 2 + ("frames" in map(plain, header))
        is_table = not _is_spaced(table) or (has_more and len(header) == len(table.head[-1]))
    if not is_table and (is_given or _starts_with_media(media, name)):
        return [lines.read(media, name, reaches_out=is_given)]
    return [from_table(media, name, header is not None and (lambda cells: cells == header))]


def _open(media: Media, name: str, header: Header | None, all_keys: bool = True) -> Any:
    # It loads Polars, which a tree of folders can do without.
    from tfds_ingest.formats import tables

    try:
        encoding = media.config.encoding
        return tables.open_table(media.load(name), header, all_keys=all_keys, encoding=encoding)
    except tables.NotATable as error:
        raise Unrelated(str(error)) from None


def _is_spaced(table: Any) -> bool:
    from tfds_ingest.formats import tables

    return bool(table.delimiter == tables.SPACES)


def _sheet(name: str, table: Any) -> Sheet:
    rows = table.read()
    numbers = array.array("I", rows.lines.to_numpy().astype("I").tobytes())
    sheet = Sheet(name, rows.frame.to_dict(as_series=False), numbers)
    sheet.bad = [Bad(f"{name}:{line}", reason) for line, reason in rows.malformed]
    sheet.has_semicolons = table.delimiter == ";"
    return sheet


def _workbook(media: Media, name: str) -> Iterator[Sheet]:
    """Each sheet is a table of its own, whose name may be that of a split."""
    bare = _open(media, name, False).sheets
    headers = {title: _header(table.head, media) for title, table in bare.items()}
    headed = _open(media, name, lambda cells: cells in headers.values()).sheets
    for title, header in headers.items():
        yield _sheet(
            f"{name}[{title}]" if len(bare) > 1 else name, (headed if header else bare)[title]
        )


def _header(head: Sequence[list[str]], media: Media) -> list[str] | None:
    """The header among the first rows. It comes before any that names a medium."""
    wanted = {plain(column) for column in media.config.roles().values() if not column.isdecimal()}

    def is_word(cell: str) -> bool:
        return columns.is_header_word(cell) or plain(cell) in wanted - {""}

    def is_data(row: list[str]) -> bool:
        path, medium, _ = lines.split_line(media, " ".join(row)[: lines.MAX_LINE])
        return bool(medium and not is_word(path)) or any(
            media.has_extension(cell) or (not is_word(cell) and media.like(cell)) for cell in row
        )

    if not head:
        return None
    above = list(itertools.takewhile(lambda row: not is_data(row), head))
    above, below = above[:_HEADER_WITHIN_ROWS], head[len(above) :]
    width = len((below or head[-1:])[0])
    worded = [row for row in above if any(map(is_word, row)) and not any(map(str.isdecimal, row))]
    if fitting := [row for row in worded if len(row) >= width] or worded:
        return min(fitting, key=lambda row: not any(map(columns.is_path_word, row)))
    for index, row in enumerate(above):
        # Unknown words are a header, unless they look like the cells under them.
        under = {cell for later in head[index + 1 :] if later != row for cell in later}
        is_like = any(cell in under or any(map(str.isdigit, cell)) for cell in row if cell)
        if len(row) == width > 1 and not is_like and not any("/" in cell for cell in row):
            return row
    return None


def _has_paths_later(head: Sequence[list[str]], media: Media) -> bool:
    """Whether rows are like `cat,a.jpg`. In `my cat.jpg`, the last word names no file."""

    def count(cells: list[str]) -> int:
        return sum(media.has_extension(cell) and bool(media.like(cell)) for cell in cells)

    later = count([cell for row in head for cell in row[1:]])
    return later > len(head) / 2 > count([row[0] for row in head])


def _starts_with_media(media: Media, name: str) -> bool:
    first = media.lines(name, _LINES_TO_JUDGE_BY)
    found = (lines.split_line(media, line[: lines.MAX_LINE]) for _, line in first)
    return any(medium or media.has_extension(path) for path, medium, _ in found)
