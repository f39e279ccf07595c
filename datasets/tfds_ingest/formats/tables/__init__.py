"""Reads tables: delimited text, JSON Lines, a JSON array, Parquet and xlsx, compressed or not.

It imports Polars, which is slow to import: import it where a table is read.
"""

from tfds_ingest.formats.tables.delimited import SPACES
from tfds_ingest.formats.tables.json_rows import read_json
from tfds_ingest.formats.tables.opening import open_table
from tfds_ingest.formats.tables.table import NotATable, Table, as_text, plain

__all__ = ["SPACES", "NotATable", "Table", "as_text", "open_table", "plain", "read_json"]
