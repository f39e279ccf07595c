"""`labeled_ids` reproduces a given labelled subset, however its file was saved."""

import io

import numpy as np
import pytest

from tests import helpers
from tests.svhn_semisupervised.mats import write_svhn
from tfds_ingest import IngestError, SvhnSemisupervised
from tfds_ingest.core.dataset.stored import StoredDataset

OPTIONS = {"dev_size": 5, "use_extra": False}


def saved(array, write=np.save):
    file = io.BytesIO()
    write(file, np.array(array))
    return file.getvalue()


@pytest.fixture
def source(tmp_path):
    write_svhn(tmp_path / "source", train=40)
    return tmp_path / "source"


def labeled_rows(source, content, **options):
    (source / "fold").write_bytes(content.encode() if isinstance(content, str) else content)
    plan = helpers.plan(SvhnSemisupervised, source, **{"labeled_ids": "fold", **OPTIONS, **options})
    return [row for work in plan.work if work.split == "train" for row in work.args.numbers]


@pytest.mark.parametrize(
    "content",
    [
        "17\n0\n39",
        "# Fold 1\r\nRow\r\n17\r\n\r\n0\r\n39\r\n".encode("utf-8-sig"),
        '"17",\n"0",\n"39",\n'.encode("utf-16"),
        "sep=;\nLabelled rows of fold 1\n\nrow\n17\n0\n39\n",
        "17, 0, 39\n",
        "[17, 0,\n 39]\n",
        '{\n "distribution": [0.5, 0.5],\n "label": [\n  0,\n  17, 39\n ]\n}',
        "train_000017\ntrain_000000\ntrain_000039\n",
        saved([17, 0, 39], np.savetxt),
        saved([17, 0, 39]),
    ],
)
def test_ordinary_forms_read_alike(source, content):
    assert labeled_rows(source, content) == [0, 17, 39]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1\n40\n", {}, "fold:2 has the row 40, but the train file's rows are 0 to 39"),
        ("1\n2\n1\n", {}, "fold:3 has the row 1, as does fold:1"),
        ("-1\n2\n", {}, "fold:1 has '-1'"),
        ("extra_000001\n2\n", {}, "fold:1 has 'extra_000001'"),
        ("row\nNaN\n2\n", {}, "fold:2 has 'NaN'"),
        ("1\n#REF!\n", {}, "fold:2 has '#REF!'"),
        ("1\n2.5\n", {}, "fold:2 has '2.5'"),
        ("row,label\n11,3\n12,4\n", {}, "fold:2 has several columns"),
        ("\n", {}, "lists no row"),
        (saved([True, False]), {}, r"fold\[0\] has 'True'"),
        (saved([{}, 1]), {}, "not a plain array"),
        ("1\n2\n", {"dev_size": 39}, "leaves only 38 rows"),
        ("1\n", {"num_labeled": 10}, "Give one"),
        ("1\n", {"labeled_ids": "other.txt"}, "no such file"),
    ],
)
def test_a_doubtful_file_is_refused(source, content, options, message):
    with pytest.raises(IngestError, match=message):
        labeled_rows(source, content, **options)


def test_another_encoding_stops_until_it_is_named(source):
    content = "# Sélection\n17\n".encode("cp1252")
    with pytest.raises(IngestError, match=r"fold.*`encoding`"):
        labeled_rows(source, content)
    assert labeled_rows(source, content, encoding="windows-1252") == [17]


def test_a_file_outside_the_source_is_used_and_watched(source, tmp_path):
    def build(**download_config):
        options = {"labeled_ids": tmp_path / "fold.txt", "download_config": download_config}
        builder = helpers.build(SvhnSemisupervised, source, tmp_path / "data", **options, **OPTIONS)
        sizes = {name: split.num_examples for name, split in builder.info.splits.items()}
        return sizes, sorted(e["id"] for e in StoredDataset(builder.data_dir).examples("train"))

    (tmp_path / "fold.txt").write_text("3\n21\n")
    sizes, ids = build()
    assert sizes == {"train": 2, "dev": 5, "test": 7, "unlabeled": 33}
    assert ids == [b"train_000003", b"train_000021"]
    (tmp_path / "fold.txt").write_text("4\n")
    with pytest.raises(IngestError, match=r"fold\.txt"):
        build()
    assert build(**helpers.UPDATE)[1] == [b"train_000004"]
