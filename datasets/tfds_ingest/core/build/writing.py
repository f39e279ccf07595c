"""Turns the cache into shards, a few at a time, and frees the cache as it goes.

Finished shards wait in the cache's folder, under a digest of all that goes into them. A build that
was killed here therefore goes on with the next shard.
"""

import collections
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.api.signatures import Checksum
from tfds_ingest.core.build import space
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.build.workspace import Workspace
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store import index, serializer, shards
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.order import Parts, SplitOrder, boundaries
from tfds_ingest.core.store.shards import OldShards, Receipt, ShardOrder
from tfds_ingest.core.workers.runner import WorkerSpec
from tfds_ingest.errors import IngestError

_PREFIX = "shards-"
_SHARD_NAME = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"  # TFDS's own.
_SMALLEST_WAVE_BYTES = 32 << 20


class Shard(NamedTuple):
    split: str
    start: int
    stop: int
    size: float  # Expected.
    path: str


def serialize_fields(features: Any, work: Sequence[Work]) -> list[bytes]:
    """For each item, what is added to its records: its label and its fields."""
    serialize = serializer.Serializer(features)
    by_label: dict[int | None, bytes] = {None: b""}

    def serialized(item: Work) -> bytes:
        if not item.fields and item.label in by_label:
            return by_label[item.label]
        added = item.added
        try:
            fields = bytes(serializer.body(serialize(added, added.keys())))
        except Exception as error:
            error.add_note(f"This happened on the label or fields of {printable(item.name)}.")
            raise
        return fields if item.fields else by_label.setdefault(item.label, fields)

    return list(map(serialized, work))


def has_finished_shards(cache: Cache) -> bool:
    """Whether an earlier run may have freed some of the cache. In a bucket, none is."""
    paths = epath.Path(cache.directory).iterdir() if cache.is_local else ()
    return any(path.name.startswith(_PREFIX) for path in paths)


