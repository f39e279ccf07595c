"""Datasets as released still open whole, and a builder's records change only with its version."""

import json
import shutil

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.stored import add
from tfds_ingest import VideoFolder
from tfds_ingest.cli.flags import BUILDERS

EXPECTED = json.loads(add.EXPECTED.read_text())
CONFIGS = [(name, config) for name, cls in BUILDERS.items() for config in cls.builder_configs]


@pytest.mark.parametrize("full_name", EXPECTED)
def test_a_released_dataset_opens_whole(full_name):
    builder = tfds.builder(":".join(full_name.rsplit("/", 1)), data_dir=add.DATA_DIR)
    assert add.contents(builder) == EXPECTED[full_name]


@pytest.mark.parametrize(("name", "config"), CONFIGS)
def test_this_version_still_gives_its_released_records(tmp_path, name, config):
    builder = add.build(name, config, tmp_path)
    assert add.contents(builder) == EXPECTED[builder.info.full_name]


def test_released_datasets_are_reused_and_updated(tmp_path, capsys):
    shutil.copytree(add.DATA_DIR, tmp_path, dirs_exist_ok=True)
    for name, config in CONFIGS:
        add.build(name, config, tmp_path)
    source = helpers.DUMMY / "video_folder"
    updated = helpers.build(VideoFolder, source, tmp_path, download_config=helpers.UPDATE)
    printed = capsys.readouterr().out
    assert (printed.count("Reusing"), printed.count("Reused 7 work")) == (len(CONFIGS), 1)
    assert add.contents(updated) == EXPECTED[updated.info.full_name]
