"""Which classes and images are kept, and how little is decoded to decide it."""

import collections
import tempfile
from pathlib import Path

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.balanced_images.trees import classes, counts, photo, plan_of, write
from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.errors import IngestError

CUT = photo("cut")[:-6]


def warned(plan, text):
    return any(text in warning for warning in plan.warnings)


def test_twenty_classes_of_five_give_four_and_one_each(tmp_path):
    sizes = {f"c{i:02}": 5 for i in range(20)}
    plan = plan_of(write(tmp_path, classes(**sizes)), top_n=20)
    assert counts(plan) == {"train": dict.fromkeys(sizes, 4), "validation": dict.fromkeys(sizes, 1)}
    assert plan.warnings == []


def test_a_tie_for_the_last_place_goes_by_code_point(tmp_path):
    plan = plan_of(write(tmp_path, classes(z=9, a=5, B=5, c=5)), top_n=2)
    assert plan.classes == ["B", "z"]


def test_fewer_classes_than_top_n_are_all_kept_with_a_warning(tmp_path):
    plan = plan_of(write(tmp_path, classes(a=5, b=5)))
    assert plan.classes == ["a", "b"]
    assert warned(plan, "fewer classes (2) than `top_n` (15)")


def test_corrupt_files_and_copies_do_not_count_towards_a_class_size(tmp_path):
    padding = {"a/cut.jpg": CUT, "a/page.jpg": b"<html>", "a/copy.jpg": photo("a/0.jpg")}
    plan = plan_of(write(tmp_path, classes(a=5, b=6, c=7) | padding), top_n=2)
    assert plan.classes == ["b", "c"]


def test_a_file_under_two_classes_is_reported_and_left_out(tmp_path):
    files = classes(a=6, b=6, tiny=1) | {"tiny/same.jpg": photo("a/0.jpg")}
    plan = plan_of(write(tmp_path, files), top_n=2)
    assert "a/0.jpg" not in [work.name for work in plan.work]
    assert counts(plan)["train"] == {"a": 4, "b": 4}
    assert plan.stats["under_two_classes"] == ["a/0.jpg", "tiny/same.jpg"]
    assert warned(plan, "a/0.jpg (= tiny/same.jpg)")


def test_dropping_over_half_is_warned_of(tmp_path):
    assert not warned(plan_of(write(tmp_path / "half", classes(a=5, b=15))), "over half")
    assert warned(plan_of(write(tmp_path / "more", classes(a=5, b=16))), "11 of 21")


def test_an_empty_split_is_refused_naming_the_class_that_sets_the_quota(tmp_path):
    root = write(tmp_path, classes(big=9, rare=4) | {"rare/cut.jpg": CUT})
    with pytest.raises(
        IngestError, match=r"validation .* rare has 4 usable .*cut.jpg.*`val_ratio`"
    ):
        plan_of(root)
    assert counts(plan_of(root, val_ratio=0)) == {"train": {"big": 4, "rare": 4}}


def test_the_seed_decides_the_choice(tmp_path):
    root = write(tmp_path, classes(a=10, b=30))
    assert set(plan_of(root, seed=0).work) != set(plan_of(root, seed=1).work)


def test_the_first_work_of_each_split_covers_all_classes(tmp_path):
    plan = plan_of(write(tmp_path, classes(a=10, b=30, c=20)), balance=False)
    for split in ("train", "validation"):
        assert [work.label for work in plan.work if work.split == split][:6] == [0, 1, 2] * 2


def test_neither_a_dropped_tail_nor_a_surplus_is_decoded(tmp_path):
    tail = {f"tail{i}": 9 for i in range(20)}
    decoded = []
    plan = plan_of(write(tmp_path, classes(huge=300, b=10, **tail)), top_n=2, decoded=decoded)
    assert sorted(decoded) == sorted(work.name for work in plan.work)
    assert (plan.used, plan.unused) == (20, 470)


def frames(**videos):
    """Classes with this many videos of four frames each."""
    names = [
        f"{label}/{label}{video}_{frame}.jpg"
        for label, count in videos.items()
        for video in range(count)
        for frame in range(4)
    ]
    return {name: photo(name) for name in names}


def test_groups_follow_the_ratios_and_each_split_is_trimmed(tmp_path):
    plan = plan_of(write(tmp_path, frames(a=10, b=20)), group_pattern=r"^(\w+)_")
    assert counts(plan) == {"train": {"a": 32, "b": 32}, "validation": {"a": 8, "b": 8}}


