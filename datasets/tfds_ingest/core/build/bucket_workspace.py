"""The workspace of a dataset in a bucket, where nothing can be renamed and no file locked.

The cache and the plan's scratch files lie in the bucket. TFDS writes its small files in a temporary
folder. Then the shards are copied to their names, and `files.buckets.commit` commits the rest.

A journal is written first. It lists what to remove if the commit is made, and what if it is not, so
that the next build can finish or undo the work of a killed one.
"""

import contextlib
import glob
import json
import os
import shutil
import tempfile
from collections.abc import Collection

import xxhash
from etils import epath

from tfds_ingest.core.api.signatures import digest_of
from tfds_ingest.core.build.workspace import Workspace
from tfds_ingest.core.compat import INFO_FILE
from tfds_ingest.core.dataset import checksums
from tfds_ingest.errors import StorageFault
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import commit, objects
from tfds_ingest.files.buckets.lease import Lease


def workspace_of(dataset_dir: epath.Path) -> Workspace:
    return (Workspace if folders.is_local(dataset_dir) else BucketWorkspace)(dataset_dir)


class BucketWorkspace(Workspace):
    def __init__(self, dataset_dir: epath.Path) -> None:
        super().__init__(dataset_dir)
        self._journal = f"{self.directory}/journal.json"
        self._prefix = f"tfds-ingest-{digest_of(os.fspath(self.directory))[:16]}-"
        self._local: str | None = None  # This build's temporary folder.
        self._shards: dict[str, tuple[str, int]] = {}  # By name: where each waits, and its size.

    def add_shard(self, path: str, target: epath.Path, size: int) -> None:
        self._shards[target.name] = path, size

    def publish(self, kept: Collection[str] = ()) -> None:
        dataset, staged = os.fspath(self._dataset), os.fspath(self.staged)
        old, new = set(objects.children(dataset)), {*self._shards, *os.listdir(staged)}
        mark = xxhash.xxh3_128_hexdigest((self.staged / checksums.FILE).read_bytes())
        self._held.confirm()
        self._note(self._dataset, mark, made=old - new - set(kept), not_made=new - old)
        default_config = ".config/metadata.json"
        written = self.staged.parent.parent / default_config
        objects.write(f"{self._builder_dir}/{default_config}", written.read_bytes())

        def copy(name: str) -> None:
            path, size = self._shards[name]
            objects.copy(path, f"{dataset}/{name}", size)

        objects.each(copy, self._shards)
        commit.publish(staged, dataset, self._held.confirm)
        self._follow_journal()
        self._held.confirm()
        self.directory.rmtree()

    def discard(self, folder: epath.Path) -> None:
        self._note(folder, "", made=(), not_made=objects.children(os.fspath(folder)))
        (folder / INFO_FILE).unlink()  # No reader sees it from here on.
        self._follow_journal()

    def discard_if_idle(self) -> None:
        with contextlib.suppress(StorageFault):
            super().discard_if_idle()

    def _begin(self) -> None:
        self._tidy()
        self._local = tempfile.mkdtemp(prefix=self._prefix)
        local = epath.Path(self._local)
        self.staged, self.downloads = local / "config/staged", local / "downloads"
        self.extracted = os.fspath(local / "extracted")

    def _tidy(self) -> None:
        if self._local:
            shutil.rmtree(self._local, ignore_errors=True)
        self._held.confirm()  # Without the lock, all else may belong to the build that has it now.
        for path in glob.glob(f"{glob.escape(tempfile.gettempdir())}/{self._prefix}*"):
            shutil.rmtree(path, ignore_errors=True)
        self._follow_journal()
        names = [name for name, _ in objects.walk(os.fspath(self.directory))]
        kept = {name.partition("/")[0] for name in names if name.endswith(".index")}
        leftovers = (name for name in names if "/" in name and name.partition("/")[0] not in kept)
        objects.remove([f"{self.directory}/{name}" for name in leftovers])

    def _take_over(self, theirs: epath.Path, cache: epath.Path) -> None:
        files = dict(objects.walk(os.fspath(theirs)))
        objects.each(lambda n: objects.copy(f"{theirs}/{n}", f"{cache}/{n}", files[n].size), files)
        theirs.parent.rmtree() if len(list(theirs.parent.glob("cache-*"))) == 1 else theirs.rmtree()

    def _lock(self, config: str) -> Lease:
        return Lease(f"{self._builder_dir}/.config/{config}.lock")

    def _take_if_idle(self, lock: Lease) -> bool:
        return lock.acquire(unless_alive=True)

    def _note(
        self, dataset: epath.Path, mark: str, made: Collection[str], not_made: Collection[str]
    ) -> None:
        """`mark` is the digest of the checksums that the dataset has once the commit is made."""
        values = {"version": dataset.name, "mark": mark, "made": [*made], "not made": [*not_made]}
        objects.write(self._journal, json.dumps(values).encode())

    def _follow_journal(self) -> None:
        if not (journal := checksums.read_json(epath.Path(self._journal))):
            return
        dataset, mark = self._dataset.parent / journal["version"], None
        commit.finish(os.fspath(dataset), self._held.confirm)
        if (dataset / INFO_FILE).exists():
            with contextlib.suppress(FileNotFoundError):
                mark = xxhash.xxh3_128_hexdigest((dataset / checksums.FILE).read_bytes())
        names = journal["made" if mark == journal["mark"] else "not made"]
        self._held.confirm()
        objects.remove([f"{dataset}/{name}" for name in names])
        objects.remove([self._journal])
