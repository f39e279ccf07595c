import pytest

from tests.core import toy


@pytest.fixture
def source(tmp_path):
    files = {"b/1.txt": "one two", "b/2.txt": "three", "c/3.txt": "four", "c/test.txt": "five"}
    return toy.write(tmp_path / "source", files)
