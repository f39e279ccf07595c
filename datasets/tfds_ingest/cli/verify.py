"""Reads a whole dataset, and exits with 1 if any file of it is damaged."""

import argparse

from tfds_ingest.cli import build, builders, lookup, terminal
from tfds_ingest.core import compat, whereabouts
from tfds_ingest.core.dataset.checksums import read_json
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.verify import find_damage
from tfds_ingest.core.spec import update_command
from tfds_ingest.errors import some_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lookup.add_arguments(parser)
    parser.add_argument("--workers", type=build.count, metavar="N", help="default: one a core")


def run(args: argparse.Namespace) -> int:
    existing = Existing(lookup.find_directory(args))
    if not (damage := find_damage(existing)):
        how = "Every file has its digest"
        if existing.checksums is None:
            how = "It has no digests, but every record is there and decodes"
        terminal.show([f"{existing.directory} is whole. {how}."])
        return 0
    faults = some_of([f"{name} {fault}" for name, fault in sorted(damage.items())], 200, "\n  ")
    lines = [f"{existing.directory} is damaged:", f"  {faults}"]
    terminal.show(
        [*lines, "To mend it from the source, run:", f"  {_mending(existing, args.dataset)}"]
    )
    return 1


def _mending(existing: Existing, typed: str) -> str:
    config_dir = existing.directory.parent
    name, config, data_dir = config_dir.parent.name, config_dir.name, config_dir.parent.parent
    needs_source = getattr(builders.BUILDERS.get(name), "_NEEDS_SOURCE", True)
    source = whereabouts.recall(config_dir) or ("SOURCE" if needs_source else None)
    cap = {"max_examples_per_split": existing.metadata.get("max_examples_per_split")}
    if name in builders.BUILDERS:
        return update_command(f"{name}/{config}", None, source, data_dir, {}, cap)
    module = read_json(existing.directory / compat.INFO_FILE).get("moduleName", "MODULE")
    if file := builders.split(typed)[0] if builders.is_file(typed) else builders.file_of(module):
        return update_command(f"{file}/{config}", None, source, data_dir, {}, cap)
    return update_command(name, module, source, data_dir, {"name": config}, cap)
