"""The `image_folder` builder."""

import collections
from typing import Any

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.image_folder.options import ImageFolderConfig
from tfds_ingest.images import layouts
from tfds_ingest.images.builder import ImageBuilder
from tfds_ingest.labels import planning
from tfds_ingest.labels.work import candidates_of, in_turn, make_plan, work_item
from tfds_ingest.objects import discovery
from tfds_ingest.objects import planning as objects
from tfds_ingest.objects.encoding import encode_with_mask
from tfds_ingest.splitting.settling import Settler


class ImageFolder(ImageBuilder):
    """Every image of a folder, labelled by its class folder or by a table, with its boxes and mask.

    Labels count from 0. An image without one has -1. A box is ymin, xmin, ymax, xmax, from 0 to 1.

        tfds-ingest build image_folder ~/photos
        tfds.load("image_folder", split="train")
    """

    BUILDER_CONFIGS = [ImageFolderConfig(description="Every image, at its own size.")]
    DESCRIPTION = "Upright RGB images, with the labels, boxes and masks that their source has."

    def accepts(self, name: str) -> bool:
        return super().accepts(name) or discovery.accepts(name)

    @planning.without_collection()
    def plan(self, source: Source) -> Plan:
        config = self.builder_config
        images = layouts.Images(source, config)
        annotated = objects.read(images, config)
        layout = annotated.layout if annotated else layouts.read_images(images)
        work = list(map(annotated.work_item if annotated else work_item, layout.rows))
        members = candidates_of(layout, layout.rows, "image")
        settler = Settler(source, config, members, work, _image_in)
        examples = collections.Counter(item.split for item in work)
        plan = settler.take_over(make_plan(layout, in_turn(work), examples=examples))
        return annotated.complete(plan) if annotated else plan

    encode = staticmethod(encode_with_mask)


def _image_in(features: Any) -> bytes:
    return bytes(features.feature["image"].bytes_list.value[0])
