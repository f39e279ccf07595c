"""A plan settles splits once all is encoded, and an update knows the dataset that it replaces."""

import dataclasses
import hashlib
import json
import shutil

import pytest
from etils import epath

import tfds_ingest as ingest
from tests import helpers
from tests.core import toy
from tfds_ingest import IngestError
from tfds_ingest.core.api.options import option
from tfds_ingest.core.build import writing
from tfds_ingest.core.dataset.earlier import Earlier
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.core.store.cache import Cache


@dataclasses.dataclass(eq=False, kw_only=True)
class SettledConfig(toy.ToyConfig):
    # For a file's first word, its split. `stop` stops the build, and `-` leaves the file out.
    rules: dict[str, str] | None = option(None, "Where files go.", scope="plan")


class Settled(toy.Toy):
    BUILDER_CONFIGS = [SettledConfig()]

    def plan(self, source):
        classes = source.number_classes(sorted({name[0] for name in source.files}))
        work = [ingest.Work(name, "train", classes.index(name[0])) for name in source.files]
        return ingest.Plan(work=work, classes=classes, settle=self._settle, left_out_as="ruled out")

    def _settle(self, plan, encoded):
        rules = self.builder_config.rules or {}
        ruled = [rules.get(word.decode()) for word in encoded.fingerprints]
        if "stop" in ruled:
            raise IngestError("It stops.")
        plan.stats["previews"] = sum(b"word" in encoded.record(i) for i in range(len(ruled)))
        splits = (rule or old or "train" for rule, old in zip(ruled, encoded.earlier, strict=True))
        return [None if split == "-" else split for split in splits]

    @staticmethod
    def encode(work, job):
        job.fingerprint = job.read_bytes(work.name).split()[0]
        yield from toy.Toy.encode(work, job)


def build(source, data_dir, **rules):
    config = helpers.UPDATE | {"num_shards": 2}
    return helpers.build(Settled, source, data_dir, download_config=config, rules=rules)


def words(builder):
    parse = builder.info.features.deserialize_example_np
    records = helpers.records(builder).items()
    return {split: [parse(record)["word"].decode() for record in own] for split, own in records}


def as_tfds_orders(split, keyed):
    return [
        keyed[k] for k in sorted(keyed, key=lambda k: hashlib.md5(f"{split}{k}".encode()).digest())
    ]


def test_items_are_moved_or_left_out_and_a_stop_costs_no_encoding(source, data_dir):
    with pytest.raises(IngestError, match="It stops"):
        build(source, data_dir, one="stop")
    assert len(toy.calls(source)) == 4
    builder = build(source, data_dir, one="test", five="-")
    assert toy.calls(source) == []
    assert words(builder) == {
        "train": as_tfds_orders("train", {"b/2.txt:0": "three", "c/3.txt:0": "four"}),
        "test": as_tfds_orders("test", {"b/1.txt:0": "one", "b/1.txt:1": "two"}),
    }
    report = helpers.report(builder)
    assert report["classes"] == {"train": {"b": 1, "c": 1}, "test": {"b": 2, "c": 0}}
    assert report["unused"] == [{"reason": "ruled out", "count": 1, "examples": ["c/test.txt"]}]
    assert (report["inputs"]["used"], report["stats"]["previews"]) == (3, 4)


def test_an_update_encodes_a_left_out_item_only_when_it_comes_in(source, data_dir):
    build(source, data_dir, five="-")
    toy.calls(source)
    builder = build(source, data_dir, five="-", three="test")
    assert (toy.calls(source), words(builder)["test"]) == ([], ["three"])
    assert helpers.report(builder)["stats"]["previews"] == 3
    builder = build(source, data_dir, five="test")
    assert (toy.calls(source), sorted(words(builder)["test"])) == (
        ["c/test.txt"],
        ["five", "three"],
    )


def test_splits_and_class_numbers_outlast_moves_absence_and_damage(source, data_dir):
    build(source, data_dir, three="test", five="validation")
    (source / "a").mkdir()
    (source / "b/2.txt").rename(source / "a/moved.txt")
    shutil.move(source / "c", source.parent / "away")
    builder = build(source, data_dir)
    assert (words(builder)["test"], "validation" in words(builder)) == (["three"], False)
    assert builder.info.features["label"].names == ["b", "c", "a"]
    shutil.move(source.parent / "away", source / "c")
    for path in [*builder.data_path.glob("*-test.*"), builder.data_path / "label.labels.txt"]:
        path.write_bytes(b"")
    builder = build(source, data_dir)
    assert (words(builder)["test"], words(builder)["validation"]) == (["three"], ["five"])
    assert builder.info.features["label"].names == ["b", "c", "a"]


@pytest.mark.parametrize("then", [{"one": "test"}, {"three": "test"}])
def test_a_build_that_moved_items_resumes_after_a_stop_while_writing(
    source, data_dir, tmp_path, monkeypatch, then
):
    free = Cache.free

    def stop(*arguments):
        free(*arguments)
        raise KeyboardInterrupt

    toy.write(source, {f"c/{n}0.txt": "some more words" for n in range(20)})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "_SMALLEST_WAVE_BYTES", 0)
        patch.setattr(Cache, "free", stop)
        build(source, data_dir, one="test")
    resumed, fresh = (build(source, folder, **then) for folder in (data_dir, tmp_path / "fresh"))
    assert helpers.records(resumed) == helpers.records(fresh)


def test_the_earlier_splits_of_a_released_dataset_come_from_its_records(tmp_path):
    directory = helpers.CHECKOUT / "tests/stored/data/video_folder/small/1.0.0"
    earlier = Earlier(Existing(epath.Path(directory)), Paths(None))
    counts = json.loads((directory / "report.json").read_text())["splits"]
    splits = dict(earlier.splits())
    assert {split: list(splits.values()).count(split) for split in counts} == counts
    assert (splits["across/1.mp4"], earlier.classes) == ("train", ["across", "down"])
