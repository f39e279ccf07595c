import dataclasses
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tfds_ingest.cli.builders import BUILDERS

VIDEOS = helpers.DUMMY / "video_folder"


def options_of(data_dir, name):
    return json.loads(next((data_dir / name).glob("*/report.json")).read_text())["options"]


@pytest.mark.parametrize("name", BUILDERS)
def test_every_option_is_a_flag_with_its_help(run, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    code, output = run("build", name, "--help")
    stock = {field.name for field in dataclasses.fields(tfds.core.BuilderConfig)}
    for field in dataclasses.fields(BUILDERS[name].builder_config_cls):
        if field.name not in stock:
            assert f"--{field.name.replace('_', '-')}" in output
            assert field.metadata["help"] in output
    assert code == 0


def test_help_is_grouped_by_topic(run):
    sections = re.split(r"^(\S.*):\n", run("build", "video_folder", "--help")[1], flags=re.M)
    topics = {
        flag: title
        for title, text in zip(sections[1::2], sections[2::2], strict=True)
        for flag in re.findall(r"^  (--[\w-]+)", text, re.M)
    }
    assert topics["--storage"] == topics["--crf"]
    assert len({topics[flag] for flag in ("--crf", "--columns", "--update", "--data-dir")}) == 4


def test_a_flag_overrides_the_space_check(run, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    command = "build", "video_folder", VIDEOS, "--data-dir", tmp_path
    code, output = run(*command)
    assert code == 1 and "--ignore-space" in output
    assert run(*command, "--ignore-space")[0] == 0


def test_flags_are_typed(run, tmp_path):
    flags = ["--name", "x", "--top-n", "none", "--no-balance", "--val-ratio=0.5", "--seed", "3"]
    flags.append("--no-archives")
    source = helpers.DUMMY / "balanced_images"
    assert run("build", "balanced_images", *flags, source, "--data-dir", tmp_path)[0] == 0
    expected = {"top_n": None, "balance": False, "val_ratio": 0.5, "seed": 3, "archives": False}
    assert expected.items() <= options_of(tmp_path, "balanced_images/x").items()


def test_the_command_in_a_refusal_updates_the_dataset(run, tmp_path):
    source = shutil.copytree(VIDEOS, tmp_path / "it's $HOME; here")
    lists = '{"train": "train.txt"}'
    command = ["build", "video_folder", source, "--name=small", "--fps=5", "--list-files", lists]
    command += ["--data-dir", tmp_path / "data dir"]
    assert run(*command)[0] == 0
    (source / "train.txt").write_text("across/1.mp4 a\ndown/7.mp4 b\n")
    code, output = run(*command)
    assert (code, "edited: train.txt" in output) == (1, True)
    code, output = run(*shlex.split(output.splitlines()[-1])[1:])
    assert (code, "Splits: train 2" in output, "Reused 1 work item" in output) == (0, True, True)
    assert "Reusing" in run(*command)[1]
    # A config that is named with the builder keeps the options it was built with.
    assert run("build", "video_folder/small", source, "--update", *command[-2:])[0] == 0
    assert options_of(tmp_path / "data dir", "video_folder/small")["fps"] == 5


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["build", "video_foldr", VIDEOS, "--fps", "5"], "Did you mean video_folder?"),
        (["build", "video_folder", VIDEOS, "--fsp", "5"], "Did you mean --fps?"),
        (["build", "video_folder", VIDEOS, "--name=default", "--fps", "5"], "--name mine"),
        (["build", "video_folder", VIDEOS, "--name=a", "--fps", "fast"], "accepts a number"),
        (["build", "video_folder", VIDEOS, "--workers", "0"], "from 1"),
        (["build", "video_folder/smal", VIDEOS], "use --name smal"),
        (["build", "video_folder", VIDEOS, "--beam-pipeline-options=runner=Flnk"], "Beam refuses"),
        (["build", "video_folder"], "no source folder was given"),
        (["build", "youtube8m", VIDEOS], "tfrecord"),
        (["inspect", "video_folder"], "Build it, or give --data-dir"),
        (["export", "video_folder", "out"], "Build it, or give --data-dir"),
    ],
)
def test_a_mistake_gets_a_short_message_with_the_remedy(run, tmp_path, arguments, remedy):
    code, output = run(*arguments, "--data-dir", tmp_path)
    assert code in (1, 2)
    assert remedy in output
    assert len(output.splitlines()) < 12


def test_check_shows_layout_classes_counts_and_missing_files(run, tmp_path):
    source = shutil.copytree(VIDEOS, tmp_path / "source")
    (source / "down/7.mp4").unlink()
    code, output = run("check", "video_folder", source)
    assert (code, "A build would fail" in output) == (1, True)
    for part in (
        "layout: lists",
        "train 4, validation 2",
        "train: across (2), down (2)",
        "down/7.mp4: no",
    ):
        assert part in output
    assert (
        run(
            "check",
            "video_folder",
            source,
            "--max-bad-fraction",
            re.findall(r"to (\S+) to skip", output)[0],
        )[0]
        == 0
    )


