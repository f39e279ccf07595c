"""One build, from the plan to the files of a dataset: plan, encode, account, write."""

import contextlib
import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core import compat, progress
from tfds_ingest.core.api import signatures
from tfds_ingest.core.api.features import class_labels
from tfds_ingest.core.build import report, space, writing
from tfds_ingest.core.build.scheduler import Outcome, Scheduler, worker_spec
from tfds_ingest.core.build.workspace import Workspace, link_or_move
from tfds_ingest.core.dataset import checksums
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.manifest import Manifest
from tfds_ingest.core.dataset.stored import REPORT_FILE
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.order import Part
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers.runner import check_example_size
from tfds_ingest.errors import IngestError

_SHARD_NAME = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"  # TFDS's own.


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
        self.file_format = spec.format_to_build(existing.file_format)
        self._user_code = spec.builder._user_code()
        settings = [spec.version, spec.config.departures("encode"), self._user_code]
        self._encoder = signatures.digest_of(settings)
        key = signatures.digest_of([self._encoder, _code_of(spec.builder.encode)])
        self._cache = Cache(workspace.cache_dir(key, os.fspath(root or "")))
        is_forced = spec.download.download_mode.force_download
        stored = [] if is_forced else existing.reusable(self._encoder)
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
        """Plans, encodes and accounts for every input. Raises if too many are bad."""
        spec, scheduler = self._spec, self._scheduler

        def download_quietly(urls: dict[str, str]) -> dict[str, epath.Path]:
            with compat.stock_bars(shown=progress.is_watched()):
                return download(urls)

        scheduler.may_be_freed = writing.has_finished_shards(self._cache)
        self._source = source = spec.open_source(
            self._root,
            None if spec.download.download_mode.force_download else self._existing.listings,
            listings_dir=self._workspace.listings_dir,
            prober=scheduler.probe,
            downloader=download_quietly,
            scratch=self._workspace.new_scratch(),
            previous=self._attachment,
        )
        if self._existing.manifest:
            self._existing.manifest.refuse_subfolder(source)
        self._plan = plan = source.planned_by(spec.builder.plan)
        plan.warnings += self._lost_attachments
        for notice in plan.notices:
            progress.say(notice)
        workers = worker_spec(spec, source, plan, self.file_format, self._cache.directory)
        self.features: Any = workers.features
        self._fields = writing.serialize_fields(self.features, plan.work)
        outcomes = scheduler.encode(source, workers, plan, spec.cap, self._announce)
        self._divide(outcomes)
        if scheduler.may_be_freed and self._writer.lacks_records(self._existing.shards):
            scheduler.may_be_freed = False
            self._divide(outcomes := scheduler.encode(source, workers, plan, spec.cap))
        source.close()
        self._workspace.remove_scratch()
        self._account(outcomes)

    def write(
        self, splits: Mapping[str, Sequence[Part]], directory: epath.Path
    ) -> list[tfds.core.SplitInfo]:
        """Writes the shards, and our own files beside them."""
        writer, existing = self._writer, self._existing
        writer.write(self._scheduler, existing.shards)
        for name, data in self._plan.attachments.items():
            (directory / name).write_bytes(data)
        (directory / REPORT_FILE).write_bytes(report.to_bytes(self.report))
        contents, tag = self._contents()
        self._shards: dict[str, signatures.Checksum] = {}
        infos, lengths = [], {}
        for split in splits:
            own = [shard for shard in writer.shards if shard.split == split]
            receipts = [writer.receipts[shard.path] for shard in own]
            template = tfds.core.ShardedFileTemplate(
                data_dir=directory,
                template=_SHARD_NAME + tag,
                dataset_name=self._spec.builder.name,
                split=split,
                filetype_suffix=self.file_format,
            )
            info = tfds.core.SplitInfo(
                name=split,
                shard_lengths=[shard.stop - shard.start for shard in own],
                num_bytes=sum(receipt.record_bytes for receipt in receipts),
                filename_template=template,
            )
            for shard, receipt, path in zip(own, receipts, info.filepaths, strict=True):
                link_or_move(epath.Path(shard.path), path)
                self._shards[path.name] = signatures.Checksum(receipt.size, receipt.digest)
            lengths[split] = dict(zip(info.filenames, info.shard_lengths, strict=True))
            infos.append(info)
        Manifest(
            files=self._source.signatures(),
            looked_up=self._source.looked_up,
            listings=self._source.listings,
            options=self.report["options"],
            encoder=self._encoder,
            encoded=self._reusable(splits),
            file_format=self.file_format,
            shards=lengths,
            contents=contents,
            name_tag=tag,
        ).save(directory)
        return infos

    def seal(self, directory: epath.Path) -> None:
        """Records the checksums, once TFDS has written its own files too."""
        small = checksums.of_files(p for p in directory.iterdir() if p.name not in self._shards)
        checksums.Checksums(os.fspath(self._root or ""), self._shards, small).save(directory)

    def _announce(self, expected: space.Estimate) -> None:
        """Says the size, and raises if it will not fit."""
        size = expected.size
        if size is not None:
            size += sum(map(len, self._fields.values()))
        progress.say(space.describe(size))
        if size and not self._spec.ignore_space:
            space.require_space(self._spec, size, expected.records, expected.cached)

    def _attachment(self, name: str) -> bytes | None:
        if name in self._existing.damage:
            self._lost_attachments.append(f"The old {name} was damaged, so it was made afresh.")
        return self._existing.attachment(name)

    def _divide(self, outcomes: list[Outcome]) -> None:
        room = dict.fromkeys(self._plan.split_names, self._spec.cap or 1 << 62)
        splits: dict[str, list[Part]] = {split: [] for split in room}
        for work, encoded in outcomes:
            # For reused work: the limit may be lower than it was.
            check_example_size(work, encoded.largest, self._spec.config)
            if take := min(encoded.count, room[work.split]):
                splits[work.split].append(Part(encoded, self._fields.get(id(work), b""), take))
                room[work.split] -= take
        self.splits = {split: parts for split, parts in splits.items() if parts}
        self._writer = writing.ShardWriter(self._spec, self.file_format, self._cache, self.splits)

    def _account(self, outcomes: list[Outcome]) -> None:
        spec, plan, config = self._spec, self._plan, self._spec.config
        for work, encoded in () if plan.items_are_inputs else outcomes:
            if encoded.bad:
                raise IngestError(
                    f"Encoding {work.name} failed: {encoded.bad}. Run the build again."
                )
        if plan.summarize:
            plan.summarize(plan, [(work, done.note) for work, done in outcomes if done.count])
        if spec.cap:
            plan.warnings.append(f"Each split is capped at {spec.cap:,} by max_examples_per_split.")
        counts = {
            split: sum(part.take for part in self.splits.get(split, ()))
            for split in plan.split_names
        }
        self.report = report.make(config.as_json(), self._source, plan, outcomes, counts)
        if refusal := report.refusal(self.report):
            path = self._workspace.directory / REPORT_FILE
            path.write_bytes(report.to_bytes(self.report))
            raise IngestError(f"{refusal}\nFinished work is kept. The full report is {path}")
        settings = [config.departures("encode", "plan"), spec.cap]
        self.metadata = {
            "options": config.as_json(),
            "fingerprint": signatures.fingerprint(settings, self._source.signatures()),
            "max_examples_per_split": spec.cap,
            "user_code": self._user_code,
            "default_source": spec.download.manual_dir is None and self._root is not None,
            "has_checksums": True,
        }

    def _contents(self) -> tuple[str, str]:
        """A digest of all that a reader sees, and what the shards' names are to end in.

        A reader opens shards by name at each epoch. If an update kept the names, it would read
        new records against the class names that it loaded at its start.
        """
        shards = [self._writer.receipts[shard.path].digest for shard in self._writer.shards]
        names = [label.names for label in class_labels(self.features)]
        attached = {k: signatures.digest_of(v.hex()) for k, v in self._plan.attachments.items()}
        contents = signatures.digest_of([shards, names, attached, self.features.to_json()])
        old = self._existing.manifest
        if old and old.contents == contents:
            return contents, old.name_tag
        return contents, f".{contents[:8]}" if self._existing.names else ""

    def _reusable(self, splits: Mapping[str, Sequence[Part]]) -> list[Encoded]:
        """The work as an update will find it: in this dataset's shards."""
        if not self._spec.builder._REUSES_RECORDS or self._spec.cap:
            return []
        elsewhere: dict[str, Any] = {"segment": "", "rows": b"", "positions": ()}
        return [*self._scheduler.probed.values()] + [
            dataclasses.replace(
                part.encoded, split=split, fields_size=len(part.fields), **elsewhere
            )
            for split, parts in splits.items()
            for part in parts
        ]


def _code_of(function: Any) -> str:
    """The text of a function's module, so that editing a builder discards its half-done work."""
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(function) or function)
    return ""
