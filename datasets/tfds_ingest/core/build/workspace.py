"""The folder beside a dataset where it is built, and the lock and the swap that keep it whole.

<builder>/<config>/<version>/       the dataset, only ever replaced in one step
<builder>/.config/<config>.lock
<builder>/.work-<config>/           removed on success
    cache-<key>/                    finished work, by the options that shaped it
    listings/                       what the source's archives hold
    scratch/                        the plan's own files, until all is encoded
    staged/                         the new dataset, until the swap
"""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from typing import Any

import filelock
from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.signatures import digest_of
from tfds_ingest.errors import StorageFault
from tfds_ingest.files import folders

_PREFIX = ".work-"
_LISTINGS = "listings"


class Workspace:
    """
    Attributes:
      staged: A local folder for the new dataset's files.
      extracted: A local one for copies of the source's files.
      downloads: Where TFDS is to download to, if not to the data directory.
    """

    def __init__(self, dataset_dir: epath.Path) -> None:
        self._dataset = dataset_dir
        self._config = dataset_dir.parent.name
        self._builder_dir = dataset_dir.parent.parent
        self.directory = self._builder_dir / f"{_PREFIX}{self._config}"
        self.staged = self.directory / "staged"
        self._scratch = self.directory / "scratch"
        self.extracted = os.fspath(self._scratch / ".extracted")
        self.downloads: epath.Path | None = None
        listings = os.fspath(self.directory / _LISTINGS)
        self.listings_dir = listings if folders.is_local(listings) else None
        self._previous = self.directory / f"previous-{dataset_dir.name}"

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Waits for any other build of this dataset, and clears what a killed one left."""
        self._held = lock = self._lock(self._config)
        if not _try(lock):
            progress.say(f"Waiting for another build of {self._dataset} to end.")
            lock.acquire()
        try:
            self._begin()
            try:
                yield
            except BaseException:
                with contextlib.suppress(StorageFault):  # It would hide the first error.
                    self._tidy()
                raise
            self._tidy()
        finally:
            lock.release()

    def cache_dir(self, key: str, source: str) -> epath.Path:
        """The folder for finished work with this key.

        A failed build of the same source under another config name hands its folder over, since
        raising `max_bad_fraction` takes a new name.
        """
        cache = self.directory / f"cache-{key}"
        self.directory.mkdir(parents=True, exist_ok=True)
        for other in self._builder_dir.iterdir():
            theirs = other / cache.name
            if not other.name.startswith(_PREFIX) or cache.exists():
                continue
            if (theirs / _marker(source)).exists():
                with self._if_free(other.name.removeprefix(_PREFIX)) as is_free:
                    if is_free and theirs.exists():
                        self._take_over(theirs, cache)
        cache.mkdir(exist_ok=True)
        (cache / _marker(source)).touch()
        return cache

    def new_scratch(self) -> epath.Path:
        self._scratch.mkdir(parents=True, exist_ok=True)
        return self._scratch

    def remove_scratch(self) -> None:
        if self._scratch.exists():
            self._scratch.rmtree()

    def add_shard(self, path: str, target: epath.Path, size: int) -> None:
        """A link leaves the file where a build that is killed before its swap finds it again."""
        try:
            os.link(path, target)
        except OSError:  # Not every file system has links.
            os.rename(path, target)

    def publish(self, kept: Collection[str] = ()) -> None:
        """Puts the staged dataset in place, with the `kept` old shards, and removes all else."""
        for name in (name for name in kept if not (self.staged / name).exists()):
            try:
                os.link(self._dataset / name, self.staged / name)
            except OSError:
                shutil.copyfile(self._dataset / name, self.staged / name)
        self._dataset.parent.mkdir(parents=True, exist_ok=True)
        if not self._dataset.exists():
            self.staged.rename(self._dataset)
        elif not _exchange(self.staged, self._dataset):
            self._dataset.rename(self._previous)
            self.staged.rename(self._dataset)
        self.directory.rmtree()

    def discard(self, folder: epath.Path) -> None:
        """Takes a folder away in one step, so that no reader finds half of it."""
        self.directory.mkdir(parents=True, exist_ok=True)
        folder.rename(self.directory / f"discarded-{folder.name}").rmtree()

    def discard_if_idle(self) -> None:
        """Removes what an interrupted build left, unless a build is running or we may not write."""
        if self.directory.exists():
            with contextlib.suppress(OSError), self._if_free(self._config) as self._held:
                if self._held:
                    self._tidy()
                    self.directory.rmtree(missing_ok=True)

    def _begin(self) -> None:
        self._tidy()

    def _tidy(self) -> None:
        if not self.directory.exists():
            return
        if self._previous.exists() and not self._dataset.exists():  # Stopped between two renames.
            self._previous.rename(self._dataset)
        for child in self.directory.iterdir():
            if child.is_dir() and (child == self._previous or not _is_kept(child)):
                child.rmtree()
        if not any(self.directory.iterdir()):
            self.directory.rmtree()

    def _take_over(self, theirs: epath.Path, cache: epath.Path) -> None:
        theirs.rename(cache)
        if not any(_is_kept(child) for child in theirs.parent.iterdir()):
            theirs.parent.rmtree()

    def _lock(self, config: str) -> Any:
        os.makedirs(folder := self._builder_dir / ".config", exist_ok=True)
        return filelock.FileLock(folder / f"{config}.lock")

    def _take_if_idle(self, lock: Any) -> bool:
        return _try(lock)

    @contextlib.contextmanager
    def _if_free(self, config: str) -> Iterator[Any]:
        """Holds a config's lock and gives it, or gives None if another has it."""
        lock = self._lock(config)
        try:
            yield lock if self._take_if_idle(lock) else None
        finally:
            lock.release()


def _try(lock: Any) -> bool:
    with contextlib.suppress(filelock.Timeout):
        return bool(lock.acquire(blocking=False))
    return False


def _marker(source: str) -> str:
    return f"source-{digest_of(source)}"


def _is_kept(path: epath.Path) -> bool:
    if path.name.startswith("cache-"):
        return any(child.suffix == ".index" for child in path.iterdir())
    if path.name == _LISTINGS:
        return any(path.iterdir())
    return bool(path.name.startswith("previous-"))


def _exchange(first: epath.Path, second: epath.Path) -> bool:
    """Swaps two folders in one step. False where the system or the file system cannot."""
    libc = ctypes.CDLL(None)
    names = os.fsencode(first), os.fsencode(second)
    swap = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS.
    if sys.platform == "darwin":
        return bool(libc.renamex_np(*names, swap) == 0)
    cwd = -100  # AT_FDCWD
    return hasattr(libc, "renameat2") and libc.renameat2(cwd, names[0], cwd, names[1], swap) == 0
