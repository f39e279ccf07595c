"""What IngestBuilder promises to the author of a builder."""

import dataclasses
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tfds_ingest import BadInput, ImageFolder, IngestBuilder, IngestError, Plan, Work
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.core.build import identity

Features = tfds.features


def builder_of(features, plan, encode, **attributes):
    class Own(IngestBuilder, skip_registration=True):
        pass

    Own.features = lambda self: features()
    Own.plan = lambda self, source: plan(source)
    Own.encode = staticmethod(encode)
    Own.__abstractmethods__ = frozenset()
    for name, value in attributes.items():
        setattr(Own, name, value)
    return Own


def examples(builder, split="train"):
    return [
        builder.info.features.deserialize_example_np(record)
        for record in helpers.records(builder)[split]
    ]


def text():
    return {"text": Features.Text()}


def test_a_bad_input_without_a_reason_is_still_counted(source, data_dir):
    def encode(work, job):
        if work.name == "b/1.txt":
            raise BadInput
        yield work.name, {"text": "x"}

    cls = builder_of(text, lambda s: Plan(work=[Work(name) for name in s.files]), encode)
    report = helpers.report(helpers.build(cls, source, data_dir, max_bad_fraction=1))
    assert (report["inputs"]["bad"], report["bad"][0]["source"]) == (1, "b/1.txt")


def test_two_lambda_probes_keep_their_own_results_on_resume(source, data_dir):
    seen = []

    def plan(source):
        first, second = (source.probe(lambda w, j, n=n: n, ["b/1.txt"]) for n in (1, 2))
        seen.append([first, second, source.probe(lambda w, j: 3, ["b/1.txt"])])
        return Plan(work=[])

    for _ in range(2):
        with pytest.raises(IngestError, match="nothing to build"):
            helpers.build(builder_of(text, plan, lambda work, job: iter(())), source, data_dir)
    assert seen == [[[1], [2], [3]]] * 2


def test_args_may_be_of_a_class_that_no_worker_can_import(source, data_dir):
    @dataclasses.dataclass
    class Greeting:
        word: str

    def encode(work, job):
        yield work.name, {"text": work.args.word}

    cls = builder_of(text, lambda s: Plan(work=[Work("b/1.txt", args=Greeting("hi"))]), encode)
    assert examples(helpers.build(cls, source, data_dir)) == [{"text": b"hi"}]


@pytest.mark.parametrize("split", ["all", "", "a b", "../up", "train[:1]"])
def test_a_split_that_could_not_be_read_is_refused(split):
    with pytest.raises(IngestError, match="A split cannot be called"):
        Plan(work=[Work("a", split)])


def test_nested_labels_get_the_classes_and_follow_them_on_resume(source, data_dir):
    classes = ["cat"]

    def encode(work, job):
        if job.read_bytes(work.name) == b"BAD":
            raise BadInput("it says so")
        yield work.name, {"boxes": [{"label": "cat", "x": 1}]}

    cls = builder_of(
        lambda: {"boxes": Features.Sequence({"label": Features.ClassLabel(), "x": np.int64})},
        lambda s: Plan(work=[Work("b/1.txt"), Work("b/2.txt")], classes=classes),
        encode,
    )
    with pytest.raises(IngestError):
        helpers.build(cls, toy.write(source, {"b/2.txt": "BAD"}), data_dir)
    classes.insert(0, "ant")
    builder = helpers.build(cls, toy.write(source, {"b/2.txt": "good"}), data_dir)
    stored = tfds.builder_from_directory(builder.data_dir)
    assert stored.info.features["boxes"]["label"].names == ["ant", "cat"]
    loaded = tfds.as_numpy(stored.as_dataset(split="train"))
    assert [example["boxes"]["label"].tolist() for example in loaded] == [[1], [1]]


def test_fields_change_in_an_update_without_encoding(source, data_dir):
    fields = {"meta": {"tags": ["a", "b"], "n": 1}}

    def plan(source):
        kinds = {"tags": Features.Sequence(Features.Text()), "n": np.int64}
        meta = {name: kinds[name] for name in fields["meta"]}
        work = [Work("b/1.txt", label=0, fields=fields)]
        return Plan(work=work, classes=["b"], features={"meta": meta})

    cls = builder_of(lambda: toy.Toy.features(None), plan, toy.Toy.encode, _REUSES_RECORDS=True)
    cls.BUILDER_CONFIGS = [toy.ToyConfig()]
    assert examples(helpers.build(cls, source, data_dir))[0]["meta"]["n"] == 1
    toy.calls(source)
    fields["meta"] = {"tags": []}
    updated = helpers.build(cls, source, data_dir, download_config=helpers.UPDATE)
    assert toy.calls(source) == []
    assert helpers.records(updated) == helpers.records(helpers.build(cls, source, data_dir / "new"))
    assert [list(example["meta"]["tags"]) for example in examples(updated)] == [[], []]


