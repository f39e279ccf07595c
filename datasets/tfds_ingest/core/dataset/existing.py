"""The dataset that is already in a directory, any file of which may be damaged."""

import functools
import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from etils import epath

from tfds_ingest.core import compat, progress
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.dataset import checksums, manifest
from tfds_ingest.core.dataset.checksums import Checksums, Damage, read_json
from tfds_ingest.core.dataset.manifest import Manifest
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.core.dataset.stored import REPORT_FILE, StoredDataset
from tfds_ingest.core.store.cache import key_bytes, key_hasher
from tfds_ingest.core.store.results import Encoded, each
from tfds_ingest.core.store.shard_files import SplitRecords
from tfds_ingest.core.store.shards import OldShards
from tfds_ingest.core.workers.pool import worker_count
from tfds_ingest.errors import IngestError, raise_any_fault
from tfds_ingest.files.buckets import commit

_METADATA_FILE = "metadata.json"
_SHARD = re.compile(r".+\.(tfrecord|array_record|parquet)-[0-9]+-of-[0-9]+(\.[0-9a-f]+)?")
_TFRECORD_FRAMING = 16


class Existing:
    """Each attribute is read when it is first used. An absent directory holds nothing."""

    def __init__(self, directory: epath.Path) -> None:
        self.directory = directory

    @functools.cached_property
    def names(self) -> list[str]:
        places = [place for place in {self.directory, self.folder} if place.is_dir()]
        return sorted({path.name for place in places for path in place.iterdir()} - {commit.NEXT})

    @functools.cached_property
    def folder(self) -> epath.Path:
        """Where its small files are: in a bucket, not with the shards if a commit is unfinished."""
        return commit.read_committed(self.directory, lambda folder: folder)

    @property
    def shard_names(self) -> list[str]:
        """The dataset's shards, and any that an update kept for a running job."""
        return list(filter(_SHARD.fullmatch, self.names))

    @functools.cached_property
    def checksums(self) -> Checksums | None:
        return Checksums.load(self.folder)

    @functools.cached_property
    def damage(self) -> Damage:
        """What shows quickly: in the contents of the small files, and the sizes of the shards."""
        if self.checksums:
            sizes = {name: checksum.size for name, checksum in self.checksums.shards.items()}
            small = checksums.wrong_contents(self.folder, self.checksums.files)
            return small | checksums.wrong_sizes(self.directory, sizes)
        if not self.names:
            return {}
        damage = dict(self._damage_without_checksums())
        if checksums.FILE in self.names:
            damage[checksums.FILE] = "has other contents than were written"
        elif read_json(self.directory / _METADATA_FILE).get("has_checksums"):
            damage[checksums.FILE] = "is lost"
        return damage

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        return self._json(_METADATA_FILE)

    @functools.cached_property
    def manifest(self) -> Manifest | None:
        is_damaged = self.damage.keys() & {manifest.FILE, manifest.FILES_TABLE}
        return None if is_damaged else Manifest.load(self.folder)

    @functools.cached_property
    def options(self) -> dict[str, Any] | None:
        """Those that it was built with, from the first file that still has them."""
        files = (self._json(name) for name in (_METADATA_FILE, REPORT_FILE, manifest.FILE))
        return next((dict(values["options"]) for values in files if "options" in values), None)

    def options_for(self, config: IngestConfig, paths: Paths) -> dict[str, Any]:
        """`options` as today's config takes them, with the paths that can be found again."""
        return dict(paths.reveal(config.from_stored(self.options or {}, self.directory.name)))

    @property
    def listings(self) -> Any:
        return self.manifest and self.manifest.listings

    @property
    def examples(self) -> dict[str, int]:
        """How many each split has, unless that is lost."""
        by_shards = {split: sum(lengths) for split, (_, lengths) in self.shards.splits.items()}
        return dict(self._json(REPORT_FILE).get("splits") or by_shards)

    @property
    def file_format(self) -> str | None:
        names = self.checksums.shards if self.checksums else self.shard_names
        by_name = next((match[1] for match in map(_SHARD.fullmatch, names) if match), None)
        return self._json(compat.INFO_FILE).get("fileFormat", by_name)

    @property
    def file_formats(self) -> list[str]:
        """Also those that `tfds convert_format` added."""
        info = self._json(compat.INFO_FILE)
        return [self.file_format or "", *info.get("alternativeFileFormats", ())]

    def attachment(self, name: str) -> bytes | None:
        is_whole = name in self.names and name not in self.damage
        return (self.folder / name).read_bytes() if is_whole else None

    @property
    def shards(self) -> OldShards:
        if self.manifest is None:
            return OldShards("", {})
        splits = {
            split: ([os.fspath(self.directory / name) for name in own], list(own.values()))
            for split, own in self.manifest.shards.items()
        }
        return OldShards(self.manifest.file_format, splits)

    def first_record(self, encoded: Encoded) -> bytes:
        """Of a work item that `reusable` gave with its records."""
        old = self.shards
        return SplitRecords(*old.splits[encoded.split], old.file_format)[encoded.positions[0]]

    def reusable(self, encoder: str) -> Iterator[Encoded]:
        """The work items of this encoder. Those in a damaged shard come without their records."""
        old, recorded = self.manifest, self.checksums
        if not (old and recorded and old.encoder == encoder) or manifest.WORK_TABLE in self.damage:
            return
        hashes = {split: bytearray() for split in old.shards}
        for split, keys in old.record_keys():
            for key in keys:
                hashes[split] += key_hasher(split)(key_bytes(key))
        if not any(hashes.values()):
            return
        total = sum(checksum.size for checksum in recorded.shards.values())
        with progress.phase("Checking the old shards", total, unit="B") as count:
            damage = checksums.wrong_contents(
                self.directory, recorded.shards, worker_count(), count
            )
        positions, is_whole = {}, {}
        for split, lengths in old.shards.items():
            positions[split] = each(np.frombuffer(hashes.pop(split), "S16").argsort().argsort())
            is_whole[split] = np.repeat([n not in damage for n in lengths], list(lengths.values()))
        for encoded in old.work():
            if encoded.keys:
                encoded.positions = list(itertools.islice(positions[encoded.split], encoded.count))
                if damage and not is_whole[encoded.split][encoded.positions].all():
                    encoded.split, encoded.positions = "", ()
            yield encoded

    def _json(self, name: str) -> dict[str, Any]:
        return {} if name in self.damage else read_json(self.folder / name)

    def _damage_without_checksums(self) -> Iterator[tuple[str, str]]:
        """A dataset of the first release has none, so its files are checked against each other."""
        needed = {compat.INFO_FILE, "features.json", _METADATA_FILE, REPORT_FILE, manifest.FILE}
        found = False
        for name in sorted(needed.union(n for n in self.names if n.endswith(".json"))):
            if fault := _json_fault(self.directory / name):
                found |= name in (compat.INFO_FILE, "features.json", _METADATA_FILE)
                yield name, fault
        if found:
            return
        try:
            info = StoredDataset(self.directory).info
        except IngestError as error:
            raise_any_fault(error)
            labels = [name for name in self.names if name.endswith(".labels.txt")]
            yield " or ".join(labels or ["features.json"]), "does not fit the dataset's features"
            return
        for split in info.splits.values():
            sizes = {p.name: p.stat().length if p.exists() else None for p in split.filepaths}
            for name, size in sizes.items():
                if not size:
                    yield name, "is lost" if size is None else "is empty"
            expected = split.num_bytes + _TFRECORD_FRAMING * split.num_examples
            is_framed = info.file_format.value == "tfrecord" and all(sizes.values())
            if is_framed and (total := sum(filter(None, sizes.values()))) != expected:
                name = next(iter(sizes)) if len(sizes) == 1 else f"the split `{split.name}`"
                yield name, f"has {total:,} bytes, and had {expected:,}"


def _json_fault(path: epath.Path) -> str | None:
    try:
        json.loads(path.read_bytes())
    except (OSError, json.JSONDecodeError, UnicodeError):
        return "is not valid JSON" if path.exists() else "is lost"
    return None
