import functools

import pytest

from tests.loading import numbered
from tfds_ingest import Dataset


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A data directory with `numbered`, and `numbered/random_access` in array_record."""
    data_dir = tmp_path_factory.mktemp("numbered")
    numbered.build(data_dir)
    numbered.build(data_dir, name="random_access", file_format="array_record")
    return data_dir


@pytest.fixture(scope="session")
def opened(built):
    return functools.partial(Dataset, "numbered", data_dir=built)


@pytest.fixture(autouse=True)
def own_user_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
