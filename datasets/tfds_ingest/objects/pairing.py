"""Tells which files belong together, by what their paths have in common.

`images/train/x.jpg`, `labels/train/x.txt` and `trainannot/x_mask.png` differ only in words that say
what a file is for. Without those words they have one key.
"""

import functools
import re

from tfds_ingest.labels.names import SPLIT_NAMES, composed


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASK_WORDS = _words(
    "ann anno annot annotation annotations annots groundtruth gt gtfine gts label labelids labels "
    "mask masks seg segmentation segmentationclass segmentations segs trimap trimaps truth"
)
_ROLE_WORDS = MASK_WORDS | _words(
    "data dir frame frames ground image images img imgs input inputs jpegimages leftimg8bit "
    "original photos rgb sat xml xmls"
)
_SPLIT_AND_ROLE = re.compile(rf"({'|'.join(SPLIT_NAMES)})({'|'.join(sorted(_ROLE_WORDS))})")
_WORD = re.compile(r"[^\W_]+")


def words(name: str) -> list[str]:
    """In lower case. `trainannot` is two."""
    found: list[str] = []
    for word in _WORD.findall(composed(name).lower()):
        joined = _SPLIT_AND_ROLE.fullmatch(word)
        found += joined.groups() if joined else [word]
    return found


def without_roles(name: str) -> tuple[str, ...]:
    return tuple(SPLIT_NAMES.get(word, word) for word in words(name) if word not in _ROLE_WORDS)


@functools.lru_cache(1 << 16)
def folder_key(folder: str) -> tuple[str, ...]:
    return without_roles(folder)


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def stem_of(name: str) -> str:
    base = name.rpartition("/")[2]
    return base.rpartition(".")[0] or base


@functools.lru_cache(1 << 16)
def nearness(folder: str, other: str) -> tuple[bool, int]:
    """Is larger for folders that belong together: they have one key, or much of their path."""
    shared = 0
    for part, twin in zip(folder.split("/"), other.split("/"), strict=False):
        if part != twin:
            break
        shared += 1
    return folder_key(folder) == folder_key(other), shared


def nearest(names: list[str], to: str) -> list[str]:
    """Those of the files whose folders belong most closely to that of the file `to`."""
    if len(names) < 2:
        return names
    ranks = [nearness(folder_of(name), folder_of(to)) for name in names]
    best = max(ranks)
    return [name for name, rank in zip(names, ranks, strict=True) if rank == best]
