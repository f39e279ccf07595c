"""Lists of each split's images, such as VOC's ImageSets/Main/val.txt and Darknet's train.txt."""

import collections
import dataclasses
import re

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import some_of
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.objects.inventory import Inventory
from tfds_ingest.objects.pairing import folder_of

# Not VOC's aeroplane_train.txt, which lists the same images again for one class.
_LIST = re.compile(rf"(trainval|{'|'.join(SPLIT_NAMES)})[-_]?(dev)?(\d{{4}}|list)?\.txt", re.I)


@dataclasses.dataclass
class Lists:
    """`files` has all lists, also those of other tasks. `splits` is by image."""

    files: list[str]
    splits: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    missing: list[Bad] = dataclasses.field(default_factory=list)


def split_of(name: str) -> str | None:
    """The split of a file that is named as a list is, or `trainval`."""
    named = _LIST.fullmatch(name.rpartition("/")[2])
    return named and SPLIT_NAMES.get(named[1].lower(), "trainval")


def find(files: Inventory, *, for_boxes: bool) -> Lists:
    texts = files.ending_in(".txt")
    names = [name for name in texts if split_of(name) and not files.partners(name)]
    lists = Lists([name for name in texts if name in names or "/imagesets/" in f"/{name.lower()}"])
    if files.config.annotations and files.chosen(names):
        names = files.chosen(names)
    for task in ("main", "segmentation") if for_boxes else ("segmentation", "main"):
        if own := [name for name in names if folder_of(name).lower().endswith(f"imagesets/{task}")]:
            names = own
            break
    given: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for name in sorted(names, key=lambda name: split_of(name) == "trainval"):
        split, missing = split_of(name) or "", list[Bad]()
        if not (images := read(files, name, split, missing)):
            continue  # It lists something else, or a split that was not downloaded.
        if split == "trainval":  # It repeats train and val, or stands alone for train.
            images = [image for image in images if not given[image].keys() - {"test"}]
            missing = [] if lists.missing else missing
        lists.missing += missing
        for image in images:
            given[image].setdefault("train" if split == "trainval" else split, name)
    _check_rivals(files, given)
    lists.splits = {image: list(own) for image, own in given.items()}
    return lists


def read(files: Inventory, name: str, split: str, missing: list[Bad]) -> list[str]:
    """The images that a list names. A line may go on with a mask or a flag."""
    images: dict[str, None] = {}
    for number, line in files.media.lines(name):
        if line.startswith("#"):
            continue
        found = files.named_by(line, name, split) or files.named_by(line.split()[0], name, split)
        if not found:
            missing.append(Bad(f"{name}:{number}", f"its image {line} is missing"))
        images |= dict.fromkeys(found)
    return list(images)


def _check_rivals(files: Inventory, given: dict[str, dict[str, str]]) -> None:
    """Folds, say, are several sets of lists that put one image in different splits."""
    for image, own in given.items():
        if len(set(map(folder_of, own.values()))) > 1:
            folder = folder_of(next(iter(own.values())))
            files.source.doubts.append(
                f"Lists in several folders split the images in different ways: {image} is in "
                f"{some_of(list(own.values()))}. Keep one set in the source, such as {folder}/."
            )
            return
