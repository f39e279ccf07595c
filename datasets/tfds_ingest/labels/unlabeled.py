"""Deals with media that nothing names, and with rows that nothing labels."""

import contextlib
import re

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Findings, Reading, Row
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import APART
from tfds_ingest.labels.tables import columns, discovery, sheets
from tfds_ingest.labels.values import classes

# Up to this share of the media may be left over with no question, and so may a cover or two.
_FEW, _COVERS = 0.05, 3
_TRIED = 20  # Tables that are searched for the names of media, if none gives labels.
_EITHER = (
    'To store them with no label, set `unlabeled` to "keep". '
    'To leave them out, set `unlabeled` to "drop".'
)


def unlisted(reading: Reading, media: Media, findings: Findings, is_published: bool) -> list[Row]:
    """Rows for those of the media in no row that are to be kept. The others are unused."""
    placed = {row.name for row in reading.rows}
    placed.update((bad.source for bad in findings.bad), *findings.unused.values(), findings.read)
    left = [name for name in media.names if name not in placed]
    if not left:
        return []
    # A labelled or listed test split is whole: adding to it would change what a score means.
    is_closed = any(
        row.split == "test" and (row.label or is_published or (row.sheet and row.sheet.is_list))
        for row in reading.rows
    )
    is_listed = is_published or any(sheet.is_list for sheet in reading.sheets)
    keeps = media.config.unlabeled == "keep" and not is_listed
    added, unused = [], []
    for name in left:
        split = media.folder_split(name)
        if keeps or (split == "test" and not is_closed):
            added.append(Row(name, split or "train"))
        else:
            unused.append(name)
    tables = some_of(list(dict.fromkeys(sheet.name for sheet in reading.sheets)), 3)
    shape = reading.folders.shape if reading.folders else "a place of the dataset"
    where = f"in no usable row of {tables}" if tables else f"not at {shape}"
    findings.unused[f"it is {where}"] += unused
    evidence = f"{len(unused):,} of {len(media.names):,} {media.noun}s are {where}"
    is_settled = is_listed or media.config.annotations or media.config.unlabeled
    if unused and not is_settled and reading.rows and _are_many(unused, reading, media):
        only = f" To take only what is named, {sheets.set_annotations(reading.sheets)}."
        findings.doubts.append(
            f"{evidence}: {some_of(unused, 3)}.{only if tables else ''} {_EITHER}"
        )
    elif unused:
        findings.remarks.append(f"{evidence}, and are left out: {some_of(unused, 3)}.")
    return added


def settle(
    rows: list[Row], reading: Reading, label_type: str, media: Media, findings: Findings
) -> list[Row]:
    """Applies `unlabeled` to train and validation. A test split often has no labels."""
    config = media.config
    bare = [row for row in rows if classes.is_unlabelled(row.label)]
    for row in bare if label_type == "classes" else ():
        row.label = ()
    if len(bare) == len(rows):
        if rows and "label" not in config.roles():
            findings.doubts += _why_no_labels(reading, media, findings)
        return rows
    bare = [row for row in bare if row.split in ("train", "validation")]
    if bare and config.unlabeled == "drop":
        findings.unused["it has no label"] += [row.name for row in bare]
        dropped = set(bare)
        return [row for row in rows if row not in dropped]
    if bare and not config.unlabeled:
        splits = " and ".join(sorted({row.split for row in bare}))
        shown = [f"{row.name} ({row.where})" if row.sheet else row.name for row in bare[:3]]
        findings.doubts.append(
            f"{len(bare):,} {media.noun}(s) of {splits} have no label, though others have one: "
            f"such as {some_of(shown)}. {_EITHER}"
        )
    return rows


def _are_many(unused: list[str], reading: Reading, media: Media) -> bool:
    """Those that the source itself sets apart do not count: by their folder, or as a test."""
    covers = [name for name in unused if "/" not in name]
    if len(covers) <= _COVERS and all("/" in row.name for row in reading.rows):
        unused = [name for name in unused if "/" in name]
    left = {name for name in unused if not APART.search(name.rpartition("/")[0])}
    left.difference_update(*(sheet.spoilt for sheet in reading.sheets))
    for name in media.others if len(left) > _FEW * len(media.names) else ():
        if "submission" in name.lower() and discovery.is_result(name):
            with contextlib.suppress(IngestError):
                cells = next(iter(sheets.from_table(media, name, True).columns.values()))
                left.difference_update(
                    *(media.like(cell) for cell in cells if isinstance(cell, str))
                )
    return len(left) > _FEW * len(media.names)


def _why_no_labels(reading: Reading, media: Media, findings: Findings) -> list[str]:
    """The doubt about a source without a label, if it has a column that might be one."""
    config = media.config
    none = f"If there are no labels, {config.set_columns(label='')}."
    for sheet in reading.sheets:
        if sheet.has_labels and sheet.split != "test":
            if any(split != "test" for split in sheet.cells("split")) and not config.unlabeled:
                return [f"The column `{sheet.roles['label']}` of {sheet.name} has no label. {none}"]
        elif sheet.split != "test" and (names := columns.possible_labels(sheet)):
            binary = [name for name in names if columns.is_binary(sheet, name)]
            one_hot = (
                f"If each of 0 and 1 is a class, {config.set_columns(label='+'.join(binary))}. "
            )
            return [
                f"No column of {sheet.name} is known as the label. It has "
                f"{columns.shown(sheet, names)}. If the first is the label, "
                f"{config.set_columns(label=names[0])}. {one_hot if binary[1:] else ''}{none}"
            ]
    if reading.folders and config.annotations is None and (name := _unread_table(media, findings)):
        if discovery.is_result(name):
            problem = f"is named as predictions are. To use it, set `annotations` to '{name}'."
        else:
            problem = "is no table with a row for each. Save it as CSV or JSON Lines."
        return [f"Nothing gives labels. {name} names {media.noun}s, but {problem} {none}"]
    if config.label_type in ("classes", "number"):
        had = [f"{sheet.name} has {some_of(sheet.others(), 20)}" for sheet in reading.sheets]
        return [
            f'`label_type` is "{config.label_type}", but no column is known as the label: '
            f"{some_of(had, 3, '; ') or 'there is no table'}. Name it in `columns`, as `label`."
        ]
    return []


def _unread_table(media: Media, findings: Findings) -> str | None:
    """A file that was passed over though its start names several media, as broken JSON may."""
    names = [name for own in findings.ignored.values() for name in own]
    for name in names[:_TRIED]:
        if name not in media.source.files or "submission" in name.lower():
            continue
        with contextlib.suppress(IngestError):
            start = next(text.read_chunks(media.load(name), 1 << 16, media.config.encoding), "")
            cells = set(re.split(r"[\s\"',;:]+", start))
            if sum(bool(media.like(cell)) for cell in cells if cell and not cell.isdecimal()) > 1:
                return name
    return None
