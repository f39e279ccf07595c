"""COCO's JSON, as COCO, LVIS, Roboflow, CVAT and Label Studio write it."""

import collections
import dataclasses
import json
import re
from typing import Any, NamedTuple

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.names import class_name
from tfds_ingest.objects import geometry
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox, is_set, stated_size
from tfds_ingest.objects.geometry import Corners, Spelling
from tfds_ingest.objects.inventory import ANY_BYTES, Inventory, add

Id = int | str

_HEAD = re.compile(r'\s*\{.*?"(images|annotations|categories)"\s*:\s*\[', re.DOTALL)
_HEAD_SIZE = 1 << 16
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
# COCO ships these beside instances_*.json, about the same images.
_OTHER_TASKS = re.compile(r"(^|/)(person_keypoints|stuff|panoptic|densepose|labels)_[^/]*$")


class _Image(NamedTuple):
    id: Id
    path: str
    size: geometry.Size | None


@dataclasses.dataclass
class _File:
    """What is kept of one file. Objects and captions are by their image's id.

    Attributes:
      objects: The corners, the category's id, and whether it is a crowd.
      faults: Why an image's objects are not whole.
      is_upright: Label Studio shows a photo upright, but states the size that it is stored at.
    """

    spelling: Spelling
    images: list[_Image] = dataclasses.field(default_factory=list)
    categories: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    objects: dict[Id, list[tuple[Corners, Id, bool]]] = dataclasses.field(default_factory=dict)
    captions: dict[Id, list[str]] = dataclasses.field(default_factory=dict)
    faults: dict[Id, str] = dataclasses.field(default_factory=dict)
    not_stored: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    is_upright: bool = False
    has_annotations: bool = True

    def take(self, entry: dict[str, Any]) -> Any:
        """Is given each JSON object as it is parsed, and keeps what is needed of an annotation.

        The polygons, which are nine tenths of a file, are thus never held together.
        """
        if "image_id" not in entry or "category_id" not in entry:
            return entry
        image, outline = _id(entry["image_id"]), entry.get("segmentation")
        box = entry.get("bbox")
        if not (box or outline):  # The class of a whole image, as iNaturalist gives it.
            return None
        try:
            corners = self.spelling.corners(box) if box else _around(outline)
        except (TypeError, ValueError):
            self.faults[image] = f"annotation {entry.get('id')} has no box of four numbers: {box!r}"
            return None
        found = corners, _id(entry["category_id"]), is_set(entry.get("iscrowd"))
        self.objects.setdefault(image, []).append(found)
        self.not_stored["polygons"] += bool(outline)
        self.not_stored["keypoint sets"] += bool(entry.get("keypoints"))
        return None


def read(files: Inventory) -> Annotations | None:
    found = Annotations("coco", files.spelling("xywh"))
    names = files.chosen(name for name in files.tables if ".json" in name.lower())
    if any(name.rpartition("/")[2].startswith("instances_") for name in names):
        others = list(filter(_OTHER_TASKS.search, names))
        found.ignored["keypoints, stuff and panoptic segments are not stored"] += others
        names = [name for name in names if name not in others]
    parsed = {name: file for name in names if (file := _parse(files, name, found.spelling))}
    if not any(file.objects or file.captions or file.faults for file in parsed.values()):
        return None
    # Files may number their categories differently, so names join them. Train's order leads.
    order = sorted(parsed, key=lambda name: files.split_of(name) != "train")
    used = {own for file in parsed.values() for own in _used_names(file)}
    firsts = {name: file.images[0].path for name, file in parsed.items() if file.objects}
    for name in order:
        _add_file(found, files, name, parsed.pop(name), used)
    _check_unfitted(found, files, {n: own for n, own in firsts.items() if n not in found.files})
    return found


def _check_unfitted(found: Annotations, files: Inventory, unfitted: dict[str, str]) -> None:
    """Images were renamed if no file fits any, or if the test folder's own file does not."""
    has_test = any(files.media.folder_split(image) == "test" for image in files.media.names)
    has_test = has_test and not any(row.split == "test" for row in found.rows)
    for name, image in unfitted.items():
        if not (found.rows or found.image_ids) or (has_test and files.split_of(name) == "test"):
            files.source.doubts.append(
                f"{name} has boxes, but none of its images, such as {image}, is in the source, "
                f"which has {some_of(files.media.names, 2)}. Make `file_name` and the files' names "
                "agree. To read no boxes, set `box_format` to none."
            )
            return


def _parse(files: Inventory, name: str, spelling: Spelling) -> _File | None:
    """None unless the file is COCO's."""
    path, encoding = files.media.load(name), files.config.encoding
    if not _HEAD.match(next(text.read_chunks(path, _HEAD_SIZE, encoding or ANY_BYTES), "")):
        return None
    file = _File(spelling)
    try:
        top = json.loads(text.read_text(path, encoding), object_hook=file.take)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON Lines.
            return None
        raise IngestError(
            f"{name}:{error.lineno} is not valid JSON ({error.msg}, at column {error.colno:,}). "
            "If it is cut short, download it again."
        ) from error
    lists = [top.get(key) or [] for key in ("images", "categories", "annotations")] if top else []
    if not lists or not all(isinstance(entries, list) for entries in lists):
        return None
    images, file.categories, annotations = (
        [e for e in own if isinstance(e, dict)] for own in lists
    )
    for entry in annotations:
        if "caption" in entry and "image_id" in entry:
            file.captions.setdefault(_id(entry["image_id"]), []).append(str(entry["caption"]))
    for entry in images:
        # LVIS has only the address, which ends in `val2017/000000000139.jpg`.
        address = "/".join(str(entry.get("coco_url") or "").split("/")[-2:])
        if "id" in entry and (path := entry.get("file_name") or address):
            size = stated_size(entry.get("height"), entry.get("width"))
            file.images.append(_Image(_id(entry["id"]), str(path), size))
    info, file.has_annotations = top.get("info"), "annotations" in top
    file.is_upright = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    return file if file.images else None


