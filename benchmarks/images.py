"""Building 20,000 photos, against two processes that decode each with Pillow and write a tar.

The classes are equal in size, so every case checks and stores every photo.
"""

import io
import json
import multiprocessing
import tarfile
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Case, command

PHOTOS = 20_000
CLASSES = 10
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
    # The photos repeat. benchmarks/copies.py measures what finding copies adds.
    command("build", name, source, "--data-dir", out, "--name=all", "--copies=ignore")
    report = json.loads(next(out.glob("*/*/*/report.json")).read_bytes())
    _check_count(sum(report["splits"].values()), source)


def _check_count(stored: int, source: Path) -> None:
    given = CLASSES * sum(1 for _ in (source / "class0").iterdir())
    if stored != given:
        raise RuntimeError(f"{stored} of {given} photos were stored.")


def generated_photo(rng: Any) -> bytes:
    """Noise at several scales, which costs a JPEG decoder about what a photo does."""
    import numpy as np
    from PIL import Image

    total = np.full((375, 500, 3), 128.0)
    for cell, strength in ((100, 40), (25, 18), (6, 9), (2, 4)):
        noise = rng.normal(128, strength, (375 // cell, 500 // cell, 3)).clip(0, 255)
        layer = Image.fromarray(noise.astype(np.uint8)).resize((500, 375))
        total += np.asarray(layer) - 128.0
    buffer = io.BytesIO()
    Image.fromarray(total.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def write_tree(root: Path, photos: list[bytes], per_class: int) -> Path:
    """Repeats the photos, each time with another JPEG comment so that no two files are equal."""
    for number in range(CLASSES * per_class):
        data, comment = photos[number % len(photos)], str(number).encode()
        path = root / f"class{number // per_class}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        segment = b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment
        path.write_bytes(data[:2] + segment + data[2:])
    return root


def run(bench: Bench) -> None:
    import numpy as np

    if bench.photos:
        paths = sorted(p for p in bench.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        photos = [path.read_bytes() for path in paths[:1000]]
    else:
        rng = np.random.default_rng(0)
        photos = [generated_photo(rng) for _ in range(50)]
    per_class = max(5, round(PHOTOS * bench.scale / CLASSES))
    source = write_tree(bench.scratch / "photos", photos, per_class)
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
        f"{np.mean([len(photo) for photo in photos]) / 1e3:.0f} kB on average."
    )
