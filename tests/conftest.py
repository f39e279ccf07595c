import gc
import os
import sys
from pathlib import Path

import hypothesis
import pytest

pytest_plugins = ["tests.remote.fixtures"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# One worker starts sooner than many. Tests of the pool itself ask for more.
os.environ["TFDS_INGEST_WORKERS"] = "1"
# With three frameworks imported, each full collection takes most of a second.
gc.set_threshold(50_000)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def quick_workers(tmp_path_factory):
    from tests.quick_workers import QuickWorker
    from tfds_ingest.core.workers import pool

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # For the server's own imports.
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(pool, "Worker", QuickWorker)
        yield


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TFDS_INGEST_REAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TFDS_INGEST_REAL_DATA does not name a folder")
    return Path(folder).resolve()
