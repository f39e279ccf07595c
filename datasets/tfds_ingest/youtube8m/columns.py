"""Reads named columns of the source's tables: the vocabulary, and youtube_ids.csv."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text

if TYPE_CHECKING:
    import polars as pl


def read(
    name: str, path: epath.Path, columns: Sequence[str], encoding: str | None
) -> Iterator["pl.DataFrame"]:
    """Yields blocks of rows with `line`, `problem` and these columns as text, empty for none."""
    from tfds_ingest.formats import tables  # It imports Polars, which is slow to import.

    wanted = set(map(tables.plain, columns))
    try:
        table = tables.open_table(
            path, lambda cells: wanted <= set(map(tables.plain, cells)), encoding=encoding
        )
        found = {column: own for column in columns if (own := table.find(column))}
    except text.WrongEncoding:
        raise
    except IngestError as error:
        raise IngestError(f"{name} cannot be read: {error}. Replace it, or remove it.") from error
    if len(found) < len(columns):
        raise IngestError(
            f"{name} has no header with the columns {' and '.join(columns)}. "
            "Add a first line that names its columns, or remove the file."
        )
    for block in table.blocks(found):
        yield block.with_columns(tables.as_text(block[c]).fill_null("").alias(c) for c in columns)