def test_keys_that_print_alike_are_two_examples_and_the_report_is_valid_text(tmp_path):
    files = {"a/caf\udce9.txt": "one", "a/caf\\xe9.txt": "two", "a/\udcff.txt": "BAD"}
    builder = helpers.build(
        toy.Toy, toy.write(tmp_path / "in", files), tmp_path, max_bad_fraction=1
    )
    assert len(examples(builder)) == 2
    assert (
        "a/\\\\xff.txt" in json.dumps(helpers.report(builder), ensure_ascii=False).encode().decode()
    )


def test_an_id_outlasts_a_move_and_a_new_field_but_follows_the_values():
    old = NamedTuple("Clip", [("start", float), ("end", float)])  # noqa: UP014
    old.__module__ = "somewhere.else"

    class Clip(NamedTuple):
        end: float
        start: float
        loop: bool = False

    def id_of(args, **others):
        return identity.of_work(Work("a.mp4", args=args, **others))

    assert id_of(old(1, 2)) == id_of(Clip(2, 1), split="test")
    values = [Clip(2, 1), Clip(1, 2), Clip(2, 1, True), (2, 1), "1", 1, 1.0, True, b"1", None]
    values += [np.zeros(2), np.zeros((1, 2)), np.zeros(2, int), {"a": 1}, {"a": 2}, {1}, range(2)]
    assert len(set(map(id_of, values))) == len(values)
    assert list(map(id_of, values)) == list(map(id_of, values))


@pytest.mark.parametrize("name", BUILDERS)
def test_mock_data_gives_examples_and_writes_nothing(name, tmp_path):
    with tfds.testing.mock_data(num_examples=2, data_dir=str(tmp_path)):
        features = set(tfds.builder(name).info.features)
        assert [set(example) for example in tfds.load(name, split="train")] == [features] * 2
        assert set(tfds.data_source(name, split="train")[1]) == features
    assert not list(tmp_path.iterdir())


def test_work_is_encoded_again_when_the_plan_changes_a_feature(source, data_dir):
    dtype = [np.int32]

    def plan(source):
        features = {"values": Features.Tensor(shape=(2,), dtype=dtype[0], encoding="bytes")}
        return Plan(work=[Work("b/1.txt"), Work("b/2.txt")], features=features)

    def encode(work, job):
        if job.read_bytes(work.name) == b"BAD":
            raise BadInput("it says so")
        yield work.name, {"values": [1, 2]}

    cls = builder_of(lambda: {"values": np.int64}, plan, encode)
    with pytest.raises(IngestError):
        helpers.build(cls, toy.write(source, {"b/2.txt": "BAD"}), data_dir)
    dtype[0] = np.float32
    builder = helpers.build(cls, toy.write(source, {"b/2.txt": "good"}), data_dir)
    assert [example["values"].tolist() for example in examples(builder)] == [[1, 2]] * 2


def test_work_may_be_made_on_demand_and_the_info_may_be_extended(source, data_dir):
    class Lazy(Sequence):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return Work(str(range(4)[index]), label=index, files=())

    def encode(work, job):
        yield work.name, {"text": work.name}

    def info(self):
        made = IngestBuilder._info(self)
        made.as_proto.description = "Mine."
        return made

    cls = builder_of(
        lambda: text() | {"label": Features.ClassLabel()},
        lambda source: Plan(work=Lazy(), classes="abcd"),
        encode,
        _info=info,
    )
    builder = helpers.build(cls, source, data_dir)
    assert sorted((int(e["text"]), e["label"]) for e in examples(builder)) == list(
        enumerate(range(4))
    )
    assert tfds.builder_from_directory(builder.data_dir).info.description == "Mine."


def test_an_update_takes_an_option_that_was_assigned(source, data_dir):
    helpers.build(toy.Toy, source, data_dir, repeat=2)
    config = toy.ToyConfig(name="test")
    config.repeat = 3
    builder = toy.Toy(data_dir=data_dir, config=config)
    download = tfds.download.DownloadConfig(manual_dir=source, **helpers.UPDATE)
    builder.download_and_prepare(download_config=download)
    assert examples(builder, "test")[0]["word"] == b"five" * 3


def test_show_examples_shows_pictures_that_have_no_labels(data_dir, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    helpers.build(ImageFolder, helpers.DUMMY / "image_folder/train_images", data_dir)
    stock = tfds.builder_from_directory(
        data_dir / "image_folder/default" / str(ImageFolder.VERSION)
    )
    examples = stock.as_dataset(split="train")
    figure = tfds.show_examples(examples, stock.info)
    assert [(len(axes.images), axes.get_xlabel()) for axes in figure.axes] == [(1, "")] * 9
    assert {int(example["label"]) for example in examples} == {-1}
