"""From a source's media to rows with their splits, labels and fields, and on to a plan."""

import collections
import contextlib
import functools
import gc
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels import (
    account,
    class_names,
    classes,
    columns,
    discovery,
    folder_labels,
    meta,
    rows,
)
from tfds_ingest.labels.layout import Layout, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.options import LabelledConfig
from tfds_ingest.labels.tree import Tree


class Publisher(NamedTuple):
    """A published dataset.

    Attributes:
      files: Picks its annotations from the names of the source's tables.
      read: Adds their sheets to a layout, with any classes that the publisher settles.
    """

    name: str
    files: Callable[[Media, list[str]], list[str]]
    read: Callable[[Any, list[str], Layout], None]


def named(pattern: str) -> Callable[[Media, list[str]], list[str]]:
    """Picks files by their base names, in any letter case."""
    regex = re.compile(pattern, re.IGNORECASE)
    return lambda media, names: [n for n in names if regex.fullmatch(n.rpartition("/")[2])]


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pauses Python's collector of cycles. Rows have none, and scanning them takes a third more."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_layout(
    media: Media,
    config: LabelledConfig,
    publishers: Sequence[Publisher],
    check_tree: Callable[[Layout], None],
    lists: discovery.Lists | None = None,
    only_lists: bool = False,
) -> Layout:
    """Reads lists, or else a publisher's files, or else tables, or else folders.

    `check_tree` is called when folders decide, to refuse them or to deal with their strays.
    """
    layout = Layout(label_type=config.label_type)
    names = discovery.candidates(media, config, layout)
    if lists and only_lists:
        layout.ignored["`list_files` leaves it out"] += [n for n in names if n not in lists]
        names = [name for name in names if name in lists]
    if lists or not _read_published(media, config, publishers, names, layout):
        tree = Tree(media)
        parts = discovery.read(media, config, names, lists or {}, layout, tree.has_classes)
        layout.name = "lists" if lists else "tables"
        _gather(parts, layout)
        folder_labels.unsplit(tree, layout, config)
        if not layout.sheets or folder_labels.prevail(tree, layout, media, config):
            tree.fill(layout)
            check_tree(layout)
            if len(tree.classes) == 1:
                layout.warnings.append(
                    f"There is only one class, `{tree.classes[0]}`. "
                    "Is the source one level too high?"
                )
        else:
            folder_labels.lend(tree, layout, config)
    account.place_unlisted(layout, media)
    if layout.label_type == "classes":
        _gather_labels(layout)
    candidates = [n for n in media.others if class_names.may_be(n) and n not in layout.read]
    classes.assign(layout, functools.partial(class_names.for_numbers, media, candidates, layout))
    media.drop_index()
    _merge_repeats(layout, media)
    meta.attach(layout, config)
    account.report(layout, media, config, names)
    account.announce_changes(layout, media)
    return layout


def unused_tables(layout: Layout) -> str:
    """For an error about folders: why no table stood in for them."""
    reasons = [(names, reason) for reason, names in layout.ignored.items() if names]
    return "".join(f" Not used: {some_of(names, 3)} ({reason})." for names, reason in reasons)


def _read_published(
    media: Media,
    config: LabelledConfig,
    publishers: Sequence[Publisher],
    names: list[str],
    layout: Layout,
) -> bool:
    found = {p: files for p in publishers if (files := p.files(media, names))}
    if len(found) > 1:
        raise IngestError(
            f"{media.source.root} holds the lists of several datasets "
            f"({some_of([files[0] for files in found.values()])}). "
            "Give the folder of one, or choose with `annotations`."
        )
    for publisher, files in found.items():
        layout.name = publisher.name
        publisher.read(media, files, layout)
        sheets, layout.sheets = layout.sheets, []
        columns.apply_option(sheets, media, config)
        _gather([rows.read(sheet, media, reaches_out=False) for sheet in sheets], layout)
    return bool(found)


def _gather(parts: list[Layout], layout: Layout) -> None:
    for part in parts:
        layout.sheets += part.sheets
        layout.read += [sheet.name for sheet in part.sheets]
        layout.rows += part.rows
        layout.missing += part.missing
        layout.contested |= part.contested
        layout.splits += [split for split in part.splits if split not in layout.splits]
        layout.bad += part.bad
        layout.warnings += part.warnings
        for key, count in part.stats.items():
            layout.stats[key] = layout.stats.get(key, 0) + count


def _gather_labels(layout: Layout) -> None:
    """A table with one label a row gives whole labels, which are not to be cut at spaces."""
    examples = {(row.name, row.start, row.end) for row in layout.rows}
    if len(examples) == len(layout.rows):
        return
    # Rows that repeat their labels, as one for each caption does, say nothing of this.
    given = {(row.name, row.start, row.end, str(row.label)) for row in layout.rows}
    texts = [row for row in (*layout.rows, *layout.missing) if isinstance(row.label, str)]
    if len(examples) < 0.9 * len(given) and not any(re.search("[;|,]", r.label) for r in texts):
        for row in texts:
            row.label = [row.label]


def _merge_repeats(layout: Layout, media: Media) -> None:
    """Makes one example of the rows that share a medium, a split and a span."""
    counts = collections.Counter([row.name for row in layout.rows])
    if len(counts) == len(layout.rows):
        return
    first: dict[tuple[object, ...], Row] = {}
    copies = collections.Counter[Row]()
    kept, repeats = [], []
    for row in layout.rows:
        key = (row.name, row.split, row.start, row.end)
        earlier = first.setdefault(key, row) if counts[row.name] > 1 else row
        if earlier is row:
            kept.append(row)
        elif row.sheet and row.sheet.keeps_repeats:
            copies[earlier] += 1
            row.repeat = copies[earlier]
            kept.append(row)
        elif (
            earlier.label != row.label
            and layout.label_type != "classes"
            and (not (classes.is_unlabelled(row.label) and classes.is_unlabelled(earlier.label)))
        ):
            reason = (
                f"{earlier.where} gives {row.name} another label; "
                'for several labels, set `label_type` to "classes"'
            )
            layout.bad.append(Bad(row.where, reason))
        elif _others(row) == _others(earlier) and not _adds_labels(row, earlier):
            repeats.append(row.where)
        else:
            if _adds_labels(row, earlier):
                earlier.label = tuple(dict.fromkeys(earlier.label + row.label))
            layout.merged.setdefault(earlier, []).append(row)
    layout.rows = kept
    if repeats:
        layout.unused["it repeats an earlier line"] += repeats
        layout.warnings.append(
            f"{len(repeats):,} line(s) repeat an earlier one and were left out: {some_of(repeats)}."
        )


def _adds_labels(row: Row, earlier: Row) -> bool:
    return isinstance(row.label, tuple) and not set(row.label) <= set(earlier.label)


def _others(row: Row) -> list[Any]:
    sheet = row.sheet
    return [sheet.columns[name][row.index] for name in sheet.others()] if sheet else []
