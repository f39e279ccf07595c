"""Files that name the classes of masks, by their pixel value or by their colour."""

import re
from typing import NamedTuple

from tfds_ingest.errors import some_of
from tfds_ingest.labels.names import class_name
from tfds_ingest.objects.inventory import Inventory

_NAMED_SO = re.compile(r"(class|label|colou?r|palette)[^/]*\.(csv|tsv|txt)$", re.IGNORECASE)
_LARGEST = 1 << 20
_HEX = re.compile(r"#([0-9a-f]{6})\b", re.IGNORECASE)
_CVAT = re.compile(r"([^:]+):(\d+),(\d+),(\d+):")
_CHANNELS = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}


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
    """None unless every line but a header is a name with a value or a colour."""
    lines = [line for _, line in files.lines(name) if _HEX.match(line) or line[0] != "#"]
    # A bare list numbers its names only if it shows that it starts at 0, as LabelMe's does.
    if lines and re.fullmatch(r"_*background_*", lines[0], re.IGNORECASE):
        return ClassTable(name, False, dict(enumerate(map(class_name, lines))))
    header = _cells(lines[0].lower()) if lines and not _entry(lines[0], []) else []
    order = [_CHANNELS[cell] for cell in header if cell in _CHANNELS]
    entries = [_entry(line, order) for line in lines[bool(header) :]]
    known = [entry for entry in entries if entry]
    if not known or len(known) < len(entries) or len({kind for kind, _, _ in known}) > 1:
        return None
    names = {key: own for _, key, own in known}
    # A table of labels has the same shape, with images for its names or its numbers.
    is_about_images = any(files.media.like(own) for own in names.values()) or any(
        re.search("image|img|file", cell) for cell in header
    )
    if is_about_images or (len(names) < len(known) and not known[0][0]):
        return None
    return ClassTable(name, known[0][0], names)


def _entry(line: str, order: list[int]) -> tuple[bool, int, str] | None:
    """Whether a line gives a colour; that colour or its value; and its name."""
    if cvat := _CVAT.match(line):
        line = "\t".join([*cvat.groups()[1:], cvat[1]])
    if code := _HEX.search(line):
        line = line.replace(code[0], " ".join(map(str, bytes.fromhex(code[1]))))
    cells = _cells(line)
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    name = class_name(" ".join(cell for cell in cells if not cell.isdecimal()))
    if not name or len(numbers) not in (1, 3, 4):
        return None
    if len(numbers) == 1:
        return False, numbers[0], name
    rgb = numbers[-3:]  # A fourth number, in front, is the class's own.
    rgb = [rgb[order.index(channel)] for channel in range(3)] if sorted(order) == [0, 1, 2] else rgb
    return (True, int.from_bytes(bytes(rgb)), name) if max(rgb) < 256 else None


def _cells(line: str) -> list[str]:
    """A name such as `class 2` keeps its number if anything but spaces parts the cells."""
    cells = re.split(r"[,;:\t]" if re.search(r"[,;:\t]", line) else r"\s+", line)
    cells = [cell.strip(" \"'[]()") for cell in cells]
    numbers = [cell.split() if re.fullmatch(r"[\d ]+", cell) else [cell] for cell in cells]
    return [cell for own in numbers for cell in own if cell]
