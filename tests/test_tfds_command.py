"""The stock `tfds` command, on the checkout and on an installed wheel."""

import os
import shutil
import subprocess
import sys

import tensorflow_datasets as tfds

from tests import helpers
from tfds_ingest.cli.builders import BUILDERS

TFDS = helpers.command("tfds")
VIDEOS = helpers.DUMMY / "video_folder"

WITHOUT_OUR_PACKAGE = """
import sys
import tensorflow_datasets as tfds
videos = tfds.load("video_folder", split="train", data_dir="data")
assert sorted(len(video["video"]) for video in videos) == [12, 14, 16, 18]
assert "tfds_ingest" not in sys.modules
"""


def test_a_wheel_builds_a_dataset_that_opens_without_it(tmp_path):
    for name in ("datasets", "checksums"):
        junk = shutil.ignore_patterns("*.egg-info", "__pycache__")
        shutil.copytree(helpers.CHECKOUT / name, tmp_path / "project" / name, ignore=junk)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(helpers.CHECKOUT / name, tmp_path / "project")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./project"]
    subprocess.run(pip, cwd=tmp_path, check=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    check = (
        "import tfds_ingest as t; svhn = t.SvhnSemisupervised; "
        "assert '/site/' in t.__file__ and '/site/' in str(svhn._checksums_path); "
        "assert len(svhn.url_infos) == 3"
    )
    run(sys.executable, "-c", check)
    run(
        TFDS,
        "build",
        "video_folder",
        "--imports=tfds_ingest",
        "--manual_dir",
        VIDEOS,
        "--data_dir=data",
    )
    run("site/bin/tfds-ingest", "inspect", "video_folder", "--data-dir=data", "--html=page.html")
    run(sys.executable, "-c", WITHOUT_OUR_PACKAGE)


def test_a_builder_is_found_by_its_folder_and_takes_a_json_config(tmp_path):
    command = [TFDS, "build", "datasets/tfds_ingest/video_folder", "--manual_dir", VIDEOS]
    command += ["--data_dir", tmp_path, "--config", '{"name": "small", "short_side": 12}']
    subprocess.run(command, cwd=helpers.CHECKOUT, check=True)
    (video,) = tfds.load("video_folder/small", split="test", data_dir=tmp_path)
    assert video["video"].shape == (24, 12, 16, 3)


def test_every_builder_lies_where_the_command_looks_for_it():
    for name, cls in BUILDERS.items():
        assert cls.__module__ == f"tfds_ingest.{name}.{name}_dataset_builder"


def test_num_processes_keeps_the_file_format_and_the_cap_for_every_builder(tmp_path):
    command = [TFDS, "build", *BUILDERS, "--imports=tfds_ingest", "--data_dir", tmp_path]
    command += ["--manual_dir", helpers.DUMMY, "--add_name_to_manual_dir", "--num-processes=2"]
    subprocess.run(
        [*command, "--file_format=array_record", "--max_examples_per_split=2"], check=True
    )
    for name, cls in BUILDERS.items():
        for config in cls.builder_configs:
            assert len(tfds.data_source(f"{name}/{config}", split="train", data_dir=tmp_path)) == 2
