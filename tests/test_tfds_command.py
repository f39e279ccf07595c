"""The stock `tfds` command, with an installed wheel. It is slow to start, so it starts twice."""

import os
import re
import shutil
import subprocess
import sys
import wave

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tfds_ingest import Dataset, VideoFolder
from tfds_ingest.cli.builders import BUILDERS

VIDEOS = helpers.DUMMY / "video_folder"

# It reads without the package, and then builds without `--imports`.
WITHOUT_IMPORTS = f"""
import sys
import tensorflow_datasets as tfds
from tensorflow_datasets.scripts.cli import main

def build(*arguments):
    sys.argv = ["tfds", "build", *arguments, "--data_dir=data"]
    try:
        main.launch_cli()
    except SystemExit as exit:
        assert not exit.code

videos = tfds.load("video_folder", split="train", data_dir="data")
assert sorted(len(video["video"]) for video in videos) == [12, 14, 16, 18]
assert "tfds_ingest" not in sys.modules

config = '{{"name": "small", "short_side": 12}}'
build("datasets/tfds_ingest/video_folder", "--manual_dir", {str(VIDEOS)!r}, "--config", config)
build("spoken_words.py", "--manual_dir=words")

import tfds_ingest
from tfds_ingest.cli.main import main

svhn = tfds_ingest.SvhnSemisupervised
assert "/site/" in tfds_ingest.__file__ and "/site/" in str(svhn._checksums_path)
assert len(svhn.url_infos) == 3
assert main(["inspect", "video_folder", "--data-dir=data", "--html=page.html"]) == 0
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of the checkout, with its wheel installed in site/."""
    project = tmp_path_factory.mktemp("project")
    for name in ("datasets", "checksums"):
        junk = shutil.ignore_patterns("*.egg-info", "__pycache__")
        shutil.copytree(helpers.CHECKOUT / name, project / name, ignore=junk)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(helpers.CHECKOUT / name, project)
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(project, sys.executable, "-m", "pip", "install", *offline, "--target", "site", ".")
    return project


def run(project, *command):
    environment = os.environ | {"PYTHONPATH": str(project / "site")}
    subprocess.run(command, cwd=project, env=environment, check=True)


@pytest.fixture(scope="module")
def built(project):
    """The data directory that WITHOUT_IMPORTS leaves."""
    page = (helpers.CHECKOUT / "docs/own_builder.md").read_text()
    (project / "spoken_words.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    for label, word in enumerate(["no", "yes"]):
        (project / "words" / word).mkdir(parents=True)
        for take in range(10):
            with wave.open(str(project / f"words/{word}/{take}.wav"), "wb") as file:
                file.setparams((1, 2, 100, 0, "NONE", ""))
                file.writeframes(np.full(150, label, np.int16).tobytes())
    (project / "words/no/broken.wav").write_text("not audio")
    helpers.build(VideoFolder, VIDEOS, project / "data")
    run(project, sys.executable, "-c", WITHOUT_IMPORTS)
    return project / "data"


def test_a_builder_is_found_by_its_folder_and_takes_a_json_config(built):
    (video,) = Dataset("video_folder/small", "test", data_dir=built)
    assert video["video"].shape == (24, 12, 16, 3)


def test_the_builder_in_the_docs_is_found_by_its_file(built):
    data = Dataset("spoken_words", "train", data_dir=built)
    assert len(data) == 20
    assert all(example["audio"].tolist() == [example["label"]] * 100 for example in data)
    builder = tfds.builder_from_directory(built / "spoken_words/default/1.0.0")
    assert [bad["source"] for bad in helpers.report(builder)["bad"]] == ["no/broken.wav"]


def test_the_wheel_has_the_command_and_its_page(project, built):
    assert (project / "site/bin/tfds-ingest").exists()
    assert "video_folder" in (project / "page.html").read_text()


def test_every_builder_lies_where_the_command_looks_for_it():
    for name, cls in BUILDERS.items():
        assert cls.__module__ == f"tfds_ingest.{name}.{name}_dataset_builder"


def test_num_processes_keeps_the_file_format_and_the_cap_for_every_builder(project, tmp_path):
    command = [helpers.command("tfds"), "build", *BUILDERS, "--imports=tfds_ingest"]
    command += ["--manual_dir", helpers.DUMMY, "--add_name_to_manual_dir", "--num-processes=2"]
    command += ["--data_dir", tmp_path, "--file_format=array_record", "--max_examples_per_split=2"]
    run(project, *command)
    for name, cls in BUILDERS.items():
        for config in cls.builder_configs:
            assert len(tfds.data_source(f"{name}/{config}", split="train", data_dir=tmp_path)) == 2
