"""Reads the layout of a source of images, and refuses what looks like the wrong folder."""

import functools
import re

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import images, text
from tfds_ingest.images.options import ImageConfig
from tfds_ingest.labels import planning
from tfds_ingest.labels.layout import Layout, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.planning import Publisher, named

ACCEPTED = """\
The source folder (`manual_dir`) holds images, in one of these layouts:
  published  ImageNet from Kaggle, or Tiny ImageNet
  tables     CSV, JSON, Parquet or xlsx files with a column that names the images
  folders    <split>/<class>/<image>, <class>/<image>, or for image_folder just <image>,
             where a split is train, val (or valid, validation) or test"""

_TRAIN_IMAGE = re.compile(r"(?:^|/)train/([^/]+)/")


def read(source: Source, config: ImageConfig) -> Layout:
    names = [name for name in source.files if name[name.rfind(".") :].lower() in images.EXTENSIONS]
    if not names:
        raise refusal(source, "Found no images.")
    media = Media(source, names, images.EXTENSIONS)
    check_tree = functools.partial(_check_tree, source, config)
    return planning.read_layout(media, config, _PUBLISHERS, check_tree)


def refusal(source: Source, problem: str) -> IngestError:
    return IngestError(f"{problem} {source.describe()}\n{ACCEPTED}")


def _check_tree(source: Source, config: ImageConfig, layout: Layout) -> None:
    has_splits = "<split>" in layout.name
    nested = [r for r in layout.rows if r.label and r.name.count("/") > 1 + has_splits]
    nested = [row for row in nested if row.name.split("/")[-2] != row.label]
    classes = layout.known[""]
    if (nested and len(classes) == 1) or not layout.rows:
        raise refusal(
            source,
            f"The only class would be {some_of(classes) or 'none'}, which has folders of its own. "
            f"Is the source one level too high?{planning.unused_tables(layout)}",
        )
    inner = {(row.label.lower(), row.name.split("/")[1]) for row in nested if not has_splits}
    if twins := sorted(top for top, sub in inner if top != "train" and ("train", sub) in inner):
        raise refusal(
            source, f"{twins[0]}/ has the same folders as train/, but not a split's name."
        )
    if layout.strays:
        for name, reason in layout.strays:
            layout.ignored[reason].append(name)
        where = "a split's class folder" if has_splits else "a class folder"
        names = [name for name, _ in layout.strays]
        layout.warnings.append(
            f"Ignored {len(names):,} images outside {where}: {some_of(names, 3)}."
        )
    if nested and config.group_pattern is None:
        layout.warnings.append(
            f"{len(nested):,} images are in subfolders of their class: {nested[0].name} has the "
            f"class {nested[0].label}. If that is wrong, the source is one level too high."
        )


def _imagenet(media: Media, files: list[str], layout: Layout) -> None:
    """Folders label train. A line of the validation table starts with an image and its class."""
    found = ((name, _TRAIN_IMAGE.search(name)) for name in media.names)
    train = [{"path": name, "label": folder[1]} for name, folder in found if folder]
    if train:
        layout.sheets.append(Sheet.of("train folders", enumerate(train, 1), split="train"))
    lines = text.read_lines(media.source.read(files[0]))
    cells = ((number, re.findall(r'[^\s,;"]+', line or "")) for number, line in lines)
    rows = [
        (number, {"path": words[0], "label": words[1] if words[1:] else None})
        for number, words in cells
        if words and words[0].lower() != "imageid"
    ]
    layout.sheets.append(Sheet.of(files[0], rows, split="validation"))


_PUBLISHERS = [
    Publisher("imagenet", named(r"LOC_val_solution\.csv"), _imagenet),
    Publisher("tiny-imagenet", named(r"val_annotations\.txt"), _imagenet),
]
