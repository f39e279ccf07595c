"""Settles how each image's mask is stored, once the workers have looked inside them all."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.objects import frames
from tfds_ingest.objects.frames import Frame, PictureSize
from tfds_ingest.objects.masks import classes, finding, pixels
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.classes import Masks
from tfds_ingest.objects.masks.finding import Pairs
from tfds_ingest.objects.masks.pixels import MaskValues
from tfds_ingest.objects.options import ObjectsConfig
from tfds_ingest.reading.objects import MARK

_SAMPLE = 10
_VOC_OBJECTS = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


def feature(masks: Masks) -> tfds.features.Image:
    dtype = np.uint16 if masks.is_wide else np.uint8
    return tfds.features.Image(
        shape=(None, None, 1), dtype=dtype, encoding_format="png", use_colormap=True, doc=MARK
    )


def find(source: Source, names: Sequence[str], config: ObjectsConfig) -> Pairs:
    if config.masks is not None:
        return finding.by_option(names, config.masks, source.doubts)
    return find_usual(source, names, source.doubts)


def find_usual(source: Source, names: Sequence[str], all_doubts: list[str]) -> Pairs:
    """The masks that are named as masks usually are. Photos in `face_mask/` are a class."""
    doubts: list[str] = []
    pairs = finding.by_convention(names, doubts)
    sample = [own[0] for own in pairs.masks.values()][:: len(pairs.masks) // _SAMPLE + 1]
    if sample and all(map(finding.may_be_classes, sample)):
        looks, _ = pixels.look(source, sample)
        if all(own.is_photo for own in looks.values()):
            return Pairs()
    all_doubts += doubts
    return pairs


def voc_table(pairs: Pairs, object_classes: list[str]) -> ClassTable | None:
    """Pascal VOC's own download has no table: its masks number its twenty classes from 1."""
    names = ["background", *_VOC_OBJECTS.split()]
    is_voc = all("SegmentationClass/" in own[0] for own in pairs.masks.values())
    if is_voc and len(object_classes) > 1 and set(object_classes) <= set(names):
        return ClassTable("Pascal VOC's list of classes", False, dict(enumerate(names)))
    return None


def plan(
    source: Source,
    config: ObjectsConfig,
    paired: Mapping[str, list[str]],
    headers: Mapping[str, PictureSize],
    table: ClassTable | None,
) -> Masks:
    """`paired` has the masks of each image that is used."""
    contents, options = dict[str, MaskValues](), dict[str, set[Frame]]()
    looks, unreadable = pixels.look(source, sorted({own[0] for own in paired.values()}))
    faults = {}
    for image, (name, *more) in paired.items():
        if more or name in unreadable:
            several = f"it has several masks: {some_of(paired[image], 3)}"
            faults[image] = several if more else f"its mask {name}: {unreadable[name]}"
            continue
        mask, header = looks[name], headers[image]
        # One that was turned by an orientation of its own is upright.
        possible: list[Frame] = ["upright"] if mask.is_turned else ["upright", "stored"]
        if not (fits := {own for own in possible if header.size(own) == (mask.height, mask.width)}):
            faults[image] = (
                f"it is {header.width}x{header.height}, but its mask {name} is "
                f"{mask.width}x{mask.height}"
            )
            continue
        contents[image] = mask
        if header.orientation != 1:
            options[image] = fits
    turned = frames.settle(options, config.drawn_on, "masks", source.doubts)
    earlier = source.earlier.metadata.get("mask_classes", []) if source.earlier else []
    try:
        masks = classes.decide(contents, table, earlier)
    except IngestError as error:
        source.doubts.append(str(error))
        masks = Masks({}, [])
    masks.faults |= faults
    for image, recoding in masks.recodings.items():
        if turned.get(image) == "stored":
            masks.recodings[image] = recoding._replace(orientation=headers[image].orientation)
    return masks
