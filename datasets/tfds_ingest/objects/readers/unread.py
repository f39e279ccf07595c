"""Formats of boxes that are not read. They stop a build, which would else have no labels."""

import re

from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.objects.inventory import Inventory

_SIGNS = {
    "LabelMe's JSON": rb'"shapes"\s*:\s*\[\s*\{.{0,200}"points"',
    "CreateML's JSON": rb'"annotations?"\s*:\s*\[\s*\{.{0,200}"coordinates"',
    "CVAT's XML": rb"<annotations>.*<(box|polygon)\s",
}
_SAMPLE = 5
_HEAD_SIZE = 1 << 16


def refuse(files: Inventory) -> None:
    names = files.chosen(files.ending_in(".json", ".xml"))
    for name in names[:: len(names) // _SAMPLE + 1]:
        with text.open_binary(files.media.load(name)) as file:
            head = file.read(_HEAD_SIZE)
        for kind, sign in _SIGNS.items():
            if re.search(sign, head, re.DOTALL):
                raise IngestError(
                    f"{name} has boxes or polygons as {kind}, which is not read. Export them as "
                    "COCO, YOLO or Pascal VOC. To store only the images, set `box_format` to none."
                )
