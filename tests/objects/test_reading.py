"""Every way of reading moves boxes and masks with the picture, or refuses."""

import grain
import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.objects import sources
from tfds_ingest import Dataset, ImageDecoder, ImageFolder, Loader
from tfds_ingest.errors import IngestError

NAME = "image_folder/test"
# The picture is 80 wide and 40 high, so the middle square is from 20 to 60.
CROPPED = {
    "bbox": [[0.25, 0, 0.75, 0.5]],
    "label": [1],
    "is_crowd": [True],
    "is_difficult": [False],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The data directory of each file format."""
    root = tmp_path_factory.mktemp("objects")
    objects = {"1.jpg": [(1, [0, 0, 20, 40]), (5, [10, 10, 30, 20], {"iscrowd": 1})], "2.jpg": []}
    files = {f"{number}_mask.png": sources.stripes(0, 1, 2, 3) for number in (1, 2)}
    source = sources.write(
        root / "source", "1.jpg 2.jpg", files | {"a.json": sources.coco(objects)}
    )
    for kind in ("tfrecord", "array_record"):
        helpers.build(ImageFolder, source, root / kind, file_format=kind, name="test")
    return root / "tfrecord", root / "array_record"


def with_dataset(built, decoder):
    return Dataset(NAME, "train", decoders={"image": decoder}, data_dir=built[0])


def with_grain(built, decoder):
    source = tfds.data_source(NAME, split="train", decoders=decoder.deferred(), data_dir=built[1])
    return grain.MapDataset.source(source).random_map(decoder.random_map, seed=0)


def with_tf_data(built, decoder):
    dataset = tfds.load(NAME, split="train", decoders=decoder.deferred(), data_dir=built[0])
    dataset = dataset.map(decoder.random_map)
    assert dataset.element_spec["mask"].shape == [*dataset.element_spec["image"].shape[:2], 1]
    return dataset.as_numpy_iterator()


def in_order(examples):
    return sorted(examples, key=lambda example: example["meta"]["image_id"])


@pytest.mark.parametrize("reader", [with_dataset, with_grain, with_tf_data])
def test_a_crop_moves_the_mask_and_removes_a_box_with_its_label(built, reader):
    full, empty = in_order(reader(built, ImageDecoder(20)))
    assert {name: own.tolist() for name, own in full["objects"].items()} == CROPPED
    np.testing.assert_array_equal(full["mask"][..., 0], sources.stripes(1, 2, width=20, height=20))
    kinds = {name: (own.shape, own.dtype.name) for name, own in empty["objects"].items()}
    assert kinds == {
        "bbox": ((0, 4), "float32"),
        "label": ((0,), "int64"),
        "is_crowd": ((0,), "bool"),
        "is_difficult": ((0,), "bool"),
    }


def test_tf_data_draws_one_flip_for_all_of_an_example_and_anew_each_epoch(built, monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")  # It would warn each user otherwise.
    decoder = ImageDecoder((20, 40), flip=True, seed=0)
    dataset = tfds.load(NAME, split="train", decoders=decoder.deferred(), data_dir=built[0])
    examples = dataset.map(decoder.random_map).repeat(12).as_numpy_iterator()
    seen = {
        (e["mask"][0, 0, 0], e["objects"]["bbox"][0, 1])
        for e in examples
        if e["objects"]["label"].size
    }
    assert seen == {(0, 0), (3, 0.75)}


def test_padding_keeps_the_whole_picture_and_is_ignored_in_the_mask(built):
    full, _ = in_order(with_dataset(built, ImageDecoder(40, fit="pad")))
    assert full["objects"]["bbox"].tolist() == [[0.25, 0, 0.75, 0.25], [0.375, 0.125, 0.625, 0.5]]
    assert full["mask"][:, 39, 0].tolist() == [255] * 10 + [3] * 20 + [255] * 10
    assert full["image"].any(axis=(1, 2)).tolist() == [False] * 10 + [True] * 20 + [False] * 10
    with pytest.raises(IngestError, match="keeps the whole picture"):
        ImageDecoder(40, scale=(0.5, 1), fit="pad")


@pytest.mark.parametrize("feature", ["image", "mask"])
def test_a_stock_reader_refuses_to_move_one_feature_alone(built, feature):
    decoders, advice = (
        {feature: ImageDecoder(20)},
        r"decoder.deferred\(\)\).map\(decoder.random_map",
    )
    with pytest.raises(IngestError, match=advice):
        tfds.load(NAME, split="train", decoders=decoders, data_dir=built[0])
    with pytest.raises(IngestError, match=advice):
        tfds.data_source(NAME, split="train", decoders=decoders, data_dir=built[1])[0]


def test_several_views_are_refused_unless_boxes_and_masks_are_left_out(built):
    data = with_dataset(built, ImageDecoder(20, views=3))
    with pytest.raises(IngestError, match="can follow only one"):
        data[0]
    (batch,) = Loader(data, 2, features=["image", "label"], workers=0)
    assert batch["image"].shape == (2, 3, 20, 20, 3)


def test_the_loader_lists_objects_or_pads_them_and_never_cuts_them(built):
    data = with_dataset(built, ImageDecoder(40, fit="pad"))
    (batch,) = Loader(data, 2, workers=0)
    assert sorted(own.shape for own in batch["objects"]["bbox"]) == [(0, 4), (2, 4)]
    (batch,) = Loader(data, 2, max_objects=3, workers=0)
    assert sorted(batch["objects"]["label"].tolist()) == [[-1, -1, -1], [0, 1, -1]]
    assert batch["objects"]["bbox"].shape == (2, 3, 4) and batch["mask"].shape == (2, 40, 40, 1)
    with pytest.raises(IngestError, match="max_objects"):
        list(Loader(data, 2, max_objects=1, workers=0))
