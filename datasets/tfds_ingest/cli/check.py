"""Shows what a build would do, and writes nothing."""

import argparse

import tensorflow_datasets as tfds

from tfds_ingest.cli import build, flags, naming, terminal
from tfds_ingest.core.api.plan import storable_names
from tfds_ingest.core.build import report, space
from tfds_ingest.core.build.survey import survey
from tfds_ingest.errors import IngestError, some_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_builder_argument(parser)
    parser.add_argument("source", metavar="SOURCE", help="a folder, an archive or a file")
    build.add_output_arguments(parser)
    parser.add_argument("--workers", type=build.count, metavar="N", help="default: one a core")
    parser.add_argument("--ignore-space", action="store_true", help="do not fail for lack of space")


def run(args: argparse.Namespace) -> int:
    """Fails if the build would, for a reason that shows before all is encoded."""
    builder = naming.choose_to_check(args)
    download = tfds.download.DownloadConfig(manual_dir=args.source)
    spec = builder.build_spec(download, file_format=args.file_format)
    found = survey(spec, measure=True)
    lines = [*report.summary(found.report, limit=20), *report.left_out(found.report)]
    if not found.is_exact:
        lines[0] += " (inputs, each of which may give several examples)"
    if found.plan.classes and not found.report["classes"]:
        names = storable_names(found.plan.classes)
        lines.insert(1, f"Classes ({len(names):,}): {some_of(names, 20)}")
    if found.plan.work:
        lines.append(space.describe(found.size))
    terminal.show([*terminal.section("Found", found.report["stats"]), *found.plan.preview, *lines])
    try:
        if found.refusal:
            raise IngestError(found.refusal)
        if found.size and not args.ignore_space:
            space.require_space(spec, found.size, found.records)
    except IngestError as error:
        raise IngestError(f"A build would fail. {error}") from None
    terminal.show(["Nothing was written. A build also finds inputs that fail to encode."])
    return 0
