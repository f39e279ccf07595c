"""What an update does to the splits when files, ratios or the seed change."""

import collections

import pytest
from PIL import Image

from tests import helpers
from tests.splitting.builds import splits_of, write
from tests.splitting.pictures import photo
from tfds_ingest import BalancedImages, ImageFolder, IngestError
from tfds_ingest.core.dataset.stored import StoredDataset

BOTH = pytest.mark.parametrize("builder", [ImageFolder, BalancedImages])


def add(source, numbers, labels="ab"):
    return write(source, {f"{c}/{n}.jpg": photo(f"{c}{n}") for c in labels for n in numbers})


@pytest.fixture
def update(tmp_path, data_dir):
    def update(builder, **options):
        options = {"val_ratio": 0.2, "download_config": helpers.UPDATE} | options
        return splits_of(helpers.build(builder, tmp_path / "s", data_dir, **options), True)

    add(tmp_path / "s", range(10))
    return update


def held_out(splits):
    return {name for name, split in splits.items() if split == "validation"}


@BOTH
def test_new_examples_fill_the_ratios(tmp_path, update, builder):
    before = update(builder)
    add(tmp_path / "s", range(10, 25))
    after = update(builder)
    assert before.items() <= after.items()
    assert collections.Counter(name[0] for name in held_out(after)) == {"a": 5, "b": 5}


@BOTH
def test_a_relabelled_file_keeps_its_split(tmp_path, update, builder):
    before = update(builder)
    swapped = {name: f"{'ba'[name[0] == 'b']}/was_{name[0]}{name[2:]}" for name in before}
    for old, new in swapped.items():
        (tmp_path / "s" / old).rename(tmp_path / "s" / new)
    assert update(builder) == {swapped[name]: split for name, split in before.items()}


@BOTH
def test_a_file_that_was_converted_keeps_its_split(tmp_path, update, builder):
    before = update(builder)
    for path in list((tmp_path / "s/a").iterdir()):
        Image.open(path).save(path.with_suffix(".png"))
        path.unlink()
    after = update(builder)
    assert {name.replace(".png", ".jpg"): split for name, split in after.items()} == before


def test_balanced_images_keeps_its_choice_and_refills_a_split_from_the_surplus(tmp_path, update):
    before = update(BalancedImages)
    add(tmp_path / "s", range(10, 60), "a")
    assert update(BalancedImages) == before
    for name in (gone := {name for name in held_out(before) if name[0] == "a"}):
        (tmp_path / "s" / name).unlink()
    after = update(BalancedImages)
    assert before.keys() - after.keys() == gone
    assert (len(after), len(held_out(after))) == (20, 4)


def test_a_new_file_that_links_two_splits_is_left_out(tmp_path, update):
    before = update(ImageFolder, group_pattern=r"([ab]/\d)")
    trained_on, validated = min(before.keys() - held_out(before)), min(held_out(before))
    write(tmp_path / "s", {f"{trained_on[:3]}_too.jpg": photo(validated[0] + validated[2], 1)})
    assert update(ImageFolder, group_pattern=r"([ab]/\d)") == before


def test_another_ratio_moves_as_few_as_it_must_and_another_seed_splits_afresh(update, capsys):
    small = held_out(update(ImageFolder))
    large = held_out(update(ImageFolder, val_ratio=0.5))
    assert (small < large, len(large)) == (True, 10)
    assert "has seen them" in capsys.readouterr().out
    assert held_out(update(ImageFolder, val_ratio=0.3)) < large
    assert not held_out(update(ImageFolder, val_ratio=0.3, seed=1)) < large


def test_earlier_splits_that_leak_badly_stop_until_the_seed_changes(tmp_path, update):
    add(tmp_path / "s", range(10, 50))
    update(ImageFolder, val_ratio=0.4)
    options = {"val_ratio": 0.4, "group_pattern": r"(\d)\."}
    with pytest.raises(IngestError, match=r"over half of train.*change `seed`"):
        update(ImageFolder, **options)
    splits = update(ImageFolder, seed=1, **options)
    assert (len(splits), len({(name[-5], split) for name, split in splits.items()})) == (100, 10)


def test_numbered_labels_and_class_columns_keep_their_numbers_too(tmp_path, data_dir):
    source = write(tmp_path / "s", {f"{n}.jpg": photo(n) for n in range(3)})

    def update(labels, tools, names=None):
        rows = "".join(f"{n}.jpg,{labels[n]},{tools[n]}\n" for n in range(3))
        write(source, {"train.csv": f"file,label,tool\n{rows}"})
        write(source, {"classes.txt": "\n".join(names)} if names else {})
        options = {"fields": "tool:class", "first_class": 0, "download_config": helpers.UPDATE}
        stored = StoredDataset(helpers.build(ImageFolder, source, data_dir, **options).data_dir)
        features, examples = stored.info.features, stored.examples("train")
        found = sorted((e["filename"], e["label"], e["meta"]["tool"]) for e in examples)
        return features["label"].names, features["meta"]["tool"].names, [own[1:] for own in found]

    assert update("012", "mnn") == (["0", "1", "2"], ["m", "n"], [(0, 0), (1, 1), (2, 1)])
    assert update("011", "ann") == (["0", "1", "2"], ["m", "n", "a"], [(0, 2), (1, 1), (1, 1)])
    assert update("012", "ann", ["cat", "dog", "fox"])[0] == ["cat", "dog", "fox"]
    names, _, labels = update("123", "ann", ["ant", "cat", "dog", "fox"])
    assert (names, labels) == (["cat", "dog", "fox", "ant"], [(0, 2), (1, 1), (2, 1)])
