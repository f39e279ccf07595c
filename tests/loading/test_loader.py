"""A batch is a pure function of the dataset, the seed, the epoch and the step."""

import collections
import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.loading.numbered import assert_same, expected
from tfds_ingest import ImageDecoder, IngestError, Loader

CROPS = {"image": ImageDecoder(6, scale=(0.1, 0.9), flip=True)}


def with_noise(example, rng):
    return example | {"noise": rng.random()}


def loader(data, batch_size, **options):
    return Loader(data, batch_size, **{"workers": 0, "features": ["number"], **options})


def joined(batches, key="index"):
    return [value for batch in batches for value in batch[key].tolist()]


@pytest.fixture(scope="module")
def data(opened):
    return opened("train", cache=True)


@settings(max_examples=60)
@given(
    count=st.integers(0, 53),
    size=st.integers(1, 6),
    ranks=st.integers(1, 4),
    remainder=st.sampled_from(["drop", "keep", "pad"]),
    shuffle=st.booleans(),
)
def test_ranks_share_out_the_batches_of_one(data, count, size, ranks, remainder, shuffle):
    data, options = data.select(slice(count)), {"remainder": remainder, "shuffle": shuffle}
    if remainder == "drop" and count < size * ranks:
        with pytest.raises(IngestError, match="too few"):
            loader(data, size, rank=0, world_size=ranks, **options)
        return
    whole = list(loader(data, size * ranks, **options))
    loaders = [loader(data, size, rank=r, world_size=ranks, **options) for r in range(ranks)]
    parts = list(map(list, loaders))
    assert list(map(len, parts)) == list(map(len, loaders))
    steps = [[*filter(None, step)] for step in itertools.zip_longest(*parts)]
    assert list(map(joined, steps)) == [batch["index"].tolist() for batch in whole]
    seen = joined(whole)
    if remainder != "keep":
        assert all(len(batch["index"]) == size for part in parts for batch in part)
        assert len(set(map(len, parts))) == 1
    if remainder == "pad":
        seen = list(itertools.compress(seen, joined(itertools.chain(*steps), "is_real")))
    assert len(seen) == len(set(seen)) == count - (count % (size * ranks)) * (remainder == "drop")
    assert shuffle or seen == list(range(len(seen)))


def test_crops_are_the_same_on_any_ranks_and_from_any_store(built, opened):
    options = {"shuffle": True, "seed": 3, "transform": with_noise, "features": ["image"]}
    whole = list(loader(opened("train", decoders=CROPS), 24, **options))
    other = opened.func("numbered/random_access", "train", decoders=CROPS, data_dir=built)
    for data in other, opened("train", decoders=CROPS, cache=True):
        parts = [loader(data, 8, rank=rank, world_size=3, **options) for rank in range(3)]
        for batch, *step in zip(whole, *parts, strict=True):
            assert_same({key: np.concatenate([own[key] for own in step]) for key in batch}, batch)


def test_every_draw_of_one_example_is_cropped_anew(opened):
    data = opened("train", decoders=CROPS).select([0] * 20)
    options = {"transform": with_noise, "features": ["image"]}
    first, second = (loader(data, 20, seed=seed, **options) for seed in (0, 1))
    batches = [*first, *first, *second]
    assert len(set(joined(batches, "noise"))) == 60
    assert len({image.tobytes() for batch in batches for image in batch["image"]}) > 50


def test_a_full_pass_moves_to_the_next_epoch_and_a_peek_does_not(data):
    batches = loader(data, 10, shuffle=True)
    peeked = next(iter(batches))
    epochs = [joined(batches), joined(itertools.islice(batches, len(batches))), joined(batches)]
    assert epochs[0][:10] == peeked["index"].tolist()
    assert len(set(map(tuple, epochs))) == batches.epoch == 3
    batches.set_epoch(1)
    assert joined(batches) == epochs[1] != joined(loader(data, 10, shuffle=True, seed=1))
    older, _ = iter(batches), next(iter(batches))
    next(older), next(iter(batches))
    with pytest.raises(IngestError, match="two Loaders"):
        next(older)


