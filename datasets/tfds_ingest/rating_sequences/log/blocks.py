"""Text files as blocks of whole lines, whatever their encoding and line ends."""

from collections.abc import Iterator

import polars as pl
from etils import epath

from tfds_ingest.formats import text

# Enough rows to hide the cost of a call to Polars, and small beside the arrays that they fill.
BLOCK_CHARS = 1 << 21
_SAMPLE_CHARS = 1 << 16
# Stands for a line over the limit, so that later lines keep their numbers. It is a noncharacter.
TOO_LONG = "\uffff"


def read_blocks(path: epath.Path, size: int | None = None) -> Iterator[str]:
    """Yields the file's text in blocks that end with "\\n", the only line end in them."""
    with text.open_text(path) as file:
        while block := file.read(size or BLOCK_CHARS):
            whole, newline, last = block.rpartition("\n")
            if last:
                last += file.readline(text.MAX_LINE_BYTES + 1)
                if len(last.removesuffix("\n").encode()) > text.MAX_LINE_BYTES:
                    while last and not last.endswith("\n"):
                        last = file.readline(BLOCK_CHARS)
                    last = TOO_LONG
                block = whole + newline + last.removesuffix("\n") + "\n"
            # Files that were joined end to end have a byte-order mark each.
            yield block.replace("\ufeff", "")


def read_sample(path: epath.Path) -> str:
    """The start of the file, from which its layout is worked out."""
    sample = ""
    for block in read_blocks(path, _SAMPLE_CHARS):
        sample += block
        if sample.count("\n") >= 20 or len(sample) > BLOCK_CHARS:
            break
    return sample


def split_lines(block: str, first_line: int) -> pl.DataFrame:
    """The `line` number and `text` of each line of a block."""
    lines = pl.Series("text", [block]).str.split("\n").explode()[:-1]
    return lines.to_frame().with_row_index("line", first_line)
