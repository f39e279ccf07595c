import functools
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfds_ingest import IngestError, VideoFolder
from tfds_ingest.core.api.plan import storable_names
from tfds_ingest.core.workers.pool import worker_count

Config = VideoFolder.builder_config_cls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fsp": 5}, r"Unknown option `fsp`\. Did you mean `fps`\? Options: .*clip_seconds, "),
        ({"fps": 0}, r"`fps` accepts a number \(above 0\) or null, but got 0"),
        ({"fps": "5"}, "`fps` accepts a number"),
        ({"fps": float("nan")}, "`fps` accepts a number"),
        ({"short_side": 1.5}, "`short_side` accepts a whole number"),
        ({"short_side": True}, "`short_side` accepts a whole number"),
        ({"jpeg_quality": 101}, "at least 1 and at most 100"),
        ({"list_files": {"train": 1}}, "`list_files` accepts a mapping"),
        ({"loader": "load.py"}, "module:function"),
        ({"name": "../up"}, "`name` accepts"),
    ],
)
def test_a_bad_option_is_refused_with_what_it_accepts(options, message):
    with pytest.raises(IngestError, match=message):
        Config(**{"name": "mine", **options})


def test_an_option_needs_a_name_of_one_s_own(tmp_path):
    with pytest.raises(IngestError, match="name of your own"):
        VideoFolder(data_dir=tmp_path, config=Config(fps=5))


def test_equal_values_are_recorded_alike():
    written = Config(name="a", fps=np.int32(5), short_side=8.0).as_json()
    assert repr(written) == repr(Config(name="b", fps=5.0, short_side=8).as_json())


def test_a_partial_loader_is_recorded_with_its_arguments():
    loader = functools.partial(np.load, mmap_mode="r")
    assert Config(name="a", loader=loader).as_json()["loader"] == "numpy:load(mmap_mode='r')"


def test_a_pickled_builder_keeps_its_config_and_file_format(tmp_path):
    for config in (None, Config(), Config(name="mine", fps=5)):
        builder = VideoFolder(data_dir=tmp_path, config=config, file_format="array_record")
        copy = pickle.loads(pickle.dumps(builder))
        assert (copy.info.file_format.value, copy.data_dir) == ("array_record", builder.data_dir)


@pytest.mark.parametrize("value", ["0", "-1", "many"])
def test_a_bad_worker_count_is_refused(monkeypatch, value):
    monkeypatch.setenv("TFDS_INGEST_WORKERS", value)
    with pytest.raises(IngestError, match="TFDS_INGEST_WORKERS"):
        worker_count()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="One core shows no limit")
@pytest.mark.parametrize(
    "files",
    [
        {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"},
        {"cpu.max": "50000 100000"},
    ],
    ids=["v1", "v2"],
)
def test_the_worker_count_honours_a_cgroup(tmp_path, monkeypatch, files):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("No mount namespace can be made")
    monkeypatch.delenv("TFDS_INGEST_WORKERS")
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    code = "from tfds_ingest.core.workers.pool import worker_count; print(worker_count())"
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$1" -c "$2"'
    words = ["unshare", "-rm", "sh", "-c", script, tmp_path, sys.executable, code]
    assert subprocess.check_output(words) == b"1\n"


@given(
    st.lists(st.sampled_from(["", "a", "a (1)", "a (2)", "unnamed (0)"]) | st.text(" a\n\r\x85"))
)
def test_any_class_names_survive_the_way_tfds_reloads_them(names):
    stored = storable_names(names)
    assert [line.strip() for line in "\n".join(stored).splitlines() if line.strip()] == stored
    assert len(set(stored)) == len(names)
