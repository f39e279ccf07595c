"""Reads the names of numbered classes, from a `classes.txt` or its like."""

import itertools
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tfds_ingest.core.api.plan import check_class_count
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import class_name
from tfds_ingest.labels.options import may_name_classes
from tfds_ingest.labels.tables import sheets

_TITLES = 10  # Lines that may stand above a header.
_COUNT = re.compile(r"count|total|size|images|videos|samples", re.IGNORECASE)
_NUMBER_FIRST = re.compile(r"(?P<number>[0-9]{1,9})[\s,;:]+(?P<name>.+)")
_NUMBER_LAST = re.compile(r"(?P<name>.+?)[,;:\t]\s*(?P<number>[0-9]{1,9})")
_HEADER = re.compile(r"(class(es)?|labels?|category|categories|names?|[_ ])+", re.IGNORECASE)


def read(media: Media, name: str) -> tuple[dict[int, str], bool]:
    """The names by number, and whether the file gives those numbers or only has an order.

    Lines are `name`, `7 name` or `name,7`, or a table's; JSON is a list or a mapping.
    """
    if name.lower().endswith(".json"):
        from tfds_ingest.formats import tables

        document = tables.read_json(media.load(name), media.config.encoding)
        if not isinstance(document, dict):
            return _by_number(enumerate(document) if isinstance(document, list) else ()), False
        return _by_number(p if p[0].isdecimal() else p[::-1] for p in document.items()), True
    lines = [line for _, line in media.lines(name) if line.strip(",; \t")]
    lines = [line for line in lines if not line.startswith(("# ", "```"))]
    if any(_is_header(re.split(r'[" ]*[\t;,][" ]*', line.strip('"'))) for line in lines[:_TITLES]):
        columns = sheets.from_table(media, name, _is_header).columns
        whole = [word for word, cells in columns.items() if all(map(_is_number, cells))]
        numbers = [columns[word] for word in whole if not _COUNT.search(word)]
        for word in columns:
            if _HEADER.fullmatch(word) and word not in whole:
                names = [cell or "" for cell in columns[word]]
                pairs = zip(numbers[0], names, strict=True) if numbers else enumerate(names)
                return _by_number(pairs), bool(numbers)
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = list(itertools.dropwhile(operator.not_, map(pattern.fullmatch, lines)))
        titles = len(lines) - len(matches)
        if len(lines) > 1 and all(matches) and len(matches) >= titles:
            named = [(int(m["number"]), _unquoted(m["name"])) for m in matches if m]
            if not titles or min(named)[0] < titles:  # Above `1 finger`, `none` is no title.
                return _by_number(named), True
    if lines and _HEADER.fullmatch(_unquoted(lines[0])):
        del lines[0]
    return dict(enumerate(map(_unquoted, lines))), False


def in_order(names: dict[int, str], where: str) -> list[str]:
    check_class_count(count := max(names, default=-1) + 1, where)
    return [names.get(number) or str(number) for number in range(count)]


def for_numbers(media: Media, lowest: int, highest: int, findings: Findings) -> list[str]:
    """The names for labels from `lowest` to `highest`, if the source has a file of them."""
    fitting = {}
    for name in (
        name for name in media.others if may_name_classes(name) and name not in findings.read
    ):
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


def _is_header(cells: list[str]) -> bool:
    """Such as `id,name,colour`."""
    return len(cells) > 1 and any(map(_HEADER.fullmatch, cells)) and not any(map(_is_number, cells))


def _is_number(cell: object) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", str(cell)))


def _by_number(pairs: Iterable[Sequence[Any]]) -> dict[int, str]:
    """Nothing unless each number has one name, which is not so in a table of files and labels."""
    names: dict[int, str] = {}
    for number, name in pairs:
        if not (_is_number(number) and isinstance(name, str)) or int(number) in names:
            return {}
        names[int(number)] = class_name(name)
    return names


def _are_names(media: Media, names: dict[int, str]) -> bool:
    """A labels.csv may as well be an annotation table that was passed over for another."""
    distinct = set(names.values())
    return 2 * len(distinct) > len(names) and not all(
        name.isdecimal() or media.has_extension(name.partition(",")[0]) for name in distinct
    )


def _unquoted(name: str) -> str:
    return class_name(name.strip(",;").strip('"'))
