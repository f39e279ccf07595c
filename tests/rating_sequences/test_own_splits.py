"""What `split_by` "auto" chooses, and that no held-out event is trained on."""

import json

import pytest

from tests.formats.test_tables import as_workbook
from tests.rating_sequences.logs import advice, examples_of, make_plan, save, stop, write

HEADER = "user,item,ts"
PARTS = {"train": ["u,a,1", "u,b,2", "u,c,9"], "valid": ["u,d,4"], "test": ["u,e,5"]}
GIVEN = {"train": ["ab>c"], "validation": ["abc>d"], "test": ["abcd>e"]}


def found(folder, previous=None, **options):
    plan = make_plan(folder, previous, **options)
    ids = json.loads(plan.attachments["item_ids.json"])
    return {
        split: ["".join(ids[item] for item in e["items"]) + ">" + ids[e["label"]] for e in own]
        for split, own in examples_of(plan).items()
    }


def text(rows, more=""):
    return "\n".join([HEADER + more, *rows])


def with_column(name, words):
    rows = [f"{row},{word}" for own, word in zip(PARTS.values(), words, strict=True) for row in own]
    return {"log.csv": text(rows, f",{name}")}


SOURCES = {
    "files": {f"Games.{split}.csv": text(rows) for split, rows in PARTS.items()},
    "folders": {f"{split}/part-0.csv": text(rows) for split, rows in PARTS.items()},
    "partitions": {f"split={split}/0.csv": text(rows) for split, rows in PARTS.items()},
    "sheets": {
        "log.xlsx": as_workbook(
            **{split: [r.split(",") for r in [HEADER, *rows]] for split, rows in PARTS.items()}
        )
    },
    "a column": with_column("Split", ["TRAIN", "val", "Testing"]),
    "a column with a vaguer name": with_column("set", PARTS),
    "a column in one file": {
        "train.csv": text([*(f"{row},0" for row in PARTS["train"]), "u,d,4,1"], ",is_val"),
        "test.csv": text(PARTS["test"]),
    },
    "a training copy of a test row": {
        f"{split}.csv": text(rows + PARTS["test"] * (split == "train"))
        for split, rows in PARTS.items()
    },
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_source_s_own_splits_are_kept(tmp_path, source):
    options = {"files": "*"} if "copy" in source else {}
    assert found(save(tmp_path, SOURCES[source]), **options) == GIVEN
    assert 'Split by "files"' in make_plan(tmp_path, **options).remarks[0]


def test_a_flag_for_training_leaves_the_rest_to_test(tmp_path):
    save(tmp_path, with_column("is_train", ["True", "False", "False"]))
    assert found(tmp_path) == {"train": ["ab>c"], "test": ["abc>d", "abcd>e"]}


@pytest.mark.parametrize(("name", "words"), [("stage", PARTS), ("is_valid", "011")])
def test_a_column_that_may_be_the_split_is_asked_about(tmp_path, name, words):
    own, none = stop(save(tmp_path, with_column(name, words)), f"could be the split: '{name}'")
    assert found(tmp_path, **own)["train"] == ["ab>c"]
    assert make_plan(tmp_path, **none).stats["split_by"] == "time_last"


def test_a_value_that_names_no_split_stops(tmp_path):
    save(tmp_path, with_column("split", ["train", "holdout", "test"]))
    dropped, anew = stop(tmp_path, "1 events have 'holdout'")
    assert found(tmp_path, **dropped) == {"train": ["ab>c"], "test": ["abc>e"]}
    assert found(tmp_path, **anew) == {"train": ["abd>e"], "test": ["abde>c"]}


def test_a_file_that_names_no_split_among_those_that_do_stops(tmp_path):
    save(tmp_path, {f"{split}.csv": text(rows) for split, rows in PARTS.items()})
    save(tmp_path, {"2.csv": text(["u,f,6"])})
    left_out, anew = stop(tmp_path, "2.csv has no train")
    assert found(tmp_path, **left_out) == GIVEN
    assert found(tmp_path, **anew)["test"] == ["abdef>c"]


@pytest.mark.parametrize(
    ("name", "times", "used"),
    [
        ("log.csv", range(5), "time_last"),
        ("train.csv", range(5), "time_last"),
        ("test.csv", range(5), "time_last"),
        ("log.csv", [0] * 5, "leave_one_out"),
        ("log.csv", None, "leave_one_out"),
    ],
)
def test_with_no_splits_of_its_own_a_log_is_cut_in_time_if_it_can_be(tmp_path, name, times, used):
    rows = [("u", n, *([times[n]] if times else [])) for n in range(5)]
    plan = make_plan(write(tmp_path, rows, name, ("user", "item", "ts")[: len(rows[0])]))
    assert plan.stats["split_by"] == used
    assert f'Split by "{used}"' in plan.remarks[0]


def test_cuts_that_leave_nothing_to_train_on_are_told(tmp_path):
    save(tmp_path, {"log.csv": text(["u,a,1", *(f"u,{item},2" for item in "bcde")])})
    [options] = advice(make_plan(tmp_path).warnings)
    assert found(tmp_path, **options) == GIVEN


def test_cuts_are_refused_where_they_would_do_nothing(tmp_path):
    [options] = stop(save(tmp_path, SOURCES["files"]), "splits of its own", validation_from=0.5)
    assert found(tmp_path, validation_from=0.5, **options)["train"] == ["a>b"]


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_an_update_keeps_each_event_in_its_split_until_the_cuts_are_moved(tmp_path, fraction):
    def plan(times, previous=None, **options):
        rows = [("u", t, 5, t + fraction) for t in times]
        return make_plan(write(tmp_path, rows), previous, split_by="time", prefixes=True, **options)

    old = plan(range(100, 110))
    assert old.examples == {"train": 7, "validation": 1, "test": 1}
    assert plan(range(110), old).examples == {"train": 107, "validation": 1, "test": 1}
    grown = plan(range(100, 200), old)
    assert grown.examples == {"train": 7, "validation": 1, "test": 91}
    fresh = {"train": 79, "validation": 10, "test": 10}
    assert plan(range(100, 200), grown, **advice(grown.remarks)[0]).examples == fresh
    assert plan(range(300, 400), old).examples == fresh
