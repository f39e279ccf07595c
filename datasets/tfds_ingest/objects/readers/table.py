"""A table with a row for each box: `path, label, xmin, ymin, xmax, ymax`."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels.discovery import is_result
from tfds_ingest.labels.names import SPLIT_NAMES, class_name
from tfds_ingest.labels.options import is_split_name
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox, is_set, stated_size
from tfds_ingest.objects.geometry import Spelling
from tfds_ingest.objects.inventory import Inventory, add
from tfds_ingest.objects.readers import table_columns
from tfds_ingest.objects.readers.table_columns import Columns

if TYPE_CHECKING:
    import polars as pl

    from tfds_ingest.formats.tables import Table

_ONLY_CLASS = "object"


def read(files: Inventory, taken: Collection[str]) -> Annotations | None:
    """`taken` has the files that other readers have claimed."""
    found = Annotations("box table", "xyxy", in_fractions=files.spelling("xyxy").in_fractions)
    found.omits_empty = True
    names = [name for name in files.tables if name not in taken]
    for name in files.chosen(names):
        if is_result(name) and files.config.annotations is None:
            continue
        if (table := files.open_table(name, table_columns.is_header)) and (
            columns := table_columns.find(files, name, table)
        ):
            found.files.append(name)
            _add_rows(found, files, name, table, columns)
    if not found.files:
        return None
    found.gather_classes()
    for name in names:
        if name not in found.files and (
            "submission" in name.lower() or files.split_of(name) == "test"
        ):
            _add_test(found, files, name)
    return found


def _add_test(found: Annotations, files: Inventory, name: str) -> None:
    """The images that a competition holds out have no rows, but are not without objects."""
    if not (table := files.open_table(name, table_columns.is_header)):
        return
    frame = table.read().frame
    if path := table_columns.path_column(files, frame, table.columns):
        found.taken.append(name)
        for cell in frame[path].drop_nulls().unique().to_list():
            found.splits |= {image: ["test"] for image in files.named_by(cell, name, "test")}


def _add_rows(
    found: Annotations, files: Inventory, name: str, table: "Table", columns: Columns
) -> None:
    frame, lines, malformed = table.read()
    if malformed:
        places = [f"{name}:{line} ({problem})" for line, problem in malformed]
        files.source.doubts.append(
            f"{len(places):,} row(s) of boxes cannot be read, so some image would lose an object: "
            f"{some_of(places, 3)}. Mend or remove them."
        )
    spelling, file_split = files.spelling("xyxy"), files.split_of(name)
    sides = columns.box
    if len(sides) == 4 and table.has_header:  # Their names say which are across and which down.
        spelling = spelling._replace(order=spelling.order.replace("yxyx", "xyxy"))

    def cells(role: str) -> Any:
        column = columns.roles.get(role)
        return frame[column].to_list() if column else itertools.repeat(None)

    rows: dict[tuple[str, str | None], Annotation] = {}
    roles = ("path", "label", "split", "height", "width", "is_crowd", "is_difficult")
    for line, box, path, label, split, height, width, *flags in zip(
        lines, frame.select(sides).iter_rows(), *map(cells, roles), strict=False
    ):
        where = f"{name}:{line}"
        if not path:
            found.missing += [Bad(where, "it names no image")] if any(box) else []
            continue
        split = _split(split, where) or file_split
        if (row := rows.get((path, split))) is None:
            row = Annotation(path, where, [], stated_size(height, width), split)
            rows[path, split] = row
        label = class_name(label or "") if "label" in columns.roles else _ONLY_CLASS
        try:
            if values := _numbers(box, spelling):
                row.boxes.append(DrawnBox(spelling.corners(values), label, *map(is_set, flags)))
        except (TypeError, ValueError):
            row.fault = f"{where} has no box of four numbers: {some_of(box)}"
        else:
            row.fault = f"{where} has a box with no class" if values and not label else row.fault
    for row in rows.values():
        row.boxes = [] if row.fault else row.boxes
        add(found, row, files.named_by(row.image, name, row.split))
    _add_cells(found, files, name, frame, columns)


def _add_cells(
    found: Annotations, files: Inventory, name: str, frame: "pl.DataFrame", columns: Columns
) -> None:
    """Keeps the other columns that have one value for each image."""
    path, group = columns.roles["path"], columns.roles.get("group")
    others = [
        c for c in frame.columns if c == group or c not in (*columns.box, *columns.roles.values())
    ]
    count = frame[path].n_unique()
    kept = [column for column in others if frame.select(path, column).n_unique() == count]
    if unread := [column for column in others if column not in kept]:
        found.remarks.append(
            f"These columns of {name} differ by box, and are not stored: {some_of(unread)}."
        )
    found.group_column = group if group in kept else found.group_column
    for cell, *values in (
        frame.select(path, *kept).drop_nulls(path).unique().iter_rows() if kept else ()
    ):
        for image in files.named_by(cell, name, files.split_of(name)):
            found.cells[image] = dict(zip(kept, values, strict=True))


def _numbers(cells: Sequence[Any], spelling: Spelling) -> list[Any]:
    """The box's cells, or none for the row that stands for an image with no object."""
    if len(cells) == 1:
        cells = cells[0] if isinstance(cells[0], list) else table_columns.in_cell(cells[0] or "")
    elif not any(cell and cell.lower() not in ("nan", "na", "null", "none") for cell in cells):
        return []
    # A cell holds one number, so its comma is a decimal one, unless it may group thousands.
    is_grouped = not spelling.in_fractions and any(re.search(r",\d{3}$", c or "") for c in cells)
    return [cell.replace(",", ".") if cell and not is_grouped else cell for cell in cells]


def _split(cell: str | None, where: str) -> str | None:
    if cell and not is_split_name(cell):
        raise IngestError(
            f"{where}: {cell!r} cannot name a split. Mend it, or set `columns` to 'split=' to "
            "read no splits from this column."
        )
    return cell and SPLIT_NAMES.get(cell.lower(), cell)
