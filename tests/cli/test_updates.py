"""What an update keeps, whichever way it is asked for, and the name of a trial."""

import json
import os
import shlex
import shutil

import pytest
import tensorflow_datasets as tfds
from pyarrow import parquet, table

from tests import helpers
from tfds_ingest.core.dataset.stored import StoredDataset


@pytest.fixture
def pets(tmp_path):
    return shutil.copytree(helpers.DUMMY / "image_folder", tmp_path / "pets")


@pytest.fixture
def build(run, pets, data_dir):
    def build(*flags, name="image_folder", source=pets):
        return run("build", name, source, "--data-dir", data_dir, *flags)

    return build


def report(data_dir, config):
    return json.loads(max((data_dir / "image_folder" / config).glob("*/report.json")).read_text())


@pytest.mark.parametrize(
    ("name", "flags"),
    [("image_folder", ["--name=pets"]), ("image_folder/pets", []), ("image_folder", [])],
)
def test_stored_options_stay_whichever_way_the_dataset_is_named(build, data_dir, name, flags):
    assert build("--val-ratio=0.34")[0] == 0
    assert build(*flags, "--update", name=name)[0] == 0
    output = build(*flags, "--update", "--short-side=8", name=name)[1]
    assert "changes the options:\n  option `short_side` was null, and is now 8\nExp" in output
    assert report(data_dir, "pets")["splits"] == {"train": 6, "validation": 3, "test": 3}
    assert build(*flags, "--update", "--reset-options", "--seed=5", name=name)[0] == 0
    options = report(data_dir, "pets")["options"]
    assert (options["val_ratio"], options["short_side"], options["seed"]) == (0, None, 5)
    assert os.listdir(data_dir / "image_folder").count("default") == 0


@pytest.mark.parametrize("is_as_large", [False, True])
def test_an_update_that_would_lose_over_half_stops(build, pets, data_dir, is_as_large):
    build()
    other = helpers.DUMMY / "balanced_images"
    if not is_as_large:
        (other := pets.with_name("other")).mkdir()
        shutil.copy(pets / "train_images/0000.jpg", other)
    code, output = build("--update", source=other)
    assert (code, f"lose {11 + is_as_large} of the 12 examples" in output) == (1, True)
    assert report(data_dir, "default")["splits"] == {"train": 9, "test": 3}
    assert "--allow-shrink" in output
    assert build("--update", "--allow-shrink", source=other)[0] == 0
    assert "test" not in report(data_dir, "default")["splits"]


def test_an_edit_of_a_table_that_keeps_its_size_and_time_is_seen(build, run, pets, data_dir):
    build()
    before = (labels := pets / "train.csv").stat()
    labels.write_text(labels.read_text().replace(",circle,", ",square,", 1))
    os.utime(labels, ns=(before.st_atime_ns, before.st_mtime_ns))
    code, output = build()
    assert (code, labels.stat().st_size, "edited: train.csv" in output) == (1, before.st_size, True)
    output = run(*shlex.split(output.splitlines()[-1])[1:])[1]
    assert "train: circle (2), square (4), triangle (3)" in output


def test_a_trial_has_a_name_of_its_own_and_replaces_only_the_last_trial(build, data_dir):
    assert "image_folder/default_trial" in build("--max-examples-per-split=1")[1]
    assert not (data_dir / "image_folder/default").exists()
    build("--name=pets", "--short-side=8")
    for cap in (3, 1):
        assert build("--name=pets", "--update", f"--max-examples-per-split={cap}")[0] == 0
        assert report(data_dir, "pets_trial")["splits"] == {"train": cap, "test": cap}
    assert report(data_dir, "pets_trial")["options"]["short_side"] == 8
    assert report(data_dir, "pets")["splits"] == {"train": 9, "test": 3}


def test_a_bare_or_misspelt_name_lists_what_is_built(build, run, data_dir):
    build("--name=pets", "--short-side=8")
    for name in ("image_folder", "image_folder/pest", "imagefolder/pets"):
        code, output = run("inspect", name, "--data-dir", data_dir)
        assert (code, "It has: image_folder/pets." in output) == (1, True)
    assert "It has: image_folder/pets." in build("--update", name="image_folder/pest")[1]
    assert "It has: image_folder/pets." in run("build", "image_folder", "--data-dir", data_dir)[1]


