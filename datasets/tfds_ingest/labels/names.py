"""What names mean: when two are the same, and which stand for a split."""

import collections
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# With these a folder is still a split, as in train_images. With others it is a class: test_tube.
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "clip clips data dataset file files frames image images img imgs jpeg jpg photos pictures "
        "png set split v video videos",
    )
)
# Names that suggest a split and do not say which, and folders that hold no examples to train on.
HELD_OUT = re.compile(r"h[oe]ld[\W_]*out|^eval|unseen", re.IGNORECASE)
APART = re.compile(
    r"unlabell?ed|unsup|ground.?truth|(?<![a-z])(masks?|preds?|predict[a-z]*)(?![a-z])",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def composed(name: str) -> str:
    """A file's name as a table would spell it: macOS decomposes accents."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def class_name(label: str) -> str:
    """A no-break space or another way to write an accent makes no new class."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def plain(header: str) -> str:
    """Headers are compared in lower case, without punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def likeness(label: str) -> str:
    """The same for `Sea lion` and `sea_lion`, and for `007` and `7.0`."""
    label = unicodedata.normalize("NFKC", class_name(label)).casefold().rstrip(".")
    return re.sub(r"^0*([0-9]+)(\.0*)?$", r"\1", re.sub(r"(?<=[^\W\d])[_-](?=[^\W\d])", " ", label))


def is_filler(folder: str) -> bool:
    """Whether a name such as `images` or `JPEGImages` says nothing of what a folder shows."""
    return folder.isascii() and bool(found := words(folder)) and _FILLER.issuperset(found)


def words(name: str) -> list[str]:
    """`TestVideo`, `test_video` and `test-video 2` all have the words test and video."""
    return [word.lower() for word in _WORD.findall(name)]


@functools.lru_cache(1024)
def split_in(name: str) -> str | None:
    """The split that a name such as `kinetics-400_val` mentions, if it mentions exactly one."""
    splits = {SPLIT_NAMES[word] for word in words(name) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def split_folders(folders: Iterable[str], given: Mapping[str, str] | None = None) -> dict[str, str]:
    """The split of each of these folder names that stands for one.

    That is `train`, `train_images`, or `seg_train` if there is also a `seg_test`. `given` is the
    option `split_names`: it adds names, or if it is empty says that no folder is a split.
    """
    if given is not None:
        folders = set(folders) if given else set()
        return split_folders(folders) | {name: given[name] for name in folders & given.keys()}
    folders = set(folders)
    if "invalid" in map(str.lower, folders):  # Beside it, `valid` is a class.
        folders = {folder for folder in folders if folder.lower() != "valid"}
    families: dict[tuple[str, ...], dict[str, str]] = collections.defaultdict(dict)
    for folder in folders:
        if split := SPLIT_NAMES.get(folder.lower()) or split_in(folder):
            rest = [word for word in words(folder) if word not in SPLIT_NAMES]
            families[tuple(word for word in rest if word not in _FILLER)][folder] = split
    return {
        folder: split
        for rest, family in families.items()
        for folder, split in family.items()
        if not rest or len(set(family.values())) > 1
    }
