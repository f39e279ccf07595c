"""Prints the report of a built dataset, or writes it as one page with charts and pictures."""

import argparse
import os
from pathlib import Path

from tfds_ingest.cli import lookup, page, sample, terminal
from tfds_ingest.core.api.source import absolute
from tfds_ingest.core.build import report
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    lookup.add_arguments(parser)
    parser.add_argument("--html", metavar="FILE", help="write a self-contained page")


def run(args: argparse.Namespace) -> int:
    dataset = lookup.open_dataset(args)
    if args.html:
        _replace(args.html, page.render(dataset, sample.take(dataset)))
        terminal.show([f"Wrote {args.html}"])
        return 0
    info = dataset.info
    terminal.show(
        [
            f"{info.full_name} ({info.dataset_size}, {info.file_format.value})",
            *report.summary(dataset.report, limit=50),
            *report.left_out(dataset.report),
            *terminal.section("Stats", dataset.report["stats"]),
            *terminal.section("Options", dataset.report["options"]),
            f"Report: {dataset.directory / 'report.json'}",
        ]
    )
    return 0


def _replace(target: str, text: str) -> None:
    """Writes beside the file and renames, so that a failure leaves an earlier page whole."""
    data = text.encode("utf-8", "backslashreplace")
    if not folders.is_local(target):
        absolute(target).write_bytes(data)
        return
    path = Path(target).expanduser()
    if path.exists() and not path.is_file():  # Such as /dev/stdout.
        path.write_bytes(data)
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise IngestError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)
