"""Replaces the small files of a dataset in a bucket in one step, where nothing can be renamed.

Shards of new contents have new names, so they can arrive at any time. The small files keep theirs.
They are first put in `.next/`, and the arrival of `.next/dataset_info.json` is the commit: from
then on `read_committed` reads them there. They are then copied into place, and `.next/` goes. If
that is cut short, the next build finishes it.
"""

import os
from collections.abc import Callable
from typing import TypeVar

from etils import epath

from tfds_ingest.files.buckets import objects
from tfds_ingest.files.stats import MISSING, is_local

T = TypeVar("T")

NEXT = ".next"
_INFO = "dataset_info.json"  # Readers find no dataset until this is there.
_CHECKSUMS = "checksums.json"  # It changes whenever any other file does.


def read_committed(directory: epath.Path, read: Callable[[epath.Path], T]) -> T:
    """What `read` makes of the folder that holds a dataset's small files, all of one commit.

    It is called again if a commit came between. The shards always lie in `directory` itself.
    """
    if is_local(directory):
        return read(directory)
    marks = [f"{directory}/{_CHECKSUMS}", f"{directory}/{NEXT}/{_INFO}"]

    def stood_still() -> bool:  # In the other order, so that a whole commit cannot slip through.
        return [objects.stat(url) for url in marks[::-1]] == before[::-1]

    while True:
        before = [objects.stat(url) for url in marks]
        try:
            value = read(directory if before[1] == MISSING else directory / NEXT)
        except Exception:
            if stood_still():
                raise
        else:
            if stood_still():
                return value


def publish(local: str, directory: str, confirm: Callable[[], None]) -> None:
    """Commits the files of a local folder. `finish` must follow.

    `confirm` raises if the lock has been lost. Any request may stall, so it comes before each step.
    """
    replaces = objects.stat(f"{directory}/{_INFO}") != MISSING
    folder = f"{directory}/{NEXT}" if replaces else directory

    def upload(name: str) -> None:
        with open(f"{local}/{name}", "rb") as file:
            objects.upload(f"{folder}/{name}", file)

    confirm()
    objects.each(upload, [name for name in os.listdir(local) if name != _INFO])
    confirm()
    upload(_INFO)


def finish(directory: str, confirm: Callable[[], None]) -> None:
    """Completes a commit that was made, and removes one that was not."""
    waiting = dict(objects.walk(folder := f"{directory}/{NEXT}"))

    def copy(name: str) -> None:
        objects.copy(f"{folder}/{name}", f"{directory}/{name}", waiting[name].size)

    if _INFO in waiting:
        confirm()
        objects.each(copy, waiting.keys() - {_INFO})
        confirm()
        copy(_INFO)
        objects.remove([f"{folder}/{_INFO}"])
    confirm()
    objects.remove([f"{folder}/{name}" for name in waiting if name != _INFO])
