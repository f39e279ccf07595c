"""Runs a builder's function on work items. This is what a worker process does, on any runner."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.api.signatures import Signer
from tfds_ingest.core.store.bucket_cache import open_cache
from tfds_ingest.core.store.cache import key_bytes
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.store.serializer import Serializer
from tfds_ingest.errors import BadInput, IngestError, raise_any_fault
from tfds_ingest.files import folders
from tfds_ingest.files.tree import Parcel, Tree

Item = tuple[str, Work]  # A work item, after its id.


class Batch(NamedTuple):
    items: list[Item]
    files: Parcel | None  # Those that they read from archives.


@dataclasses.dataclass(frozen=True, eq=False)
class WorkerSpec:
    """A function to run on many work items, and all else that a worker needs for that.

    Attributes:
      function: With `features` it is a builder's `encode`. Without, it is a probe, and what it
        returns becomes the item's note.
      root: The source's location.
      cache_dir: Where records go. If it is empty, they are only measured.
      keeps_keys: Whether to report each record's key.
      packs: Whether the shards will be compressed, so that the cache should be too.
      digests: Whether each file is read whole, to sign it by its contents.
    """

    function: Callable[[Work, Job], Any]
    config: Any
    root: str
    features: tfds.features.FeaturesDict | None = None
    cache_dir: str = ""
    keeps_keys: bool = False
    packs: bool = False
    digests: bool = True

    @property
    def batch_seconds(self) -> float:
        """A batch is cut off after this long, which bounds what a kill loses.

        In a bucket each one costs a few requests, and leaves an object that each shard must visit.
        """
        return 0.2 if folders.is_local(self.cache_dir) else 5.0


class Runner:
    """A WorkerSpec, ready to run inside one worker."""

    def __init__(self, spec: WorkerSpec, heartbeat: Callable[[], None]) -> None:
        self._spec = spec
        self._heartbeat = heartbeat
        self._tree = Tree(spec.root, on_progress=heartbeat)
        self._signer = Signer(self._tree, heartbeat)
        self._cache = open_cache(spec.cache_dir, packs=spec.packs)
        if spec.features is not None:
            self._serialize = Serializer(spec.features)
            self._names = set(spec.features.keys())

    def run(self, batch: Batch) -> list[Encoded]:
        """What came of the first items: at least one, and all if time allows."""
        deadline = time.monotonic() + self._spec.batch_seconds
        done = []
        if not batch.files:
            self._tree.read_ahead(work.reads[0] for _, work in batch.items[1:] if work.reads)
        for id, work in batch.items:
            if batch.files:
                self._tree.hold(batch.files.only(work.reads))
            done.append(self._run_one(id, work))
            if time.monotonic() > deadline:
                break
        self._cache.flush()
        return done

    def close(self) -> None:
        self._tree.close()

    def _run_one(self, id: str, work: Work) -> Encoded:
        self._heartbeat()
        spec = self._spec
        encoded = Encoded(
            id, [self._signer.sign(name, digests=spec.digests) for name in work.reads]
        )
        job = Job(spec.config, self._tree, self._heartbeat, self._signer.last_read)
        try:
            if spec.features is None:
                job.note = spec.function(work, job)
            elif spec.cache_dir:
                encoded.split = work.split
                self._cache.append(encoded, self._records(work, job, encoded))
            else:
                for _, record in self._records(work, job, encoded):
                    encoded.count, encoded.size = encoded.count + 1, encoded.size + len(record)
                    encoded.packed += len(self._cache.pack(record)) if self._cache.pack else 0
        except BadInput as error:
            # A decoder may take a failing disk for a damaged file, so the disk is asked again.
            raise_any_fault(error)
            for name in work.reads if spec.digests else ():
                Signer(self._tree, self._heartbeat).sign(name)
            reason = self._tree.without_copies(str(error)) or "the builder gave no reason"
            return Encoded(id, encoded.files, bad=reason)
        except IngestError as error:
            raise_any_fault(error)
            raise IngestError(self._tree.without_copies(str(error))) from error
        except Exception as error:
            error.add_note(f"This happened on {printable(work.name)}.")
            raise
        encoded.note, encoded.warnings = job.note, tuple(job.warnings)
        encoded.fingerprint = job.fingerprint
        return encoded

    def _records(self, work: Work, job: Job, encoded: Encoded) -> Iterator[tuple[bytes, bytes]]:
        """The keys and serialized examples that `encode` yields, without the item's fields."""
        spec, added = self._spec, work.added.keys()
        limit = spec.config.max_example_mb * 2**20
        keys = []
        for key, record in spec.function(work, job):
            if not isinstance(record, bytes):
                values = {name: value for name, value in record.items() if name not in added}
                # Checked before too, because serializing takes several times the example's size.
                check_example_size(work, _rough_size(values), spec.config)
                record = self._serialize(values, self._names - added)
            if len(record) > limit:
                check_example_size(work, len(record), spec.config)
            if spec.keeps_keys:
                keys.append(str(key))
            yield key_bytes(key), record
            self._heartbeat()
        encoded.keys = keys


def check_example_size(work: Work, size: int, config: Any) -> None:
    if size > config.max_example_mb * 2**20:
        raise IngestError(
            f"An example from {printable(work.name)} takes {size / 2**20:,.3g} MiB, over "
            f"`max_example_mb` ({config.max_example_mb:g}). Leaving it out would bias the data, "
            "so make the examples smaller or raise that option."
        )


def _rough_size(value: Any) -> int:
    if isinstance(value, bytes):
        return len(value)
    if isinstance(value, np.ndarray):
        return value.size if value.ndim == 1 else 0  # More dimensions may be a picture to compress.
    if isinstance(value, Mapping):
        return sum(map(_rough_size, value.values()))
    is_list_of_bytes = isinstance(value, list) and value and isinstance(value[0], bytes)
    return sum(map(_rough_size, value)) if is_list_of_bytes else 0
