"""The classic pickles hold plain values, keyed by YouTube id."""

import pickle

import pytest

from tests.helpers import DUMMY, build
from tests.youtube8m.shards import video, write_shard
from tfds_ingest import IngestError, Youtube8m, Youtube8mFrames
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.youtube8m.export import export


class PlainValues(pickle.Unpickler):
    def find_class(self, module, name):
        raise AssertionError(f"The pickle refers to {module}.{name}")


def exported(builder_cls, source, tmp_path, **options):
    out = tmp_path / "export"
    out.mkdir()
    warnings = export(
        StoredDataset(build(builder_cls, source, tmp_path / "data", **options).data_dir), out
    )
    files = {}
    for path in out.iterdir():
        with path.open("rb") as file:
            files[path.name] = PlainValues(file).load()
    return files, warnings


@pytest.mark.parametrize("builder_cls", [Youtube8m, Youtube8mFrames])
def test_files_videos_and_the_vocabularys_own_names(tmp_path, builder_cls):
    files, warnings = exported(builder_cls, DUMMY / builder_cls.name, tmp_path)
    videos = {
        "train": {"madeUp-0001": [3, 0], "madeUp_0002": [1], "madeUp-0004": [3]},
        "validate": {"madeUp-0005": [2]},
        "test": {"madeUp-0006": []},
    }
    names = {0: "Kite", 1: "Canoe", 2: "", 3: "Crème brûlée"}
    assert files == {
        f"parsed_dataset_renamed_{split}.pkl": {"videos": videos[split], "vocabulary": names}
        for split in videos
    }
    assert "train: left out 1 video(s) that have no YouTube id." in warnings


def test_numbers_as_names_and_a_repeated_video(tmp_path):
    write_shard(tmp_path / "in/train.tfrecord", [video("madeUp-0001", [4715], "video_id")] * 2)
    files, warnings = exported(Youtube8m, tmp_path / "in", tmp_path, keep_repeats=True)
    assert files["parsed_dataset_renamed_train.pkl"] == {
        "videos": {"madeUp-0001": [4715]},
        "vocabulary": {index: str(index) for index in range(4716)},
    }
    assert warnings == ["train: 1 video(s) repeat a YouTube id; the last is kept."]


def test_a_dataset_without_youtube_ids_is_refused(tmp_path):
    write_shard(tmp_path / "in/train.tfrecord", [video("aaaa")])
    with pytest.raises(IngestError, match="resolve-ids"):
        exported(Youtube8m, tmp_path / "in", tmp_path)
