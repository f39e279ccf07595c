"""The `image_folder` builder."""

import collections
import functools

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import some_of
from tfds_ingest.image_folder.options import ImageFolderConfig
from tfds_ingest.images import layouts
from tfds_ingest.images.builder import ImageBuilder
from tfds_ingest.labels import planning, splits
from tfds_ingest.labels.work import make_plan, work_item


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
        splits.hold_out(layout, config, "image", config.group_pattern)
        work = [work_item(row) for row in layout.rows]
        return make_plan(
            layout,
            _in_turn(work),
            examples=collections.Counter(item.split for item in work),
            summarize=functools.partial(_warn_of_copies, source),
        )


def _in_turn(work: list[Work]) -> list[Work]:
    """The first of each class, then the second of each, so that a capped build has all classes."""
    seen = collections.Counter[tuple[str, int | None]]()

    def turn(item: Work) -> int:
        seen[item.split, item.label] += 1
        return seen[item.split, item.label]

    return sorted(work, key=turn)


def _warn_of_copies(source: Source, plan: Plan, encoded: list[tuple[Work, object]]) -> None:
    """Copies are kept, as a test set needs every name, but across splits they inflate a score."""
    first: dict[str, Work] = {}
    leaks = []
    for work, _ in encoded:
        twin = first.setdefault(source.digest(work.name) or work.name, work)
        if twin.split != work.split and twin.name != work.name:
            leaks.append(f"{work.name} in {work.split} (= {twin.name} in {twin.split})")
    plan.stats["copies"] = len(encoded) - len(first)
    if leaks:
        plan.warnings.append(
            f"Leakage: {len(leaks):,} image(s) have a copy in another split: {some_of(leaks, 3)}."
        )
