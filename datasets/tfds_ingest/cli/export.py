"""Writes a built dataset in the classic hand-written layout of its kind."""

import argparse
import importlib
import inspect
import tempfile
from pathlib import Path

from tfds_ingest.cli import builders, lookup, terminal
from tfds_ingest.errors import IngestError

_OPTIONS = ("max_shard_bytes", "rating_scale")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lookup.add_arguments(parser)
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--max-shard-bytes",
        type=_byte_count,
        metavar="N",
        help="video_folder: start a new file after this many bytes (default: 1e9)",
    )
    parser.add_argument(
        "--rating-scale",
        type=float,
        metavar="X",
        help="rating_sequences: multiply ratings by this, to make them whole numbers",
    )


def run(args: argparse.Namespace) -> int:
    dataset = lookup.open_dataset(args)
    if dataset.name not in builders.BUILDERS:
        raise IngestError(f"{dataset.name} has no classic layout. Read it with tfds.load.")
    package = builders.BUILDERS[dataset.name].__module__.rpartition(".")[0]
    export = importlib.import_module(f"{package}.export").export
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    for name in sorted(options.keys() - inspect.signature(export).parameters.keys()):
        raise IngestError(f"--{name.replace('_', '-')} does not apply to {dataset.name}.")
    out = args.out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise IngestError(f"{out} is not an empty folder. Name a new one: nothing is overwritten.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.incomplete-", dir=out.parent) as scratch:
        staged = Path(scratch) / out.name
        staged.mkdir()
        warnings = export(dataset, staged, **options)
        staged.rename(out)  # Replaces an empty folder, and fails on any other.
    terminal.show([*(f"Warning: {warning}" for warning in warnings), f"Wrote {out}"])
    return 0


def _byte_count(text: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"accepts a number of bytes, but got {text!r}") from None
