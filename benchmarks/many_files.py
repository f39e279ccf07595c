"""Time and memory should grow no faster than the count of files, and by under 1 kB for each.

The larger source is 2 million files, and takes 8 GB of a disk with blocks of 4 kB.
"""

import shutil
from pathlib import Path

from benchmarks.harness import Bench, Case, command

COUNTS = (200_000, 2_000_000)
_CLASSES, _SIDE = 1000, 16


def write_images(folder: Path, start: int, stop: int) -> None:
    """Tiny JPEGs of noise, so no two are alike. They are named as ImageNet's are."""
    import numpy as np
    import simplejpeg

    draw = np.random.default_rng(start)
    for label in range(_CLASSES):
        (folder / f"n{label:08}").mkdir(parents=True, exist_ok=True)
    for number in range(start, stop):
        name = f"n{number % _CLASSES:08}"
        pixels = draw.integers(0, 256, (_SIDE, _SIDE, 3), np.uint8)
        (folder / name / f"{name}_{number}.JPEG").write_bytes(simplejpeg.encode_jpeg(pixels))


def build(out: Path, source: Path, data_dir: Path, *flags: str) -> None:
    command("build", "image_folder", source, "--name=many", "--data-dir", data_dir, *flags)


def run(bench: Bench) -> None:
    source, data_dir = bench.scratch / "source", bench.scratch / "data"
    few, many = (max(round(count * bench.scale), 10 * _CLASSES) for count in COUNTS)
    timings = []
    for start, count in (0, few), (few, many):
        write_images(source, start, count)
        shutil.rmtree(data_dir, ignore_errors=True)
        cases = {
            "A build": Case(build, (source, data_dir, "--val-ratio=0.1")),
            "A second build, which reuses it": Case(build, (source, data_dir, "--val-ratio=0.1")),
            "An update with nothing to do": Case(build, (source, data_dir, "--update")),
        }
        timings.append(bench.measure(cases, repeats=1))
    for name in cases:
        small, large = (own[name] for own in timings)
        each = (large.peak_memory - small.peak_memory) / max(many - few, 1)
        bench.note(
            f"{name}, one run each: {few:,} files take {small}, and {many:,} take {large}. "
            f"That is {large.seconds / small.seconds:.1f}× the time and "
            f"{large.cpu_seconds / small.cpu_seconds:.1f}× the CPU time for {many / few:.0f}× the "
            f"files, and {each:,.0f} bytes of memory for each further file."
        )
