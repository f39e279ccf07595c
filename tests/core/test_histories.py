"""After any sequence of edits, kills, damage and updates, a dataset is that of a fresh build."""

import hashlib
import os
import random
import signal

import pytest

from tests import helpers
from tests.core import toy
from tests.core.toy import Toy
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.verify import find_damage

# Kills the build at its nth step on a file of the data directory, with small waves of shards.
KILL = """
import os, sys
from tfds_ingest.core.build import writing
from tfds_ingest.core.workers import pool
writing._SMALLEST_WAVE_BYTES = 0
helpers.UPDATE["num_shards"] = 4
pool.fork_workers()
left = [{steps}]
def count(event, arguments):
    if (event == "open" or event.startswith("os.")) and {folder!r} in str(arguments[:1]):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
"""


def edit(source, draw):
    for _ in range(3):
        name = f"{draw.choice('abc')}/{draw.choice(['', 'test'])}{draw.randrange(4)}.txt"
        if (source / name).exists() and draw.random() < 0.4:
            (source / name).unlink()
        else:
            toy.write(
                source, {name: " ".join(draw.choices(["x", "yy", "zzz"], k=draw.randint(1, 9)))}
            )


def expected(source, split):
    """Worked out from the files alone, in the order of TFDS's hash of the keys."""
    paths = [path.relative_to(source).as_posix() for path in source.glob("*/*.txt")]
    classes = sorted({name[0] for name in paths})
    found = {
        hashlib.md5(f"{split}{name}:{index}".encode()).digest(): (word, classes.index(name[0]))
        for name in paths
        if ("test" in name) == (split == "test")
        for index, word in enumerate((source / name).read_bytes().split())
    }
    return [found[digest] for digest in sorted(found)]


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_in_the_examples_of_a_fresh_build(source, data_dir, seed, monkeypatch):
    monkeypatch.setenv("TFDS_INGEST_ALLOW_SHRINK", "1")
    draw, kills = random.Random(seed), 0
    update = helpers.UPDATE | {"num_shards": 4}
    builder = helpers.build(Toy, source, data_dir, download_config=update, name="test")
    for _ in range(3):
        edit(source, draw)
        before = KILL.format(steps=draw.randrange(20, 220), folder=os.fspath(data_dir))
        process = toy.start(source, data_dir, before, update=True, name="test")
        output = process.communicate()[0]
        assert process.returncode in (0, -signal.SIGKILL), output
        kills += process.returncode != 0
        assert not find_damage(Existing(builder.data_path))
        if draw.random() < 0.5:
            edit(source, draw)
        if draw.random() < 0.5:
            victim = draw.choice(
                sorted(p for p in data_dir.glob("toy/[t.][ew]*/**/*") if p.is_file())
            )
            victim.write_bytes(victim.read_bytes()[:-1] + b"\1")
        builder = helpers.build(
            Toy, source, data_dir, download_config=update, file_format="array_record", name="test"
        )
        assert not find_damage(Existing(builder.data_path))
        for split in ("train", "test"):
            records = helpers.records(builder).get(split, ())
            stored = map(builder.info.features.deserialize_example_np, records)
            assert [(e["word"], e["label"]) for e in stored] == expected(source, split)
    assert kills
