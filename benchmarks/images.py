"""Building 20,000 photos, against two processes that decode each with Pillow and write a tar.

The classes are equal in size, so every case checks and stores every photo.
"""

import io
import json
import multiprocessing
import tarfile
from pathlib import Path

from benchmarks.harness import Bench, Case, command
from benchmarks.photos import AS_THEY_ARE, CLASSES, originals, repeated

PHOTOS = 20_000
PROCESSES = 2


def build_tars(out: Path, source: Path) -> None:
    """Shards as WebDataset reads them: each photo's own bytes, and its label beside it."""
    folders = sorted(source.iterdir())
    photos = [(path, label) for label, own in enumerate(folders) for path in sorted(own.iterdir())]
    shards = [(out / f"{n}.tar", photos[n::PROCESSES]) for n in range(PROCESSES)]
    with multiprocessing.get_context("fork").Pool(PROCESSES) as pool:
        _check_count(sum(pool.starmap(_write_tar, shards)), source)


def _write_tar(target: Path, photos: list[tuple[Path, int]]) -> int:
    from PIL import Image

    count = 0
    with tarfile.open(target, "w", format=tarfile.USTAR_FORMAT) as tar:
        for path, label in photos:
            data = path.read_bytes()
            try:
                Image.open(io.BytesIO(data)).load()
            except OSError:
                continue
            for suffix, contents in ((".jpg", data), (".cls", str(label).encode())):
                member = tarfile.TarInfo(f"{path.parent.name}/{path.stem}{suffix}")
                member.size = len(contents)
                tar.addfile(member, io.BytesIO(contents))
            count += 1
    return count


def build_ours(out: Path, source: Path, name: str) -> None:
    command("build", name, source, "--data-dir", out, *AS_THEY_ARE)
    report = json.loads(next(out.glob("*/*/*/report.json")).read_bytes())
    _check_count(sum(report["splits"].values()), source)


def _check_count(stored: int, source: Path) -> None:
    given = CLASSES * sum(1 for _ in (source / "class0").iterdir())
    if stored != given:
        raise RuntimeError(f"{stored} of {given} photos were stored.")


def run(bench: Bench) -> None:
    photos = originals(bench)
    per_class = max(5, round(PHOTOS * bench.scale / CLASSES))
    source = repeated(photos, CLASSES * per_class, bench.scratch / "photos")
    timings = bench.measure(
        {
            "image_folder": Case(build_ours, (source, "image_folder")),
            "balanced_images": Case(build_ours, (source, "balanced_images")),
            "tars": Case(build_tars, (source,)),
        }
    )
    baseline = "two processes that decode each with Pillow and write a tar"
    for name in ("image_folder", "balanced_images"):
        work = f"{name}, {CLASSES * per_class:,} photos"
        bench.compare(work, baseline, timings[name], timings["tars"])
    bench.note(
        f"The photos are {'given' if bench.photos else 'generated'} ones, of "
        f"{sum(map(len, photos)) / len(photos) / 1e3:.0f} kB on average."
    )
