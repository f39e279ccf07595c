"""JSON Lines, and a JSON array of objects."""

import collections
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from etils import epath

from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.formats.tables.table import NO_PROBLEM, NotATable, Table, text_of

_BLOCK_BYTES = 1 << 23
_SAMPLE_ROWS = 1000
# Polars refuses a whole block for one malformed line. Halving stops here, and Python takes over.
_FEW_LINES = 128
_SURROGATE_PAIR = r"(?i)\\ud[89ab]..\\ud[c-f].."
_TEXT = r'"(?:[^"\\]|\\.)*"[ \t]*'
# After a key comes the group, with the start of the value if that is a list, an empty one or null.
_TEXTS = re.compile(_TEXT + r"(:[ \t]*(?:\[[ \t]*[\]{]?|n)?)?")
_MAX_KEYS = 1000
_IS_MARK = bytes(byte in b'"\\[]{},' for byte in range(256))  # For `bytes.translate`.

# Yields frames of each row's `line` and its `text`.
Texts = Callable[[], Iterator[pl.DataFrame]]


def read_json(path: epath.PathLike, encoding: str | None = None) -> Any:
    """A whole JSON document."""
    try:
        return json.loads(text.read_text(path, encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise _invalid(path, error) from error


def _invalid(path: epath.PathLike, error: object) -> IngestError:
    return IngestError(f"{path} is not valid JSON: {error}. Mend it, or download it again.")


def is_json(start: str) -> bool:
    lines = [line for line in start.split("\n", 20)[:20] if line.strip()]
    objects = sum(bool(re.match(r'\s*{\s*"', line)) for line in lines)
    return (
        bool(re.match(r'\s*(\[\s*([{\]]|["\[\d][^\n]*\]\s*$|\n)|{\s*")', start))
        or 2 * objects >= len(lines) > 0
    )


def open_json(path: epath.PathLike, start: str, all_keys: bool, encoding: str | None) -> Table:
    """Finds the keys, and which of them hold lists."""
    is_array = start.lstrip().startswith("[")
    texts = functools.partial(_elements if is_array else _lines, path, encoding)
    votes = collections.Counter[str]()  # The rows in which a key holds a list, less the others.
    inner: dict[str, dict[str, None]] = collections.defaultdict(dict)
    objects = others = 0
    for record in map(_load, _telling(texts, all_keys)):
        if not isinstance(record, dict):
            others += 1
            continue
        objects += 1
        for key, value in record.items():
            votes[key] += 1 if isinstance(value, list) else -(value is not None)
            if isinstance(value, list):
                events = value if value and isinstance(value[0], dict) else []
                inner[key] |= dict.fromkeys(k for e in events if isinstance(e, dict) for k in e)
    if not votes or (others > objects and not start.lstrip().startswith('{"')):
        raise NotATable("it is neither JSON Lines nor a JSON array of objects")
    lists = {key: list(keys) for key, keys in inner.items() if votes[key] >= 0}
    # Every value is read as text, so that ids stay what they are and numbers have one parser.
    types: dict[str, pl.DataType] = dict.fromkeys(votes, pl.String())
    for key, names in lists.items():
        types[key] = pl.List(pl.Struct(dict.fromkeys(names, pl.String)) if names else pl.String)
    reader = functools.partial(_read, texts, types, path if is_array else None)
    return Table(list(votes), reader, lists)


def _telling(texts: Texts, all_keys: bool) -> Iterator[str]:
    """The rows that the keys are taken from: the first, and later ones with a key that is new."""
    left, known = _SAMPLE_ROWS, set[str]()
    for frame in texts():
        rows = frame["text"]
        while len(rows) and (left or all_keys):
            if not left and len(known) < _MAX_KEYS:  # A pattern is far quicker than a parser.
                usual = "|".join(['[^"]', _TEXT + r"[,}\]]", *map(pl.escape_regex, sorted(known))])
                rows = rows.filter(~rows.str.contains(f"^(?:{usual})*$"))
            some, rows = rows[: left or _SAMPLE_ROWS], rows[left or _SAMPLE_ROWS :]
            left = max(left - len(some), 0)
            yield from some
            if all_keys and len(known) < _MAX_KEYS:
                known.update(*([key[0] for key in _TEXTS.finditer(row) if key[1]] for row in some))
        if not (left or all_keys):
            return


def _lines(path: epath.PathLike, encoding: str | None) -> Iterator[pl.DataFrame]:
    line = 1
    for block in text.read_blocks(path, _BLOCK_BYTES, encoding):
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        yield _cut(block, ends, line).filter(~pl.col("text").str.contains("^(?:#|//|```)"))
        line += len(ends)


def _elements(path: epath.PathLike, encoding: str | None) -> Iterator[pl.DataFrame]:
    """The elements of an array as lines, a block at a time."""
    chunks = text.read_chunks(path, _BLOCK_BYTES, encoding)
    position, rest = 1, b""
    for index, chunk in enumerate(chunks):
        # Like a line break, a tab may stand between values, and not within a string.
        block = rest + (chunk if index else chunk.lstrip()[1:]).encode().replace(b"\n", b"\t")
        ends, is_closed = _element_ends(block)
        rows = _cut(block, ends, position)
        _require_json(path, rows.head(1))
        position, rest = position + len(ends), block[ends.max(initial=0) :]
        if is_closed and (rest.strip(b"] \t") or any(map(str.strip, chunks))):
            raise NotATable("it is not one JSON array: more text follows the first")
        if len(rest) > text.MAX_LINE_BYTES:
            raise _invalid(path, f"element {position:,} does not end within the limit of 16 MiB")
        yield rows
        if is_closed:
            return
    raise _invalid(path, f"the array is not closed, as element {position:,} has no end")


def _element_ends(block: bytes) -> tuple[np.ndarray, bool]:
    """Where each element and its comma end, and whether the array does. It starts within one."""
    places = np.flatnonzero(np.frombuffer(block.translate(_IS_MARK), bool))
    marks = np.frombuffer(block, np.uint8)[places]
    # In a run of backslashes, every other one escapes what follows it.
    slashes = places[marks == ord("\\")]
    runs = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
    is_escaped = np.zeros(len(block) + 1, bool)
    is_escaped[slashes[(slashes - runs) % 2 == 0] + 1] = True
    is_outside_text = ~np.logical_xor.accumulate((marks == ord('"')) & ~is_escaped[places])
    places, marks = places[is_outside_text], marks[is_outside_text]
    depth = np.cumsum(np.isin(marks, [*b"[{"]).astype(np.int8) - np.isin(marks, [*b"]}"]))
    ends, closed = places[(marks == ord(",")) & (depth == 0)] + 1, places[depth < 0][:1]
    if len(closed) and block[closed[0]] == ord("]"):
        return np.append(ends[ends <= closed], closed), True
    return ends, False


def _cut(block: bytes, ends: np.ndarray, first: int) -> pl.DataFrame:
    """The rows that end at these places, without a last comma, and less those that are blank."""
    offsets = pa.py_buffer(np.append(0, ends))
    texts = pl.Series(
        "text", pa.LargeStringArray.from_buffers(len(ends), offsets, pa.py_buffer(block))
    )
    rows = texts.str.strip_chars().str.strip_suffix(",").to_frame().with_row_index("line", first)
    return rows.filter(pl.col("text") != "")


def _require_json(path: epath.PathLike, elements: pl.DataFrame) -> None:
    """In an array, damage is an error: it may have joined several rows."""
    for position, element in elements.iter_rows():
        try:
            json.loads(element)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", error)
            raise _invalid(path, f"{why} in element {position:,}, {element[:40]!r}") from error


def _read(
    texts: Texts,
    types: dict[str, pl.DataType],
    array: epath.PathLike | None,
    wanted: Mapping[str, int],
    rest: int | None,
) -> Iterator[pl.DataFrame]:
    keys = {name: list(types)[index] for name, index in wanted.items()}
    schema = {key: types[key] for key in keys.values()}
    columns = {name: text_of(pl.nth(list(schema).index(k)), types[k]) for name, k in keys.items()}
    for rows in filter(len, texts()):
        problems, values = _decode(rows["text"], schema)
        if array:
            _require_json(array, rows.filter(problems.is_not_null()))
        yield values.select(line=rows["line"], problem=problems, **columns)


def _decode(lines: pl.Series, schema: dict[str, pl.DataType]) -> tuple[pl.Series, pl.DataFrame]:
    """Each line's problem, and its values."""
    # Polars would read half of a surrogate pair as a zero, and so make two texts one.
    escaped = lines.filter(lines.str.contains(r"\\u[dD]"))
    has_half = escaped.str.replace_all(_SURROGATE_PAIR, "").str.contains(r"(?i)\\ud[89a-f]").any()
    if not has_half and (values := _parse(lines, schema)) is not None:
        return values.with_columns(NO_PROBLEM)["problem"], values
    if len(lines) > _FEW_LINES:
        middle = len(lines) // 2
        first, second = _decode(lines[:middle], schema), _decode(lines[middle:], schema)
        return pl.concat([first[0], second[0]]), pl.concat([first[1], second[1]])
    records, problems = zip(*(_repair(line, schema) for line in lines), strict=True)
    return pl.Series(problems, dtype=pl.String), pl.DataFrame(list(records), schema)


def _parse(lines: pl.Series, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    try:
        values = pl.read_ndjson(lines.str.join("\n").item().encode(), schema=schema)
    except (pl.exceptions.PolarsError, OSError):
        return None
    return values if len(values) == len(lines) else None


def _repair(line: str, schema: dict[str, pl.DataType]) -> tuple[dict[str, Any], str | None]:
    """The values of a line that Polars may refuse, and what is wrong with it, if anything."""
    if not isinstance(record := _load(line), dict):
        problem = text.LINE_TOO_LONG if line == text.TOO_LONG else "the line is not a JSON object"
        return dict.fromkeys(schema), problem
    try:
        return {key: _value(record.get(key), dtype, key) for key, dtype in schema.items()}, None
    except ValueError as error:
        return dict.fromkeys(schema), str(error)


def _value(value: Any, dtype: Any, key: str) -> Any:
    """A JSON value as Polars would give it. Half of a surrogate pair becomes U+FFFD."""
    if value is None or value != value:  # NaN is how pandas writes a gap.
        return None
    if dtype == pl.List:
        if not isinstance(value, list):
            raise ValueError(f"{key!r} is not a list")
        return [_value(element, dtype.inner, key) for element in value]
    if dtype == pl.Struct:
        if not isinstance(value, dict):
            raise ValueError(f"{key!r} is not a list of objects")
        return {field.name: _value(value.get(field.name), pl.String, key) for field in dtype.fields}
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.sub("[\ud800-\udfff]", "\ufffd", written)


def _load(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
