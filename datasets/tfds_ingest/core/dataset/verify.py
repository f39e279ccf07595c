"""Reads a whole dataset to find any damage."""

import contextlib
import os
from typing import NamedTuple

from tfds_ingest.core import progress
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.dataset import checksums
from tfds_ingest.core.dataset.checksums import Damage
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store.shard_files import ShardReader
from tfds_ingest.core.workers.pool import Pool, worker_count
from tfds_ingest.core.workers.runner import WorkerSpec
from tfds_ingest.errors import BadInput, IngestError, raise_any_fault


class _Shard(NamedTuple):
    directory: str
    length: int


def find_damage(existing: Existing) -> Damage:
    """Compares every file with its digest or, where there are none, decodes every record."""
    damage = dict(existing.damage)
    if recorded := existing.checksums:
        total = sum(checksum.size for checksum in recorded.shards.values())
        with progress.phase("Verifying", total, unit="B") as count:
            threads = worker_count()
            return damage | checksums.wrong_contents(
                existing.directory, recorded.shards, threads, count
            )
    try:
        info = StoredDataset(existing.directory).info
    except IngestError as error:
        raise_any_fault(error)
        return damage
    items = [
        (name, Work(name, files=(), args=_Shard(os.fspath(existing.directory), length)))
        for split in info.splits.values()
        for name, length in zip(split.filenames, split.shard_lengths, strict=True)
        if name not in damage
    ]
    with (
        contextlib.closing(Pool(worker_count())) as pool,
        progress.phase("Verifying", len(items), unit=" shards") as count,
    ):
        for batch in pool.run(WorkerSpec(_decode_shard, IngestConfig(), ""), items):
            damage |= {shard.id: shard.bad for shard in batch if shard.bad}
            count(len(batch))
    return damage


def _decode_shard(work: Work, job: Job) -> None:
    shard: _Shard = work.args
    info = StoredDataset(shard.directory).info
    try:
        reader = ShardReader(f"{shard.directory}/{work.name}", info.file_format.value)
        for index in range(reader.count):
            info.features.deserialize_example_np(reader.read(index))
            job.heartbeat()
    except Exception as error:  # Each format and each decoder has errors of its own.
        raise_any_fault(error)
        raise BadInput(f"cannot be read: {str(error).strip()[:200]}") from error
    if reader.count != shard.length:
        raise BadInput(f"has {reader.count:,} records, and had {shard.length:,}")
