import shutil

import pytest

from tests import helpers
from tests.cli.html_page import Page
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.video_folder import export as video_export

HOSTILE = '<script>alert("a&b")'


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    for name, cls in BUILDERS.items():
        helpers.build(cls, helpers.DUMMY / name, data_dir)
    return data_dir


@pytest.mark.parametrize(
    ("name", "headings", "has_pictures"),
    [
        ("video_folder", {"Classes", "Frames an example"}, True),
        ("balanced_images", {"Classes", "Short side, in pixels"}, True),
        ("svhn_semisupervised", {"Classes"}, True),
        ("rating_sequences", {"Items in a history"}, False),
        ("youtube8m", {"Classes", "Labels an example"}, False),
        ("youtube8m_frames", {"Classes", "Frames an example"}, False),
    ],
)
def test_the_page_is_self_contained(run, data_dir, tmp_path, name, headings, has_pictures):
    assert run("inspect", name, "--data-dir", data_dir, "--html", tmp_path / "a.html")[0] == 0
    page = Page(tmp_path / "a.html")
    assert headings | {"From train", "Options"} <= {text.split(" (")[0] for text in page.texts}
    assert bool(page.links) == has_pictures
    assert all(link.startswith("data:image/") for link in page.links)


def test_users_text_stays_text(run, tmp_path):
    source = shutil.copytree(helpers.DUMMY / "video_folder/down", tmp_path / "source" / HOSTILE)
    (source / "<img src=x>\x1b[2J.mp4").touch()
    helpers.build(BUILDERS["video_folder"], source.parent, tmp_path, max_bad_fraction=1)
    run("inspect", "video_folder/test", "--data-dir", tmp_path, "--html", tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert ("script" in page.tags, "x" in page.links, HOSTILE in page.texts) == (False, False, True)
    assert "the file is empty" in page.texts
    _, output = run("inspect", "video_folder/test", "--data-dir", tmp_path)
    assert "<img src=x>\\x1b[2J.mp4: the file is empty" in output
    assert "Splits: train 4" in output


def test_a_wrong_name_lists_what_is_built(run, data_dir):
    code, output = run("inspect", "video_folder/small", "--data-dir", data_dir)
    assert (code, "video_folder/default" in output) == (1, True)


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("video_folder", ["--max-shard-bytes", "1e3"], "train/0-shard3.tfrecord"),
        ("balanced_images", [], "label.pbtxt"),
        ("svhn_semisupervised", [], "unlabeled/extra-00127-of-00128"),
        ("rating_sequences", ["--rating-scale", "2"], "train.tfrecord"),
        ("youtube8m/video:1.0.0", [], "parsed_dataset_renamed_validate.pkl"),
        ("youtube8m_frames", [], "parsed_dataset_renamed_train.pkl"),
    ],
)
def test_each_layout_is_exported(run, data_dir, tmp_path, name, flags, expected):
    assert run("export", name, tmp_path / "out", "--data-dir", data_dir, *flags)[0] == 0
    assert (tmp_path / "out" / expected).is_file()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_an_export_never_mixes_with_other_files(run, data_dir, tmp_path):
    (tmp_path / "mine").write_text("keep")
    code, output = run("export", "video_folder", tmp_path, "--data-dir", data_dir)
    assert (code, "not an empty folder" in output) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_failed_export_leaves_nothing(run, data_dir, tmp_path, monkeypatch):
    def full_disk(file, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(video_export.tfrecord, "write_record", full_disk)
    code, output = run("export", "video_folder", tmp_path / "out", "--data-dir", data_dir)
    assert (code, "No space left" in output, list(tmp_path.iterdir())) == (1, True, [])


def test_a_flag_of_another_layout_is_refused(run, data_dir, tmp_path):
    code, output = run(
        "export", "video_folder", tmp_path, "--data-dir", data_dir, "--rating-scale=2"
    )
    assert (code, "does not apply" in output) == (1, True)
