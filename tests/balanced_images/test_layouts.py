"""How folders become classes and splits."""

import pytest

from tests.balanced_images.trees import classes, counts, photo, plan_of, write
from tfds_ingest.errors import IngestError


def test_split_folders_are_kept_and_only_train_is_balanced(tmp_path):
    files = classes("Train/", a=3, b=5, c=2) | classes("val/", a=1, b=4, c=9, d=1)
    plan = plan_of(write(tmp_path, files | classes("testing/", b=2)), top_n=2)
    assert counts(plan) == {
        "train": {"a": 3, "b": 3},
        "validation": {"a": 1, "b": 4},
        "test": {"b": 2},
    }
    assert plan.warnings == [
        "Left out classes that train lacks: d.",
        "`top_n` (2) drops 1 of 3 classes: c. To keep all, set it to null, or use image_folder.",
    ]


def test_a_file_in_train_and_test_stays_only_in_test(tmp_path):
    files = classes("train/", a=3, b=3) | {"test/a/leak.jpg": photo("train/a/0.jpg")}
    plan = plan_of(write(tmp_path, files))
    assert counts(plan) == {"train": {"a": 2, "b": 2}, "test": {"a": 1}}
    assert "train/a/0.jpg" not in [work.name for work in plan.work]
    assert any("`val_ratio` does not apply" in warning for warning in plan.warnings)


def test_split_folders_that_divide_a_group_are_refused(tmp_path):
    root = write(tmp_path, classes("train/", a=2, b=2) | classes("test/", a=1))
    with pytest.raises(IngestError, match=r"train/a/0.jpg is in train, and test/a/0.jpg"):
        plan_of(root, group_pattern=r"(\d)")


def test_images_without_a_class_are_counted_as_unused(tmp_path):
    plan = plan_of(write(tmp_path, classes("train/", a=2, b=2) | classes(test=3)))
    assert counts(plan) == {"train": {"a": 2, "b": 2}}
    assert plan.why_unused == {"it has no class": ["test/0.jpg", "test/1.jpg", "test/2.jpg"]}


def test_the_surplus_makes_up_for_a_training_copy_of_a_test_image(tmp_path):
    files = classes("train/", a=9, b=3) | {
        f"test/a/{n}.jpg": photo(f"train/a/{n}.jpg") for n in range(3)
    }
    for seed in range(4):
        plan = plan_of(write(tmp_path, files), seed=seed)
        assert counts(plan) == {"train": {"a": 3, "b": 3}, "test": {"a": 3}}
        assert len({files[work.name] for work in plan.work}) == 9


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.jpg": photo(1), "2.jpg": photo(2)}, "too low"),
        (classes("pets/", a=5, b=5), "too high"),
        (classes("pets/train/", a=5, b=5) | classes("pets/test/", a=5), "too high"),
        (classes(train=5, test=5), "only split folders"),
        (classes("val/", a=5) | classes("test/", a=5), "only split folders"),
    ],
)
def test_the_wrong_level_is_refused_with_what_was_found_and_what_is_accepted(
    tmp_path, files, message
):
    with pytest.raises(IngestError, match=message) as raised:
        plan_of(write(tmp_path, files))
    assert min(files) in str(raised.value)
    assert "<split>/<class>/<image>" in str(raised.value)
