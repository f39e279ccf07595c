"""Builds and reads datasets in-process, as a user's program would."""

import json
import sys
from pathlib import Path

import tensorflow_datasets as tfds

from tfds_ingest.core.build.survey import survey
from tfds_ingest.core.dataset.stored import StoredDataset

CHECKOUT = Path(__file__).parent.parent
DUMMY = CHECKOUT / "dummy_data"
UPDATE = {"download_mode": tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS}


def command(name):
    """The path of a command that is installed beside this Python."""
    return Path(sys.executable).with_name(name)


def make_builder(builder_cls, data_dir, file_format=None, **options):
    """Options make a config named "test", unless `name` is one of them."""
    config = builder_cls.builder_config_cls(**{"name": "test", **options}) if options else None
    if list(options) == ["name"] and options["name"] in builder_cls.builder_configs:
        config = options["name"]
    return builder_cls(data_dir=data_dir, config=config, file_format=file_format)


def build(builder_cls, source, data_dir, *, file_format=None, download_config=None, **options):
    """`download_config` is a DownloadConfig, or a dict of its fields."""
    builder = make_builder(builder_cls, data_dir, file_format, **options)
    if not isinstance(download_config, tfds.download.DownloadConfig):
        download_config = tfds.download.DownloadConfig(**(download_config or {}))
    builder.download_and_prepare(download_config=download_config.replace(manual_dir=source))
    return builder


def plan(builder_cls, source, **options):
    builder = make_builder(builder_cls, Path(source or "") / ".unused", **options)
    return survey(builder.build_spec(tfds.download.DownloadConfig(manual_dir=source))).plan


def read(builder, split, **load_options):
    name = f"{builder.name}/{builder.builder_config.name}"
    dataset = tfds.load(name, split=split, data_dir=builder.data_dir_root, **load_options)
    return list(tfds.as_numpy(dataset))


def report(builder):
    return json.loads((builder.data_path / "report.json").read_text())


def records(builder):
    """The serialized examples of each split, in their stored order."""
    stored = StoredDataset(builder.data_dir)
    return {split: list(stored.records(split)) for split in stored.info.splits}
