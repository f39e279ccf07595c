"""What the HTML page shows of videos and their annotations."""

import base64
import io
import os

import pytest
from PIL import Image

from tests import helpers
from tests.cli.html_page import Page
from tests.video_folder import clips
from tfds_ingest import VideoFolder
from tfds_ingest.cli import previews


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = tmp_path_factory.mktemp("source")
    for name, rate in {"a": 10, "b": 20, "unlisted": 10}.items():
        clips.write_video(root / f"{name}.mp4", clips.counting(20), rate=rate)
    (root / "notes.pdf").touch()
    (root / "train.csv").write_text(
        "path,label,score,caption\na.mp4,run;jump,0.25,<b>A dog</b>\nb.mp4,jump,7.5,Two cats\n"
    )
    return root


@pytest.fixture(scope="module")
def compact(source, tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    options = {"storage": "h264", "label_type": "classes", "unlabeled": "drop"}
    return helpers.build(VideoFolder, source, data_dir, **options)


@pytest.fixture
def page_of(run, tmp_path):
    def page_of(name, data_dir):
        assert run("inspect", name, "--data-dir", data_dir, "--html", tmp_path / "a.html")[0] == 0
        return Page(tmp_path / "a.html")

    return page_of


def contents(page, media_type):
    links = [link for link in page.links if link.startswith(f"data:{media_type};")]
    return [base64.b64decode(link.partition(",")[2]) for link in links]


def test_it_plays_the_stored_mp4_files_and_charts_their_times(compact, page_of):
    page = page_of("video_folder/test", compact.data_dir_root)
    assert set(contents(page, "video/mp4")) == {video["video"] for video in clips.stored(compact)}
    assert page.tags.count("video") == 2
    assert page.after("Duration, in seconds").startswith("From 1 to 2;")
    assert page.after("Frame rate").startswith("From 10 to 20;")


def test_it_shows_all_labels_and_captions_as_text(compact, page_of):
    page = page_of("video_folder/test", compact.data_dir_root)
    assert {"<b>A dog</b>", "Two cats"} <= set(page.texts)
    assert {"jump, run", "run, jump"} & set(page.texts)
    assert page.after("Labels an example").startswith("From 1 to 2;")


def test_it_says_which_inputs_were_left_out(compact, page_of):
    texts = page_of("video_folder/test", compact.data_dir_root).texts
    order = ["Unused inputs", "unlisted.mp4", "Ignored files", "notes.pdf"]
    assert [text for text in texts if text in order] == order


def test_a_large_mp4_is_shown_as_a_small_animation(compact, page_of, monkeypatch):
    monkeypatch.setattr(previews, "_MAX_MP4_BYTES", 0)
    page = page_of("video_folder/test", compact.data_dir_root)
    animations = [Image.open(io.BytesIO(data)) for data in contents(page, "image/webp")]
    assert sorted(animation.n_frames for animation in animations) == [10, 20]


def test_number_labels_are_charted(source, page_of, tmp_path):
    options = {"label_type": "number", "columns": "label=score", "unlabeled": "drop"}
    helpers.build(VideoFolder, source, tmp_path, **options)
    page = page_of("video_folder/test", tmp_path)
    assert page.after("Label").startswith("From 0.25 to 7.5;")
    assert ("7.5" in page.texts, "Classes" in page.texts) == (True, False)


def test_a_dataset_of_the_first_release_plays_too(page_of):
    page = page_of("video_folder:1.0.0", helpers.CHECKOUT / "tests/stored/data")
    assert {"Duration, in seconds", "Frame rate"} <= set(page.texts)
    assert min(Image.open(io.BytesIO(data)).n_frames for data in contents(page, "image/webp")) > 1


def test_names_that_are_not_utf8_are_escaped(page_of, tmp_path):
    clips.write_video(tmp_path / "source" / os.fsdecode(b"caf\xe9/\xff.mp4"), clips.counting(2))
    built = helpers.build(VideoFolder, tmp_path / "source", tmp_path)
    # The first release wrote such names into the report as they were.
    report = built.data_path / "report.json"
    report.write_text(report.read_text().replace('"stats": {', '"stats": {"old": "\\udce8",'))
    texts = page_of("video_folder", tmp_path).texts
    assert {"caf\\xe9", "caf\\xe9/\\xff.mp4", "\\xe8"} <= set(texts)
