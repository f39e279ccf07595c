"""The `image_folder` builder."""

import collections
from typing import Any

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.image_folder.options import ImageFolderConfig
from tfds_ingest.images import layouts
from tfds_ingest.images.builder import ImageBuilder
from tfds_ingest.labels import planning
from tfds_ingest.labels.work import in_turn, make_plan, members_of, work_item
from tfds_ingest.splitting.settling import Settler


class ImageFolder(ImageBuilder):
    """Every image of a folder, labelled by its class folder or by a table.

    Labels count from 0. An image without one has -1.

        tfds-ingest build image_folder ~/photos
        tfds.load("image_folder", split="train")
    """

    BUILDER_CONFIGS = [ImageFolderConfig(description="Every image, at its own size.")]
    DESCRIPTION = "Upright RGB images from class folders, annotation tables or a flat folder."

    @planning.without_collection()
    def plan(self, source: Source) -> Plan:
        config = self.builder_config
        layout = layouts.read(source, config)
        work = [work_item(row) for row in layout.rows]
        members = members_of(layout, layout.rows, "image")
        settler = Settler(source, config, members, work, _image_in)
        examples = collections.Counter(item.split for item in work)
        return settler.take_over(make_plan(layout, in_turn(work), examples=examples))


def _image_in(features: Any) -> bytes:
    return bytes(features.feature["image"].bytes_list.value[0])
