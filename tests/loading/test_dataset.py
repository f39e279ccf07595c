"""A Dataset gives what was stored, by index, and views of it."""

import gc
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.loading import numbered
from tests.loading.numbered import assert_same, expected
from tests.stored import add
from tfds_ingest import Dataset, ImageDecoder, IngestError, MultiHot
from tfds_ingest.core.dataset.stored import StoredDataset

RELEASED = sorted(
    path.parent.relative_to(add.DATA_DIR) for path in add.DATA_DIR.glob("*/*/*/features.json")
)


def numbers(data):
    return [int(example["number"]) for example in data]


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("name", ["numbered", "numbered/random_access"])
def test_every_kind_of_feature_comes_as_it_was_given(built, name, cache):
    data = Dataset(name, "train", data_dir=built, cache=cache)
    assert sorted(numbers(data)) == list(range(len(data))) == list(range(53))
    for example in [*data, *data.__getitems__(range(53)), data[-1], data[np.int32(4)]]:
        assert_same(example, expected(int(example["number"])))
    with pytest.raises(IndexError):
        data[53]


@pytest.mark.parametrize("path", RELEASED, ids=str)
def test_a_released_dataset_of_every_builder_gives_what_tfds_gives(tmp_path, path):
    stored = StoredDataset(shutil.copytree(add.DATA_DIR / path, tmp_path / path))
    data = Dataset(f"{path.parent}:{path.name}", "train", data_dir=tmp_path)
    assert len(data) == len(data.table) == stored.info.splits["train"].num_examples

    def assert_as_stock(found, stock):
        if isinstance(stock, dict):
            assert found.keys() == stock.keys()
            for key in stock:
                assert_as_stock(found[key], stock[key])
        elif np.shape(stock) == (0,):  # TFDS loses an empty sequence's shape.
            assert len(found) == 0
        else:
            np.testing.assert_equal(found.encode() if isinstance(found, str) else found, stock)

    for example, record in zip(data, stored.records("train"), strict=True):
        assert_as_stock(example, stored.info.features.deserialize_example_np(record))


@pytest.mark.parametrize(
    "split", ["train[10:40]", "train[:33%]+test", "test[-2:]+train[50%:]", "all", "test+test"]
)
def test_slices_and_sums_have_the_examples_of_tfds_load(built, opened, split):
    only = tfds.decode.PartialDecoding({"number": True})
    loaded = tfds.builder("numbered", data_dir=built).as_dataset(split, decoders=only)
    data = opened(split)
    assert sorted(numbers(data)) == sorted(numbers(tfds.as_numpy(loaded)))
    assert data.table["number"].to_list() == numbers(data)


def test_the_table_has_the_small_features_and_needs_no_shard(built, tmp_path):
    shutil.copytree(built / "numbered", tmp_path / "numbered")
    for shard in tmp_path.glob("numbered/default/*/*.tfrecord*"):
        shard.unlink()
    table = Dataset("numbered", "test", data_dir=tmp_path).table.sort("number")
    assert table.columns == ["filename", "label", "meta", "number", "objects", "tags"]
    assert table["number"].to_list() == list(range(100, 107))
    for row in table.iter_rows(named=True):
        wanted = expected(row["number"])
        assert (row["filename"], row["meta"]) == (wanted["filename"], wanted["meta"])
        assert row["objects"] == {key: own.tolist() for key, own in wanted["objects"].items()}


def test_a_text_too_long_for_the_index_is_whole_in_the_table(built, opened):
    [index] = built.glob("numbered/default/*/index-train-*.parquet")
    assert pl.read_parquet(index)["meta/note"].null_count() == 1
    notes = opened("train").table.sort("number")["meta"].struct.field("note")
    assert notes.to_list() == [expected(number)["meta"]["note"] for number in range(53)]


def test_views_are_selected_in_every_way_and_keep_their_columns(opened):
    data = opened("train")
    order = np.array(numbers(data))
    data = data.with_columns(twice=2 * order, word=[f"w{n}" for n in order])
    even = data.select(pl.col("number") % 2 == 0)
    assert numbers(even) == numbers(data.select(order % 2 == 0)) == [n for n in order if n % 2 == 0]
    view = even.select([3, 3, -1]).select(slice(1, None)).with_columns(label=pl.col("twice") + 1)
    assert numbers(view) == [numbers(even)[3], numbers(even)[-1]]
    for example, row in zip(view, view.table.iter_rows(named=True), strict=True):
        number = example["number"]
        for own in example, row:
            assert (own["twice"], own["word"], own["label"]) == (
                2 * number,
                f"w{number}",
                2 * number + 1,
            )
    assert numbers(data.select([])) == numbers(opened("train[:0]", cache=True)) == []
    assert "twice" not in opened("train")[0]


def test_a_sum_of_datasets_keeps_each_ones_decoders_and_columns(opened):
    small = opened("test", decoders={"image": tfds.decode.SkipDecoding()}).select([2, 1])
    both = opened("train[:3]") + small.with_columns(label=[7, 8])
    assert numbers(both) == numbers(opened("train[:3]")) + numbers(small)
    assert both.table["number"].to_list() == numbers(both)
    examples = both.__getitems__([4, 0, 3])
    assert [type(own["image"]) for own in examples] == [bytes, np.ndarray, bytes]
    assert [own["label"] for own in examples] == [8, expected(numbers(both)[0])["label"], 7]
    with pytest.raises(IngestError, match="Only one of the two datasets has `extra`"):
        both + both.with_columns(extra=1)