def _add_file(found: Annotations, files: Inventory, name: str, file: _File, used: set[str]) -> None:
    split = files.split_of(name)
    fits = [files.named_by(image.path, name, split) for image in file.images]
    if not any(fits):  # COCO's zip annotates train too, for those who take only validation.
        found.ignored["none of its images is in the source"].append(name)
        return
    if file.captions:
        for image, names in zip(file.images, fits, strict=True):
            found.captions |= dict.fromkeys(names, file.captions.get(image.id, []))
    if not (file.objects or file.faults) and (file.captions or not file.has_annotations):
        found.taken.append(name)  # It does not say that its images have no object.
        for image, names in zip(file.images, fits, strict=True):
            found.image_ids |= dict.fromkeys(names, image.id)
            found.splits |= {own: ["test"] for own in names if split == "test"}
        return
    found.files.append(name)
    classes = _classes(file, used)
    _check_ids(files, name, file, classes)
    found.classes += [own for own in classes.values() if own not in found.classes]
    ids = found.category_ids.setdefault(split or "train", {})
    ids |= {own: number for number, own in classes.items() if own not in ids}
    found.not_stored += file.not_stored
    found.is_upright |= file.is_upright
    for image, names in zip(file.images, fits, strict=True):
        boxes = [
            DrawnBox(corners, classes.get(category, ""), is_crowd)
            for corners, category, is_crowd in file.objects.pop(image.id, ())
        ]
        fault = file.faults.get(image.id)
        row = Annotation(image.path, name, boxes, image.size, split)
        row.fault = fault and f"in {name}, {fault}"
        found.image_ids |= dict.fromkeys(names, image.id)
        add(found, row, names)


def _used_names(file: _File) -> set[str]:
    ids = _used_ids(file)
    return {_name(category) for category in file.categories if _id(category.get("id")) in ids}


def _used_ids(file: _File) -> set[Id]:
    return {category for objects in file.objects.values() for _, category, _ in objects}


def _classes(file: _File, used: set[str]) -> dict[Id, str]:
    """The name of each category's id, in the ids' order. Two that share a name stay two."""
    categories = {_id(category.get("id")): category for category in file.categories}
    # Roboflow's category 0 is the project, as the parent of the rest, and may be named as one.
    if 0 in categories and 0 not in _used_ids(file):
        own, rest = _name(categories[0]), [c for id, c in categories.items() if id != 0]
        is_parent = any(class_name(str(child.get("supercategory"))) == own for child in rest)
        if is_parent and (own not in used or own in map(_name, rest)):
            del categories[0]
    names: dict[Id, str] = {}
    taken = set[str]()
    # The parent comes last, so that its child keeps the name.
    for id in sorted(categories, key=lambda id: id == 0):
        own = _name(categories[id])
        names[id] = f"{own} ({id})" if own in taken else own
        taken.add(own)
    return dict(sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0])))


def _check_ids(files: Inventory, name: str, file: _File, classes: dict[Id, str]) -> None:
    counts = collections.Counter(image.id for image in file.images)
    if repeated := [id for id, count in counts.items() if count > 1]:
        files.source.doubts.append(
            f"{name} gives one id to several images ({some_of(repeated)}), so their objects "
            "cannot be told apart. Give each image an id of its own."
        )
    if unlisted := [id for id in file.objects if id not in counts]:
        files.source.doubts.append(
            f"{name} has objects of {len(unlisted):,} image id(s) that its `images` lack "
            f"({some_of(unlisted)}). Add those images, or remove their annotations."
        )
    if unknown := sorted(map(str, _used_ids(file) - classes.keys())):
        files.source.doubts.append(
            f"{name} has objects of the category id(s) {some_of(unknown)}, which its "
            f"`categories` lack: they are {some_of(list(classes)) or 'none'}. Add them there, or "
            "mend the objects' ids."
        )


def _around(polygons: Any) -> Corners:
    is_flat = not isinstance(polygons, list) or not isinstance(polygons[0], list)
    return geometry.around(polygons if is_flat else [v for part in polygons for v in part])


def _name(category: dict[str, Any]) -> str:
    name = category.get("name")
    return class_name("" if name is None else str(name)) or str(category.get("id"))


def _id(value: Any) -> Id:
    """7, 7.0 and "7" are one id, since converters mix them."""
    if type(value) is int and abs(value) < 1 << 63:
        return value
    written = str(value)
    return int(written.removesuffix(".0")) if _WHOLE.fullmatch(written) else written
