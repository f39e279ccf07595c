"""JSON Lines, and a JSON array of objects."""

import collections
import functools
import itertools
import json
import os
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

# Large blocks hide the cost of calls to Polars. The search for keys gains more from the CPU cache.
_BLOCK_BYTES, _SEARCH_BYTES = 1 << 23, 1 << 20
_SAMPLE_ROWS = 1000
# Polars refuses a whole block for one malformed line. Halving stops here, and Python takes over.
_FEW_LINES = 128
_TEXT = r'"(?:[^"\\\n]|\\.)*"[ \t]*'
# After a key comes the group, with the start of the value if that is a list, an empty one or null.
_TEXTS = re.compile(_TEXT + r"(:[ \t]*(?:\[[ \t]*[\]{]?|n)?)?")
_MAX_KEYS = 1000
_LOWER_CASE = 0x20  # The bit that small letters and digits have.
_TITLE = re.compile(r'(?:[^\n\[{]*\n){1,20}(?=[ \t]*\[\s*{\s*")')
_ELEMENT_END = re.compile(r"\s*(,\s*|(?=\]))")

# Yields JSON Lines, about so many bytes at a time.
Blocks = Callable[[int], Iterator[bytes]]


def read_json(path: epath.PathLike, encoding: str | None = None) -> Any:
    """A whole JSON document."""
    try:
        return json.loads(text.read_text(path, encoding))
    except (json.JSONDecodeError, RecursionError) as error:
        raise _invalid(path, error) from error


def _invalid(path: epath.PathLike, error: object) -> IngestError:
    return IngestError(f"{path} is not valid JSON: {error}. Mend it, or download it again.")


def without_title(path: epath.PathLike, start: str) -> str:
    """The start of a file, less any lines above its array. In a CSV file they are a header."""
    title = ".json" in os.path.basename(path).lower() and _TITLE.match(start)
    return start[title.end() :] if title else start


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
    blocks = functools.partial(_as_lines if is_array else text.read_blocks, path, encoding=encoding)
    votes = collections.Counter[str]()  # The rows in which a key holds a list, less the others.
    inner: dict[str, dict[str, None]] = collections.defaultdict(dict)
    objects = others = 0
    for record in map(_load, _telling(blocks, all_keys)):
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
    reader = functools.partial(_read, blocks, types)
    return Table(list(votes), reader, lists)


def _telling(blocks: Blocks, all_keys: bool) -> Iterator[str]:
    """The rows that the keys are taken from: the first, and later ones with a key that is new."""
    left, known = _SAMPLE_ROWS, set[str]()

    def have_news(texts: pl.Series) -> pl.Series:
        """A pattern is far quicker than a parser, unless the keys are very many."""
        usual = "|".join(['[^"]', _TEXT + r"[,}\]]", *map(pl.escape_regex, sorted(known))])
        return ~texts.str.contains(f"^(?:{usual})*$")

    for block in blocks(_SEARCH_BYTES):
        if not left and len(known) < _MAX_KEYS and not have_news(_whole(block)).item():
            continue
        rows = _rows(block, 1)["text"]
        while len(rows) and (left or all_keys):
            if not left and len(known) < _MAX_KEYS:
                rows = rows.filter(have_news(rows))
            some, rows = rows[: left or _SAMPLE_ROWS], rows[left or _SAMPLE_ROWS :]
            left = max(left - len(some), 0)
            yield from some
            if all_keys and len(known) < _MAX_KEYS:
                known.update(*([key[0] for key in _TEXTS.finditer(row) if key[1]] for row in some))
        if not (left or all_keys):
            return


