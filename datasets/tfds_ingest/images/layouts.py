"""Reads the layout of a source of images, and knows those of some published datasets."""

import collections
import posixpath
import re
from collections.abc import Collection

import tensorflow_datasets as tfds

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import stop_for
from tfds_ingest.formats import image_files
from tfds_ingest.images.options import ImageConfig
from tfds_ingest.labels import planning
from tfds_ingest.labels.layout import Findings, Layout, Publisher, Reading, Row, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import split_in
from tfds_ingest.labels.options import is_annotation
from tfds_ingest.labels.planning import named
from tfds_ingest.labels.tables import rows

ACCEPTED = """\
The source folder (`manual_dir`) holds images, in one of these layouts:
  published  ImageNet (its own archives, or Kaggle's), Tiny ImageNet, CUB-200 or NABirds
  tables     CSV, JSON, Parquet or xlsx files with a column that names the images
  sidecars   <key>.cls, <key>.txt or <key>.json beside each <key>.jpg
  folders    <split>/<class>/<image>, <class>/<image>, or for image_folder just <image>,
             where a split is train, val (or valid, validation, dev) or test"""

_TRAIN_IMAGE = re.compile(r"(?:^|/)train/([^/]+)/")
_SYNSET = re.compile(r"n[0-9]{8}")
_HELD_OUT_IMAGE = re.compile(r"ILSVRC2012_(val|test)_([0-9]{8})\.JPEG", re.IGNORECASE)
_BIRD_LISTS = ("images.txt", "image_class_labels.txt", "train_test_split.txt", "classes.txt")


class Images(Media):
    layouts = ACCEPTED

    def __init__(self, source: Source, config: ImageConfig, hidden: Collection[str] = ()) -> None:
        suffixes = image_files.EXTENSIONS
        names = [
            n for n in source.files if n[n.rfind(".") :].lower() in suffixes and n not in hidden
        ]
        super().__init__(source, config, names, suffixes, hidden=hidden)


def read_images(media: Images) -> Layout:
    if not media.names:
        raise media.refusal("Found no images.")
    layout = planning.read_layout(media, _PUBLISHERS)
    stop_for(media.source.doubts)
    return layout


def is_published(media: Images) -> bool:
    """Whether the source is one of the datasets that this module knows."""
    tables = [name for name in media.others if is_annotation(name)]
    return any(publisher.files(media, tables) for publisher in _PUBLISHERS)


def _imagenet(media: Media, files: list[str], findings: Findings) -> Reading:
    """Folders label train. A line of the validation table starts with an image and its class."""
    cells = ((number, re.findall(r'[^\s,;"]+', line)) for number, line in media.lines(files[0]))
    found = [
        (number, {"path": words[0], "label": words[1] if words[1:] else None})
        for number, words in cells
        if words and words[0].lower() != "imageid"
    ]
    reading = rows.read_all([Sheet.of(files[0], found, split="validation")], media)
    train = [Row(n, "train", own[1]) for n in media.names if (own := _TRAIN_IMAGE.search(n))]
    return reading._replace(rows=train + reading.rows)


def _loose_validation_image(media: Media, tables: list[str]) -> list[str]:
    """One of ILSVRC2012_img_val.tar, if neither a class folder nor a table is there to label it."""
    if media.config.annotations or any(
        split_in(posixpath.basename(n)) == "validation" for n in tables if "devkit" not in n
    ):
        return []
    names = (name for name in media.names if "_val_" in name)
    for folder, _, base in (name.rpartition("/") for name in names):
        if _HELD_OUT_IMAGE.fullmatch(base):
            is_loose = not folder or split_in(posixpath.basename(folder)) == "validation"
            return [posixpath.join(folder, base)] if is_loose else []
    return []


def _imagenet_archives(media: Media, files: list[str], findings: Findings) -> Reading:
    """TFDS ships the WordNet id of each validation image, in the order of their numbers."""
    labels = tfds.core.tfds_path("datasets/imagenet2012/validation_labels.txt").read_text().split()
    found = []
    for name in media.names:
        *folders, base = name.split("/")
        if held_out := _HELD_OUT_IMAGE.fullmatch(base):
            label = labels[int(held_out[2]) - 1 : int(held_out[2])] if held_out[1] == "val" else []
            found.append(Row(name, split_in(held_out[1]) or "test", next(iter(label), None)))
        elif synset := next(filter(_SYNSET.fullmatch, folders), None):
            found.append(Row(name, "train", synset))
    return Reading(found, known={"": sorted({*labels, *(row.label for row in found if row.label)})})


def _bird_lists(media: Media, tables: list[str]) -> list[str]:
    for first in named(r"image_class_labels\.txt")(media, tables):
        files = [posixpath.join(posixpath.dirname(first), name) for name in _BIRD_LISTS]
        if set(files[:3]) <= set(tables):
            return [name for name in files if name in media.source.files]
    return []


def _birds(media: Media, files: list[str], findings: Findings) -> Reading:
    """Each line of CUB-200's and NABirds' lists is an id and a value. The ids join them."""
    lists = [
        dict(cells for _, line in media.lines(name) if len(cells := line.split(maxsplit=1)) > 1)
        for name in files
    ]
    paths, labels, flags, names = (*lists, {})[:4]
    # NABirds' classes.txt also has the families, which label no image.
    used = sorted(set(labels.values()), key=lambda label: (len(label), label))
    classes = {label: names.get(label, label) for label in used}
    counts = collections.Counter(classes.values())
    classes |= {label: f"{name} ({label})" for label, name in classes.items() if counts[name] > 1}
    found = []
    for number, (id, path) in enumerate(paths.items(), 1):
        inside = posixpath.join(posixpath.dirname(files[0]), "images", path)
        split = {"1": "train", "0": "test"}.get(flags.get(id, ""))
        label = classes.get(labels.get(id, ""))
        found.append((number, {"path": media.at(inside) or path, "label": label, "split": split}))
    findings.read.update(files)
    return rows.read_all([Sheet.of(files[0], found)], media, known={"": list(classes.values())})


_PUBLISHERS = [
    Publisher("imagenet", named(r"LOC_val_solution\.csv"), _imagenet),
    Publisher("imagenet-archives", _loose_validation_image, _imagenet_archives),
    Publisher("tiny-imagenet", named(r"val_annotations\.txt"), _imagenet),
    Publisher("cub-200", _bird_lists, _birds),
]
