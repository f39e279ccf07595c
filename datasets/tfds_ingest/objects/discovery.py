"""Finds out whether a source has boxes or masks, and reads the files that tell of them."""

import dataclasses

from tfds_ingest.images import layouts
from tfds_ingest.images.layouts import Images
from tfds_ingest.labels.layout import Reading
from tfds_ingest.objects import merging, split_lists
from tfds_ingest.objects.annotations import Annotations
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.masks import class_tables, lookalikes
from tfds_ingest.objects.masks import planning as mask_planning
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.finding import Pairs
from tfds_ingest.objects.options import ObjectsConfig
from tfds_ingest.objects.readers import pets, unread
from tfds_ingest.objects.split_lists import Lists

_SUFFIXES = (".xml", ".yaml", ".yml", ".names", "_darknet.labels")


@dataclasses.dataclass
class Found:
    """
    Attributes:
      formats: Each format of boxes that is there.
      pets: The rows of Oxford-IIIT Pet, if the source is that.
      table: What names the classes of the masks.
      taken: The files that all this came from, which are then no images and no tables of labels.
    """

    files: Inventory
    pairs: Pairs
    formats: list[Annotations]
    lists: Lists
    pets: Reading | None
    table: ClassTable | None
    taken: set[str]


def accepts(name: str) -> bool:
    """Whether a file that is no table may tell of boxes."""
    return name.lower().endswith(_SUFFIXES)


def find(media: Images, config: ObjectsConfig) -> Found | None:
    source = media.source
    # Kaggle's ImageNet has boxes for some of its images, but is a dataset of classes.
    if media.others and not config.masks and layouts.is_published(media):
        return None
    pairs = mask_planning.find(source, media.names, config)
    taken = pairs.files
    files = Inventory(Images(source, config, frozenset(taken)) if taken else media, config)
    if pairs.masks and (own := pets.read(files, pairs)):
        taken |= {sheet.name for sheet in own.sheets}
        return Found(files, pairs, [], Lists([]), own, pets.TRIMAP, taken)
    formats = merging.read_formats(files)
    if not formats and not pairs.masks:
        if config.box_format is None:
            unread.refuse(files)
        if config.masks is None:
            lookalikes.refuse(source, media.names)
        return None
    taken |= {name for own in formats for name in own.all_files}
    has_splits = any(
        own.splits or (own.rows and all(row.split for row in own.rows)) for own in formats[:1]
    )
    lists = Lists([]) if has_splits else split_lists.find(files, for_boxes=bool(formats))
    taken |= {*lists.files}
    table, names = class_tables.find(files, taken) if pairs.masks else (None, [])
    table = table or mask_planning.voc_table(pairs, formats[0].classes if formats else [])
    return Found(files, pairs, formats, lists, None, table, taken | {*names})