def _as_lines(path: epath.PathLike, size: int, encoding: str | None) -> Iterator[bytes]:
    """An array with a line for each element. Damage is an error, as it may have joined rows.

    `json` finds the elements, and not ijson, which refuses the NaN that Python writes.
    """
    chunks, decode = text.read_chunks(path, size, encoding), json.JSONDecoder().raw_decode
    rest, count, why = "", 0, ""
    first = next(chunk for chunk in chunks if "[" in chunk).partition("[")[2]
    for chunk in itertools.chain([first], chunks):
        rest, at, lines, why = (rest + chunk).lstrip(), 0, [], "Expecting , or ]"
        try:  # An element that the chunk cuts fails too, and is tried again with the next.
            while after := _ELEMENT_END.match(rest, end := decode(rest, at)[1]):
                lines.append(rest[at:end].replace("\n", " ") + "\n")
                at = after.end()
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", str(error))
        rest, count = rest[at:], count + len(lines)
        if lines:
            yield "".join(lines).encode()
        if rest.startswith("]"):
            if any(own.replace("`", "").strip() for own in itertools.chain([rest[1:]], chunks)):
                raise NotATable("it is not one JSON array: more text follows the first")
            return
        if len(rest) > text.MAX_LINE_BYTES:
            why = f"{why} within the limit of 16 MiB"
            break
    raise _invalid(path, f"{why} in element {count + 1:,}, {rest[:40]!r}")


def _whole(block: bytes) -> pl.Series:
    """The block as one text, without a copy."""
    offsets = pa.py_buffer(np.array([0, len(block)], np.int64))
    return pl.Series("text", pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(block)))


def _rows(block: bytes, first: int) -> pl.DataFrame:
    """The `line` and `text` of each row, without a last comma."""
    lines = _whole(block).str.split("\n").explode().str.strip_chars().str.strip_suffix(",")
    is_row = ~lines.str.contains("^(?:$|#|//|```)")
    return lines.to_frame().with_row_index("line", first).filter(is_row)


def _read(
    blocks: Blocks, types: dict[str, pl.DataType], wanted: Mapping[str, int], rest: int | None
) -> Iterator[pl.DataFrame]:
    keys = {name: list(types)[index] for name, index in wanted.items()}
    schema = {key: types[key] for key in keys.values()}
    columns = {name: text_of(pl.nth(list(schema).index(k)), types[k]) for name, k in keys.items()}
    line = 1
    for block in blocks(_BLOCK_BYTES):
        count = text.count_lines(block)
        if (values := _parse(block, count, schema)) is not None:
            lines = pl.int_range(line, line + count, dtype=pl.UInt32).alias("line")
            yield values.select(lines, NO_PROBLEM, **columns)
        elif len(rows := _rows(block, line)):
            problems, values = _decode(rows["text"], schema)
            yield values.select(line=rows["line"], problem=problems, **columns)
        line += count


def _parse(block: bytes, count: int, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
    """The values of so many lines, or None unless each is a row that Polars reads rightly."""
    if _has_half_a_pair(block):
        return None
    try:
        values = pl.read_ndjson(block, schema=schema)
    except (pl.exceptions.PolarsError, OSError):
        return None
    return values if len(values) == count else None


def _has_half_a_pair(block: bytes) -> bool:
    """Polars would read half of a surrogate pair as a zero, and so make two texts one."""
    data = np.frombuffer(block, np.uint8)
    at = np.flatnonzero(data[:-3] == ord("\\"))
    at = at[(data[at + 1] == ord("u")) & (data[at + 2] | _LOWER_CASE == ord("d"))]
    digits = data[at + 3] | _LOWER_CASE
    highs, lows = at[np.isin(digits, [*b"89ab"])], at[np.isin(digits, [*b"cdef"])]
    return not np.array_equal(highs + len(r"\ud800"), lows)


def _decode(lines: pl.Series, schema: dict[str, pl.DataType]) -> tuple[pl.Series, pl.DataFrame]:
    """Each line's problem, and its values."""
    if (values := _parse(lines.str.join("\n").item().encode(), len(lines), schema)) is not None:
        return values.with_columns(NO_PROBLEM)["problem"], values
    if len(lines) > _FEW_LINES:
        middle = len(lines) // 2
        first, second = _decode(lines[:middle], schema), _decode(lines[middle:], schema)
        return pl.concat([first[0], second[0]]), pl.concat([first[1], second[1]])
    records, problems = zip(*(_repair(line, schema) for line in lines), strict=True)
    return pl.Series(problems, dtype=pl.String), pl.DataFrame(list(records), schema)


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
