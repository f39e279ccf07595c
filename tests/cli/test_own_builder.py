"""The code of docs/own_builder.md works as written, and every command takes its file."""

import re
import runpy
import shlex
import sys
import unittest
import wave

import numpy as np
import pytest

import tfds_ingest
from tests import helpers

PAGE = (helpers.CHECKOUT / "docs/own_builder.md").read_text()
BUILDER, TEST = re.findall(r"(?s)```python\n(.*?)```", PAGE)[:2]


def record(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 100, 0, "NONE", ""))
        file.writeframes(np.full(150, value, np.int16).tobytes())


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "spoken_words.py").write_text(BUILDER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def test_every_command_takes_the_builder_s_file(run, tmp_path):
    for label, word in enumerate(["no", "yes"]):
        for take in range(10):
            record(tmp_path / f"words/{word}/{take}.wav", label)
    (tmp_path / "words/no/broken.wav").write_text("not audio")

    def command(line):
        return run(*shlex.split(line.replace("~/", ""))[1:], "--data-dir", "data")

    for line in re.search(r"(?s)```sh\n(.*?)```", PAGE)[1].splitlines():
        code, output = command(line)
        assert (code, "train: no (10), yes (10)" in output) == (0, True), output
        assert "no/broken.wav: it is not a WAV file" in output
    data = tfds_ingest.Dataset("spoken_words/short", "train", data_dir="data")
    assert all(data[i]["audio"].tolist() == [data[i]["label"]] * 50 for i in range(20))

    record(tmp_path / "words/go/0.wav", 2)
    code, output = command("- build spoken_words.py/short words")
    assert (code, "added: go/0.wav" in output) == (1, True)
    assert "no (10), yes (10), go (1)" in command(output.splitlines()[-1])[1]
    next(tmp_path.glob("data/spoken_words/short/*/*.tfrecord*")).write_bytes(b"")
    for name in ("spoken_words", "spoken_words.py"):
        code, output = command(f"- verify {name}/short")
        assert (code, "tfds-ingest build spoken_words.py/short" in output) == (1, True)
    assert command(output.splitlines()[-1])[0] == 0
    for line in ("verify {}", "clean {}", "inspect {} --html page.html"):
        assert command("- " + line.format("spoken_words.py/short"))[0] == 0
    assert "no classic layout" in command("- export spoken_words.py/short out")[1]


@pytest.mark.parametrize(("text", "cause"), [(None, "does not exist"), ("x = 1", "but has none")])
def test_a_file_without_a_builder_is_refused(run, tmp_path, text, cause):
    if text:
        (tmp_path / "other.py").write_text(text)
    code, output = run("check", "other.py", ".")
    assert (code, cause in output) == (1, True)


def test_a_builder_cannot_take_the_name_of_a_built_in_one(run, tmp_path):
    (tmp_path / "other.py").write_text(BUILDER.replace("SpokenWords", "ImageFolder"))
    code, output = run("check", "other.py", ".")
    assert (code, "built-in image_folder" in output) == (1, True)


def test_the_page_s_own_test_passes(tmp_path):
    for name in ("no/0", "no/1", "yes/0"):
        record(tmp_path / f"dummy_data/{name}.wav", 1)
    (tmp_path / "spoken_words_test.py").write_text(TEST)
    sys.path.append(str(tmp_path))
    case = runpy.run_path(str(tmp_path / "spoken_words_test.py"))["SpokenWordsTest"]
    unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result := unittest.TestResult())
    assert (result.testsRun > 0, result.errors, result.failures) == (True, [], [])
