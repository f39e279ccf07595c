"""Files that name the classes of masks, by their pixel value or by their colour."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tfds_ingest.errors import some_of
from tfds_ingest.labels.names import class_name, plain
from tfds_ingest.objects.inventory import Inventory

_NAMED_SO = re.compile(r"(class|label|colou?r|palette)[^/]*\.(csv|tsv|txt)$", re.IGNORECASE)
_LARGEST = 1 << 20
_HEX = re.compile(r"#([0-9a-f]{6})\b", re.IGNORECASE)
_NUMBERS = r"(?P<numbers>#[0-9a-fA-F]{6}|\d+([\s,;]+\d+)*)"
_NUMBERS_FIRST = re.compile(rf"{_NUMBERS}[\s,;:]+(?P<name>\D.*)")
_NAME_FIRST = re.compile(rf"(?P<name>.+?)[\s,;:]+{_NUMBERS}(:.*)?")
_NAME_COLUMNS = "name classname classnames labelname class label category"
_NUMBER_COLUMNS = (
    *("r g b", "red green blue", "rgb", "rgbvalues", "color", "colour", "hex"),
    *("pixelvalue", "value", "index", "idx", "classid", "id"),
)


class ClassTable(NamedTuple):
    """`names` is by pixel value, or by colour as 0xRRGGBB, in the file's order."""

    file: str
    by_colour: bool
    names: dict[int, str]


def find(files: Inventory, taken: set[str]) -> tuple[ClassTable | None, list[str]]:
    """The table, and the files that hold it. Roboflow puts a copy in each split's folder."""
    names = [n for n in files.others if _NAMED_SO.search(n.rpartition("/")[2]) and n not in taken]
    names = [name for name in names if files.source.files[name].size < _LARGEST]
    tables = [table for name in files.chosen(names) or names if (table := _read(files, name))]
    if not tables:
        return None, []
    first = tables[0]
    merged = {key: name for table in reversed(tables) for key, name in table.names.items()}
    if rivals := [
        table.file
        for table in tables
        if table.by_colour != first.by_colour or not table.names.items() <= merged.items()
    ]:
        files.source.doubts.append(
            f"{some_of([first.file, *rivals])} name the classes of the masks in different ways. "
            f'Choose one with `annotations`, as in annotations="{first.file}".'
        )
    return first._replace(names=first.names | merged), [table.file for table in tables]


def _read(files: Inventory, name: str) -> ClassTable | None:
    """None unless each row is a name with a value, or each a name with a colour."""
    rows = _by_header(files, name) or _by_lines(files, name)
    keys = [_key(numbers) for _, numbers in rows]
    known = [key for key in keys if key]
    if not known or len(known) < len(rows) or len({is_colour for is_colour, _ in known}) > 1:
        return None
    names = {key: class_name(own) for (own, _), (_, key) in zip(rows, known, strict=True)}
    # A table of labels has the same shape, with images for its names or for its numbers.
    repeats = not known[0][0] and len(set(names.values())) < len(rows)
    if repeats or not all(names.values()) or any(map(files.media.like, names.values())):
        return None
    return ClassTable(name, known[0][0], names)


def _by_header(files: Inventory, name: str) -> list[tuple[str, str]]:
    """Each row's name and its numbers, if the columns' names say where those are."""
    table = files.open_table(name, lambda cells: bool(_columns(cells)))
    if not (table and table.has_header and (columns := _columns(table.columns))):
        return []
    frame, _, malformed = table.read()
    rows = frame.select(columns).fill_null("?").rows()
    return [] if malformed else [(own, " ".join(numbers)) for own, *numbers in rows]


def _columns(headers: Sequence[str]) -> list[str]:
    """That of the name, and then those of a colour or that of a value."""
    by_word = {plain(header): header for header in headers}
    names = [by_word[word] for word in _NAME_COLUMNS.split() if word in by_word]
    for words in map(str.split, _NUMBER_COLUMNS):
        if names and all(word in by_word for word in words):
            return [names[0], *(by_word[word] for word in words)]
    return []


def _by_lines(files: Inventory, name: str) -> list[tuple[str, str]]:
    """The same for `64 128 64 Animal`, `1,road`, and CVAT's `road:128,64,128::`."""
    lines = [line for _, line in files.media.lines(name) if _HEX.match(line) or line[0] != "#"]
    # A bare list numbers its names only if it shows that it starts at 0, as LabelMe's does.
    if lines and re.fullmatch(r"_*background_*", lines[0], re.IGNORECASE):
        return [(line, str(number)) for number, line in enumerate(lines)]
    found = (_NUMBERS_FIRST.fullmatch(line) or _NAME_FIRST.fullmatch(line) for line in lines)
    return [(own["name"], own["numbers"]) if own else ("", "") for own in found]


def _key(written: str) -> tuple[bool, int] | None:
    """Whether the text is a colour, and that colour or its value."""
    if code := _HEX.search(written):
        return True, int(code[1], 16)
    cells = [cell.removesuffix(".0") for cell in re.findall(r"[^\s,;()\[\]]+", written)]
    if len(cells) not in (1, 3, 4) or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return None
    numbers = list(map(int, cells))[-3:]  # A fourth, in front, is the class's own number.
    if len(numbers) == 1:
        return (False, numbers[0]) if numbers[0] < 1 << 16 else None
    return (True, int.from_bytes(bytes(numbers))) if max(numbers) < 256 else None
