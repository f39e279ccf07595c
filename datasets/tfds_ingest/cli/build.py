"""Builds a dataset, as `tfds build` does, with options as flags."""

import argparse
import os
import re

import tensorflow_datasets as tfds

from tfds_ingest.cli import flags, terminal
from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.api.source import absolute


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_builder_argument(parser)
    parser.add_argument(
        "source", metavar="SOURCE", nargs="?", help="a folder, an archive or a file"
    )
    add_output_arguments(parser)
    again = parser.add_argument_group("building again")
    again.add_argument(
        "--update", action="store_true", help="build beside the old dataset, and swap on success"
    )
    again.add_argument(
        "--keep-old-shards",
        action="store_true",
        help="let a job that is reading the old dataset finish; `clean` removes them later",
    )
    running = parser.add_argument_group("running")
    running.add_argument("--workers", type=count, metavar="N", help="default: one for each core")
    running.add_argument("--max-examples-per-split", type=count, metavar="N", help="for a trial")
    running.add_argument(
        "--ignore-space", action="store_true", help="go on even if it is not expected to fit"
    )
    running.add_argument(
        "--beam-pipeline-options", metavar="K=V,...", help="run on Apache Beam with these options"
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where it goes")
    group.add_argument("--name", help="the config's name; with options, the default is SOURCE's")
    group.add_argument("--data-dir", help="default: $TFDS_DATA_DIR, or ~/tensorflow_datasets")
    group.add_argument(
        "--file-format",
        choices=["tfrecord", "array_record"],
        help="tfrecord (the default) is for tfds.load, array_record for "
        "tfds.data_source (PyTorch, JAX and Grain)",
    )


def run(args: argparse.Namespace) -> int:
    builder = flags.builder_class(args.builder)(
        config=flags.config_from(args, args.name or _name_after_source(args)),
        data_dir=args.data_dir and os.path.expanduser(args.data_dir),
        file_format=args.file_format,
    )
    config = tfds.download.DownloadConfig(
        manual_dir=args.source, max_examples_per_split=args.max_examples_per_split
    )
    if args.update:
        config.download_mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
    if args.beam_pipeline_options:
        from apache_beam.options.pipeline_options import PipelineOptions

        config.beam_options = PipelineOptions(
            [f"--{pair}" for pair in args.beam_pipeline_options.split(",")]
        )
    builder.download_and_prepare(
        download_config=config, keep_old_shards=args.keep_old_shards, ignore_space=args.ignore_space
    )
    return 0


def _name_after_source(args: argparse.Namespace) -> str | None:
    """A name for a config that departs from a built-in one, whose own name it cannot have."""
    cls = flags.builder_class(args.builder)
    config = flags.config_from(args, "unnamed")
    built_in = cls.builder_configs.get(flags.config_name(args))
    if not (args.source and built_in) or config.as_json() == built_in.as_json():
        return None
    source = absolute(args.source)
    stem = source.name if source.is_dir() else re.sub(r"(\.[A-Za-z]\w*)+$", "", source.name)
    # `tfds.load` takes only these characters in a config's name.
    name = re.sub(r"[^\w.-]+", "_", printable(stem)).strip("_.-") or "source"
    name += "_source" if name in cls.builder_configs else ""
    terminal.show(
        [f"The config is named after the source: {cls.name}/{name}. --name sets another."]
    )
    return name


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"accepts a whole number from 1, but got {text!r}")
    return int(text)
