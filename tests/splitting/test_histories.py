"""For any files, groups, copies and updates: nothing leaks, and nothing that was there moves."""

import collections
import random
import shutil
import types

import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

from tests import helpers
from tests.splitting.builds import splits_of, write
from tests.splitting.pictures import pan, photo, scene
from tests.video_folder.clips import write_video
from tfds_ingest import BalancedImages, ImageFolder, IngestError, VideoFolder
from tfds_ingest.splitting import fingerprints
from tfds_ingest.splitting.candidates import Candidates
from tfds_ingest.splitting.copies import Contents
from tfds_ingest.splitting.options import SplitConfig
from tfds_ingest.splitting.splitter import Splitter

PRINTS = [fingerprints.of_picture(scene(number)) for number in range(80)]
# A file has a class, perhaps a patient, perhaps a recording in its name, a scene, and a way of
# saving that.
FILE = st.tuples(
    st.integers(0, 2),
    st.none() | st.integers(0, 14),
    st.none() | st.none() | st.integers(0, 9),
    st.integers(0, len(PRINTS) - 1),
    st.integers(0, 1),
)


def assert_undivided(splits, key):
    found = collections.defaultdict(set)
    for name, split in splits.items():
        found[key(name)].add(split)
    found.pop(None, None)
    assert all(len(own) == 1 for own in found.values()), found


@settings(max_examples=60)
@given(
    files=st.lists(FILE, min_size=15, max_size=50),
    ratios=st.sampled_from([(0.2, 0), (0.5, 0), (0.25, 0.25), (0, 0.3)]),
    has_test=st.booleans(),
    random=st.randoms(use_true_random=True),
)
def test_any_history_of_updates_keeps_groups_and_copies_whole(files, ratios, has_test, random):
    assume(not (has_test and ratios[1]))
    config = SplitConfig(val_ratio=ratios[0], test_ratio=ratios[1], group_pattern=r"(r\d+)|x")
    files = {
        f"{n}_{'x' if own[2] is None else f'r{own[2]}'}.jpg": own for n, own in enumerate(files)
    }
    given = set(list(files)[:3] if has_test else ())
    known, earlier = {}, None
    for _ in range(4):
        names = [name for name in files if random.random() < 0.7]
        rows = [
            types.SimpleNamespace(
                name=name,
                split="test" if name in given else "train",
                label=files[name][0],
                group=files[name][1],
                start=0,
                end=None,
            )
            for name in names
        ]
        source = types.SimpleNamespace(doubts=[], earlier=earlier, files=set(names))
        digests = [repr(files[name][3:]).encode() for name in names]
        contents = Contents(range(len(names)), digests, [PRINTS[files[n][3]] for n in names])
        splitter = Splitter(
            source, config, Candidates(rows, "image", "abc", "patient"), config.held_out
        )
        try:
            placement = splitter.place(splitter.earlier_splits(), contents)
        except IngestError as error:
            assert "over half of train" in str(error)
            continue
        if source.doubts:
            continue
        splits = {name: split for name, split in zip(names, placement.splits, strict=True) if split}
        event(f"leaves out: {len(splits) < len(names)}")
        for place in (1, 2, 3):
            assert_undivided(splits, lambda name, place=place: files[name][place])
        assert all(known.get(name, split) == split for name, split in splits.items())
        assert all(splits[name] == "test" for name in given.intersection(names))
        assert len(splits) == len(names) or earlier or has_test
        known |= splits
        earlier = types.SimpleNamespace(
            options=config.as_json(),
            splits=known.items,
            splits_of=lambda names, known=known: [*map(known.get, names)],
        )


@pytest.mark.parametrize(
    ("builder", "seed"), [(ImageFolder, 0), (BalancedImages, 1), (VideoFolder, 2)]
)
def test_a_history_of_builds_moves_no_example_and_no_class(tmp_path, data_dir, builder, seed):
    rng, stock, source = random.Random(seed), tmp_path / "stock", tmp_path / "source"
    is_video = builder is VideoFolder
    facts = {}
    for label in ("ant", "cat", "dog"):
        for number in range(20):
            group, shows = f"{label}{rng.randrange(60)}", f"{label}{rng.randrange(50)}"
            name = f"{label}/{group}-{number}.{'mp4' if is_video else 'jpg'}"
            facts[name], variant = (group, shows), rng.randrange(2)
            if is_video:
                write_video(
                    stock / name, pan(shows, 5, size=(64 + 32 * variant, 48 + 24 * variant))
                )
            else:
                write(stock, {name: photo(shows, variant)})
    known, classes = {}, []
    for labels in (["cat", "dog"], ["ant", "cat", "dog"], ["ant", "dog"], ["ant", "cat", "dog"]):
        shutil.rmtree(source, ignore_errors=True)
        names = [name for name in facts if name[:3] in labels and rng.random() < 0.85]
        write(source, {name: (stock / name).read_bytes() for name in names})
        options = {"val_ratio": 0.25, "test_ratio": 0.25, "group_pattern": r"(\w+)-"}
        built = helpers.build(builder, source, data_dir, download_config=helpers.UPDATE, **options)
        splits = splits_of(built, check_labels=True)
        assert set(splits.values()) == {"train", "validation", "test"}
        assert_undivided(splits, lambda name: facts[name][0])
        assert_undivided(splits, lambda name: facts[name][1])
        assert all(known.get(name, split) == split for name, split in splits.items())
        assert built.info.features["label"].names[: len(classes)] == classes
        known, classes = known | splits, built.info.features["label"].names
    assert classes == ["cat", "dog", "ant"]