def test_a_stored_parquet_dataset_opens_verifies_and_is_converted(run, data_dir):
    name = "image_folder/default/1.0.0"
    directory = shutil.copytree(helpers.CHECKOUT / "tests/stored/data" / name, data_dir / name)
    stored = StoredDataset(directory)
    for split, info in stored.info.splits.items():
        (shard,) = info.filepaths
        records = table({"data": list(stored.records(split))})
        parquet.write_table(records, str(shard).replace(".tfrecord", ".parquet"))
        shard.unlink()
    (directory / "checksums.json").unlink()  # As the first release had none.
    for file, old, new in ("dataset_info", "tfrecord", "parquet"), ("metadata", "has_check", "_"):
        path = directory / f"{file}.json"
        path.write_text(path.read_text().replace(old, new))
    where = ["--data-dir", data_dir]
    assert len(list(StoredDataset(directory).examples("train"))) == 9
    assert len(list(tfds.load("image_folder", split="train", data_dir=data_dir))) == 9
    assert run("verify", "image_folder", *where)[0] == 0
    with pytest.raises(NotImplementedError, match="--file-format=array_record"):
        tfds.data_source("image_folder", split="train[:2]", data_dir=data_dir)
    assert run("build", "image_folder", helpers.DUMMY / "image_folder", "--update", *where)[0] == 0
    assert tfds.builder("image_folder", data_dir=data_dir).info.file_format.value == "tfrecord"


def test_a_flag_is_checked_beside_the_stored_options(run, data_dir):
    command = "build", "video_folder", helpers.DUMMY / "video_folder", "--data-dir", data_dir
    assert run(*command, "--name=a", "--storage=h264", "--max-frames=2")[0] == 0
    assert run(*command, "--name=a", "--crf=30", "--update")[0] == 0
    code, output = run(*command, "--name=a", "--storage=jpeg", "--update")
    assert (code, "--reset-options" in output) == (1, True)
    assert run(*command, "--name=a", "--storage=jpeg", "--update", "--reset-options")[0] == 0


@pytest.mark.parametrize("name", ["default", "mine"])
def test_a_default_that_has_changed_stays_until_it_is_given(run, data_dir, name):
    released = helpers.CHECKOUT / "tests/stored/data/rating_sequences/default/1.0.0"
    shutil.copytree(released, data_dir / "rating_sequences" / name / "1.0.0")
    info = data_dir / "rating_sequences" / name / "1.0.0/dataset_info.json"
    info.write_text(info.read_text().replace('"default"', f'"{name}"'))
    command = ["build", "rating_sequences", helpers.DUMMY / "rating_sequences", "--name", name]
    command += ["--data-dir", data_dir]
    assert "Reusing" in run(*command)[1]
    assert "Splits: train 40, validation 40, test 40" in run(*command, "--update")[1]
    assert "Reusing" in run(*command)[1]
    code, output = run(*command, "--split-by=auto")
    assert (code, "`split_by` was" in output) == (1, True)
    assert "time_last" in run(*shlex.split(output.splitlines()[-1])[1:])[1]
    assert "Reusing" in run(*command)[1]


def test_an_update_that_would_empty_every_class_stops_and_a_lost_split_is_told(build, pets):
    build()
    shutil.rmtree(pets / "test_images")
    for path in pets.glob("*.csv"):
        path.unlink()
    code, output = build("--update")
    assert (code, "no example in any of the dataset's classes (circle, " in output) == (1, True)
    code, output = build("--update", "--allow-shrink")
    assert (code, "had a split `test`, which is gone now" in output) == (0, True)


@pytest.mark.parametrize("flags", [["--update"], ["--name", "other"]])
def test_a_misspelt_config_is_not_built_anew_beside_an_option(build, flags):
    assert build("--name", "small", "--val-ratio", "0.5")[0] == 0
    code, output = build(*flags, "--seed", "1", name="image_folder/smal")
    assert (code, "It has: image_folder/small." in output) == (1, True), output
