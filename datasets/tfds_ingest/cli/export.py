"""Writes a built dataset in the classic hand-written layout of its kind."""

import argparse
import contextlib
import importlib
import inspect
import tempfile
from collections.abc import Iterator
from pathlib import Path

from etils import epath

from tfds_ingest.cli import builders, lookup, terminal
from tfds_ingest.core.api.source import absolute
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import objects

_OPTIONS = ("max_shard_bytes", "rating_scale")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lookup.add_arguments(parser)
    parser.add_argument(
        "out", metavar="OUT", help="a new or empty folder, on a disk or in a bucket"
    )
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
    out = absolute(args.out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise IngestError(f"{out} is not an empty folder. Name a new one: nothing is overwritten.")
    with _staged(out) as staged:
        warnings = export(dataset, staged, **options)
    terminal.show([*(f"Warning: {warning}" for warning in warnings), f"Wrote {out}"])
    return 0


@contextlib.contextmanager
def _staged(out: epath.Path) -> Iterator[Path]:
    """A local folder, which becomes `out` if the block succeeds."""
    if not folders.is_local(out):
        with tempfile.TemporaryDirectory(prefix="tfds-ingest-") as scratch:
            yield Path(scratch)
            for path in filter(Path.is_file, Path(scratch).rglob("*")):
                with path.open("rb") as file:
                    objects.upload(f"{out}/{path.relative_to(scratch)}", file)
        return
    real = Path(out).resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f".{real.name}.incomplete-", dir=real.parent
    ) as scratch:
        (staged := Path(scratch) / real.name).mkdir()
        yield staged
        staged.rename(real)  # Replaces an empty folder, and fails on any other.


def _byte_count(text: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"accepts a number of bytes, but got {text!r}") from None
