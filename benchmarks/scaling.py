"""A larger build should take time in proportion, no more memory, and little spare disk."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks import clips, photos, rating_sequences
from benchmarks.harness import Bench, Case, command, megabytes

CLIPS, GROWTH = 160, 4
PHOTOS = 40_000
EVENTS = 40_000_000
_UNITS = {"kB": 1e3, "MB": 1e6, "GB": 1e9}


def expected_bytes(*words: object) -> float:
    """What `tfds-ingest check` says."""
    check = [sys.executable, "-m", "tfds_ingest.cli.main", "check", *map(str, words)]
    output = subprocess.run(check, capture_output=True, text=True, check=True).stdout
    number, unit = re.findall(r"Expected size: about (\S+) (\w+)", output)[0]
    return float(number) * _UNITS[unit]


def build(out: Path, *words: object) -> None:
    command("build", *words, "--data-dir", out)


def run(bench: Bench) -> None:
    videos, count = clips.originals(bench), max(round(CLIPS * bench.scale), 2)
    builds: dict[str, tuple[object, ...]] = {
        f"{n} clips as JPEG": ("video_folder", clips.repeated(videos, n, bench.scratch / str(n)))
        for n in (count, GROWTH * count)
    }
    count = max(round(PHOTOS * bench.scale), 100)
    folder = photos.repeated(photos.originals(bench), count, bench.scratch / "photos")
    builds[f"{count:,} photos"] = "image_folder", folder, *photos.AS_THEY_ARE
    log, events = bench.scratch / "log", round(EVENTS * bench.scale)
    rating_sequences.write_log(log, events, rating_sequences.SHAPES["long histories"])
    for file_format in "tfrecord", "array_record":
        words = "rating_sequences", log, "--file-format", file_format
        builds[f"{events:,} ratings as {file_format}"] = words
    short = bench.scratch / "short"  # Small records, so what is kept beside each weighs most.
    rating_sequences.write_log(short, events // 2, rating_sequences.SHAPES["short histories"])
    builds[f"{events // 2:,} ratings in short histories"] = "rating_sequences", short
    cases = {name: Case(build, words, watch_disk=True) for name, words in builds.items()}
    for name, timing in bench.measure(cases, repeats=1).items():
        bench.note(
            f"{name}, one run: {timing}. The disk peaks at "
            f"{timing.peak_disk / timing.disk:.2f}× that, and `check` expected "
            f"{megabytes(expected_bytes(*builds[name]))}."
        )