@pytest.mark.parametrize("remainder", ["drop", "keep", "pad"])
@pytest.mark.parametrize("received", [0, 3, 4, 5, 7])
def test_a_state_resumes_on_other_ranks(data, remainder, received):
    options = {"shuffle": True, "remainder": remainder, "transform": with_noise}

    def endless(batches):
        return itertools.chain.from_iterable(itertools.repeat(batches))

    first = loader(data, 12, **options)
    stream = endless(first)
    list(itertools.islice(stream, received))
    state = json.loads(json.dumps(first.state_dict()))
    ranks = [loader(data, 4, rank=rank, world_size=3, **options) for rank in range(3)]
    for own in ranks:
        own.load_state_dict(state)
        own.set_epoch(state["epoch"])
        assert own.state_dict() == state
    for batch, *step in itertools.islice(zip(stream, *map(endless, ranks), strict=True), 8):
        assert joined(step, "noise") == batch["noise"].tolist()
        assert joined(step) == batch["index"].tolist()


@pytest.mark.parametrize("sets_epoch", [False, True])
def test_a_state_from_an_epochs_last_step_repeats_nothing(data, sets_epoch):
    first, second = (loader(data, 12, shuffle=True) for _ in range(2))
    *_, state = (first.state_dict() for _ in first)
    second.load_state_dict(state)
    if sets_epoch:
        second.set_epoch(0)
        assert not list(second)
        second.set_epoch(1)
    assert joined(second) == joined(first)


def test_a_state_of_other_batches_is_refused(data, opened):
    first = loader(data, 4, shuffle=True)
    next(iter(first))
    state = first.state_dict()
    loader(opened("train"), 4, shuffle=True).load_state_dict(state)
    for other, message in [
        (loader(opened("test"), 4, shuffle=True), "another dataset"),
        (loader(data.select(slice(None, None, -1)), 4, shuffle=True), "another dataset"),
        (loader(data.with_columns(label=0), 4, shuffle=True), "another dataset"),
        (loader(data, 5, shuffle=True), "global_batch=4"),
        (loader(data, 4, shuffle=True, seed=1), "seed=0"),
        (loader(data, 4, balance="label"), "weights=None"),
    ]:
        with pytest.raises(IngestError, match=message):
            other.load_state_dict(state)


def test_ranks_are_looked_up_when_they_are_needed(data, monkeypatch):
    batches = loader(data, 5)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert (len(batches), joined(batches)[:7]) == (6, [5, 6, 7, 8, 9, 15, 16])


def test_balance_draws_classes_evenly_and_their_examples_too(data):
    batches = loader(data, 53, balance="label", features=["label"])
    for _ in range(3):
        [batch] = batches
        assert sorted(np.bincount(batch["label"])) == [17, 18, 18]
        assert len(set(batch["index"][batch["label"] == 0])) >= 17
    [batch] = loader(data, 53, balance="meta/site", features=["meta"])
    assert batch["meta"]["site"].count("b") in (26, 27)
    # Of no tag, tag 0 and tag 1, a third each. Those with tag 1 are also half of those with tag 0.
    [batch] = loader(data, 53, balance="tags")
    assert np.bincount(batch["number"] % 3) == pytest.approx([17.7, 9.1, 26.2], abs=1)
    with pytest.raises(IngestError, match=r"53 examples have no `label`.*select"):
        loader(data.with_columns(label=-1), 4, balance="label")


def test_weights_draw_in_proportion(data):
    weights = np.r_[0, 10, np.ones(43), np.zeros(8)]
    for given_as in weights, "w", pl.col("w") * 2:
        counts = collections.Counter(
            joined(loader(data.with_columns(w=weights), 1, weights=given_as))
        )
        assert [counts[index] for index in range(53)] == weights.tolist()


@pytest.mark.parametrize("transform", [None, lambda example, rng: example])
def test_a_batch_has_arrays_and_lists_whatever_its_examples(data, transform):
    alike = data.select(pl.col("number") == 2).select([0, 0])
    [batch] = loader(alike, 2, features=None, transform=transform)
    one = expected(2)
    wanted = {key: np.stack([one[key]] * 2) for key in one if key not in ("meta", "objects")}
    wanted |= {key: [one[key]] * 2 for key in ("filename", "tags", "sound")}
    wanted |= {key: {k: [own] * 2 for k, own in one[key].items()} for key in ("meta", "objects")}
    wanted["meta"]["big"] = np.array(wanted["meta"]["big"])
    assert_same(batch, wanted | {"index": np.arange(2)})


def test_a_transform_may_give_sequences_one_length(data):
    def resized(example, rng):
        return {"sound": np.resize(example["sound"], 3)}

    batch = next(iter(loader(data, 4, features=["sound"], transform=resized)))
    assert {key: own.shape for key, own in batch.items()} == {"sound": (4, 3), "index": (4,)}


