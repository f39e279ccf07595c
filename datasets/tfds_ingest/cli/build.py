"""Builds a dataset, as `tfds build` does, with options as flags."""

import argparse
import os

import tensorflow_datasets as tfds

from tfds_ingest.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_builder_argument(parser)
    parser.add_argument("source", metavar="SOURCE", nargs="?", help="the folder of source files")
    parser.add_argument("--name", help="a config name of your own; setting any option needs one")
    parser.add_argument("--data-dir", help="default: $TFDS_DATA_DIR, or ~/tensorflow_datasets")
    parser.add_argument(
        "--file-format",
        choices=["tfrecord", "array_record", "parquet"],
        help="tfrecord (the default) is for tfds.load, array_record for PyTorch and Grain",
    )
    parser.add_argument("--workers", type=count, metavar="N", help="default: one for each core")
    parser.add_argument(
        "--update", action="store_true", help="build beside the old dataset, and swap on success"
    )
    parser.add_argument("--max-examples-per-split", type=count, metavar="N", help="for a trial")
    parser.add_argument(
        "--beam-pipeline-options", metavar="K=V,...", help="run on Apache Beam with these options"
    )


def set_workers(args: argparse.Namespace) -> None:
    if args.workers:
        os.environ["TFDS_INGEST_WORKERS"] = str(args.workers)


def run(args: argparse.Namespace) -> int:
    set_workers(args)
    builder = flags.builder_class(args.builder)(
        config=flags.config_from(args, args.name),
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
    builder.download_and_prepare(download_config=config)
    return 0


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"accepts a whole number from 1, but got {text!r}")
    return int(text)
