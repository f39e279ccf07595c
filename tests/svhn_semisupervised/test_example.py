"""examples/noisy_student.py, on the dummy digits."""

import re
import runpy
import sys

from tests import helpers
from tfds_ingest import SvhnSemisupervised


def test_the_student_learns_from_the_teachers_labels(tmp_path, monkeypatch, capsys):
    source = helpers.DUMMY / "svhn_semisupervised"
    helpers.build(SvhnSemisupervised, source, tmp_path, dev_size=3700, num_labeled=40)
    flags = ["--data-dir", str(tmp_path), "--steps=120", "--batch-size=20", "--workers=0"]
    monkeypatch.setattr(sys, "argv", ["", "svhn_semisupervised/test", "--confidence=0.5", *flags])
    runpy.run_path(str(helpers.CHECKOUT / "examples/noisy_student.py"), run_name="__main__")
    printed = capsys.readouterr().out
    kept, pool, right = map(int, re.search(r"(\d+) kept of (\d+), (\d+) right", printed).groups())
    assert pool == 360 + 30
    assert pool / 3 < 0.9 * kept < right
    # The test digits have colours of their own, and chance is 0.1.
    assert float(re.search(r"student's test accuracy: (\S+)", printed)[1]) > 0.4
