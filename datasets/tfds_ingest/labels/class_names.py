"""Reads the names of numbered classes, from a `classes.txt` or its like."""

import csv
import itertools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tfds_ingest.core.api.plan import check_class_count
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name

_FILE = re.compile(
    r"(.*[_-])?(classes|class[_-]?(names?|list|map)|label[_-]?(map|names?)|categor(y|ies)|labels)"
    r"\.(txt|csv|tsv|json)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[0-9]{1,9}")
_COUNT = re.compile(r"count|total|size|images|videos|samples", re.IGNORECASE)
_NUMBER_FIRST = re.compile(r"(?P<number>[0-9]{1,9})[\s,;:]+(?P<name>.+)")
_NUMBER_LAST = re.compile(r"(?P<name>.+?)[,;:\t]\s*(?P<number>[0-9]{1,9})")
_HEADER = re.compile(r"(class(es)?|labels?|category|categories|names?|[_ ])+", re.IGNORECASE)


def may_be(name: str) -> bool:
    return bool(_FILE.fullmatch(name.rpartition("/")[2]))


class Names(NamedTuple):
    """The names by number, and whether the file gives those numbers or only has an order."""

    by_number: dict[int, str]
    is_numbered: bool = True


def read(media: Media, name: str) -> Names:
    """Lines are `name`, `7 name` or `name,7`; JSON is a list or a mapping."""
    if name.lower().endswith(".json"):
        from tfds_ingest.formats import tables

        document = tables.read_json(media.load(name), media.config.encoding)
        return Names(_from_json(document), isinstance(document, dict))
    lines = [line for _, line in media.lines(name) if line.strip(",; \t")]
    if names := _from_columns(lines):
        return names
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [pattern.fullmatch(line) for line in lines]
        if len(matches) > 1 and all(matches[1:]):
            return Names(_by_number([(m["number"], _unquoted(m["name"])) for m in matches if m]))
    if lines and _HEADER.fullmatch(_unquoted(lines[0])):
        del lines[0]
    return Names(dict(enumerate(map(_unquoted, lines))), False)


def in_order(names: dict[int, str], where: str) -> list[str]:
    check_class_count(count := max(names, default=-1) + 1, where)
    return [names.get(number) or str(number) for number in range(count)]


def for_numbers(media: Media, lowest: int, highest: int, findings: Findings) -> list[str]:
    """The names for labels from `lowest` to `highest`, if the source has a file of them."""
    fitting = {}
    for name in (name for name in media.others if may_be(name) and name not in findings.read):
        try:
            names, is_numbered = read(media, name)
        except IngestError as error:
            if isinstance(error, text.WrongEncoding | StorageFault):
                findings.doubts.append(str(error))
            continue  # It is reported with the other tables that are not used.
        if not _are_names(media, names):
            continue
        first = media.config.first_class
        if not is_numbered and first is None and lowest > 0 and highest <= len(names):
            findings.doubts.append(
                f"The labels run from {lowest} to {highest}, and {name} has {len(names)} names "
                f"and no numbers. If `{names[0]}` is label 1, set `first_class` to 1. If it is "
                "label 0, set `first_class` to 0."
            )
        names = names if is_numbered else {n + (first or 0): own for n, own in names.items()}
        if max(names) >= highest:
            fitting[name] = names
        else:
            reason = f"it names classes up to {max(names):,}, but labels reach {highest:,}"
            findings.ignored[reason].append(name)
    if len({tuple(names.items()) for names in fitting.values()}) == 1:
        findings.read.update(fitting)
        return in_order(next(iter(fitting.values())), next(iter(fitting)))
    findings.ignored["another file gives the classes other names"] += fitting
    return []


def _from_columns(lines: list[str]) -> Names | None:
    """Reads a table with a header such as `id,name,colour`. None if it has no such header."""
    delimiter = next((mark for mark in "\t;," if lines and mark in lines[0]), None)
    if not delimiter:
        return None
    try:
        header, *rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return None
    if not any(map(_HEADER.fullmatch, header)) or any(map(str.isdecimal, header)):
        return None
    columns = list(itertools.zip_longest(header, *rows, fillvalue=""))
    whole = {word: cells for word, *cells in columns if all(map(_NUMBER.fullmatch, cells))}
    numbers = [cells for word, cells in whole.items() if not _COUNT.search(word)]
    names = [cells for word, *cells in columns if _HEADER.fullmatch(word) and word not in whole]
    if not names:
        return None
    pairs = zip(numbers[0] if numbers else range(len(rows)), names[0], strict=True)
    return Names(_by_number(list(pairs)), bool(numbers))


def _by_number(pairs: list[tuple[Any, str]]) -> dict[int, str]:
    """Nothing if a number repeats, as in a table of files and their labels."""
    names = {int(number): class_name(name) for number, name in pairs}
    return names if len(names) == len(pairs) else {}


def _are_names(media: Media, names: dict[int, str]) -> bool:
    """A labels.csv may as well be an annotation table that was passed over for another."""
    distinct = set(names.values())
    return 2 * len(distinct) > len(names) and not all(
        name.isdecimal() or media.has_extension(name.partition(",")[0]) for name in distinct
    )


def _from_json(document: object) -> dict[int, str]:
    pairs: Iterable[tuple[Any, Any]] = enumerate(document) if isinstance(document, list) else ()
    pairs = document.items() if isinstance(document, dict) else pairs
    names = {}
    for key, value in pairs:
        number, name = (key, value) if str(key).isdecimal() else (value, key)
        if not (_NUMBER.fullmatch(str(number)) and isinstance(name, str)):
            return {}
        names[int(number)] = class_name(name)
    return names


def _unquoted(name: str) -> str:
    return class_name(name.strip(",;").strip('"'))
