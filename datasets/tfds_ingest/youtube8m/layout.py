"""Which files of a source folder are which. Names count in any letter case and at any depth."""

import posixpath
from collections.abc import Iterable

from tfds_ingest.youtube8m import id_table

INSTRUCTIONS = """\
Download the shards and vocabulary.csv from https://research.google.com/youtube8m/download.html.
The source folder holds one release at one level, in subfolders or not:
  train*.tfrecord, validate*.tfrecord, test*.tfrecord    any of them
  vocabulary.csv or segment_vocabulary.csv               optional: the class names
  youtube_ids.csv                                        optional: from `tfds-ingest resolve-ids`
"""
# The whole vocabulary comes first: the segment one names only some of the same classes.
VOCABULARY_NAMES = ("vocabulary.csv", "segment_vocabulary.csv")
SPLITS_BY_PREFIX = {"train": "train", "val": "validation", "test": "test"}


def accepts(name: str) -> bool:
    return is_tfrecord(name) or _base(name) in (*VOCABULARY_NAMES, id_table.FILE_NAME)


def is_tfrecord(name: str) -> bool:
    return _base(name).endswith(".tfrecord")


def shards(names: Iterable[str]) -> dict[str, str]:
    """The split of each shard among the names."""
    return {
        name: split
        for name in filter(is_tfrecord, names)
        for prefix, split in SPLITS_BY_PREFIX.items()
        if _base(name).startswith(prefix)
    }


def named(names: Iterable[str], base_name: str) -> list[str]:
    return [name for name in names if _base(name) == base_name]


def _base(name: str) -> str:
    return posixpath.basename(name).lower()
