"""A dataset is copied and shared, so it holds no path of this machine and no credential."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from tests import helpers
from tfds_ingest import IngestError, RatingSequences, SvhnSemisupervised, VideoFolder
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.core.dataset.paths import Paths, is_hidden


def assert_nowhere(data_dir, *secrets):
    for path in filter(os.path.isfile, data_dir.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".parquet":
            data = repr(parquet.read_table(path).to_pydict()).encode()
        assert not [secret for secret in secrets if os.fsencode(secret) in data], path


@pytest.mark.parametrize("name", BUILDERS)
def test_no_file_of_any_builder_s_dataset_has_a_path(name, tmp_path):
    source = shutil.copytree(helpers.DUMMY / name, tmp_path / "alice/source")
    options = {"max_bad_fraction": 1} | ({"dev_size": 5} if "svhn" in name else {})
    if "svhn" not in name:  # A bad input's reason may quote its path.
        kind = max(source.rglob("*.*"), key=lambda path: path.stat().st_size)
        if name == "rating_sequences":
            kind.write_text(kind.read_text() + "1,2,not a rating,3\n")
        else:
            kind.write_bytes(b"broken")
    builder = helpers.build(BUILDERS[name], source, tmp_path / "data", **options)
    assert helpers.report(builder)["bad"] or name.startswith(("svhn", "balanced"))
    assert_nowhere(tmp_path / "data", tmp_path, "alice", helpers.CHECKOUT)


def test_a_list_of_absolute_paths_leaves_none(tmp_path):
    videos = shutil.copytree(helpers.DUMMY / "video_folder/across", tmp_path / "videos")
    (source := tmp_path / "source").mkdir()
    (source / "train.txt").write_text(f"{videos}/1.mp4 a\n{videos}/gone.mp4 a\n")
    for _ in range(2):  # The second finds that nothing has changed.
        helpers.build(VideoFolder, source, tmp_path / "data", max_bad_fraction=1)
    assert_nowhere(tmp_path / "data", tmp_path)
    shutil.copy(videos / "1.mp4", videos / "gone.mp4")
    with pytest.raises(IngestError, match=r"added: .*gone\.mp4"):
        helpers.build(VideoFolder, source, tmp_path / "data", max_bad_fraction=1)


def test_a_path_beside_the_source_moves_with_it_and_stays_for_an_update(tmp_path):
    source = shutil.copytree(helpers.DUMMY / "svhn_semisupervised", tmp_path / "before/source")
    (ids := tmp_path / "before/ids.txt").write_text("0\n1\n2\n")
    helpers.build(SvhnSemisupervised, source, tmp_path / "data", labeled_ids=ids, dev_size=5)
    assert_nowhere(tmp_path / "data", tmp_path)
    after = (tmp_path / "before").rename(tmp_path / "after")
    arguments = SvhnSemisupervised, after / "source", tmp_path / "data"
    helpers.build(*arguments, labeled_ids=after / "ids.txt", dev_size=5)
    (after / "ids.txt").write_text("0\n1\n")
    updated = helpers.build(*arguments, download_config=helpers.UPDATE, name="test")
    assert updated.info.splits["train"].num_examples == 2


def test_a_path_that_shares_no_folder_with_the_source_is_given_again(tmp_path, monkeypatch):
    source = shutil.copytree(helpers.DUMMY / "rating_sequences", tmp_path / "source")
    table = shutil.move(source / "movies.csv", tmp_path / "movies.csv")
    far = f"/proc/self/root{table}"
    arguments = RatingSequences, source, tmp_path / "data"
    for _ in range(2):
        helpers.build(*arguments, item_table=far)
    assert_nowhere(tmp_path / "data", tmp_path)
    table.write_text(table.read_text() + "\n")
    with pytest.raises(IngestError, match=r"edited: .*movies\.csv"):
        helpers.build(*arguments, item_table=far)
    with pytest.raises(
        IngestError, match=r"`item_table` was .*movies\.csv.*give that option again"
    ):
        helpers.build(*arguments, download_config=helpers.UPDATE, name="test")
    helpers.build(*arguments, download_config=helpers.UPDATE, item_table=far)


@pytest.mark.parametrize(
    "url", ["s3://key:secret@b/t.csv", "https://host/t.csv?X-Amz-Signature=secret&a=1"]
)
def test_a_url_loses_its_credentials(url):
    hidden = Paths("/tmp/source").hide({"bad": [f"cannot read {url} today"]})
    assert "secret" not in str(hidden) and "t.csv today" in str(hidden)


PARTS = st.lists(st.sampled_from(["a", "ab", "a b", "é", "tmp", "a.b", "(1)"]), max_size=3)


@given(PARTS, PARTS, st.sampled_from(["{}", "{},{}", "cannot read '{}': gone"]))
def test_any_path_is_hidden_and_found_again(source, other, form):
    paths = Paths("/".join(["/tmp", *source]))
    text = form.replace("{}", "/".join(["/tmp", *other, "x.csv"]))
    hidden = paths.hide(text)
    assert is_hidden(hidden) and not hidden.startswith("/") and "'/tmp" not in hidden
    assert paths.reveal(hidden) == text


@pytest.mark.parametrize(
    "text", ["/", r"/(\w+)/", "a/tmp/b/c", r"^[^/]+/tmp/(.*)", "1/2", "*/tmp/*"]
)
def test_other_text_with_slashes_is_left_alone(text):
    assert Paths("/tmp/source").hide(text) == text


def test_a_relative_path_that_climbs_to_the_top_is_hidden_too():
    paths = Paths("/tmp/source")
    assert paths.hide_name("../videos/a.mp4") == "../videos/a.mp4"
    assert paths.hide_name("../../usr/alice/a.mp4") == paths.hide_name("/usr/alice/a.mp4")
    assert "alice" not in paths.hide("no such file: ../../usr/alice/a.mp4")
