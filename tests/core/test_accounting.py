"""Bad inputs, the report, and what a misbehaving input costs."""

import re

import pytest
import tensorflow_datasets as tfds

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest import IngestError
from tfds_ingest.core.workers import pool, process


def words(builder, split="train"):
    return sorted(example["word"].decode() for example in helpers.read(builder, split))


def test_the_report_accounts_for_every_input(source, data_dir, capsys):
    toy.write(source, {"b/bad.txt": "lost BAD", "b/empty.txt": "", "c/test.txt": "BAD"})
    toy.write(source, {"b/.hidden.txt": "x", "b/other.pdf": "x", "__MACOSX/b/1.txt": "x"})
    builder = helpers.build(Toy, source, data_dir, max_bad_fraction=1)
    options = {"max_bad_fraction": 1, "timeout_s": 120, "max_example_mb": 512, "repeat": 1}
    options |= {"archives": None, "encoding": None}
    assert helpers.report(builder) == {
        "options": options,
        "splits": {"train": 4},
        "classes": {"train": {"b": 3, "c": 1}},
        "class_noun": "examples",
        "remarks": [],
        "inputs": {"found": 9, "used": 3, "unused": 1, "ignored": 3, "bad": 2},
        "unused": [{"reason": "gave no example", "count": 1, "examples": ["b/empty.txt"]}],
        "ignored": [
            {
                "reason": "hidden, or left by a tool",
                "count": 2,
                "examples": ["__MACOSX", "b/.hidden.txt"],
            },
            {"reason": "of another kind", "count": 1, "examples": ["b/other.pdf"]},
        ],
        "bad": [{"source": name, "reason": "it says so"} for name in ("b/bad.txt", "c/test.txt")],
        "warnings": ["Split `test` is empty and was left out."],
        "stats": {},
    }
    assert words(builder) == ["four", "one", "three", "two"]
    assert builder.info.metadata["options"] == options
    printed = capsys.readouterr()
    assert "b/bad.txt: it says so" in printed.out
    assert printed.out.endswith(f'tfds.load("toy/test", data_dir="{data_dir}")\n')
    assert not printed.err
    assert "True" not in (source.parent / "calls.log").read_text(), "a worker imported TensorFlow"


def test_too_many_bad_inputs_fail_at_the_end_and_the_work_is_kept(source, data_dir):
    toy.write(source, {"b/0.txt": "BAD"})
    with pytest.raises(IngestError, match=r"(?s)1 of 5.*b/0\.txt: it says so.*fraction` to 0\.25 "):
        helpers.build(Toy, source, data_dir)
    assert len(toy.calls(source)) == 5
    builder = helpers.build(Toy, source, data_dir, max_bad_fraction=0.25)  # Under a new name.
    assert toy.calls(source) == ["b/0.txt"]
    assert words(builder) == ["four", "one", "three", "two"]
    assert not toy.leftovers(data_dir)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("b/test.txt", "1 of 2 in the split `test`"), ("d/1.txt", "1 of 1 in the class `d`")],
)
def test_the_limit_holds_for_each_split_and_no_class_may_lose_all(source, data_dir, bad, cause):
    toy.write(source, {f"b/{n}0.txt": "fine" for n in range(30)} | {bad: "BAD"})
    with pytest.raises(IngestError, match=f"^{cause} are bad, over") as refusal:
        helpers.build(Toy, source, data_dir)
    advised = float(re.search(r"to (\S+) to skip", str(refusal.value))[1])
    assert helpers.build(Toy, source, data_dir, max_bad_fraction=advised).info.splits


def test_the_summary_of_many_classes_gives_the_largest_and_the_smallest(tmp_path, capsys):
    source = toy.write(tmp_path / "source", {f"c{n:02}/a.txt": "w " * n for n in range(1, 31)})
    helpers.build(Toy, source, tmp_path / "data")
    assert (
        "Classes (30), with their examples in each split:\n"
        "  train: largest c30 (30), c29 (29), c28 (28); smallest c03 (3), c02 (2), c01 (1)\n"
    ) in capsys.readouterr().out


def test_a_fault_of_the_disk_is_no_bad_input(source, data_dir):
    (source / "c/9.txt").symlink_to("/proc/self/mem")  # Reading it gives an I/O error.
    with pytest.raises(IngestError, match=r"storage failed on .*c/9\.txt: Input/output error"):
        helpers.build(Toy, source, data_dir, max_bad_fraction=1)