class ShardWriter:
    """
    Attributes:
      shards: Those of all splits, in order.
      receipts: Of the shards that are finished, by path.
    """

    def __init__(
        self,
        spec: BuildSpec,
        file_format: str,
        features: Any,
        cache: Cache,
        splits: Mapping[str, Parts],
    ) -> None:
        self._spec, self._format, self._cache, self._splits = spec, file_format, cache, splits
        self._indexed = index.small_leaves(features)
        sizes = {split: parts.size for split, parts in splits.items()}
        counts = {split: int(parts.taken.sum()) for split, parts in splits.items()}
        choose = spec.download.get_shard_config().get_number_shards
        cuts = {s: boundaries(n, min(n, choose(sizes[s], n))) for s, n in counts.items()}
        self._folder = epath.Path(cache.directory) / f"{_PREFIX}{self._digest(cuts)}"
        self.shards = [
            Shard(
                split, *cut, sizes[split] / len(own), os.fspath(self._folder / f"{split}-{number}")
            )
            for split, own in cuts.items()
            for number, cut in enumerate(own)
        ]
        found = {
            s.path: shards.finished_shard(s.path) for s in self.shards if self._folder.exists()
        }
        self.receipts = {path: receipt for path, receipt in found.items() if receipt}
        self._total, self._count = sum(sizes.values()), sum(counts.values())
        outcomes = [parts.outcomes for parts in splits.values()]
        full, stored = (sum(int(o.column(n).sum()) for o in outcomes) for n in ("size", "stored"))
        self._on_disk = max(self._total - (full - stored), 1)
        self._is_packed = any(own.column("is_packed").any() for own in outcomes)
        for path in self._folder.parent.iterdir():
            if path.name.startswith(_PREFIX) and path != self._folder:
                path.rmtree()

    def lacks_records(self, old: OldShards) -> bool:
        """Whether an unfinished shard needs a bucket that an earlier run has freed."""
        for split, parts in self._splits.items():
            order = SplitOrder(split, parts, self._cache)
            for shard in self._unfinished(split):
                files = order.tickets(shard.start, shard.stop)[1]
                if not all(name in old.splits or epath.Path(name).exists() for name in files):
                    return True
        return False

    def write(self, scheduler: Scheduler, old: OldShards) -> None:
        self._folder.mkdir(exist_ok=True)
        for partial in self._folder.iterdir():
            if partial.suffix == ".partial":
                partial.unlink()
        cache, splits, on_beam = self._cache, self._splits, self._spec.on_beam
        spec = WorkerSpec(shards.write_shard, self._spec.config, "", cache_dir=cache.directory)
        orders: dict[str, SplitOrder] = {}

        def order_of(split: str) -> SplitOrder:
            if split not in orders:
                orders[split] = SplitOrder(split, splits[split], cache)
            return orders[split]

        def free_after(finished: Iterable[Shard]) -> None:
            for split in dict.fromkeys(shard.split for shard in finished):
                if left := self._unfinished(split):
                    cache.free(split, order_of(split).buckets_before(left[0].start))
                else:
                    cache.free(split, cache.buckets)
                    orders.pop(split, None)

        # A build that was stopped within a wave has not freed what its finished shards came from.
        free_after(shard for shard in self.shards if shard.path in self.receipts)
        with progress.phase("Writing", len(self.shards), len(self.receipts), " shards") as count:
            for wave in self._waves(on_beam=on_beam):
                items = []
                for shard in wave:
                    tickets = order_of(shard.split).tickets(shard.start, shard.stop)
                    order = ShardOrder(
                        shard.path,
                        self._format,
                        self._spec.builder.COMPRESSIBLE,
                        *tickets,
                        old,
                        self._is_packed,
                        self._indexed,
                    )
                    items.append((shard.path, Work(shard.path, files=(), args=order)))
                for batch in scheduler.run(spec, items, on_beam=on_beam):
                    for written in batch:
                        if written.bad:
                            raise IngestError(f"Writing {written.id} failed: {written.bad}")
                        self.receipts[written.id] = Receipt(*written.note)
                    count(len(batch))
                free_after(wave)

    def hand_over(
        self, directory: epath.Path, tag: str, workspace: Workspace
    ) -> tuple[list[tfds.core.SplitInfo], dict[str, Checksum]]:
        """Puts the shards in a dataset's directory, with each split's index. Names end in `tag`."""
        infos, checksums = [], {}
        for split in self._splits:
            own = [shard for shard in self.shards if shard.split == split]
            receipts = [self.receipts[shard.path] for shard in own]
            template = tfds.core.ShardedFileTemplate(
                data_dir=directory,
                template=_SHARD_NAME + tag,
                dataset_name=self._spec.builder.name,
                split=split,
                filetype_suffix=self._format,
            )
            info = tfds.core.SplitInfo(
                name=split,
                shard_lengths=[shard.stop - shard.start for shard in own],
                num_bytes=sum(receipt.record_bytes for receipt in receipts),
                filename_template=template,
            )
            for shard, receipt, path in zip(own, receipts, info.filepaths, strict=True):
                workspace.add_shard(shard.path, path, receipt.size)
                checksums[path.name] = Checksum(receipt.size, receipt.digest)
            shards.write_index(info, [shard.path for shard in own], directory)
            infos.append(info)
        return infos, checksums

    def _waves(self, *, on_beam: bool) -> Iterator[list[Shard]]:
        """A bucket has room enough, so all its shards are one wave."""
        waiting = collections.deque(s for s in self.shards if s.path not in self.receipts)
        left = sum(shard.size for shard in waiting) / max(self._total, 1)
        spare = max(self._cache.size() - round(left * self._on_disk), 0)
        share = space.wave_bytes(self._on_disk, spare, on_beam=on_beam) / self._on_disk
        room = max(share * self._total + 1, _SMALLEST_WAVE_BYTES)
        if not self._cache.is_local:
            room = math.inf
        while waiting:
            wave = [waiting.popleft()]
            while waiting and sum(shard.size for shard in wave) + waiting[0].size <= room:
                wave.append(waiting.popleft())
            yield wave

    def _unfinished(self, split: str) -> list[Shard]:
        return [s for s in self.shards if s.split == split and s.path not in self.receipts]

    def _digest(self, cuts: Mapping[str, Sequence[tuple[int, int]]]) -> str:
        state = xxhash.xxh3_128(repr((self._format, cuts)).encode())
        for outcomes, fields, taken in self._splits.values():
            lengths = np.fromiter(map(len, fields), int)
            for values in (*map(outcomes.column, ("id", "contents", "size")), taken, lengths):
                state.update(values.tobytes())
            for own in fields:
                state.update(own)
        return state.hexdigest()
