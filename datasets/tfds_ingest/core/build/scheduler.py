"""Gets each work item done: from earlier work if that still holds, else on the workers."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core import progress
from tfds_ingest.core.api.features import with_classes
from tfds_ingest.core.api.plan import Plan, Work, storable_names
from tfds_ingest.core.api.source import Probe, Source
from tfds_ingest.core.build import identity
from tfds_ingest.core.build.space import Estimate
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.results import Encoded, Lazy, Outcomes, Results, each
from tfds_ingest.core.workers.pool import Pool, worker_count
from tfds_ingest.core.workers.runner import Item, WorkerSpec
from tfds_ingest.errors import BadInput
from tfds_ingest.files.tree import Parcel

_NONE = -1  # In place of a result's number.


def worker_spec(
    spec: BuildSpec, source: Source, plan: Plan, file_format: str | None, cache_dir: str = ""
) -> WorkerSpec:
    """What the workers need to encode a plan. Its features have their class names."""
    features = with_classes(
        {**spec.builder.features(), **plan.features}, storable_names(plan.classes)
    )
    return WorkerSpec(
        spec.builder.encode,
        spec.config,
        source.location,
        features,
        cache_dir,
        spec.builder._REUSES_RECORDS,
        spec.compresses(file_format),
    )


class Scheduler:
    """
    Attributes:
      reused: How many work items were not encoded again.
      may_be_freed: Whether to count on work whose cache buckets went into finished shards.
    """

    def __init__(
        self,
        config: Any,
        cache: Cache | None = None,
        stored: Iterable[Encoded] = (),
        beam_config: tfds.download.DownloadConfig | None = None,
    ) -> None:
        self.reused = 0
        self.may_be_freed = False
        self._config = config
        self._cache = cache
        self._beam_config = beam_config
        self._pool = Pool(worker_count())
        self._results = Results(cache.directory if cache and cache.is_local else None)
        self._probed: list[np.ndarray] = []
        self._own_segments: set[str] = set()  # What this build wrote needs no check.
        for encoded in itertools.chain(stored, cache.load() if cache else ()):
            self._results.add(encoded)

    def probe(
        self, source: Source, function: Probe, names: Sequence[str], head_only: bool = False
    ) -> list[Any]:
        spec = WorkerSpec(function, self._config, source.location, digests=not head_only)
        done = self._get(source, spec, [Work(name) for name in names], "Checking")
        self._probed.append(done.numbers[~done.column("is_bad")])
        return [own.note if own.bad is None else BadInput(own.bad) for _, own in done]

    def probed(self) -> Iterator[Encoded]:
        """What each probe of this build found."""
        numbers = np.unique(np.concatenate([np.empty(0, int), *self._probed]))
        return map(self._results.__getitem__, each(numbers))

    def encode(
        self,
        source: Source,
        spec: WorkerSpec,
        work: Sequence[Work],
        on_estimate: Callable[[Estimate], None] | None = None,
        on_encoded: Callable[[Work], None] | None = None,
    ) -> Outcomes:
        """`on_estimate` is called once, when enough is encoded to tell the size of the rest."""
        self.reused = 0
        return self._get(source, spec, work, "Encoding", on_estimate, on_encoded)

    def encode_first(self, source: Source, spec: WorkerSpec, plan: Plan, cap: int) -> Outcomes:
        """Encodes only the first work items, which give each split `cap` examples."""
        work: list[Work] = []
        numbers: list[int] = []
        for split in plan.split_names:
            waiting = [item for item in plan.work if item.split == split]
            tried = count = 0
            while count < cap and tried < len(waiting):
                # As many as the yield so far suggests, but never many more than were tried.
                size = min(math.ceil((cap - count) * tried / max(count, 1)), 64 * tried) or 1
                done = self._get(source, spec, waiting[tried : tried + size], "Encoding")
                for place, (item, encoded) in enumerate(done):
                    if count < cap:
                        work.append(item)
                        numbers.append(done.numbers[place])
                        tried, count = tried + 1, count + encoded.count
        return Outcomes(work, np.array(numbers, int), self._results)

    def in_their_splits(self, source: Source, spec: WorkerSpec, done: Outcomes) -> Outcomes:
        """The same work items, with records that a shard of each one's split can be written from.

        The cache files records by split, so those that were encoded for another are copied. Those
        that lie nowhere, or only in finished shards, are encoded again.
        """
        assert self._cache
        codes = (self._results.code_of(item.split) for item in done.work)
        is_there = done.column("split") == np.fromiter(codes, np.uint16, len(done))
        # From a bucket's old shards, to pick records all over another split would take too long.
        is_old = done.column("is_old") & (is_there | self._cache.is_local)
        is_there = is_there & done.column("is_cached") | is_old
        places = np.flatnonzero(~is_there & (done.column("count") > 0))
        numbers, copies, lost = done.numbers.copy(), [], []
        for place, known in zip(each(places), self._known(done.column("id")[places]), strict=True):
            item = done.work[place]
            found = self._recall(source, item, known)
            if found is None or not (
                found[1].segment or (found[1].positions and self._cache.is_local)
            ):
                lost.append(place)
            elif found[1].positions or found[1].split == item.split:
                numbers[place] = found[0]
            else:
                copy = self._cache.copy(found[1], item.split)
                numbers[place] = self._results.add(copy)
                copies.append(numbers[place])
        self._cache.flush()
        for start in range(0, len(copies), 4096):
            self._cache.save([self._results[number] for number in copies[start : start + 4096]])
        if lost:
            work = [done.work[place] for place in lost]
            again = self._get(source, spec, work, "Encoding", recalls=False)
            numbers[lost] = self.in_their_splits(source, spec, again).numbers
            self.reused = max(self.reused - len(lost), 0)
        return dataclasses.replace(done, numbers=numbers)

    def measure(
        self, source: Source, spec: WorkerSpec, estimate: Estimate, work: Sequence[Work]
    ) -> Outcomes:
        """Encodes the estimate's sample of the work for as long as that may take.

        It keeps no records, and returns the items that were done.
        """
        files = source.tree.parcel()
        # A compressed tar gives its first members sooner than any that are spread over it.
        is_streamed = files and any(files.stream_of(work[at].reads) for at in estimate.sample)
        places = estimate.sample_first if is_streamed else estimate.sample
        items = Lazy(len(places), lambda at: (f"{places[at]:032x}", work[places[at]]))
        spec = dataclasses.replace(spec, cache_dir="")
        numbers: dict[int, int] = {}
        with (
            contextlib.closing(self._pool),  # Workers that still owe an answer cannot be reused.
            contextlib.closing(self._pool.run(spec, items, estimate.give_up_at, files)) as batches,
        ):
            for batch in batches:
                done = [int(encoded.id, 16) for encoded in batch]
                numbers |= dict(zip(done, map(self._results.add, batch), strict=True))
                if estimate.add(done, batch):
                    break
        done = sorted(numbers)
        in_order = np.array([numbers[place] for place in done], np.int64)
        return Outcomes([work[place] for place in done], in_order, self._results)

    def run(
        self,
        spec: WorkerSpec,
        items: Sequence[Item],
        files: Parcel | None = None,
        *,
        on_beam: bool = False,
    ) -> Generator[list[Encoded], None, None]:
        """Yields what came of the items. On Beam, that is saved in the cache too."""
        if not items:
            return
        if on_beam and self._beam_config:
            from tfds_ingest.core.workers import beam

            yield from beam.run(spec, items, self._beam_config, files)
        else:
            yield from self._pool.run(spec, items, files=files)

    def close(self) -> None:
        self._pool.close()
        self._results.close()
        if self._cache:
            self._cache.close()

    def _get(
        self,
        source: Source,
        spec: WorkerSpec,
        work: Sequence[Work],
        title: str,
        on_estimate: Callable[[Estimate], None] | None = None,
        on_encoded: Callable[[Work], None] | None = None,
        *,
        recalls: bool = True,
    ) -> Outcomes:
        on_beam = bool(self._beam_config) and spec.features is not None
        id_of = identity.identifier(spec)
        ids = np.fromiter((bytes.fromhex(id_of(item)) for item in work), "S16", len(work))
        # Items that differ only in their split or their fields are encoded once, as the first.
        distinct, firsts = np.unique(ids, return_index=True)
        numbers = np.full(len(work), _NONE)

        def finish(place: int, number: int, encoded: Encoded) -> None:
            numbers[place], item = number, work[place]
            # A worker that crashed signed nothing.
            signatures = encoded.files or [source.signer.sign(name) for name in item.reads]
            source.record(dict(zip(item.reads, signatures, strict=True)))
            if on_encoded:
                on_encoded(item)

        own = np.sort(firsts)
        for place, known in zip(each(own), self._known(ids[own]) if recalls else (), strict=False):
            if found := self._recall(source, work[place], known):
                finish(place, *found)
                self.reused += bool(spec.features) and found[1].segment not in self._own_segments
        missing = own[numbers[own] == _NONE]
        if files := source.tree.parcel():  # A disk, or a remote store, reads ahead.
            missing = missing[files.order("".join(work[at].reads[:1]) for at in each(missing))]
        estimate = None
        if on_estimate:
            estimate = Estimate(source, work, missing)
            estimate.count_done(self._results, numbers[numbers != _NONE], spec.packs)
            if on_beam and len(missing):  # A pipeline tells nothing until it has ended.
                self.measure(source, spec, estimate, work)
            if on_beam or not len(missing):
                on_estimate(estimate)
                estimate = None
            else:
                missing = estimate.sample_first

        def item_at(at: int) -> Item:
            place = missing[at]
            return ids[place : place + 1].tobytes().hex(), work[place]

        items = Lazy(len(missing), item_at)
        with (
            progress.phase(title, len(own), len(own) - len(missing)) as count,
            contextlib.closing(self.run(spec, items, files, on_beam=on_beam)) as batches,
        ):
            for batch in batches:
                if self._cache and not on_beam:
                    self._cache.save(batch)
                self._own_segments.update(encoded.segment for encoded in batch if encoded.segment)
                done = np.array([bytes.fromhex(encoded.id) for encoded in batch], "S16")
                places = firsts[distinct.searchsorted(done)].tolist()
                for place, encoded in zip(places, batch, strict=True):
                    finish(place, self._results.add(encoded), encoded)
                count(len(batch))
                if on_estimate and estimate and estimate.add(places, batch):
                    on_estimate(estimate)
                    estimate = None
        if len(distinct) < len(ids):
            numbers = numbers[firsts[distinct.searchsorted(ids)]]
        return Outcomes(work, numbers, self._results)

    def _known(self, ids: np.ndarray) -> Iterator[list[int]]:
        """For each id, the numbers of the results that there are for it so far."""
        # A bad input is tried again: what made it bad may have been mended elsewhere.
        good = np.flatnonzero(~self._results.column("is_bad"))
        good = good[np.argsort(self._results.column("id", good), kind="stable")]
        known = self._results.column("id", good)
        starts, stops = known.searchsorted(ids), known.searchsorted(ids, "right")
        return (good[a:b].tolist() for a, b in zip(each(starts), each(stops), strict=True))

    def _recall(self, source: Source, work: Work, known: list[int]) -> tuple[int, Encoded] | None:
        """The first of these results that still holds, with its number."""
        earlier = [(number, self._results[number]) for number in known]
        earlier.sort(key=lambda found: (found[1].split != work.split, not found[1].split))
        for number, encoded in earlier:
            now = source.signer.renew(work.reads, map(source.stat, work.reads), encoded.files)
            may_be_freed = self.may_be_freed and encoded.split == work.split
            if now is not None and (
                not self._cache
                or encoded.segment in self._own_segments
                or self._cache.is_whole(encoded, may_be_freed=may_be_freed)
            ):
                if now != encoded.files:
                    encoded.files = now
                    number = self._results.add(encoded)
                return number, encoded
        return None
