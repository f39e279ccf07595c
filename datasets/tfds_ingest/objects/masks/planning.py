"""Settles how each image's mask is stored, once the workers have looked inside them all."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, IngestError, some_of
from tfds_ingest.objects import frames
from tfds_ingest.objects.frames import Frame, PictureSize
from tfds_ingest.objects.masks import classes, finding, pixels
from tfds_ingest.objects.masks.class_tables import ClassTable
from tfds_ingest.objects.masks.finding import Pairs
from tfds_ingest.objects.masks.pixels import MaskValues, Recoding
from tfds_ingest.objects.options import ObjectsConfig
from tfds_ingest.reading.objects import MARK

_SAMPLE = 10
_VOC_OBJECTS = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


@dataclasses.dataclass
class Masks:
    """
    Attributes:
      names: Of the classes.
      files, recodings, present: For each image with a good mask: its file, how that is stored,
        and the numbers of the classes in it.
      faults: Why each of the other images with a mask is bad input.
    """

    names: list[str] = dataclasses.field(default_factory=list)
    is_wide: bool = False
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    recodings: dict[str, Recoding] = dataclasses.field(default_factory=dict)
    present: dict[str, set[int]] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    remark: str = ""

    def feature(self) -> tfds.features.Image:
        dtype = np.uint16 if self.is_wide else np.uint8
        return tfds.features.Image(
            shape=(None, None, 1), dtype=dtype, encoding_format="png", use_colormap=True, doc=MARK
        )

    def metadata(self) -> dict[str, Any]:
        return {"mask_classes": self.names, "mask_ignore": pixels.ignore_value(self.is_wide)}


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
        looks = (own for own in source.probe(pixels.look, sample) if isinstance(own, list))
        if all(MaskValues(*own).is_photo for own in looks):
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
    masks = Masks()
    contents, options = dict[str, MaskValues](), dict[str, set[Frame]]()
    names = sorted({own[0] for own in paired.values()})
    looks = dict(zip(names, source.probe(pixels.look, names), strict=True))
    for image, (name, *more) in paired.items():
        if more or isinstance(look := looks[name], BadInput):
            several = f"it has several masks: {some_of(paired[image], 3)}"
            masks.faults[image] = several if more else f"its mask {name}: {look}"
            continue
        mask, header = MaskValues(*look), headers[image]
        size = mask.height, mask.width
        # One that was turned by an orientation of its own is upright.
        fits = {frame for frame in header.frames_of(size) if header.size(frame) == size}
        if not (fits := fits - {"stored"} if mask.is_turned else fits):
            masks.faults[image] = (
                f"it is {header.width}x{header.height}, but its mask {name} is "
                f"{mask.width}x{mask.height}"
            )
            continue
        masks.files[image], contents[name] = name, mask
        if header.orientation != 1:
            options[image] = fits
    turned = frames.settle(options, config.drawn_on, "masks", source.doubts)
    earlier = source.earlier.metadata.get("mask_classes", []) if source.earlier else []
    try:
        decided = classes.decide(contents, table, earlier)
    except IngestError as error:
        source.doubts.append(str(error))
        return Masks()
    masks.names, masks.is_wide, masks.remark = decided.names, decided.is_wide, decided.remark
    for image, name in list(masks.files.items()):
        if name in decided.faults:
            masks.faults[image] = decided.faults[masks.files.pop(image)]
            continue
        orientation = headers[image].orientation if turned.get(image) == "stored" else 1
        masks.recodings[image] = decided.recodings[name]._replace(orientation=orientation)
        masks.present[image] = _present(contents[name], decided.recodings[name])
    return masks


def _present(mask: MaskValues, recoding: Recoding) -> set[int]:
    if recoding.by == "tone":
        greys = [colour & 255 for colour in mask.colours] or mask.values or [0, 255]
        return {int(grey >= 128) for grey in greys}
    numbers = dict(recoding.numbers)
    return (
        {numbers.get(v, v) for v in mask.values} if recoding.by == "value" else {*numbers.values()}
    )
