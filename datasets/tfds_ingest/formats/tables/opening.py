"""Tells a table's format from its first bytes."""

import os

from etils import epath

from tfds_ingest.formats import text
from tfds_ingest.formats.tables import binary, delimited, json_rows
from tfds_ingest.formats.tables.grid import Header
from tfds_ingest.formats.tables.table import NotATable, Table

_SAMPLE_BYTES = 1 << 16


def open_table(
    path: epath.PathLike,
    header: Header = None,
    all_keys: bool = False,
    encoding: str | None = None,
) -> Table:
    """Reads enough of a file to know its columns. Raises NotATable if it is something else.

    Args:
      path: The file.
      header: Whether the first row of a text file or a workbook names the columns, or a function
        that recognises such a row by its cells, under any titles. If it is None or recognises
        none, a first row with no number, above a column of numbers, is the header.
      all_keys: Looks for the keys of JSON rows in the whole file, not just at its start.
      encoding: That of a text file with no byte-order mark. The default is UTF-8.
    """
    with text.open_binary(path) as file:
        magic = file.read(4)
    name = os.fspath(path).lower()
    if magic == b"PAR1" or name.endswith((".parquet", ".pq")):
        return binary.open_parquet(path)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return binary.open_workbook(path, header)
    start = json_rows.without_title(path, next(text.read_chunks(path, _SAMPLE_BYTES, encoding)))
    is_json = json_rows.is_json(start)
    # A JSON array is often one line, of any length.
    sample = b"" if is_json and start.lstrip().startswith("[") else _first_lines(path, encoding)
    if is_json:
        return json_rows.open_json(path, start, all_keys, encoding)
    return delimited.open_delimited(path, sample, header, encoding)


def _first_lines(path: epath.PathLike, encoding: str | None) -> bytes:
    sample = b""
    try:
        for block in text.read_blocks(path, _SAMPLE_BYTES, encoding):
            sample += block
            if sample.count(b"\n") >= 20 or len(sample) > 1 << 21:
                break
    except text.EndlessLine:
        if sample.count(b"\n") > 1:
            raise
        raise NotATable("its first line is over the limit of 16 MiB") from None
    if not sample.strip():
        raise NotATable("it is empty")
    return sample
