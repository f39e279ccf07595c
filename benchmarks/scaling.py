"""Ten times the input should take ten times as long, and for video no more memory."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import clips
from benchmarks.harness import Bench, Case

VIDEO_BYTES, IMAGE_FILES, CLASSES = 10e9, 500_000, 15


def check_images(out: Path, source: Path) -> None:
    from tfds_ingest.cli.main import main

    if main(["check", "balanced_images", str(source)]):
        raise RuntimeError("The plan failed.")


def write_images(folder: Path, count: int) -> Path:
    """Tiny JPEGs that differ in a comment, so that none is a copy of another."""
    buffer = io.BytesIO()
    Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(buffer, "JPEG", comment="0123456789")
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
    for number in range(count):
        data = buffer.getvalue().replace(b"0123456789", b"%010d" % number)
        (folder / str(number % CLASSES) / f"{number}.jpg").write_bytes(data)
    return folder


def run(bench: Bench) -> None:
    videos, tiny = clips.originals(bench), clips.next_to_nothing(bench)
    sample = clips.repeated(videos, min(len(videos), 20), bench.scratch / "sample")
    info = clips.build(bench.scratch / "sized", sample).info
    count = VIDEO_BYTES * bench.scale / info.dataset_size * info.splits["train"].num_examples
    cases = {
        f"{n} clips": Case(
            clips.build, (clips.repeated(videos, n, bench.scratch / str(n)),), (tiny,)
        )
        for n in (int(count / 10) + 1, 10 * (int(count / 10) + 1))
    }
    small, large = bench.measure(cases, repeats=1).values()
    bench.note(
        f"Video datasets of {small.size_on_disk / 1e9:.1f} and {large.size_on_disk / 1e9:.1f} GB, "
        f"one run each: {small.seconds:.1f} and {large.seconds:.1f} s "
        f"({large.seconds / small.seconds:.1f}×); all processes peak at {small.peak / 1e9:.2f} and "
        f"{large.peak / 1e9:.2f} GB ({large.peak / small.peak:.2f}×; target 1.25× and under 2 GB)."
    )
    files = round(IMAGE_FILES * bench.scale)
    few = write_images(bench.scratch / "few", 5 * CLASSES)
    cases = {
        f"{n} images": Case(check_images, (write_images(bench.scratch / f"images-{n}", n),), (few,))
        for n in (files // 10, files)
    }
    small, large = bench.measure(cases, repeats=1).values()
    bench.note(
        f"Planning {files // 10:,} and {files:,} image files, which checks each, one run each: "
        f"{small.seconds:.1f} and {large.seconds:.1f} s ({large.seconds / small.seconds:.1f}×), "
        f"with a peak of {large.peak / 1e9:.2f} GB."
    )
