"""Which images a source with boxes or masks gives, in which splits, and with what label."""

import collections
import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from tfds_ingest.errors import some_of
from tfds_ingest.images.layouts import Images
from tfds_ingest.labels import planning
from tfds_ingest.labels.layout import Findings, Layout, Publisher, Reading, Row
from tfds_ingest.labels.names import SPLIT_NAMES, split_in
from tfds_ingest.labels.tables import discovery
from tfds_ingest.objects import pairing
from tfds_ingest.objects.annotations import Annotations
from tfds_ingest.objects.discovery import Found
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.masks.finding import marks
from tfds_ingest.objects.pairing import folder_of

_SET_APART = re.compile(r"(unlabell?ed|unsup)[^/]*/", re.IGNORECASE)
_NUMBERED_CLASS = re.compile(r"\d+|n\d{8}.*")  # A bare number, or a WordNet id.
_RUN_LENGTHS = re.compile(r"\brle|encoded_?pixels|_rle\b", re.IGNORECASE)
# Up to this share of the images may lack annotations, and is left out with no question.
_FEW = 0.05


def layout_of(found: Found, merged: Annotations | None) -> Layout:
    """A table of labels beside the boxes or masks is read as for any images."""
    files, config = found.files, found.files.config
    annotated = {*found.pairs.masks, *(row.image for row in (merged.rows if merged else ()))}
    annotated = annotated or {*(merged.image_ids if merged else ())}
    sheets = merged.sheets if merged else []
    tables = [] if sheets or found.pets else _label_tables(found)
    chosen = ",".join(tables) if config.annotations and tables else None
    if config.annotations and not files.chosen(files.others):
        chosen = config.annotations  # The reader of labels tells that it fits no file.
    # Any label that `columns` names is that of a box.
    columns = config.columns if tables else {"label": ""}
    for_labels = dataclasses.replace(config, annotations=chosen, columns=columns)
    media = Images(files.source, for_labels, found.taken)
    name = "oxford-iiit-pet" if found.pets else merged.format if merged else "masks"

    def read(media: Images, _: list[str], findings: Findings) -> Reading:
        if pets := found.pets:
            return pets._replace(rows=_annotated_only(pets.rows, annotated, files, None, findings))
        listed = (merged and merged.splits) or found.lists.splits or _splits_of_others(found)
        rows = _rows(files, merged, listed, findings)
        rows = _annotated_only(rows, annotated, files, merged, findings)
        classes = [] if found.lists.splits else _label_by_folder(rows)
        return Reading(rows, sheets, known={"": classes} if classes else {})

    if tables:
        layout = planning.read_layout(media, ())
        layout.rows = _annotated_only(layout.rows, annotated, files, merged, layout.findings)
    else:
        layout = planning.read_layout(media, [Publisher(name, lambda *_: [name], read)])
    layout.name = name + " and masks" * bool(merged and found.pairs.masks)
    groups = (sheet.roles["group"] for sheet in sheets if "group" in sheet.roles)
    layout.group_column = layout.group_column or next(groups, None)
    return layout


def _splits_of_others(found: Found) -> Mapping[str, Sequence[str]]:
    """A format that only repeats the boxes may be the one that has the splits."""
    for other in found.formats[1:]:
        if splits := other.splits or {row.image: [row.split] for row in other.rows if row.split}:
            return splits
    return {}


def _label_tables(found: Found) -> list[str]:
    """The other tables that are named as annotations, unless the splits are settled without."""
    files = found.files
    names = [name for name in files.chosen(files.tables) if name not in found.taken]
    if files.config.annotations:
        return [name for name in names if not name.lower().endswith(".txt")]
    if found.lists.splits or any(own.splits or own.image_ids for own in found.formats):
        return []
    claimed = [
        name
        for name in names
        if discovery.claim(name, files.media) < discovery.Claim.NONE
        and not discovery.is_result(name)
        and not name.lower().endswith((".txt", ".json"))
    ]
    return _without_run_lengths(files, claimed) if found.pairs.masks else claimed


def _without_run_lengths(files: Inventory, names: list[str]) -> list[str]:
    """Kaggle repeats masks as run lengths, beside tables of other things than the images."""

    def is_header(cells: Sequence[str]) -> bool:
        return any(map(_RUN_LENGTHS.search, cells))

    tables = {name: own for name in names if (own := files.open_table(name, is_header))}
    if not any(is_header(table.columns) for table in tables.values()):
        return names
    others = [name for name, table in tables.items() if not is_header(table.columns)]
    return [name for name in others if "path" in files.sheet(name, is_header).roles]


def _rows(
    files: Inventory,
    found: Annotations | None,
    listed: Mapping[str, Sequence[str]],
    findings: Findings,
) -> list[Row]:
    """A row for each image in each of its splits: its annotation's, its list's or its folder's."""
    stated = collections.defaultdict(set)
    repeats = set[str]()  # A `trainval` file adds to train only what the other files lack.
    for annotation in found.rows if found else ():
        if annotation.split == "train" and "trainval" in annotation.where.rpartition("/")[2]:
            repeats.add(annotation.image)
        elif annotation.split:
            stated[annotation.image].add(annotation.split)
    for image in repeats:
        stated[image] |= set() if "validation" in stated[image] else {"train"}
    listed_splits = {split for own in listed.values() for split in own}
    in_table = {own.image: own.table_row for own in (found.rows if found else ())}
    rows = []
    for image in files.media.names:
        by_folder = files.media.folder_split(image)
        splits = sorted(stated.get(image, ())) or listed.get(image)
        # Lists of validation alone leave the rest to train.
        if not splits and (by_folder or "train") in listed_splits:
            findings.unused["it is in no split's list"].append(image)
        else:
            row = in_table.get(image) or Row(image, "")
            rows += [
                dataclasses.replace(row, split=own) for own in splits or [by_folder or "train"]
            ]
    return rows


