"""Which columns of a table hold a box, its image and its class."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.names import plain
from tfds_ingest.objects.inventory import Inventory

if TYPE_CHECKING:
    from tfds_ingest.formats.tables import Table

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_OTHER_CORNERS = ["x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom", "xtl ytl xbr ybr"]
_POINTS = [
    "x y",
    "xmin ymin",
    "x1 y1",
    "left top",
    "cx cy",
    "xc yc",
    "xcenter ycenter",
    "centerx centery",
]
_SPELLINGS = [
    _CORNERS,
    *(tuple(names.split()) for names in _OTHER_CORNERS),
    *((*point.split(), *size) for point in _POINTS for size in (("w", "h"), ("width", "height"))),
    ("bbox",),
    ("box",),
    ("boundingbox",),
]
_PREFIXES = ("", "bbox", "box", "roi")
_ROLES = {
    "label": "label class classname labelname category categoryname name classlabel classid "
    "categoryid labelid cls",
    "height": "imageheight imgheight height",
    "width": "imagewidth imgwidth width",
    "is_crowd": "iscrowd crowd isgroupof",
    "is_difficult": "isdifficult difficult",
}
_KIND = re.compile(r"(?!image|img|file).*(class|label|category|type|species)(es|s|name|id)?")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SAMPLE = 200


def is_header(cells: Sequence[str]) -> bool:
    return bool(_box_columns(cells))


def in_cell(cell: str) -> list[str]:
    """The numbers of `[1, 2, 3, 4]` or `1 2 3 4`."""
    return [] if cell.lower() == "nan" else re.findall(r"[^\s,;\[\]()]+", cell)


def find(files: Inventory, name: str, table: "Table") -> tuple[Sheet, list[str]] | None:
    """The table with its roles, and its box: four columns, across before down, or one of lists.

    None if it is not about boxes of the source's images.
    """
    box = _box_columns(table.columns) if table.has_header else _bare_box(table)
    if len(box) == 1 and not any(map(_has_four, table.read(limit=_SAMPLE).frame[box[0]].to_list())):
        return None
    if not box or not (path := (sheet := files.sheet(name, is_header, box)).roles.get("path")):
        return None
    others = [column for column in table.columns if column not in (*box, path)]
    by_name = {_word(column): column for column in reversed(others)}
    roles = {
        role: found[0]
        for role, names in _ROLES.items()
        if (found := [by_name[own] for own in names.split() if own in by_name])
    }
    if "label" not in roles and len(kinds := list(filter(_KIND.fullmatch, by_name))) == 1:
        roles["label"] = by_name[kinds[0]]
    if not table.has_header:
        roles["label"] = others[0]
    sheet.roles |= roles | {f"side {number}": column for number, column in enumerate(box)}
    if files.config.box_format is None and [_word(column) for column in box] != list(_CORNERS):
        # A table of classes may say where its one object is, as GTSRB's `Roi.X1` does.
        is_aside = len(box) == 4 and _word(box[0]).startswith(_PREFIXES[1:])
        if is_aside and len(set(sheet.columns[path])) == len(sheet.lines):
            return None
        first = [cell for column in box for cell in sheet.columns[column][:1]]
        sheet.doubts.append(
            f"{name} has boxes in {some_of(box)}, such as {some_of(first)}, "
            "and that spelling can be read in several ways. Set `box_format` to xywh (the top "
            "left corner and the size), cxcywh (the centre and the size) or xyxy (two corners), "
            "and add _fractions if they run from 0 to 1, as in cxcywh_fractions. If they are no "
            "boxes, set it to none."
        )
    return sheet, box


def _word(header: str) -> str:
    """`X min (px)` is xmin."""
    return plain(header.partition("(")[0])


def _box_columns(columns: Sequence[str]) -> list[str]:
    by_name = {_word(column): column for column in columns}
    if "x3" in by_name:  # Landmarks, or a quadrilateral.
        return []
    for prefix in _PREFIXES:
        for spelling in _SPELLINGS:
            if all(prefix + side in by_name for side in spelling):
                return [by_name[prefix + side] for side in spelling]
    return []


def _bare_box(table: "Table") -> list[str]:
    """Six columns with no header, as keras-retinanet has them: an image, a box and a class."""
    rows = [row for row in table.head if len(row) == 6 and all(row)]
    for start in (1, 2) if rows and len(table.columns) == 6 else ():
        label = 5 if start == 1 else 1
        is_box = all(_NUMBER.fullmatch(cell) for row in rows for cell in row[start : start + 4])
        if is_box and not any(_NUMBER.fullmatch(row[label]) for row in rows):
            return table.columns[start : start + 4]
    return []


def _has_four(cell: object) -> bool:
    values = in_cell(cell) if isinstance(cell, str) else cell
    if not isinstance(values, list) or len(values) != 4:
        return False
    return all(_NUMBER.fullmatch(str(value)) for value in values)
