"""A reader that is open across an update gets the old dataset whole, or an error."""

import pickle

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError

# Each word is its class's first name, so a reader can tell a wrong label.
WORDS = {"b/1.txt": "b b b", "c/1.txt": "c c c"}
WHOLE = [("b", "b")] * 3 + [("c", "c")] * 3


def open_readers(builder):
    """Functions that read an epoch: through our builder, and through TFDS's own for stored data."""
    readers = []
    for opened in (builder, tfds.builder_from_directory(builder.data_dir)):
        if opened.info.file_format.value == "tfrecord":
            dataset, names = opened.as_dataset(split="train"), opened.info.features["label"].names
            readers.append(lambda d=dataset, names=names: pairs(tfds.as_numpy(d), names))
        else:
            source = opened.as_data_source("train")
            readers.append(lambda source=source: from_source(source))
            readers.append(lambda sent=pickle.dumps(source): from_source(pickle.loads(sent)))  # noqa: B008
    return readers


def from_source(source):
    return pairs(source, source.dataset_info.features["label"].names)


def pairs(examples, names):
    return sorted((example["word"].decode(), names[example["label"]]) for example in examples)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_renamed_class_never_gives_wrong_labels(tmp_path, file_format, keep):
    source = toy.write(tmp_path / "source", WORDS)
    builder = helpers.build(Toy, source, tmp_path / "data", file_format=file_format)
    readers = open_readers(builder)
    (source / "b").rename(source / "d")
    config = tfds.download.DownloadConfig(manual_dir=source, **helpers.UPDATE)
    builder.download_and_prepare(download_config=config, keep_old_shards=keep)
    for read in readers:
        if keep:
            assert read() == WHOLE
        else:
            with pytest.raises(Exception, match=rf"(?s)toy-train\.{file_format}-00000-of-00001"):
                read()
    assert open_readers(builder)[-1]() == [("b", "d")] * 3 + [("c", "c")] * 3


def test_an_update_that_changes_nothing_leaves_readers_alone(tmp_path):
    source = toy.write(tmp_path / "source", WORDS)
    readers = open_readers(helpers.build(Toy, source, tmp_path, file_format="array_record"))
    helpers.build(Toy, source, tmp_path, download_config=helpers.UPDATE)
    assert [read() for read in readers] == [WHOLE] * 4


def test_data_source_names_the_command_that_changes_the_format(source, data_dir):
    helpers.build(Toy, source, data_dir)
    with pytest.raises(IngestError, match=f"--file_format=array_record --manual_dir={source}"):
        tfds.data_source("toy", split="train", data_dir=data_dir)
