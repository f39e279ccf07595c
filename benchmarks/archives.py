"""Builds from archives, against the same build from a folder and against unpacking first."""

import io
import itertools
import subprocess
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, Case, command

PHOTOS = 20_000
VIDEOS = 64
RATINGS = 10_000_000
AS_THEY_ARE = "--name=all", "--copies=ignore"  # The photos and the videos repeat.
_CLASSES = 10

Files = Iterable[tuple[str, bytes]]


def build(out: Path, name: str, source: Path) -> None:
    flags = () if name == "rating_sequences" else AS_THEY_ARE
    command("build", name, source, "--data-dir", out / "data", *flags)


def unpack_and_build(out: Path, name: str, archive: Path) -> None:
    subprocess.run(["tar", "xf", archive, "-C", out], check=True)
    build(out, name, out / "tree")


def run(bench: Bench) -> None:
    count = max(100, round(PHOTOS * bench.scale))
    photos = _pack(bench.scratch / "photos", photo_files(bench, count))
    _compare(bench, "image_folder", f"{count:,} photos", photos)
    count = max(2, round(VIDEOS * bench.scale))
    videos = _pack(bench.scratch / "videos", _videos(bench, count))
    _compare(bench, "video_folder", f"{count:,} videos", videos)
    count = max(1000, round(RATINGS * bench.scale))
    _compare(
        bench, "rating_sequences", f"{count:,} ratings", _pack(bench.scratch / "log", _log(count))
    )


def _compare(bench: Bench, name: str, what: str, paths: dict[str, Path]) -> None:
    cases = {kind: Case(build, (name, path)) for kind, path in paths.items()}
    cases["tar xf"] = Case(unpack_and_build, (name, paths["tar.gz"]))
    times = bench.measure(cases)
    for kind in "zip", "tar":
        work = f"{name}, {what}, from a {kind}"
        bench.compare(work, "the unpacked folder", times[kind], times["folder"])
    work = f"{name}, {what}, from a tar.gz"
    bench.compare(work, "`tar xf`, then a build", times["tar.gz"], times["tar xf"])


def write_tree(folder: Path, files: Files) -> Path:
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def _pack(folder: Path, files: Files) -> dict[str, Path]:
    """Writes the files as a tree, and packs that. Deflate's level hardly changes reading."""
    paths = {"folder": folder / "tree", "tar": folder / "a.tar", "tar.gz": folder / "a.tar.gz"}
    write_tree(paths["folder"], files)
    with tarfile.open(paths["tar"], "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(paths["folder"], "tree")
    subprocess.run(["gzip", "--keep", "-3", paths["tar"]], check=True)
    paths["zip"] = folder / "a.zip"
    with zipfile.ZipFile(paths["zip"], "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for path in sorted(paths["folder"].rglob("*")):
            archive.write(path, path.relative_to(folder))
    return paths


def _photos(bench: Bench) -> list[bytes]:
    if not bench.photos:
        return [_generated_photo(seed, 500, 375) for seed in range(50)]
    paths = sorted(p for p in bench.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    return [path.read_bytes() for path in paths[:1000]]


def _generated_photo(seed: int, width: int, height: int) -> bytes:
    import numpy as np
    from PIL import Image

    noise = np.random.default_rng(seed).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(noise).resize((width, height)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def photo_files(bench: Bench, count: int) -> Iterator[tuple[str, bytes]]:
    """Each has a JPEG comment of its own, so that no two are equal."""
    for number, data in zip(range(count), itertools.cycle(_photos(bench))):
        comment = str(number).encode()
        segment = b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment
        yield f"class{number % _CLASSES}/{number}.jpg", data[:2] + segment + data[2:]


def _videos(bench: Bench, count: int) -> Iterator[tuple[str, bytes]]:
    from benchmarks import clips

    for number, path in zip(range(count), itertools.cycle(clips.originals(bench))):
        yield f"class{number % 2}/{number}{path.suffix}", path.read_bytes()


def _log(count: int) -> Iterator[tuple[str, bytes]]:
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
    yield "ratings.csv", pl.DataFrame(columns).write_csv().encode()
