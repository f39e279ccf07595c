"""`check` counts objects, and the page draws boxes and masks over their pictures."""

import base64
import io
import re

import numpy as np
from PIL import Image

from tests import helpers
from tests.cli.html_page import Page
from tests.objects import sources
from tfds_ingest import ImageFolder

HOSTILE = '<script>alert("a&b")'


def test_check_counts_the_objects_of_each_class(run, tmp_path):
    objects = {"1.jpg": [(1, [0, 0, 9, 9])] * 3, "2.jpg": [(5, [0, 0, 9, 9])]}
    sources.write(tmp_path, "1.jpg 2.jpg", {"val.json": sources.coco(objects)})
    code, output = run("check", "image_folder", tmp_path, "--data-dir", tmp_path / ".data")
    assert code == 0 and "with their objects" in output and "validation: cat (3), dog (1)" in output


def test_the_page_draws_boxes_and_masks_and_keeps_names_as_text(run, tmp_path):
    contents = sources.coco({"1.jpg": [(1, [8, 4, 70, 20], {"iscrowd": 1})]}, {1: HOSTILE})
    files = {"a.json": contents, "1_mask.png": sources.stripes(0, 255)}
    source = sources.write(tmp_path / "source", "1.jpg", files)
    helpers.build(ImageFolder, source, tmp_path)
    run("inspect", "image_folder", "--data-dir", tmp_path, "--html", tmp_path / "a.html")
    page, html = Page(tmp_path / "a.html"), (tmp_path / "a.html").read_text()
    assert 'viewBox="0 0 80 40"' in html
    assert re.search(r'<rect class="dashed" x="8.0" y="4.0" width="70.0" height="20.0"', html)
    assert "script" not in page.tags and page.texts.count(HOSTILE) == 2
    _, mask = (Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in page.links)
    np.testing.assert_array_equal(np.asarray(mask)[..., 3] > 0, sources.stripes(0, 1))