@pytest.mark.parametrize("cache", [False, True])
def test_decoders_apply_and_random_ones_draw_afresh(opened, cache):
    decoders = {"image": ImageDecoder(4, "random"), "tags": MultiHot()}
    data = opened("train", decoders=decoders, cache=cache).select(pl.col("number") == 5)
    assert data[0]["tags"].tolist() == [1, 1, 0]
    decoders = {"image": ImageDecoder(4, scale=(0.1, 0.5))}
    data = opened("test", decoders=decoders, cache=cache)
    assert len({data[0]["image"].tobytes() for _ in range(8)}) > 4


def test_changing_an_example_leaves_the_cache_as_it_was(opened):
    data = opened("test", cache=True)
    for key in ("image", "vector", "sound"):
        data[1][key][...] = 0
    assert_same(data[1], expected(int(data[1]["number"])))


def test_a_pickle_shares_the_cache_and_outlives_it(built, tmp_path):
    shutil.copytree(built / "numbered", tmp_path / "numbered")
    data = Dataset("numbered", "train", data_dir=tmp_path, cache=True)
    pickled, wanted = pickle.dumps(data), list(data)
    (tmp_path / "numbered").rename(tmp_path / "away")
    assert_same(list(pickle.loads(pickled)), wanted)
    (tmp_path / "away").rename(tmp_path / "numbered")
    del data
    gc.collect()
    copy = pickle.loads(pickled)
    assert_same(list(copy), wanted)
    assert copy.info.features["label"].names == ["common", "rare", "rarer"]


def test_a_damaged_record_is_named(built, tmp_path):
    shutil.copytree(built / "numbered", tmp_path / "numbered")
    data = Dataset("numbered", "test", data_dir=tmp_path)
    [shard] = tmp_path.glob("numbered/default/*/*test.tfrecord-00000*")
    shard.write_bytes(shard.read_bytes().replace(b".png", b".PNG", 1))
    with pytest.raises(IngestError, match=f"{data.table['filename'][0]}.*checksum.*verify"):
        data[0]
    assert data[1]["filename"].endswith(".png")


@pytest.mark.parametrize("trouble", ["absent", "read-only", "damaged"])
def test_an_index_is_made_once_where_there_is_none(built, opened, tmp_path, monkeypatch, trouble):
    shutil.copytree(built / "numbered", tmp_path / "numbered")
    [index] = tmp_path.glob("numbered/default/*/index-train-*")
    whole = index.read_bytes()
    index.unlink()
    if trouble == "damaged":
        index.write_bytes(whole[:50] + bytes(len(whole) // 4) + whole[50 + len(whole) // 4 :])
    if trouble == "read-only":  # Permissions would not stop root.
        write = type(index).write_bytes

        def refuse(path, data):
            if index.parent in path.parents:
                raise PermissionError(path)
            return write(path, data)

        monkeypatch.setattr(type(index), "write_bytes", refuse)
    data = Dataset("numbered", "train", data_dir=tmp_path)
    assert data.table.equals(opened("train").table)
    assert_same(list(data), list(opened("train")))
    [made] = [index] if trouble == "absent" else (tmp_path / "user-cache").rglob("*.parquet")
    before = made.stat()
    assert len(Dataset("numbered", "train", data_dir=tmp_path).table) == 53
    assert made.stat().st_ino == before.st_ino


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
@pytest.mark.parametrize("how", ["update", "keep", "anew"])
def test_a_replaced_dataset_gives_the_old_examples_or_an_error(
    tmp_path, monkeypatch, file_format, how
):
    numbered.build(tmp_path, offset=1, file_format=file_format)
    data, cached = (Dataset("numbered/test", "test", data_dir=tmp_path, cache=c) for c in (0, 1))
    old = numbers(cached)
    if how == "anew":
        shutil.rmtree(tmp_path / "numbered")
    monkeypatch.setenv("TFDS_INGEST_KEEP_OLD_SHARDS", str(int(how == "keep")))
    numbered.build(tmp_path, helpers.UPDATE, offset=500, file_format=file_format)
    assert numbers(cached) == old
    assert min(numbers(Dataset("numbered/test", "test", data_dir=tmp_path))) == 600
    for read in numbers, lambda data: data.table["number"].to_list():
        try:
            assert read(data) == old
        except IngestError as error:
            assert how != "keep" and "open it again" in str(error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda opened: opened("val"), "no split 'val'.*test"),
        (lambda opened: opened("train[a]"), "no split"),
        (lambda opened: opened("test", decoders={"video": MultiHot()}), "`video`.*image"),
        (lambda opened: opened("test", decoders={"image": abs}), "`transform`"),
        (lambda opened: opened("test").select([True]), "mask of all 7"),
        (lambda opened: opened("test").select([7]), "no index 7"),
        (lambda opened: opened("test").select(pl.col("lable") > 0), "columns are.*label"),
        (lambda opened: opened("test").with_columns(w=[1, 2]), "2 values.*7 examples"),
        (lambda opened: opened("test").with_columns(index=0), "another name"),
        (
            lambda opened: opened.func("numberd", "test", **opened.keywords),
            "numbered/random_access",
        ),
    ],
)
def test_a_mistake_gets_its_remedy(opened, call, message):
    with pytest.raises(IngestError, match=message):
        call(opened)
