"""The arguments that name a built dataset."""

import argparse

from etils import epath

from tfds_ingest.cli import builders
from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.stored import StoredDataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", metavar="NAME[/CONFIG]", help="as for tfds.load, or with a builder's .py file"
    )
    parser.add_argument("--data-dir", help="default: $TFDS_DATA_DIR, or ~/tensorflow_datasets")


def open_dataset(args: argparse.Namespace) -> StoredDataset:
    return StoredDataset(find_directory(args))


def find_directory(args: argparse.Namespace) -> epath.Path:
    return lookup.find(builders.dataset_name(args.dataset), args.data_dir)
