"""Builds from archives, against the same build from a folder and against unpacking first."""

import itertools
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

from benchmarks import photos
from benchmarks.harness import Bench, Case, command

PHOTOS = 20_000
VIDEOS = 64
RATINGS = 10_000_000


def build(out: Path, name: str, source: Path) -> None:
    flags = () if name == "rating_sequences" else photos.AS_THEY_ARE
    command("build", name, source, "--data-dir", out / "data", *flags)


def unpack_and_build(out: Path, name: str, archive: Path) -> None:
    subprocess.run(["tar", "xf", archive, "-C", out], check=True)
    build(out, name, out / "tree")


def run(bench: Bench) -> None:
    count = max(100, round(PHOTOS * bench.scale))
    tree = photos.repeated(photos.originals(bench), count, bench.scratch / "photos/tree")
    _compare(bench, "image_folder", f"{count:,} photos", _pack(tree))
    count = max(2, round(VIDEOS * bench.scale))
    tree = _write_videos(bench, count, bench.scratch / "videos/tree")
    _compare(bench, "video_folder", f"{count:,} videos", _pack(tree))
    count = max(1000, round(RATINGS * bench.scale))
    tree = _write_log(count, bench.scratch / "log/tree")
    _compare(bench, "rating_sequences", f"{count:,} ratings", _pack(tree))


def _compare(bench: Bench, name: str, what: str, paths: dict[str, Path]) -> None:
    cases = {kind: Case(build, (name, path)) for kind, path in paths.items()}
    cases["tar xf"] = Case(unpack_and_build, (name, paths["tar.gz"]))
    times = bench.measure(cases)
    for kind in "zip", "tar":
        work = f"{name}, {what}, from a {kind}"
        bench.compare(work, "the unpacked folder", times[kind], times["folder"])
    work = f"{name}, {what}, from a tar.gz"
    bench.compare(work, "`tar xf`, then a build", times["tar.gz"], times["tar xf"])


def _pack(tree: Path) -> dict[str, Path]:
    """Writes the archives beside the tree. Deflate's level hardly changes reading."""
    folder = tree.parent
    paths = {"folder": tree, "tar": folder / "a.tar", "tar.gz": folder / "a.tar.gz"}
    with tarfile.open(paths["tar"], "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(paths["folder"], "tree")
    subprocess.run(["gzip", "--keep", "-3", paths["tar"]], check=True)
    paths["zip"] = folder / "a.zip"
    with zipfile.ZipFile(paths["zip"], "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for path in sorted(paths["folder"].rglob("*")):
            archive.write(path, path.relative_to(folder))
    return paths


def _write_videos(bench: Bench, count: int, tree: Path) -> Path:
    from benchmarks import clips

    for number, video in zip(range(count), itertools.cycle(clips.originals(bench))):
        path = tree / f"class{number % 2}/{number}{video.suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(video, path)
    return tree


def _write_log(count: int, tree: Path) -> Path:
    """As MovieLens has it: sorted by user, with about 150 ratings each."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    columns = {
        "userId": np.sort(random.integers(1, count // 150 + 2, count)),
        "movieId": random.zipf(1.2, count) % 50_000,
        "rating": random.integers(1, 11, count) / 2,
        "timestamp": random.integers(10**9, 16 * 10**8, count),
    }
    tree.mkdir(parents=True)
    pl.DataFrame(columns).write_csv(tree / "ratings.csv")
    return tree
