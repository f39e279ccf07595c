"""Rewrites the quotes that people type as CSV has them, so that the parser loses no row."""

import re
from collections.abc import Sequence

import polars as pl

from tfds_ingest.formats.tables import grid

SPACES = " "  # As a delimiter: any run of spaces and tabs.
COMMENT = r"^(?:# |```)"
_DOUBLED = r'"(?P<doubled>(?:[^"]++|"")*+)"'
_ESCAPED = r'"(?P<escaped>(?:[^"\\\n]++|\\.)*+)"'
_UNCLOSED = re.compile(r'[ \t]*"(?:[^"]++|"")*+\Z')
# What a column of numbers, dates or file names looks like, and prose does not.
_SHAPES = (re.compile(r".+\.[A-Za-z]\w{1,3} *$"), re.compile(r" *[+-]?\d[\d.,:/ TZ+-]*$"))


class Quotes:
    """A quote counts only around a whole cell, so a lone one does not swallow the rows after it.

    Args:
      delimiter: What stands between cells.
      width, sample: The number of columns and some rows, if known. They tell a cell of several
        lines from rows that lie between two stray quotes.
    """

    def __init__(self, delimiter: str, width: int = 0, sample: Sequence[list[str]] = ()):
        self._width = width
        self._gap = gap = r"[ \t]" if delimiter == SPACES else re.escape(delimiter)
        pad = {SPACES: "", "\t": " *+"}.get(delimiter, r"[ \t]*+")
        self._bare = re.compile(rf"(?:(?!{gap}).)*+")
        quoted = rf"(?:{_DOUBLED}|{_ESCAPED}){pad}(?={gap}|\n)"
        self._cell = re.compile(rf'(?m)(?:^|(?<={gap})){pad}(?:{quoted}|")')
        mark = "".join(f"\\x{ord(character):02x}" for character in delimiter)
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        self._standard = rf"\A(?:{cell}(?:{mark}|\n))*\z"
        self._shapes = {i: s for i in range(width) for s in _SHAPES if grid.mostly(sample, i, s)}

    def mend(self, block: bytes, goes_on: bool = False) -> tuple[bytes, bytes]:
        """The same lines as standard CSV, and those that are left.

        If the file `goes_on`, a row that ends in an open quote is left for the next block.
        """
        if b'"' not in block:
            return block, b""
        text = block.decode()
        if pl.Series([text]).str.contains(self._standard).item():
            return block, b""
        pieces: list[str] = []
        at = row = above = 0  # Where the current row begins, and the pieces before it.
        while match := self._cell.search(text, at):
            if newline := text.rfind("\n", at, match.start()) + 1:
                pieces.append(text[at:newline])
                at, row, above = newline, newline, len(pieces)
            pieces.append(text[at : match.start()])
            cell, at = match["doubled"], match.end()
            if match["escaped"] is not None:
                cell = re.sub(r'\\(["\\])', r"\1", match["escaped"]).replace('"', '""')
            elif cell is None and goes_on and _UNCLOSED.match(text, match.start()):
                return "".join(pieces[:above]).encode(), text[row:].encode()
            elif cell is None or ("\n" in cell and self._joins_rows(text, *match.span())):
                at = next(self._bare.finditer(text, match.start())).end()
                cell = text[match.start() : at].replace('"', '""')
            pieces.append(f'"{cell}"')
        return "".join([*pieces, text[at:]]).encode(), b""

    def _joins_rows(self, text: str, start: int, end: int) -> bool:
        """Whether the lines that a pair of quotes spans are rows. One of them may be malformed."""
        lines = text[text.rfind("\n", 0, start) + 1 : text.find("\n", end)]
        lines = re.sub(r'"(.*?)"', lambda quoted: re.sub(self._gap, "", quoted[1]), lines)
        rows = [re.split(self._gap, line) for line in lines.split("\n") if line.strip()]
        if re.match(COMMENT, lines):
            return True
        if not self._shapes:
            return len(rows) > 2 and {*map(len, rows)} == {self._width}
        first, *others = (
            len(cells) >= self._width and all(s.match(cells[i]) for i, s in self._shapes.items())
            for cells in rows
        )
        return first and 2 * sum(others) > len(others)