# Each command runs as the installed one does, but in a fork, to import the package only once.
FORKING = """
import contextlib, io, json, os, sys
from tfds_ingest.cli.main import main

with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main(["--help"])
assert not {"apache_beam", "pandas", "polars", "scipy", "av"} & sys.modules.keys()
import av, pyarrow.parquet  # As most builds will.
for sys.argv[1:] in json.loads(sys.argv[1]):
    if not os.fork():
        sys.exit(main())
    assert os.wait()[1] == 0, sys.argv
"""


@pytest.fixture
def without_tensorflow(tmp_path):
    """Runs a command in tmp_path/work, where TensorFlow ends any process. Gives its output."""
    (tmp_path / "tensorflow.py").write_text("import os; os._exit(99)")
    (tmp_path / "work").mkdir()
    environment = {k: value for k, value in os.environ.items() if not k.startswith("TF_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    environment["TFDS_DATA_DIR"] = str(tmp_path / "work/data")

    def run(*command):
        result = subprocess.run(
            command, capture_output=True, env=environment, cwd=tmp_path / "work"
        )
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout

    return run


def for_each(command, builders):
    commands = [[command, name, str(helpers.DUMMY / name)] for name in builders]
    return sys.executable, "-c", FORKING, json.dumps(commands)


def test_help_and_check_import_no_tensorflow_and_write_nothing(without_tensorflow, tmp_path):
    output = without_tensorflow(*for_each("check", ["video_folder", "rating_sequences"]))
    assert output.count(b"Nothing was written") == 2
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.parametrize("name", BUILDERS)
def test_check_passes_every_builders_dummy_data_and_writes_nothing(run, tmp_path, name):
    assert run("check", name, helpers.DUMMY / name, "--data-dir", tmp_path)[0] == 0
    assert not list(tmp_path.iterdir())


def test_a_build_imports_no_tensorflow_and_prints_only_its_own_lines(without_tensorflow):
    output = without_tensorflow(*for_each("build", BUILDERS))
    options = "--name=other", "--file-format=array_record"
    output += without_tensorflow(
        helpers.command("tfds-ingest"), "build", "video_folder", VIDEOS, *options
    )
    assert output.startswith(b"Expected size")
    assert len(re.findall(rb"Expected size: about .*\nBuilt ", output)) == len(BUILDERS) + 1
    assert not re.search(rb"\r|\.work|incomplete|staged", output)


@pytest.mark.parametrize(
    ("folder", "name"), [("my clips (2)", "my_clips_2"), ("default", "default_source")]
)
def test_options_without_a_name_take_the_source_s(run, tmp_path, folder, name):
    source = shutil.copytree(VIDEOS, tmp_path / folder)
    code, output = run("build", "video_folder", source, "--fps=2", "--data-dir", tmp_path / "data")
    assert (code, f"named after the source: video_folder/{name}." in output) == (0, True)
    assert tfds.builder(f"video_folder/{name}", data_dir=tmp_path / "data").info.splits


def test_verify_names_the_damage_and_its_command_mends_it(run, tmp_path):
    where = ["--data-dir", tmp_path]
    assert run("build", "video_folder", VIDEOS, "--name=a", "--fps=2", *where)[0] == 0
    assert run("verify", "video_folder/a", *where)[0] == 0
    shard = next(tmp_path.glob("video_folder/a/*/*-test.*"))
    shard.write_bytes(shard.read_bytes()[:-9] + b"?" * 9)
    (shard.parent / "metadata.json").write_text("")
    assert "verify" in run("inspect", "video_folder/a", *where)[1]
    code, output = run("verify", "video_folder/a", *where)
    assert (code, shard.name in output, "metadata.json" in output) == (1, True, True)
    code, output = run(*shlex.split(output.splitlines()[-1])[1:])
    assert (code, "Reused 6 work item" in output) == (0, True)
    assert run("verify", "video_folder/a", *where)[0] == 0
    assert options_of(tmp_path, "video_folder/a")["fps"] == 2


def test_clean_removes_the_kept_shards_and_no_others(run, tmp_path):
    command = ["build", "video_folder", VIDEOS, "--name=a", "--data-dir", tmp_path]
    run(*command, "--fps=2")
    assert "clean video_folder/a" in run(*command, "--fps=3", "--update", "--keep-old-shards")[1]
    assert "Removed 3 old" in run("clean", "video_folder/a", *command[-2:])[1]
    assert len(list(tmp_path.glob("video_folder/a/*/*.tfrecord*"))) == 3
    assert run("verify", "video_folder/a", *command[-2:])[0] == 0
