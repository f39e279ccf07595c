"""A table with a row for each box: `path, label, xmin, ymin, xmax, ymax`."""

import collections
import re
from collections.abc import Collection, Sequence
from typing import Any

from tfds_ingest.errors import some_of
from tfds_ingest.labels.layout import Sheet
from tfds_ingest.labels.names import class_name, plain
from tfds_ingest.labels.tables import columns, rows
from tfds_ingest.labels.tables.discovery import is_result
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox, is_set, stated_size
from tfds_ingest.objects.geometry import Spelling
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.readers import table_columns

_ONLY_CLASS = "object"


def read(files: Inventory, taken: Collection[str]) -> Annotations | None:
    """`taken` has the files that other readers have claimed."""
    found = Annotations("box table", files.spelling("xyxy"), omits_empty=True)
    names = [name for name in files.tables if name not in taken]
    for name in files.chosen(names):
        if is_result(name) and files.config.annotations is None:
            continue
        table = files.open_table(name, table_columns.is_header)
        if table and (opened := table_columns.find(files, name, table)):
            sheet, box = opened
            found.files.append(name)
            _choose_roles(files, sheet)
            _add_rows(found, files, sheet, box, are_named=table.has_header and len(box) == 4)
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
    if not files.open_table(name, table_columns.is_header):
        return
    if "path" in (sheet := files.sheet(name, table_columns.is_header)).roles:
        found.taken.append(name)
        for cell in dict.fromkeys(filter(None, sheet.cells("path"))):
            found.splits |= {image: ["test"] for image in files.named_by(cell, name, "test")}


def _add_rows(
    found: Annotations, files: Inventory, sheet: Sheet, box: list[str], *, are_named: bool
) -> None:
    """If the box's columns `are_named`, that says which are across and which down."""
    name, spelling = sheet.name, found.spelling.across_first() if are_named else found.spelling
    by_image, places = _by_image(sheet, found.remarks)
    boxes = list(zip(*(sheet.columns[column] for column in box), strict=True))
    labels = sheet.cells("label") if sheet.has_labels else [_ONLY_CLASS] * len(boxes)
    heights, widths, *flags = map(sheet.cells, ("height", "width", "is_crowd", "is_difficult"))
    for row in rows.read(by_image, files.media, reaches_out=False).rows:
        first = places[row.index][0]
        image = Annotation(row.name, row.where, table_row=row)
        image.size = stated_size(heights[first], widths[first])
        image.split = row.split if sheet.has_splits else None
        for at in places[row.index]:
            try:
                if values := _numbers(boxes[at], spelling):
                    label, are_set = class_name(labels[at] or ""), (is_set(f[at]) for f in flags)
                    image.boxes.append(DrawnBox(spelling.corners(values), label, *are_set))
                    if not label:
                        image.fault = f"{sheet.where(at)} has a box with no class"
            except (TypeError, ValueError):
                image.fault = f"{sheet.where(at)} has no box of four numbers: {some_of(boxes[at])}"
        image.boxes = [] if image.fault else image.boxes
        found.rows.append(image)
    fault = f"its row in {name} is bad"
    found.rows += [Annotation(image, name, fault=fault) for image in sorted(by_image.spoilt)]
    found.missing, by_image.bad = found.missing + by_image.bad, []
    found.sheets += [by_image] * bool(by_image.others())


def _choose_roles(files: Inventory, sheet: Sheet) -> None:
    """Its split and its group are found as those of any table are."""
    if sheet.bad:
        places = [f"{where} ({problem})" for where, problem in sheet.bad]
        sheet.doubts.append(
            f"{len(places):,} row(s) of boxes cannot be read, so some image would lose an object: "
            f"{some_of(places, 3)}. Mend or remove them."
        )
    columns.choose(sheet, files.media, may_guess=False, features=list(sheet.columns))
    videos = [column for column in sheet.others() if plain(column) in ("video", "videoid")]
    if videos and "group" not in files.config.roles():  # Their frames are nearly copies.
        sheet.roles.setdefault("group", videos[0])
    columns.check_option([sheet], files.media)
    rest = [column for column in sheet.others() if column != sheet.roles.get("group")]
    if rest and not sheet.has_labels and "label" not in files.config.roles():
        sheet.doubts.append(
            f"No column of {sheet.name} is known to hold the class of a box: it has "
            f"{some_of(rest)}. Set `columns` to 'label={rest[0]}', say, or to 'label=' if all are "
            "of one class."
        )
    files.source.doubts += sheet.doubts


def _by_image(sheet: Sheet, remarks: list[str]) -> tuple[Sheet, list[list[int]]]:
    """A sheet of the columns that have one value for each image, and the places of its boxes."""
    pairs = zip(sheet.cells("path"), sheet.cells("split"), strict=True)
    keys = [(str(path), str(split).lower()) for path, split in pairs]
    places = collections.defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    varying = [
        column
        for column in sheet.others()
        if len(set(zip(keys, map(str, sheet.columns[column]), strict=True))) > len(places)
    ]
    if varying:
        remarks.append(
            f"These columns of {sheet.name} differ by box, and are not stored: {some_of(varying)}."
        )
    roles = {
        role: column
        for role, column in sheet.roles.items()
        if role in ("path", "split", "group") and column not in varying
    }
    kept = [column for column in (*roles.values(), *sheet.others()) if column not in varying]
    firsts = [own[0] for own in places.values()]
    cells = {column: [sheet.columns[column][at] for at in firsts] for column in kept}
    lines = [sheet.lines[at] for at in firsts]
    own = Sheet(sheet.name, cells, lines, roles, sheet.split, has_semicolons=sheet.has_semicolons)
    return own, list(places.values())


def _numbers(cells: Sequence[Any], spelling: Spelling) -> list[Any]:
    """The box's cells, or none for the row that stands for an image with no object."""
    if len(cells) == 1:
        cells = cells[0] if isinstance(cells[0], list) else table_columns.in_cell(cells[0] or "")
    elif not any(cell and cell.lower() not in ("nan", "na", "null", "none") for cell in cells):
        return []
    # A cell holds one number, so its comma is a decimal one, unless it may group thousands.
    is_grouped = not spelling.in_fractions and any(re.search(r",\d{3}$", c or "") for c in cells)
    return [cell.replace(",", ".") if cell and not is_grouped else cell for cell in cells]