def test_a_bug_is_never_taken_for_a_bad_input(source, data_dir):
    toy.write(source, {"b/0.txt": "BUG"})
    with pytest.raises(RuntimeError, match=r"(?s)a slip of ours.*b/0\.txt"):
        helpers.build(Toy, source, data_dir, max_bad_fraction=1)


def test_a_source_of_only_bad_inputs_is_refused(tmp_path):
    source = toy.write(tmp_path / "source", {"a/0.txt": "BAD"})
    with pytest.raises(IngestError, match=r"(?s)nothing to build.*a/0\.txt"):
        helpers.build(Toy, source, tmp_path / "data", max_bad_fraction=1)


def test_a_crash_or_a_hang_costs_its_one_input(source, data_dir, monkeypatch):
    monkeypatch.setenv("TFDS_INGEST_WORKERS", "2")
    monkeypatch.setattr(pool, "Worker", process.Worker)  # As the product starts them.
    toy.write(source, {f"a/{i:03}.txt": "fine" for i in range(200)})  # So that batches form.
    acts = {"a/050.txt": "CRASH", "a/100.txt": "HANG", "a/150.txt": "CRASH_ONCE", "b/2.txt": "SLOW"}
    builder = helpers.build(Toy, toy.write(source, acts), data_dir, timeout_s=1)
    crash, hang = helpers.report(builder)["bad"]
    assert (crash["source"], hang["source"]) == ("a/050.txt", "a/100.txt")
    assert "Segmentation fault" in crash["reason"]
    assert "no progress for 1 s" in hang["reason"]
    assert words(builder) == ["CRASH_ONCE", "SLOW", *["fine"] * 197, "four", "one", "two"]
    assert toy.calls(source).count("a/100.txt") == 2


def test_an_example_over_the_limit_fails_the_build(source, data_dir):
    with pytest.raises(IngestError, match=r"b/1\.txt.*max_example_mb"):
        helpers.build(Toy, source, data_dir, repeat=500_000, max_example_mb=1, max_bad_fraction=1)


def test_a_repeated_key_is_named(source, data_dir):
    with pytest.raises(IngestError, match="same key: SAME"):
        helpers.build(Toy, toy.write(source, {"b/0.txt": "SAME SAME"}), data_dir)


def test_awkward_class_names_keep_their_index_after_reloading(tmp_path):
    names = [" ", " a", "a", "b\nc", "d\udcff"]
    source = toy.write(tmp_path / "source", {f"{n}/x.txt": str(i) for i, n in enumerate(names)})
    reloaded = tfds.builder_from_directory(helpers.build(Toy, source, tmp_path).data_dir)
    assert reloaded.info.features["label"].names == ["unnamed (0)", "a", "a (2)", "b c", "d\\xff"]
    examples = tfds.as_numpy(reloaded.as_dataset(split="train"))
    assert sorted((int(e["word"]), e["label"]) for e in examples) == [(i, i) for i in range(5)]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_records_land_where_a_stock_builder_puts_them(source, data_dir, monkeypatch, workers):
    monkeypatch.setenv("TFDS_INGEST_WORKERS", workers)
    toy.write(source, {f"c/{i}.txt": "x" * 997 * i for i in range(1, 40)})

    class Stock(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = "1.0.0"

        def _info(self):
            features = {"word": tfds.features.Text(), "label": tfds.features.ClassLabel(names="bc")}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for path in set(source.glob("*/*")) - {source / "c/test.txt"}:
                label = path.parent.name
                for index, word in enumerate(path.read_text().split()):
                    yield f"{label}/{path.name}:{index}", {"word": word, "label": label}

    config = tfds.download.DownloadConfig(num_shards=3)
    ours, stock = (
        helpers.build(Toy, source, data_dir, download_config=config),
        Stock(data_dir=data_dir),
    )
    stock.download_and_prepare(download_config=config)
    assert helpers.read(ours, "train") == list(tfds.as_numpy(stock.as_dataset(split="train")))
    assert ours.info.splits["train"].shard_lengths == stock.info.splits["train"].shard_lengths
    assert ours.info.splits["train"].num_bytes == stock.info.splits["train"].num_bytes