def test_objects_are_padded_and_never_cut(data):
    options = {"features": ["number", "objects"]}
    [batch] = loader(data, 53, max_objects=4, **options)
    for row, number in enumerate(batch["number"]):
        for key, own in expected(number)["objects"].items():
            assert_same(batch["objects"][key][row, : len(own)], own)
            assert (batch["objects"][key][row, len(own) :] == -(key == "label")).all()
    with pytest.raises(IngestError, match=r"\.png .* has 3 objects, and `max_objects` is 2"):
        list(loader(data, 53, max_objects=2, **options))


def test_objects_in_python_lists_are_not_padded_as_text(data):
    def listed(example, rng):
        return {"objects": {key: own.tolist() for key, own in example["objects"].items()}}

    with pytest.raises(IngestError, match="Return NumPy arrays"):
        list(loader(data, 53, features=["objects"], max_objects=4, transform=listed))


def test_an_added_mask_moves_with_its_picture_or_is_refused(opened):
    greys = [example["image"][..., :1] for example in opened("test")]
    decoder = ImageDecoder(12, flip=True)
    with pytest.raises(IngestError, match="deferred"):
        opened("test", decoders={"image": decoder}).with_columns(mask=greys)
    data = opened("test", decoders=decoder.deferred()).with_columns(mask=greys)
    [batch] = loader(data, 7, features=["image", "mask"], transform=decoder.random_map)
    assert_same(batch["mask"], batch["image"][..., :1])
    assert not np.array_equal(batch["mask"], greys)


def test_changing_an_example_leaves_an_added_column_as_it_was(data):
    data = data.select([0, 1]).with_columns(own=[np.zeros(1), np.zeros(2)])
    data[1]["own"] += 1
    assert not data[1]["own"].any()


def test_features_that_are_left_out_are_not_decoded(opened):
    data = opened("test", decoders={"filename": ImageDecoder(4)})
    assert next(iter(loader(data, 2, features=["label"]))).keys() == {"label", "index"}
    with pytest.raises(IngestError, match=f"Decoding failed for {data.table['filename'][0]}"):
        list(loader(data, 2, features=None))


@pytest.mark.parametrize("framework", ["torch", "jax", "tensorflow"])
def test_every_framework_gets_the_same_values(opened, framework):
    module = pytest.importorskip(framework)
    data = opened("test", decoders=CROPS)
    [plain], [batch] = (loader(data, 7, features=None, framework=f) for f in ("numpy", framework))
    kind = module.Array if framework == "jax" else module.Tensor
    assert all(isinstance(own, kind) for own in (batch["image"], batch["index"], *batch["tags"]))
    assert batch["filename"] == plain["filename"]
    for found, wanted in [
        (batch["image"], plain["image"]),
        (batch["meta"]["big"], plain["meta"]["big"]),  # Beyond JAX's 32 bits.
        *zip(batch["objects"]["bbox"], plain["objects"]["bbox"], strict=True),
    ]:
        assert_same(np.asarray(found), wanted)


@pytest.mark.parametrize("framework", ["torch", "jax.numpy"])
def test_a_transform_may_give_tensors_of_a_type_that_numpy_has(data, framework):
    module = pytest.importorskip(framework)

    def batch_of(dtype):
        transform = lambda example, rng: {"x": module.ones(2, dtype=dtype)}  # noqa: E731
        return next(iter(loader(data, 3, transform=transform)))

    assert_same(batch_of(module.float16)["x"], np.ones((3, 2), np.float16))
    with pytest.raises(IngestError, match=r"\.png .*`x`, of type .*bfloat16.*float32"):
        batch_of(module.bfloat16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 1}, "together"),
        ({"rank": 2, "world_size": 2}, "below"),
        ({"remainder": "wrap"}, '"drop", "keep" or "pad"'),
        ({"framework": "keras"}, "tensorflow"),
        ({"features": ["lable"]}, "label"),
        ({"balance": "image"}, "meta/site"),
        ({"weights": [1, 2]}, "each of the 53"),
        ({"weights": -np.ones(53)}, "not negative"),
        ({"weights": "number", "balance": "label"}, "not both"),
        ({"max_length": 5}, "neither"),
        ({"max_objects": 5}, "needs the feature"),
        ({"workers": -1}, "from 0"),
        ({"transform": lambda example, rng: 1}, "must return a dict"),
        ({"transform": lambda example, rng: 1 / 0}, r"\.png .*ZeroDivisionError"),
    ],
)
def test_a_mistake_gets_its_remedy(data, options, message):
    with pytest.raises(IngestError, match=message):
        list(loader(data, 4, **options))
