"""Reads the file that lists which rows of the train file keep their labels."""

import io
import re
from collections.abc import Iterator

import numpy as np
from etils import epath

from tfds_ingest.core.api.source import Source, absolute
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text

_FORMS = "Give one row number a line, a list such as [3, 17], or a .npy file of them."
# As a program may write it: 123, 123.0, 1.23e+02, or our own id, train_000123.
_NUMBER = re.compile(r"(?:train_)?([0-9]+(?:\.[0-9]*)?(?:e\+?[0-9]{1,2})?)", re.IGNORECASE)
# FixMatch's create_split.py writes {"distribution": [...], "label": [the rows]}.
_FIXMATCH = re.compile(r'"label"\s*:\s*(\[[^]]*\])')


def find(source: Source, option: str) -> str:
    """The file's name in `source`. A relative path is tried in the source folder first."""
    if option in source.files:
        return option
    name = str(absolute(option))
    if source.look_up(name) != [name]:
        raise IngestError(
            f"`labeled_ids` names {option}, but there is no such file in the source folder or at "
            f"{name}."
        )
    return name


def read(source: Source, name: str, num_rows: int, encoding: str | None) -> np.ndarray:
    """The distinct row numbers, counted from 0."""
    path = source.read(name)
    with path.open("rb") as file:
        is_array = file.read(6) == b"\x93NUMPY"
    places: dict[int, str] = {}
    cells = _array_cells(path, name) if is_array else _text_cells(path, name, encoding)
    for place, cell in cells:
        match = _NUMBER.fullmatch(cell)
        if not match or not float(match[1]).is_integer():
            raise IngestError(f"{place} has {cell[:40]!r}, which is not a row number. {_FORMS}")
        row = int(float(match[1]))
        if row >= num_rows:
            raise IngestError(
                f"{place} has the row {row}, but the train file's rows are 0 to {num_rows - 1}. "
                "Count from 0, and list rows of train_32x32.mat only."
            )
        if row in places:
            raise IngestError(f"{place} has the row {row}, as does {places[row]}. List it once.")
        places[row] = place
    if not places:
        raise IngestError(f"{name} lists no row. {_FORMS}")
    return np.array(list(places))


def _array_cells(path: epath.Path, name: str) -> Iterator[tuple[str, str]]:
    try:
        array = np.load(io.BytesIO(path.read_bytes()), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise IngestError(f"{name} is not a plain array ({error}). {_FORMS}") from error
    if array.squeeze().ndim > 1:
        raise IngestError(f"{name} has the shape {array.shape}, not one list. {_FORMS}")
    return ((f"{name}[{i}]", str(value)) for i, value in enumerate(array.ravel().tolist()))


def _text_cells(path: epath.Path, name: str, encoding: str | None) -> Iterator[tuple[str, str]]:
    content = text.read_text(path, encoding)
    if match := _FIXMATCH.search(content):
        content = "\n" * content.count("\n", 0, match.start(1)) + match[1]  # On the same lines.
    lines = [re.sub(r"#(\s.*)?$", "", line) for line in content.splitlines()]
    rows = [(n, re.findall(r"[^\s,;\"'\[\]]+", line)) for n, line in enumerate(lines, 1)]
    rows = [(number, cells) for number, cells in rows if cells]
    is_header = False  # It is one word. Titles above it have several, and Excel adds `sep=`.
    while rows and not is_header and re.fullmatch(r"[^\d{]+", rows[0][1][0]):
        _, cells = rows.pop(0)
        is_header = len(cells) == 1 and cells != ["sep="]
    is_list = "".join(lines).strip().endswith("]")
    for number, cells in rows:
        if len(cells) > 1 and len(rows) > 1 and not is_list:
            # The other columns would be taken for row numbers too.
            raise IngestError(f"{name}:{number} has several columns. {_FORMS}")
        yield from ((f"{name}:{number}", cell) for cell in cells)
