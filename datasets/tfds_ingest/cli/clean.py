"""Removes what updates kept of a dataset: its old shards, and its older versions."""

import argparse

from tfds_ingest.cli import lookup, terminal
from tfds_ingest.core import compat
from tfds_ingest.core.build.bucket_workspace import workspace_of
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.progress import in_bytes
from tfds_ingest.errors import IngestError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lookup.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    directory = lookup.find_directory(args)
    workspace = workspace_of(directory)
    with workspace.held():
        existing = Existing(directory)
        if existing.damage:
            raise IngestError(
                f"The dataset in {directory} is damaged, so nothing was removed. "
                "`tfds-ingest verify` lists the damage, and the command that mends it."
            )
        own = existing.checksums.shards if existing.checksums else existing.shard_names
        old = [directory / name for name in existing.shard_names if name not in own]
        size = sum(path.stat().length for path in old)
        for path in old:
            path.unlink()
        lines = [f"Removed {len(old):,} old shard(s), {in_bytes(size)}, from {directory}"]
        for version in compat.stored_versions(directory.parent):
            if version < directory.name:
                workspace.discard(directory.parent / str(version))
                lines.append(f"Removed version {version}.")
    terminal.show(lines)
    return 0
