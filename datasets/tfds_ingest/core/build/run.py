"""One build, from the plan to the files of a dataset: plan, encode, settle, account, write."""

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core import compat, progress
from tfds_ingest.core.api import signatures
from tfds_ingest.core.api.features import class_labels
from tfds_ingest.core.api.plan import storable_names
from tfds_ingest.core.api.source import Services
from tfds_ingest.core.build import report, settling, space, writing
from tfds_ingest.core.build.scheduler import Scheduler, worker_spec
from tfds_ingest.core.build.workspace import Workspace
from tfds_ingest.core.dataset import checksums, earlier, staleness
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.manifest import Manifest
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.core.dataset.stored import REPORT_FILE
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.bucket_cache import open_cache
from tfds_ingest.core.store.order import Parts
from tfds_ingest.core.store.results import Encoded, Outcomes, each
from tfds_ingest.core.workers.runner import check_example_size
from tfds_ingest.errors import IngestError

_CACHE_FORMAT = 2  # Raise it when the cache's files change, so that old ones are not read.


class Build:
    """What TFDS's hooks share during one `download_and_prepare`. Close it at the end.

    Attributes:
      features: With the plan's features and class names, once `encode` has run.
      splits: The parts of each split that has any, likewise.
      report: Likewise.
      metadata: For the dataset's info, likewise.
    """

    def __init__(
        self, spec: BuildSpec, root: epath.Path | None, workspace: Workspace, existing: Existing
    ) -> None:
        self._spec, self._root, self._workspace, self._existing = spec, root, workspace, existing
        self._paths = Paths(root)
        self._earlier = earlier.Earlier(existing, self._paths) if existing.names else None
        self.file_format = spec.format_to_build(existing.file_format)
        self._user_code = spec.builder._user_code()
        options = self._paths.hide(spec.config.departures("encode"))
        self._encoder = signatures.digest_of([spec.version, options, self._user_code])
        key = signatures.digest_of([_CACHE_FORMAT, self._encoder, _code_of(spec.builder.encode)])
        self._cache = open_cache(workspace.cache_dir(key, os.fspath(root or "")))
        is_forced = spec.download.download_mode.force_download
        stored = () if is_forced else existing.reusable(self._encoder)
        beam_config = spec.download if spec.on_beam else None
        self._scheduler = Scheduler(spec.config, self._cache, stored, beam_config)
        self._lost_attachments: list[str] = []

    @property
    def reused(self) -> int:
        """How many work items an earlier run or the old dataset supplied."""
        return self._scheduler.reused

    @property
    def size_on_disk(self) -> int:
        return sum(shard.size for shard in self._shards.values())

    def close(self) -> None:
        self._scheduler.close()

    def encode(self, download: Callable[[dict[str, str]], dict[str, epath.Path]]) -> None:
        """Plans, encodes and accounts for every input. Raises if the result is not to be kept."""
        spec, scheduler = self._spec, self._scheduler
        scheduler.may_be_freed = writing.has_finished_shards(self._cache)
        self._make_plan(download)
        source, plan = self._source, self._plan
        workers = worker_spec(spec, source, plan, self.file_format, self._cache.directory)
        self.features: Any = workers.features
        if spec.cap:
            tried = scheduler.encode_first(source, workers, plan, spec.cap)
            self._fields = writing.serialize_fields(self.features, tried.work)
        else:
            self._fields = writing.serialize_fields(self.features, plan.work)
            # After a stop while writing, a second round may have to encode any item again.
            on_encoded = None if scheduler.may_be_freed else plan.on_encoded
            tried = scheduler.encode(source, workers, plan.work, self._announce, on_encoded)
        source.require_unchanged()
        self._require_usable(tried, report.Tally.of(tried))
        self._is_kept = settling.settle(plan, tried, self._earlier, self._first_record)
        self._left_out = tried.where(~self._is_kept)
        self._divide(scheduler.in_their_splits(source, workers, tried.where(self._is_kept)))
        if scheduler.may_be_freed and self._writer.lacks_records(self._existing.shards):
            scheduler.may_be_freed = False
            again = scheduler.encode(source, workers, self._kept.work)
            self._divide(scheduler.in_their_splits(source, workers, again))
        source.close()
        self._workspace.remove_scratch()
        tried.numbers[self._is_kept] = self._kept.numbers
        self._account(tried)

    def write(self, directory: epath.Path) -> list[tfds.core.SplitInfo]:
        """Writes the shards, and our own files beside them."""
        source, plan, hide = self._source, self._plan, self._paths.hide_name
        self._writer.write(self._scheduler, self._existing.shards)
        for name, data in plan.attachments.items():
            (directory / name).write_bytes(data)
        (directory / REPORT_FILE).write_bytes(report.to_bytes(self.report))
        contents, tag = self._contents()
        infos, self._shards = self._writer.hand_over(directory, tag, self._workspace)
        Manifest(
            directory,
            looked_up=list(map(hide, source.looked_up)),
            tables=list(map(hide, source.tables)),
            listings=source.listings,
            options=self.metadata["options"],
            classes=storable_names(plan.classes),
            encoder=self._encoder,
            file_format=self.file_format,
            shards={i.name: dict(zip(i.filenames, i.shard_lengths, strict=True)) for i in infos},
            contents=contents,
            name_tag=tag,
        ).save(((hide(name), seen) for name, seen in source.signatures()), self._reusable())
        earlier.save(directory, self._placed())
        return infos

    def seal(self, directory: epath.Path) -> None:
        """Records the checksums, once TFDS has written its own files too."""
        small = checksums.of_files(p for p in directory.iterdir() if p.name not in self._shards)
        checksums.Checksums(self._shards, small).save(directory)

    def _make_plan(self, download: Callable[[dict[str, str]], dict[str, epath.Path]]) -> None:
        spec, existing = self._spec, self._existing

        def download_quietly(urls: dict[str, str]) -> dict[str, epath.Path]:
            with compat.stock_bars(shown=progress.is_watched()):
                return download(urls)

        services = Services(
            listings=None if spec.download.download_mode.force_download else existing.listings,
            listings_dir=self._workspace.listings_dir,
            prober=self._scheduler.probe,
            downloader=download_quietly,
            scratch=self._workspace.new_scratch(),
            extracted=self._workspace.extracted,
            previous=self._attachment,
            earlier=self._earlier,
        )
        self._source = spec.open_source(self._root, services)
        self._plan = self._source.planned_by(spec.builder.plan)
        self._require_same_attachments()
        if self._earlier and not spec.allow_shrink:
            settling.refuse_wrong_source(self._source, self._plan, existing)

    def _attachment(self, name: str) -> bytes | None:
        if name in self._existing.damage:
            self._lost_attachments.append(name)
        return self._existing.attachment(name)

    def _require_same_attachments(self) -> None:
        """A damaged one that the plan asked for, such as the items' numbers, was made afresh."""
        recorded = self._existing.checksums.files if self._existing.checksums else {}
        for name in self._plan.attachments.keys() & self._lost_attachments:
            digest = xxhash.xxh3_128_hexdigest(self._plan.attachments[name])
            if name not in recorded or digest != recorded[name].digest:
                raise IngestError(
                    f"{self._existing.directory / name} is damaged, and the source does not give "
                    "it back as it was, so an update could change numbers that a model relies on. "
                    "Restore it from a copy. To start afresh, build under another `name`."
                )

    def _announce(self, expected: space.Estimate) -> None:
        """Says the size, and raises if it will not fit."""
        size = expected.size
        if size is not None:
            size += sum(map(len, self._fields))
        progress.say(space.describe(size))
        if size and not self._spec.ignore_space:
            space.require_space(self._spec, size, expected.records, expected.cached)

    def _require_usable(self, tried: Outcomes, tally: report.Tally) -> None:
        """Raises if too many inputs are bad, and leaves their report in the workspace."""
        plan, config = self._plan, self._spec.config
        for place, reason in () if plan.items_are_inputs else tally.bad.items():
            name = tried.work[place].name
            raise IngestError(f"Encoding {name} failed: {reason}. Run the build again.")
        if len(tried):  # For reused work: the limit may be lower than it was.
            sizes = tried.column("largest")
            check_example_size(tried.work[int(sizes.argmax())], int(sizes.max()), config)
        if refusal := report.refusal(plan, tally, config.max_bad_fraction):
            path = self._workspace.directory / REPORT_FILE
            path.write_bytes(report.to_bytes(report.make(config, self._source, plan, tally)))
            raise IngestError(f"{refusal}\nFinished work is kept. The full report is {path}")

    def _first_record(self, encoded: Encoded) -> bytes:
        if encoded.positions:
            return self._existing.first_record(encoded)
        with contextlib.suppress(FileNotFoundError):  # An earlier run has put it in a shard.
            return next((record for _, record in self._cache.records(encoded)), b"")
        return b""

    def _divide(self, kept: Outcomes) -> None:
        """Gives each split its parts, as far as any cap leaves room."""
        names = self._plan.split_names
        codes = np.fromiter((names.index(item.split) for item in kept.work), np.uint16, len(kept))
        self._kept, self._taken = kept, kept.column("count").astype(np.int64)
        among_tried = np.flatnonzero(self._is_kept)
        self.splits: dict[str, Parts] = {}
        for code, split in enumerate(names):
            is_own = codes == code
            ends = np.cumsum(self._taken[is_own]).clip(max=self._spec.cap or 1 << 62)
            self._taken[is_own] = np.diff(ends, prepend=0)
            if (is_own := is_own & (self._taken > 0)).any():
                fields = [self._fields[place] for place in each(among_tried[is_own])]
                self.splits[split] = Parts(kept.where(is_own), fields, self._taken[is_own])
        self._writer = writing.ShardWriter(
            self._spec, self.file_format, self.features, self._cache, self.splits
        )

    def _account(self, tried: Outcomes) -> None:
        spec, plan, config, kept = self._spec, self._plan, self._spec.config, self._kept
        examples = np.zeros(len(tried), int)
        examples[self._is_kept] = self._taken
        tally = report.Tally.of(tried)._replace(examples=examples, is_kept=self._is_kept)
        self._require_usable(tried, tally)
        used = kept.where(self._taken > 0)
        if self._earlier and not spec.allow_shrink:
            lost = 0
            if plan.items_are_inputs:
                names = (item.name for item in used.work)
                lost = self._earlier.examples_lost(names, used.column("contents"))
            settling.refuse_loss(self._existing, int(examples.sum()), lost)
        settling.summarize(plan, used)
        if spec.cap:
            plan.remarks.append(f"This is a trial: each split is capped at {spec.cap:,} examples.")
        for split in sorted(self._existing.examples.keys() - self.splits.keys()):
            plan.remarks.append(f"The earlier dataset had a split `{split}`, which is gone now.")
        self.report = self._paths.hide(report.make(config, self._source, plan, tally))
        if self._earlier and not spec.allow_shrink and self._has_labelled_work():
            manifest, tables = self._existing.manifest, self._source.tables
            gone = set(manifest.tables if manifest else ()) - {*map(self._paths.hide_name, tables)}
            settling.refuse_new_labels(self._earlier, self.report["classes"], bool(gone))
        settings = [self._paths.hide(config.departures("encode", "plan")), spec.cap]
        files = ((self._paths.hide_name(name), seen) for name, seen in self._source.signatures())
        self.metadata = {
            **plan.metadata,
            "options": self.report["options"],
            "fingerprint": signatures.digest_of_source(settings, files),
            "max_examples_per_split": spec.cap,
            "user_code": self._user_code,
            "default_source": spec.download.manual_dir is None and self._root is not None,
            "has_checksums": True,
        }

    def _has_labelled_work(self) -> bool:
        """Whether the report counts the work's own labels, read by the same options as before."""
        plan, config = self._plan, self._spec.config
        # A builder of one's own may give its labels in `encode`, where nothing counts them.
        has_labels = plan.items_are_inputs and any(item.label is not None for item in plan.work)
        if not (has_labels or plan.settle) or plan.class_counts:
            return False
        stored = self._existing.options_for(config, self._paths)
        return not staleness.option_changes(config, stored, self._paths, "plan")

    def _contents(self) -> tuple[str, str]:
        """A digest of all that a reader sees, and what the shards' names are to end in.

        A reader opens shards by name at each epoch. If an update kept the names, it would read
        new records against the class names that it loaded at its start.
        """
        plan = self._plan
        shards = [self._writer.receipts[shard.path].digest for shard in self._writer.shards]
        names = [label.names for label in class_labels(self.features)]
        attached = {k: signatures.digest_of(v.hex()) for k, v in plan.attachments.items()}
        seen = [shards, names, attached, self.features.to_json(), plan.metadata]
        contents = signatures.digest_of(seen)
        old = self._existing.manifest
        if old and old.contents == contents:
            return contents, old.name_tag
        return contents, f".{contents[:8]}" if self._existing.names else ""

    def _reusable(self) -> Iterator[Encoded]:
        """The work as an update will find it: in this dataset's shards, or left out of them."""
        if not self._spec.builder._REUSES_RECORDS or self._spec.cap:
            return
        yield from self._scheduler.probed()
        for split, parts in self.splits.items():
            for (_, encoded), fields in zip(parts.outcomes, parts.fields, strict=True):
                encoded.split, encoded.fields_size = split, len(fields)
                yield encoded
        for _, encoded in self._left_out:
            encoded.split, encoded.keys = "", ()
            yield encoded

    def _placed(self) -> Iterator[earlier.Placed]:
        if not (self._plan.items_are_inputs or self._plan.settle):
            return
        used, taken = self._kept.where(self._taken > 0), self._taken[self._taken > 0]
        rows = zip(used.work, each(used.column("contents")), each(taken), strict=True)
        for item, contents, examples in rows:
            name = earlier.stored_name(item.name, self._paths)
            yield earlier.Placed(name, contents, item.split, examples)
        if self._earlier:
            yield from self._earlier.absent_from(item.name for item in used.work)


def _code_of(function: Any) -> str:
    """The text of a function's module, so that editing a builder discards its half-done work."""
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(function) or function)
    return ""
