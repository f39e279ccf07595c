"""Turns the cache into shards, a few at a time, and frees the cache as it goes.

Finished shards wait in the cache's folder, under a digest of all that goes into them. A build that
was killed here therefore goes on with the next shard.
"""

import collections
import contextlib
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import xxhash
from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.build import space
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store import serializer, shards
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.order import Part, SplitOrder, boundaries
from tfds_ingest.core.store.shards import OldShards, Receipt, ShardOrder
from tfds_ingest.core.workers.runner import WorkerSpec
from tfds_ingest.errors import IngestError

_PREFIX = "shards-"
_SMALLEST_WAVE_BYTES = 32 << 20
# Fetching smaller records one by one from a remote cache would take far longer than copying it.
_WORTH_A_REQUEST_BYTES = 16 << 10


class Shard(NamedTuple):
    split: str
    start: int
    stop: int
    size: float  # Expected.
    path: str


def serialize_fields(features: Any, work: Sequence[Work]) -> dict[int, bytes]:
    """What is added to the records of each item with a label or fields, by the item's `id()`."""
    serialize = serializer.Serializer(features)
    by_label: dict[int | None, bytes] = {}
    fields = {}
    for item in work:
        if not item.fields and item.label in by_label:
            fields[id(item)] = by_label[item.label]
        elif added := item.added:
            try:
                fields[id(item)] = bytes(serializer.body(serialize(added, added.keys())))
            except Exception as error:
                error.add_note(f"This happened on the label or fields of {printable(item.name)}.")
                raise
            if not item.fields:
                by_label[item.label] = fields[id(item)]
    return fields


def has_finished_shards(cache: Cache) -> bool:
    return any(path.name.startswith(_PREFIX) for path in epath.Path(cache.directory).iterdir())


class ShardWriter:
    """
    Attributes:
      shards: Those of all splits, in order.
      receipts: Of the shards that are finished, by path.
    """

    def __init__(
        self, spec: BuildSpec, file_format: str, cache: Cache, splits: Mapping[str, Sequence[Part]]
    ) -> None:
        self._spec, self._format, self._cache, self._splits = spec, file_format, cache, splits
        sizes = {split: sum(part.size for part in parts) for split, parts in splits.items()}
        counts = {split: sum(part.take for part in parts) for split, parts in splits.items()}
        choose = spec.download.get_shard_config().get_number_shards
        cuts = {s: boundaries(n, min(n, choose(sizes[s], n))) for s, n in counts.items()}
        self._folder = epath.Path(cache.directory) / f"{_PREFIX}{self._digest(cuts)}"
        self.shards = [
            Shard(
                split, *cut, sizes[split] / len(own), os.fspath(self._folder / f"{split}-{index}")
            )
            for split, own in cuts.items()
            for index, cut in enumerate(own)
        ]
        found = {
            s.path: shards.finished_shard(s.path) for s in self.shards if self._folder.exists()
        }
        self.receipts = {path: receipt for path, receipt in found.items() if receipt}
        self._total, self._count = sum(sizes.values()), sum(counts.values())
        encoded = [part.encoded for parts in splits.values() for part in parts]
        self._on_disk = max(self._total - sum(own.size - own.stored for own in encoded), 1)
        self._is_packed = any(own.packed for own in encoded)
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
        is_small = self._total < self._count * _WORTH_A_REQUEST_BYTES
        with contextlib.ExitStack() as stack:
            cache, splits = self._cache, self._splits
            if is_small and not cache.is_local:
                cache = Cache(stack.enter_context(tempfile.TemporaryDirectory()))
                splits = {split: list(self._copied(split, cache)) for split in splits}
            self._write(scheduler, old, cache, splits)

    def _write(
        self,
        scheduler: Scheduler,
        old: OldShards,
        cache: Cache,
        splits: Mapping[str, Sequence[Part]],
    ) -> None:
        on_beam = self._spec.on_beam and cache is self._cache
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
                    )
                    items.append((shard.path, Work(shard.path, files=(), args=order)))
                for batch in scheduler.run(spec, items, on_beam=on_beam):
                    for written in batch:
                        if written.bad:
                            raise IngestError(f"Writing {written.id} failed: {written.bad}")
                        self.receipts[written.id] = Receipt(*written.note)
                    count(len(batch))
                free_after(wave)

    def _waves(self, *, on_beam: bool) -> Iterator[list[Shard]]:
        """A remote store has room enough, so Beam writes all its shards in one pipeline."""
        waiting = collections.deque(s for s in self.shards if s.path not in self.receipts)
        left = sum(shard.size for shard in waiting) / max(self._total, 1)
        spare = max(self._cache.size() - round(left * self._on_disk), 0)
        share = space.wave_bytes(self._on_disk, spare, on_beam=on_beam) / self._on_disk
        room = max(share * self._total + 1, _SMALLEST_WAVE_BYTES)
        if on_beam and not self._cache.is_local:
            room = math.inf
        while waiting:
            wave = [waiting.popleft()]
            while waiting and sum(shard.size for shard in wave) + waiting[0].size <= room:
                wave.append(waiting.popleft())
            yield wave

    def _unfinished(self, split: str) -> list[Shard]:
        return [s for s in self.shards if s.split == split and s.path not in self.receipts]

    def _copied(self, split: str, local: Cache) -> Iterator[Part]:
        for part in self._splits[split]:
            is_cached = bool(part.encoded.segment)
            encoded = local.copy(part.encoded, split, self._cache) if is_cached else part.encoded
            yield part._replace(encoded=encoded)
        local.flush()

    def _digest(self, cuts: Mapping[str, Sequence[tuple[int, int]]]) -> str:
        state = xxhash.xxh3_128(repr((self._format, cuts)).encode())
        for parts in self._splits.values():
            for encoded, fields, take in parts:
                files = [signature.digest for signature in encoded.files]
                facts = encoded.id, files, encoded.size, take, len(fields)
                state.update(repr(facts).encode() + fields)
        return state.hexdigest()
