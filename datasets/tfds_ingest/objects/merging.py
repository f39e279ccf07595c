"""Runs the readers of boxes, and makes one account of what several files say of the same images."""

from collections.abc import Mapping

from tfds_ingest.errors import some_of
from tfds_ingest.objects import geometry
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox
from tfds_ingest.objects.frames import PictureSize
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.pairing import folder_of
from tfds_ingest.objects.readers import coco, table, voc, yolo

# Converters round, and some count pixels from 1.
_PIXELS_APART = 2


def read_formats(files: Inventory) -> list[Annotations]:
    """Each format that the source has, the richest first. One that has only captions is last."""
    if files.config.box_format == "none":
        return []
    formats = [own for reader in (coco, voc, yolo) if (own := reader.read(files))]
    taken = {name for own in formats for name in own.all_files}
    formats += filter(None, [table.read(files, taken)])
    formats = [own for own in formats if own.rows or own.image_ids]
    if files.config.box_format and not formats:
        files.source.doubts.append(
            "`box_format` is set, but no file has boxes of the source's images. A table needs a "
            "column that names the images, and its boxes in columns such as xmin, ymin, xmax, "
            "ymax; x1, y1, x2, y2; x, y, w, h; or bbox. Rename them, or leave the option out."
        )
    return sorted(formats, key=lambda own: not own.rows)


def merge(
    formats: list[Annotations], headers: Mapping[str, PictureSize], doubts: list[str]
) -> Annotations:
    """The first format, once the others are seen to agree with it."""
    first, *others = formats
    _check_repeats(first, headers, doubts)
    for other in others:
        first.captions = other.captions | first.captions
        if other.rows:
            _check_formats(first, other, headers, doubts)
            first.remarks.append(f"The same boxes are also there as {other.format}.")
    return first


def _check_repeats(
    found: Annotations, headers: Mapping[str, PictureSize], doubts: list[str]
) -> None:
    """An `all.json` may repeat `train.json`, but must not say anything else."""
    first: dict[str, Annotation] = {}
    for row in found.rows:
        earlier = first.setdefault(row.image, row)
        if earlier is not row and not _agree((found, earlier), (found, row), headers):
            kept = [name for name in found.files if name != row.where.partition(":")[0]]
            kept = kept if len(kept) < 9 else [f"{folder_of(earlier.where)}/*".lstrip("/")]
            remedy = f'Choose with `annotations`, as in annotations="{",".join(kept)}".'
            doubts.append(
                f"{earlier.where} and {row.where} give {row.image} different boxes. "
                + (remedy if kept and earlier.where != row.where else "Keep one of the two.")
            )
            return


def _check_formats(
    first: Annotations, other: Annotations, headers: Mapping[str, PictureSize], doubts: list[str]
) -> None:
    ours, theirs = ({row.image: row for row in own.rows} for own in (first, other))
    # An image that the other lacks counts only if it would be taken for one with no object.
    folders = set(map(folder_of, theirs)) if other.omits_empty else set()
    images = sorted({*theirs, *(image for image in ours if folder_of(image) in folders)})
    rows = [[own.get(image) or Annotation(image, "") for own in (ours, theirs)] for image in images]
    if differing := [(a, b) for a, b in rows if not _agree((first, a), (other, b), headers)]:
        sides = zip(differing[0], (first, other), strict=True)
        counts = [f"{len(row.boxes)} in {row.where or own.format}" for row, own in sides]
        doubts.append(
            f"The source has boxes as {first.format} and as {other.format}, and they disagree on "
            f"{len(differing):,} image(s), such as {differing[0][0].image} (objects: "
            f'{some_of(counts)}). Choose one with `annotations`: annotations="{_glob(first)}" or '
            f'annotations="{_glob(other)}".'
        )


def _glob(found: Annotations) -> str:
    suffix = found.files[0].rpartition(".")[2]
    return f"*.{suffix}" if found.is_for_each_image else ",".join(found.files)


def _agree(
    one: tuple[Annotations, Annotation],
    other: tuple[Annotations, Annotation],
    headers: Mapping[str, PictureSize],
) -> bool:
    """Converters leave out crowds, difficult objects and boxes with no area, so those may lack."""
    if one[1].fault or other[1].fault or not (header := headers.get(one[1].image)):
        return True
    size = one[1].size or other[1].size or header.size("upright")
    by_name = one[0].has_names and other[0].has_names
    ours, theirs = (_in_fractions(*own, size) for own in (one, other))
    tolerance = _PIXELS_APART / min(size)
    for box in sorted(ours, key=lambda box: box.is_crowd or box.is_difficult):
        apart = {
            max(abs(a - b) for a, b in zip(box.corners, twin.corners, strict=True)): index
            for index, twin in enumerate(theirs)
            if not by_name or twin.label.lower() == box.label.lower()
        }
        if apart and min(apart) <= tolerance:
            del theirs[apart[min(apart)]]
        elif not (box.is_crowd or box.is_difficult):
            return False
    return all(box.is_crowd or box.is_difficult for box in theirs)


def _in_fractions(found: Annotations, row: Annotation, size: geometry.Size) -> list[DrawnBox]:
    size = (1, 1) if found.spelling.in_fractions else row.size or size
    clipped = ((geometry.clipped(geometry.in_fractions(b.corners, size)), b) for b in row.boxes)
    return [box._replace(corners=corners) for corners, box in clipped if corners]
