"""Stores a table's other columns under `meta`, each as one kind of value."""

import collections
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import storable_names
from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.labels import numbers
from tfds_ingest.labels.layout import Cell, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name, plain
from tfds_ingest.labels.numbers import NOT_A_NUMBER
from tfds_ingest.labels.options import LabelledConfig
from tfds_ingest.labels.tables import columns
from tfds_ingest.labels.values.classes import as_list, class_map

_MISSING = {"int": -1, "float": math.nan, "text": "", "class": -1}
# With a leading zero or too many digits, a number is an id, and stays text.
_INT = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r"-?((0|[1-9][0-9]{0,17})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-2]?[0-9])?")


class Fields(Mapping[str, Any]):
    """One row's `Work.fields`, as a view of the columns: a million dicts would take 400 MB."""

    __slots__ = ("_index", "_values")

    def __init__(self, values: Mapping[str, Any], index: int) -> None:
        self._values = values
        self._index = index

    def __getitem__(self, key: str) -> Any:
        if key == "meta":
            return {name: column[self._index] for name, column in self._values[key].items()}
        return self._values[key][self._index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return dict, (dict(self),)


def attach(
    rows: list[Row], reading: Reading, label_type: str, classes: list[str], media: Media
) -> dict[str, Any]:
    """Gives each row `meta`, and its label unless that is one class. Returns their features."""
    values, features, inner = dict[str, Any](), dict[str, Any](), {}
    if label_type == "number":
        features["label"], values["label"] = np.float32, [row.label for row in rows]
    elif label_type == "classes":
        features["label"] = tfds.features.Sequence(_class_label(classes))
        values["label"] = [list(row.label) for row in rows]
    for wanted, kind in _wanted(reading.sheets, media.config).items():
        name = wanted.replace("/", "_")  # TFDS joins nested names with slashes.
        before = media.source.earlier.classes_of(f"meta/{name}") if media.source.earlier else []
        inner[name], column = _convert(rows, reading, wanted, kind, before)
        values.setdefault("meta", {})[name] = column
    for index, row in enumerate(rows if values else ()):
        row.fields = Fields(values, index)
    return features | {"meta": tfds.features.FeaturesDict(inner)} if inner else features


def _class_label(names: list[str]) -> Any:
    return tfds.features.ClassLabel(names=storable_names(names))


def _wanted(sheets: Sequence[Sheet], config: LabelledConfig) -> dict[str, str]:
    if (kinds := config.kinds()) is None:
        names: dict[str, str] = {}
        for sheet in sheets:
            # Two tables may spell one header in two ways. In one table, `A+` and `A-` are two.
            earlier = set(map(plain, names)) - {""}
            names |= {name: "" for name in sheet.others() if plain(name) not in earlier}
        if any(sheet.glob and "caption" in sheet.others() for sheet in sheets):
            names["caption"] = "text"
        return names
    for wanted in kinds:
        if not any(columns.find(sheet, wanted) for sheet in sheets):
            raise columns.no_such_column("fields", wanted, sheets)
    return kinds


def _cells(rows: list[Row], sheets: Sequence[Sheet], wanted: str, kind: str) -> list[Cell]:
    """Each row's cell. Where rows of one example differ in it, as captions do, they are a list."""
    by_sheet: dict[Any, list[Cell]] = {}
    for sheet in sheets:
        if name := columns.find(sheet, wanted):
            by_sheet[sheet] = cells = sheet.columns[name]
            if kind != "text" and numbers.has_decimal_commas(sheet):
                pointed = [numbers.with_point(cell) if cell else cell for cell in cells]
                by_sheet[sheet] = cells if _kind_of(pointed) == "text" else pointed
    if not any(row.more for row in rows):
        return [by_sheet[r.sheet][r.index] if r.sheet in by_sheet else None for r in rows]
    lists = [
        [by_sheet[own.sheet][own.index] for own in (row, *row.more) if own.sheet in by_sheet]
        for row in rows
    ]
    if any(cell != own[0] for own in lists for cell in own):
        return [own if own != [None] else [] for own in lists]
    return [own[0] if own else None for own in lists]


def _convert(
    rows: list[Row], reading: Reading, wanted: str, kind: str, before: list[str]
) -> tuple[Any, list[Any]]:
    """A column's feature and its values. `before` has its classes in the earlier dataset."""
    cells = _cells(rows, reading.sheets, wanted, kind)
    types = set(map(type, cells))
    is_list = list in types or (
        any(cells) and kind != "text" and all(as_list(c) is not None for c in cells if c)
    )
    items = cells
    if is_list:
        cells = [[_text(item) for item in _items(cell)] for cell in cells]
        items = list(itertools.chain.from_iterable(cells))
    elif dict in types:
        items = cells = [_text(cell) for cell in cells]
    kind = kind or _kind_of(items, any(sheet.has_semicolons for sheet in reading.sheets))
    feature, parse = _parser(kind, items, reading.known.get(wanted, []), wanted, before)
    missing, values = _MISSING[kind], list[Any]()
    if kind == "text" and types == {str}:
        return feature, cells
    try:
        for cell in cells:
            if is_list:
                values.append([parse(item) if item else missing for item in cell])
            else:
                values.append(parse(cell) if cell else missing)
    except (ValueError, BadInput):
        raise IngestError(
            f"{rows[len(values)].where}: `{wanted}` is {cells[len(values)]!r}, which is not "
            f"of the kind {kind}. Mend it, or give the column another kind in `fields`."
        ) from None
    if kind == "float" and not _fit_float32(itertools.chain(*values) if is_list else values):
        # An Example has no list of doubles, so TFDS would round any that is not stored as bytes.
        feature = tfds.features.Tensor(shape=(), dtype=np.float64, encoding="bytes")
    return tfds.features.Sequence(feature) if is_list else feature, values


def _fit_float32(values: Iterable[float]) -> bool:
    """Whether each would still be printed with the digits that it has."""
    exact = np.unique(np.fromiter(values, np.float64))
    return np.array_equal(exact.astype(np.float32).astype(str).astype(float), exact, equal_nan=True)


def _items(cell: Cell) -> list[Any]:
    items = as_list(cell)
    return items if items is not None else [cell] if cell else []


def _text(item: Any) -> str | None:
    if isinstance(item, dict | list | tuple):
        return json.dumps(item, ensure_ascii=False, default=str)
    return None if item is None else str(item)


def _kind_of(items: list[str | None], has_semicolons: bool = False) -> str:
    """Where semicolons part the cells, `1.200` may be either number, and so stays text."""
    if all(items) and all(map(_INT.fullmatch, items)):  # type: ignore[arg-type]
        return "int" if items else "text"
    kind, has_gaps, has_negatives = "", False, False
    for item in items:
        if item and _INT.fullmatch(item):
            kind, has_negatives = kind or "int", has_negatives or item[0] == "-"
        elif not item or item.lower() in NOT_A_NUMBER:
            has_gaps = True
        elif _FLOAT.fullmatch(item):
            kind = "float"
        else:
            return "text"
    pointed = [item for item in items if item and "." in item]
    if has_semicolons and pointed and all(map(numbers.is_grouped, pointed)):
        return "text"
    # Among negative numbers, -1 could not stand for a missing one.
    if kind == "float" or (has_gaps and has_negatives):
        is_too_long = any(item and len(item) > 15 and _INT.fullmatch(item) for item in items)
        return "text" if is_too_long else "float"
    return kind or "text"


def _parser(
    kind: str, items: list[str | None], known: list[str], column: str, before: list[str]
) -> tuple[Any, Callable[[str], Any]]:
    if kind == "text":
        return tfds.features.Text(), str
    if kind == "int":
        return np.int64, _int
    if kind == "float":
        return np.float32, numbers.as_number
    names = collections.Counter(class_name(item) for item in items if item)
    classes = class_map(names, known, f"The column `{column}`").as_before(before)
    return _class_label(classes.names), lambda item: classes.number(class_name(item))


def _int(item: str) -> int:
    if item.isdecimal() and len(item) < 19:
        return int(item)
    if (number := numbers.whole(item)) is not None:
        return number
    if item.lower() in NOT_A_NUMBER:
        return -1
    raise ValueError(item)
