"""YOLO and Darknet: a text file for each image, with a line `class cx cy w h` for each object."""

import collections
import re
from typing import Any

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, check_class_count
from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.options import is_paperwork
from tfds_ingest.objects import geometry, split_lists
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox
from tfds_ingest.objects.geometry import Corners, Spelling
from tfds_ingest.objects.inventory import ANY_BYTES, Inventory, add
from tfds_ingest.objects.pairing import folder_of, stem_of
from tfds_ingest.objects.readers import yolo_poses, yolo_settings
from tfds_ingest.objects.readers.yolo_settings import Settings

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_LINE = re.compile(rf"\s*{_NUMBER}([\s,]+{_NUMBER}){{4,}}[\s,]*")
_SAMPLE = 20


def read(files: Inventory) -> Annotations | None:
    names = _label_files(files)
    if not names:
        return None
    spelling = files.spelling("cxcywh_fractions")
    found = Annotations("yolo", spelling, names, is_upright=True, omits_empty=True)
    settings = yolo_settings.read(files, found)
    first_use: dict[int, str] = {}
    parsed = files.source.probe(parse, names)
    keypoints = settings.keypoints or yolo_poses.keypoint_numbers(
        [line[2:] for lines in parsed if isinstance(lines, list) for line in lines if line[6:]]
    )
    for name, lines in zip(names, parsed, strict=True):
        row = Annotation(stem_of(name), name)
        if isinstance(lines, BadInput):
            row.fault, lines = f"{name}: {lines}", []
        for line, label, *values in lines:
            first_use.setdefault(label, f"{name}:{line}")
            try:
                corners = _corners(values, spelling, keypoints, found.not_stored)
            except ValueError:
                row.fault = f"{name}:{line} has {len(values)} numbers: neither a box nor a polygon"
            else:
                row.boxes.append(DrawnBox(corners, settings.names.get(label, str(label))))
        add(found, row, files.partners(name))
    _name_classes(found, files, settings, first_use)
    return found


def _name_classes(
    found: Annotations, files: Inventory, settings: Settings, first_use: dict[int, str]
) -> None:
    """Without names, each number up to the highest is a class."""
    names, found.has_names = settings.names, bool(settings.names)
    if not names:
        highest = max([0, *first_use])
        check_class_count(highest + 1, first_use.get(highest, ""))
        names = {number: str(number) for number in range(highest + 1)}
    found.classes = list(names.values())
    found.category_ids["train"] = {name: number for number, name in names.items()}
    if unknown := [f"{number} at {at}" for number, at in first_use.items() if number not in names]:
        known = f"{settings.named_in} names the classes" if settings.names else "The classes are"
        files.source.doubts.append(
            f"{known} 0 to {len(names) - 1}, but objects have the class {some_of(unknown, 3)}. "
            "Mend those lines, or add the names that are lacking."
        )


def parse(work: Work, job: Job) -> list[list[Any]]:
    """Each line's number, its class and its other numbers. It runs in the workers."""
    rows = []
    written = text.read_text(text.Loaded(work.name, job.read_bytes(work.name)), ANY_BYTES)
    for number, line in enumerate(written.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not _LINE.fullmatch(line):
            raise BadInput(f"line {number} is not a class and four or more numbers: {line[:60]!r}")
        label, *values = map(float, line.replace(",", " ").split())
        if not label.is_integer():
            raise BadInput(f"line {number} starts with {label:g}, which is no class number")
        rows.append([number, int(label), *values])
    return rows


def _corners(
    values: list[float], spelling: Spelling, keypoints: int, not_stored: collections.Counter[str]
) -> Corners:
    if len(values) == 4:
        return spelling.corners(values)
    if keypoints and len(values) == 4 + keypoints:
        not_stored["keypoint sets"] += 1
        return spelling.corners(values[:4])
    if keypoints:
        raise ValueError(values)
    corners = geometry.around(values)
    not_stored["polygons"] += 1
    return corners


def _label_files(files: Inventory) -> list[str]:
    """The text files of each folder that has an image's namesakes, if they hold boxes."""
    by_folder = collections.defaultdict(list)
    for name in files.chosen(files.ending_in(".txt")):
        if not yolo_settings.has_names(name) and not is_paperwork(name):
            by_folder[folder_of(name)].append(name)
    names, samples = [], []
    for folder, own in by_folder.items():
        if files.has_images_for(folder) or any(map(files.partners, own[:_SAMPLE])):
            names += own
            samples += [name for name in own if files.source.files[name].size > 1][:_SAMPLE]
    samples = [name for name in samples[:: len(samples) // 200 + 1] if files.partners(name)]
    sampled = files.source.probe(parse, samples) if samples else []
    boxes = sum(isinstance(lines, list) and bool(lines) for lines in sampled)
    if boxes == 0 or boxes < sum(isinstance(lines, BadInput) for lines in sampled):
        return []  # They are captions.
    # A file with no image is a list such as train.txt, unless it lies among label files.
    paired = {name for name in names if files.partners(name)}
    folders = set(map(folder_of, paired))
    return [
        name
        for name in names
        if name in paired or (folder_of(name) in folders and not split_lists.split_of(name))
    ]
