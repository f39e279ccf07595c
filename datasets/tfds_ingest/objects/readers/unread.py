"""Formats of boxes that are not read. They stop a build, which would else have no labels."""

import re

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.errors import IngestError
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.pairing import folder_of

_SIGNS = {
    "LabelMe's JSON": rb'"shapes"\s*:\s*\[\s*\{.{0,200}"points"',
    "CreateML's JSON": rb'"annotations?"\s*:\s*\[\s*\{.{0,200}"coordinates"',
    "Label Studio's JSON": rb'"(rectangle|polygon)labels"\s*:',
    "VIA's JSON": rb'"shape_attributes"\s*:\s*\{\s*"name"',
    "Supervisely's JSON": rb'"points"\s*:\s*\{\s*"exterior"',
    "BDD100K's JSON": rb'"box2d"\s*:\s*\{',
    "CVAT's XML": rb"<annotations>.*<(box|polygon)\s",
    "a name and then numbers, as in KITTI": rb"\A([A-Za-z][\w-]* ){1,3}(-?\d[\d.]*( |\s*$)){4,}$",
    "eight numbers and then a name, as in DOTA": rb"^(-?[\d.]+ ){8}[A-Za-z][\w-]*( \d)?\s*$",
}
_SAMPLE = 5
_HEAD_SIZE = 1 << 16


def refuse(files: Inventory) -> None:
    documents = files.chosen(files.ending_in(".json", ".xml"))
    # A text file of each folder, since KITTI keeps its cameras' numbers beside its labels.
    texts = [n for n in files.chosen(files.ending_in(".txt")) if files.source.files[n].size > 1]
    texts = list(filter(files.partners, {folder_of(own): own for own in texts[::-1]}.values()))
    names = [name for own in (documents, texts) for name in own[:: len(own) // _SAMPLE + 1]]
    kinds = files.source.probe(_kind, names, head_only=True) if names else []
    for name, kind in zip(names, kinds, strict=True):
        if isinstance(kind, str):
            raise IngestError(
                f"{name} has boxes or polygons as {kind}, which is not read. Export them as "
                "COCO, YOLO or Pascal VOC. To store only the images, set `box_format` to none."
            )


def _kind(work: Work, job: Job) -> str | None:
    with job.open(work.name) as file:
        head = file.read(_HEAD_SIZE)
    flags = re.DOTALL | re.MULTILINE
    return next((kind for kind, sign in _SIGNS.items() if re.search(sign, head, flags)), None)