def _annotated_only(
    rows: list[Row],
    annotated: Collection[str],
    files: Inventory,
    found: Annotations | None,
    findings: Findings,
) -> list[Row]:
    """Settles the images that have neither boxes nor a mask. They may just not be done yet."""
    config = files.config
    counts = collections.Counter((row.split, row.name in annotated) for row in rows)
    folders = {folder_of(name) for name in annotated}
    is_stray = _stray_test(files, annotated, folders)
    is_chosen = bool(config.annotations and found and not found.is_for_each_image)

    roots = tuple({_images_root(folder) for folder in folders})

    def has_no_object(row: Row) -> bool:
        """Whether its format says so by saying nothing."""
        has, lacks = counts[row.split, True], counts[row.split, False]
        if not (found and found.omits_empty and has) or _SET_APART.search(row.name):
            return False
        is_covered = has >= lacks and folder_of(row.name) in folders
        if found.is_for_each_image:
            return row.name in found.splits or row.name.startswith(roots)
        return is_covered and config.unlabeled != "drop"

    kept, bare = [], []
    for row in rows:
        is_open_test = row.split == "test" and not counts["test", True]
        if row.name not in annotated and is_stray(row.name):
            findings.unused["it lies apart from the annotated images"].append(row.name)
        elif (
            row.name in annotated
            or is_open_test
            or has_no_object(row)
            or config.unlabeled == "keep"
        ):
            kept.append(row)
        else:
            bare.append(row)
    what = "annotation" if found else "mask"
    findings.unused[f"it has no {what}"] += [row.name for row in bare]
    doubted = [row for row in bare if not _SET_APART.search(row.name)]
    are_few = len(doubted) <= _FEW * len(rows) and all(counts[row.split, True] for row in doubted)
    evidence = f"{len(bare):,} of {len(rows):,} images have no {what}"
    shown = some_of([row.name for row in doubted or bare], 3)
    if bare and (are_few or config.unlabeled or is_chosen):
        findings.remarks.append(f"{evidence}, and are left out: {shown}.")
    elif bare:
        kept_as = "with no object" if found else "with a mask that is all ignored"
        findings.doubts.append(
            f"{evidence}: {shown}. To store them {kept_as}, "
            'set `unlabeled` to "keep". To leave them out, set `unlabeled` to "drop".'
            + ("" if found else ' If the source has no masks, set masks="".')
        )
    if not counts["test", True] and (tests := sum(row.split == "test" for row in kept)):
        findings.remarks.append(f"The {tests:,} test image(s) have no annotations.")
    return kept


def _images_root(folder: str) -> str:
    """The path up to `images/`. A picture outside that has not been looked at for objects."""
    found = re.match(r"(.*/)?images/", f"{folder}/", re.IGNORECASE)
    return found[0] if found else ""


def _stray_test(
    files: Inventory, annotated: Collection[str], folders: set[str]
) -> Callable[[str], bool]:
    """Tells a cover, a sample or another kind of mask by where it lies."""
    folder_split, plainest = files.media.folder_split, min(map(marks, annotated), default=0)
    is_split = all(map(folder_split, annotated))

    def is_stray(name: str) -> bool:
        if folder_of(name) in folders:
            return False
        return "/" not in name or (is_split and not folder_split(name)) or marks(name) > plainest

    return is_stray


def _label_by_folder(rows: list[Row]) -> list[str]:
    """Labels the rows by class folders if every image lies in one, and returns the classes."""
    paths = {folder: _telling_parts(folder) for folder in {folder_of(row.name) for row in rows}}
    if not paths or not all(paths.values()):
        return []
    depth = min(map(len, paths.values()))
    level = next((at for at in range(depth) if len({p[at] for p in paths.values()}) > 1), None)
    if level is None:
        return []
    labels = [paths[folder_of(row.name)][level] for row in rows]
    trained = {label for label, row in zip(labels, rows, strict=True) if row.split == "train"}
    # Cities that differ by split, as in Cityscapes, are no classes, nor are batch_1 and case_A17.
    are_ids = all(re.search(r"\d", own) and not _NUMBERED_CLASS.fullmatch(own) for own in trained)
    if are_ids or not trained.issuperset(labels):
        return []
    for row, label in zip(rows, labels, strict=True):
        row.label = label
    return sorted(trained)


def _telling_parts(folder: str) -> list[str]:
    """The names in a path that are neither a split's nor like `images`."""
    splits = set(SPLIT_NAMES.values())
    parts = (part for part in folder.split("/") if not split_in(part))
    return [part for part in parts if set(pairing.without_roles(part)) - splits]
