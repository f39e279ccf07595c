"""Gets each work item done: from earlier work if that still holds, else on the workers."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

import tensorflow_datasets as tfds

from tfds_ingest.core import progress
from tfds_ingest.core.api.features import name_classes
from tfds_ingest.core.api.plan import Plan, Work, storable_names
from tfds_ingest.core.api.source import Probe, Source
from tfds_ingest.core.build import identity
from tfds_ingest.core.build.space import Estimate
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers.pool import Pool, worker_count
from tfds_ingest.core.workers.runner import Item, WorkerSpec
from tfds_ingest.errors import BadInput
from tfds_ingest.files.tree import Parcel

Outcome = tuple[Work, Encoded]


def worker_spec(
    spec: BuildSpec, source: Source, plan: Plan, file_format: str | None, cache_dir: str = ""
) -> WorkerSpec:
    """What the workers need to encode a plan. Its features have their class names."""
    features = tfds.features.FeaturesDict({**spec.builder.features(), **plan.features})
    name_classes(features, storable_names(plan.classes))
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
      probed: What each probe of this build found.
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
        self.probed: dict[str, Encoded] = {}
        self.may_be_freed = False
        self._config = config
        self._cache = cache
        self._beam_config = beam_config
        self._pool = Pool(worker_count())
        self._earlier: dict[str, list[Encoded]] = {}
        self._own_segments: set[str] = set()  # What this build wrote needs no check.
        self._remember([*stored, *(cache.load() if cache else ())])

    def probe(self, source: Source, function: Probe, names: Sequence[str]) -> list[Any]:
        spec = WorkerSpec(function, self._config, source.location)
        done = self._get(source, spec, [Work(name) for name in names], "Checking")
        self.probed |= {encoded.id: encoded for encoded in done if encoded.bad is None}
        return [encoded.note if encoded.bad is None else BadInput(encoded.bad) for encoded in done]

    def encode(
        self,
        source: Source,
        spec: WorkerSpec,
        plan: Plan,
        cap: int | None = None,
        on_estimate: Callable[[Estimate], None] | None = None,
    ) -> list[Outcome]:
        """Each work item with what came of it. With a cap, only the first that fill each split.

        `on_estimate` is called once, as soon as enough is encoded to tell the size of the rest.
        """
        self.reused = 0
        if cap is None:
            # After a stop while writing, a second round may have to encode any item again.
            on_encoded = None if self.may_be_freed else plan.on_encoded
            done = self._get(source, spec, plan.work, "Encoding", on_estimate, on_encoded)
            return list(zip(plan.work, done, strict=True))
        outcomes: list[Outcome] = []
        for split in plan.split_names:
            waiting = [work for work in plan.work if work.split == split]
            tried = count = 0
            while count < cap and tried < len(waiting):
                # As many as the yield so far suggests, but never many more than were tried.
                size = min(math.ceil((cap - count) * tried / max(count, 1)), 64 * tried) or 1
                wave = waiting[tried : tried + size]
                done = self._get(source, spec, wave, "Encoding")
                for work, encoded in zip(wave, done, strict=True):
                    if count < cap:
                        outcomes.append((work, encoded))
                        tried, count = tried + 1, count + encoded.count
        return outcomes

    def measure(
        self, source: Source, spec: WorkerSpec, work: Sequence[Work], done: Iterable[Encoded] = ()
    ) -> Estimate:
        """Encodes a sample of the work for as long as an estimate may take, and keeps nothing."""
        numbered = [(str(number), item) for number, item in enumerate(work)]
        estimate = Estimate(source, numbered, spec.packs, done)
        files = source.tree.parcel()
        # A compressed tar gives its first members sooner than any that are spread over it.
        is_streamed = files and any(files.streams(item.reads) for _, item in estimate.sample)
        items = estimate.sample_first if is_streamed else estimate.sample
        spec = dataclasses.replace(spec, cache_dir="")
        with (
            contextlib.closing(self._pool),  # Workers that still owe an answer cannot be reused.
            contextlib.closing(self._pool.run(spec, items, estimate.give_up_at, files)) as batches,
        ):
            for batch in batches:
                if estimate.add(batch):
                    break
        return estimate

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

            yield beam.run(spec, items, self._beam_config, files)
        else:
            yield from self._pool.run(spec, items, files=files)

    def close(self) -> None:
        self._pool.close()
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
    ) -> list[Encoded]:
        is_probe = spec.features is None
        on_beam = bool(self._beam_config) and not is_probe
        ids = list(map(identity.identifier(spec), work))
        # Items that differ only in their split or their fields are encoded once.
        items = dict(zip(ids, work, strict=True))
        recalled = ((id, self._recall(source, id, item)) for id, item in items.items())
        done = {id: encoded for id, encoded in recalled if encoded}
        missing = [(id, item) for id, item in items.items() if id not in done]
        if files := source.tree.parcel():  # A disk, or a remote store, reads ahead.
            missing.sort(key=lambda item: files.place(item[1].reads))
        if not is_probe:
            self.reused += sum(own.segment not in self._own_segments for own in done.values())
        estimate = None
        if on_estimate and on_beam and missing:  # A pipeline tells nothing until it has ended.
            on_estimate(self.measure(source, spec, [item for _, item in missing], done.values()))
        elif on_estimate:
            estimate = Estimate(source, missing, spec.packs, done.values())
            missing = estimate.sample_first
            if not missing:
                on_estimate(estimate)
        on_encoded = on_encoded or (lambda work: None)
        for id in done:
            on_encoded(items[id])
        with (
            progress.phase(title, len(items), len(done)) as count,
            contextlib.closing(self.run(spec, missing, files, on_beam=on_beam)) as batches,
        ):
            for batch in batches:
                if self._cache and not on_beam:
                    self._cache.save(batch)
                self._remember(batch)
                self._own_segments.update(encoded.segment for encoded in batch if encoded.segment)
                for encoded in batch:
                    done[encoded.id] = encoded
                    on_encoded(items[encoded.id])
                count(len(batch))
                if on_estimate and estimate and estimate.add(batch):
                    on_estimate(estimate)
                    estimate = None
        for id, item in items.items():
            # A worker that crashed signed nothing.
            signatures = done[id].files or [source.signer.sign(name) for name in item.reads]
            source.record(dict(zip(item.reads, signatures, strict=True)))
        return [self._in_split(source, spec, done[id], w) for id, w in zip(ids, work, strict=True)]

    def _remember(self, batch: Iterable[Encoded]) -> None:
        # A bad input is tried again: what made it bad may have been mended elsewhere.
        for encoded in batch:
            if encoded.bad is None:
                self._earlier.setdefault(encoded.id, []).append(encoded)

    def _recall(self, source: Source, id: str, work: Work) -> Encoded | None:
        earlier = self._earlier.get(id, ())
        for encoded in sorted(earlier, key=lambda encoded: encoded.split != work.split):
            stats = [source.stat(name) for name in work.reads]
            may_be_freed = self.may_be_freed and encoded.split == work.split
            if all(map(source.signer.matches, work.reads, stats, encoded.files)) and (
                not self._cache
                or encoded.segment in self._own_segments
                or self._cache.is_whole(encoded, may_be_freed=may_be_freed)
            ):
                encoded.files = [
                    seen._replace(mtime_ns=now.mtime_ns)
                    for seen, now in zip(encoded.files, stats, strict=True)
                ]
                return encoded
        return None

    def _in_split(self, source: Source, spec: WorkerSpec, encoded: Encoded, work: Work) -> Encoded:
        """The cache files records by split, so those of an item in another split are copied."""
        if not (self._cache and encoded.segment) or encoded.split == work.split:
            return encoded
        found = self._recall(source, encoded.id, work)
        if found is None:  # Its records are in finished shards only.
            self._earlier.pop(encoded.id)
            return self._get(source, spec, [work], "Encoding")[0]
        if found.segment and found.split != work.split:
            found = self._cache.copy(found, work.split, self._cache)
            self._cache.flush()
            self._cache.save([found])
        return found
