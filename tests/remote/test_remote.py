"""A source and a data directory that only etils.epath can reach."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tfds_ingest.cli.flags import BUILDERS

# Parquet, because the other formats' writers open their files natively.
SCRIPT = """
from tests import helpers
from tfds_ingest.cli.flags import BUILDERS
for name, cls in BUILDERS.items():
    for _ in range(2):
        helpers.build(cls, f"az://sources/{name}", "az://data")
cls = BUILDERS["video_folder"]
helpers.build(cls, "az://sources/video_folder", "az://data", download_config=helpers.UPDATE)
"""


def test_every_builder_builds_reuses_and_updates_remotely(tmp_path):
    shutil.copytree(helpers.DUMMY, tmp_path / "sources")
    paths = os.pathsep.join(map(str, [Path(__file__).parent, *sys.path]))
    environment = os.environ | {"FAKE_REMOTE": str(tmp_path), "PYTHONPATH": paths}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert (result.stdout.count("Reusing az://"), result.stdout.count("Reused 7")) == (
        len(BUILDERS),
        1,
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "sources"]
    assert not toy.leftovers(tmp_path / "data")
    for name, cls in BUILDERS.items():
        local = helpers.build(cls, helpers.DUMMY / name, tmp_path / "local")
        remote = tfds.builder_from_directory(tmp_path / "data" / local.info.full_name)
        assert helpers.records(remote) == helpers.records(local)