def test_a_group_can_be_a_folder(tmp_path):
    files = {name.replace("_", "/"): data for name, data in frames(a=5, b=5).items()}
    plan = plan_of(write(tmp_path, files), top_n=2, group_pattern=r"([^/]+)/[^/]+$")
    videos = {work.name.split("/")[1] for work in plan.work if work.split == "validation"}
    assert (len(videos), counts(plan)["validation"], plan.warnings) == (2, {"a": 4, "b": 4}, [])


def test_groups_that_cannot_work_are_refused_or_warned_of(tmp_path):
    root = write(tmp_path, frames(a=5, solo=1))
    with pytest.raises(IngestError, match=r"validation split would be empty: class solo .* groups"):
        plan_of(root, group_pattern=r"^(\w+)_")
    with pytest.raises(IngestError, match="matches none"):
        plan_of(root, group_pattern=r"(video\d+)")
    plan = plan_of(root, group_pattern=r"^(a\d)_", val_ratio=0.25)
    assert "does not match 4 of the files" in plan.remarks[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"val_ratio": 0.7, "test_ratio": 0.3}, "less than 1"),
        ({"group_pattern": "(a"}, "not valid"),
        ({"group_pattern": "a+"}, "no parentheses"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(IngestError, match=message):
        BalancedImagesConfig(name="test", **options)


# A file is new, corrupt, or one of a few contents that turn up in any class; and has a group.
FILE = st.tuples(st.sampled_from(["new"] * 9 + ["cut", 0, 1, 2]), st.integers(0, 5))


@settings(max_examples=40, deadline=None)
@given(
    tree=st.dictionaries(
        st.sampled_from("abcdE"), st.lists(FILE, min_size=3, max_size=12), min_size=1
    ),
    top_n=st.sampled_from([1, 2, 3, None]),
    ratios=st.sampled_from([(0, 0), (0.2, 0), (0.5, 0), (0.25, 0.25)]),
    balance=st.sampled_from([True, True, False]),
    grouped=st.booleans(),
    seed=st.integers(0, 3),
)
def test_any_tree_is_split_as_if_every_file_had_been_examined(
    tree, top_n, ratios, balance, grouped, seed
):
    files = {}
    for label, entries in tree.items():
        for number, (kind, group) in enumerate(entries):
            name = f"{label}/g{group}_{number}.jpg"
            files[name] = CUT if kind == "cut" else photo(name if kind == "new" else kind)
    labels_of = collections.defaultdict(set)
    for name, data in files.items():
        labels_of[data].add(name[0])
    usable = {data for data, labels in labels_of.items() if data != CUT and len(labels) == 1}
    sizes = {label: sum(labels_of[data] == {label} for data in usable) for label in tree}
    kept = sorted(sorted(tree, key=lambda label: (-sizes[label], label))[:top_n])
    quota = min(sizes[label] for label in kept)
    held_out = {split: r for split, r in zip(("validation", "test"), ratios, strict=True) if r}
    expected = collections.defaultdict(collections.Counter)
    for label in kept:
        size = quota if balance else sizes[label]
        for split, ratio in held_out.items():
            expected[split][label] = int(size * ratio)
        expected["train"][label] = size - sum(int(size * ratio) for ratio in ratios)

    options = {"top_n": top_n, "val_ratio": ratios[0], "test_ratio": ratios[1], "seed": seed}
    options |= {"balance": balance, "group_pattern": r"(g\d)" if grouped else None}
    with tempfile.TemporaryDirectory() as folder:
        root = write(Path(folder), files)
        try:
            plan = plan_of(root, **options)
        except IngestError as error:
            event("refused")
            assert "split would be empty: class" in str(error)
            assert grouped or not all(by_class.total() for by_class in expected.values())
            return
        again = plan_of(root, listing=lambda items: sorted(items, reverse=True), **options)

    assert plan.work == again.work
    assert plan.classes == kept
    assert plan.used + plan.unused + len(plan.bad) == len(files)
    contents = [files[work.name] for work in plan.work]
    assert len(set(contents)) == len(contents)
    assert set(contents) <= usable
    assert all(work.name[0] == kept[work.label] for work in plan.work)
    found = counts(plan)
    assert found.keys() == expected.keys()
    if not grouped:
        assert found == expected
        return
    placed = {(work.name[2:4], work.split) for work in plan.work}
    assert len(placed) == len({group for group, _ in placed})
    if balance:
        assert all(len({by_class[label] for label in kept}) == 1 for by_class in found.values())
    else:
        assert set(contents) == {data for data in usable if labels_of[data] <= set(kept)}
