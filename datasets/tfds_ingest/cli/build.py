"""Builds a dataset, as `tfds build` does, with options as flags."""

import argparse

import tensorflow_datasets as tfds

from tfds_ingest.cli import flags, naming, terminal
from tfds_ingest.core.workers import cluster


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
        "--reset-options",
        action="store_true",
        help="with --update: start from the defaults, and not from the stored options",
    )
    again.add_argument(
        "--allow-shrink", action="store_true", help="go on even if over half would be lost"
    )
    again.add_argument(
        "--keep-old-shards",
        action="store_true",
        help="let a job that is reading the old dataset finish; `clean` removes them later",
    )
    running = parser.add_argument_group("running")
    running.add_argument("--workers", type=count, metavar="N", help="default: one for each core")
    running.add_argument(
        "--max-examples-per-split", type=count, metavar="N", help="a trial, as CONFIG_trial"
    )
    running.add_argument(
        "--ignore-space", action="store_true", help="go on even if it is not expected to fit"
    )
    elsewhere = running.add_mutually_exclusive_group()
    elsewhere.add_argument("--dask-scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    elsewhere.add_argument(
        "--beam-pipeline-options", metavar="K=V,...", help="run on Apache Beam with these options"
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where it goes")
    group.add_argument("--name", help="the config's name; with options, the default is SOURCE's")
    group.add_argument("--data-dir", help="default: $TFDS_DATA_DIR, or ~/tensorflow_datasets")
    group.add_argument(
        "--file-format",
        choices=["tfrecord", "array_record"],
        help="tfds.load reads tfrecord (the default), tfds.data_source reads array_record, and "
        "tfds_ingest.Dataset reads both",
    )


def run(args: argparse.Namespace) -> int:
    choice = naming.choose(args)
    builder = choice.builder
    terminal.show(choice.remarks)
    config = tfds.download.DownloadConfig(
        manual_dir=args.source, max_examples_per_split=args.max_examples_per_split
    )
    if args.update or choice.is_trial:
        config.download_mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
    if args.dask_scheduler:
        config.beam_options = cluster.options_for(args.dask_scheduler)
    if args.beam_pipeline_options:
        from apache_beam.options.pipeline_options import PipelineOptions

        config.beam_options = PipelineOptions(
            [f"--{pair}" for pair in args.beam_pipeline_options.split(",")]
        )
    builder.download_and_prepare(
        download_config=config,
        keep_old_shards=args.keep_old_shards,
        ignore_space=args.ignore_space,
        allow_shrink=args.allow_shrink or choice.is_trial,
        reset_options=args.reset_options or choice.is_trial,
    )
    return 0


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"accepts a whole number from 1, but got {text!r}")
    return int(text)
