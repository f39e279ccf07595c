"""Reads numbers as tables spell them, with a decimal point or a decimal comma."""

import math
import re
from typing import Any

import numpy as np

from tfds_ingest.errors import BadInput
from tfds_ingest.labels.layout import Sheet

NOT_A_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "null", "none"})

_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]0*)?")
_FRACTION = re.compile(r"[+-]?([0-9]*[.,][0-9]+|[0-9]+(\.[0-9]*)?[eE][+-][0-9]+)%?")
_GROUPED = r"-?[1-9][0-9]{0,2}(\.[0-9]{3})+"
_WITH_COMMA = re.compile(rf"({_GROUPED}|-?[0-9]+)(,[0-9]+)?")


def whole(cell: str) -> int | None:
    """The value of `7` or `7.0`."""
    return int(match[1]) if (match := _WHOLE.fullmatch(cell)) else None


def is_no_label(cell: str) -> bool:
    """`none` may well be a class."""
    return whole(cell) == -1 or (cell.lower() in NOT_A_NUMBER and cell.lower() != "none")


def is_number(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell) or _FRACTION.fullmatch(cell)) or cell.lower() in NOT_A_NUMBER


def is_fraction(cell: str) -> bool:
    return bool(_FRACTION.fullmatch(cell))


def is_grouped(cell: str) -> bool:
    """Whether a point may set off thousands, as in `1.200`."""
    return bool(re.fullmatch(_GROUPED, cell))


def has_decimal_commas(sheet: Sheet) -> bool:
    """Whether a table with semicolons has a column of numbers such as `1,5`."""
    for cells in sheet.columns.values() if sheet.has_semicolons else ():
        first = [str(cell) for cell in cells[:1000] if cell]
        if any("," in cell for cell in first) and all(map(_WITH_COMMA.fullmatch, first)):
            return True
    return False


def with_point(cell: str) -> str:
    """`1200.5` for `1.200,5`. Any other text is left as it is."""
    return cell.replace(".", "").replace(",", ".") if _WITH_COMMA.fullmatch(cell) else cell


def as_number(cell: Any, has_commas: bool = False) -> float:
    if not cell or str(cell).lower() in NOT_A_NUMBER:
        return math.nan
    try:
        cell = cell.removesuffix("%")
        # Elsewhere, a comma before three digits could as well set off thousands.
        value = float(with_point(cell) if has_commas else re.sub(r",(?![0-9]{3}$)", ".", cell))
    except (ValueError, AttributeError):
        value = math.inf
    if abs(value) > float(np.finfo(np.float32).max):
        raise BadInput(f'its label is {cell!r}, but `label_type` is "number"')
    return value
