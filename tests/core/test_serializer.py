"""Our serializer gives what TFDS's gives, and refuses what it refuses."""

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_datasets.proto import tf_example_pb2

from tfds_ingest.core.store import serializer

F = tfds.features
FEATURES = F.FeaturesDict(
    {
        "label": F.ClassLabel(names=["a", "b"]),
        "labels": F.Sequence(F.ClassLabel(names=["a", "b"])),
        "score": np.float32,
        "raw": F.Tensor(shape=(), dtype=np.int64, encoding="bytes"),
        "meta": {"text": F.Text(), "words": F.Sequence(F.Text()), "n": np.int64},
    }
)
VALUES = st.fixed_dictionaries(
    {
        "label": st.sampled_from([-1, 1, "a", np.int64(0)]),
        "labels": st.lists(st.sampled_from([0, 1, "b"]), max_size=3),
        "score": st.floats(width=32, allow_nan=False) | st.integers(-5, 5),
        "raw": st.integers(0, 9),
        "meta": st.fixed_dictionaries(
            {
                "text": st.text("aé☃", max_size=200) | st.just(b"x" * 20_000),
                "words": st.lists(st.sampled_from(["", b"a", b"y" * 30_000]), max_size=3),
                "n": st.integers(-(2**63), 2**63 - 1),
            }
        ),
    }
)
parse = tf_example_pb2.Example.FromString


@settings(max_examples=60)
@given(VALUES, VALUES, st.sets(st.sampled_from(sorted(FEATURES))))
def test_an_example_with_replaced_fields_is_what_tfds_makes_of_the_whole(values, stale, added):
    serialize = serializer.Serializer(FEATURES)

    def part(of, names):
        return serialize({name: of[name] for name in names}, names)

    old, new = (bytes(serializer.body(part(of, added))) for of in (stale, values))
    record = serializer.with_fields(part(values, values.keys() - added), old)
    assert parse(serializer.with_fields(record, new, len(old))) == parse(
        FEATURES.serialize_example(values)
    )


@given(
    st.lists(st.tuples(st.floats(0, 1.25, width=32), st.integers(0, 2), st.booleans()), max_size=3)
)
def test_objects_that_are_given_as_arrays_are_stored_or_refused_as_by_tfds(objects):
    columns = {"bbox": F.BBoxFeature(), "label": F.ClassLabel(num_classes=2), "flag": np.bool_}
    features = F.FeaturesDict({"objects": F.Sequence(columns)})
    values = {
        "bbox": np.array([(0, 0.5, 1, own[0]) for own in objects], np.float32).reshape(-1, 4),
        "label": np.array([own[1] for own in objects], np.int64),
        "flag": np.array([own[2] for own in objects], bool),
    }
    serialize = serializer.Serializer(features)
    if all(0.5 <= side <= 1 and label < 2 for side, label, _ in objects):
        stock = features.serialize_example({"objects": values})
        assert parse(serialize({"objects": values}, {"objects"})) == parse(stock)
    else:
        with pytest.raises(ValueError):
            serialize({"objects": values}, {"objects"})


@pytest.mark.parametrize("values", [{"label": 2}, {"label": -2}, {}, {"label": 0, "lable": 0}])
def test_a_wrong_example_is_refused(values):
    with pytest.raises((ValueError, KeyError)):
        serializer.Serializer(FEATURES)(values, {"label"})


def test_two_examples_end_to_end_are_one_record_to_add_fields_to():
    joined = serializer.example({"a": 1}) + serializer.example({"b": 2})
    record = serializer.with_fields(joined, bytes(serializer.body(serializer.example({"c": 3}))))
    assert parse(record) == parse(serializer.example({"a": 1, "b": 2, "c": 3}))
