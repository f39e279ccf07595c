"""What finding copies costs: matching a million fingerprints, and a build of 20,000 photos.

Every build takes fingerprints, so that a change of `copies` encodes nothing again. The build with
"ignore" is therefore spared only the matching and the report of clusters.
"""

import json
import time
from pathlib import Path
from typing import Any

from benchmarks import photos
from benchmarks.harness import Bench, Case, command

FINGERPRINTS = 1_000_000
PHOTOS = 20_000


def thumbnails(count: int) -> tuple[list[bytes], int]:
    """Fingerprints of scenes whose contrast falls with frequency, as a photo's does.

    A hundredth come from one fixed camera. Then follow copies of the first twentieth, and the
    number of those is returned too.
    """
    import numpy as np
    from scipy import fft

    rng = np.random.default_rng(0)
    strength = 350 / (0.5 + np.hypot(*np.mgrid[:16, :16])) ** 1.5
    copies, fixed = count // 20, count // 100

    def scenes(size: int) -> Any:
        spectra = rng.standard_normal((size, 16, 16), np.float32) * strength
        spectra[:, 0, 0], spectra[:, 1, 0] = 2000, spectra[:, 1, 0] + 150  # Skies are bright.
        grey = fft.idctn(spectra, axes=(1, 2), norm="ortho").reshape(size, -1)
        return np.hstack([grey, rng.normal(128, 10, (size, 32))]).clip(0, 255).astype(np.uint8)

    def shaken(rows: Any, levels: float) -> Any:
        return (rows + rng.normal(0, levels, rows.shape)).round().clip(0, 255).astype(np.uint8)

    sizes = np.diff(np.linspace(0, count - copies - fixed, 21).astype(int))
    rows = np.vstack([*map(scenes, sizes), shaken(scenes(1).repeat(fixed, 0), 3)])
    return [row.tobytes() for part in (rows, shaken(rows[:copies], 0.5)) for row in part], copies


def time_matching(count: int) -> str:
    from tfds_ingest.splitting import matching

    fingerprints, copies = thumbnails(count)
    started = time.perf_counter()
    tie = matching.similar(fingerprints)
    seconds = time.perf_counter() - started
    found = int((tie[:copies] == tie[-copies:]).sum())
    return (
        f"{count:,} fingerprints were matched in {seconds:.1f} s, which found {found:,} of the "
        f"{copies:,} copies among them, and {count - len(set(tie.tolist())) - found:,} other pairs."
    )


def write_photos(root: Path, count: int) -> Path:
    """Distinct crops of one large picture, and a re-saved copy of every twentieth."""
    import io

    import numpy as np
    from PIL import Image

    rng, canvas = np.random.default_rng(0), Image.new("RGB", (4000, 3000))
    for left, top in np.ndindex(8, 8):
        tile = Image.open(io.BytesIO(photos.generated(rng)))
        canvas.paste(tile, (500 * left, 375 * top))
    for number in range(count):
        if not (is_copy := number % 20 == 19):
            left, top = rng.integers(3500), rng.integers(2625)
        path = root / f"class{number * photos.CLASSES // count}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        canvas.crop((left, top, left + 500, top + 375)).save(path, quality=60 if is_copy else 80)
    return root


def build(out: Path, source: Path, copies: str) -> None:
    options = ["--name", copies, "--val-ratio", 0.2, "--copies", copies]
    command("build", "image_folder", source, "--data-dir", out, *options)
    stats = json.loads(next(out.glob("*/*/*/report.json")).read_bytes())["stats"]
    if bool(stats.get("copies")) != (copies == "similar"):
        raise RuntimeError(f"With {copies}, the build found {stats.get('copies')} copies.")


def run(bench: Bench) -> None:
    count = max(100, round(PHOTOS * bench.scale))
    source = write_photos(bench.scratch / "photos", count)
    timings = bench.measure({kind: Case(build, (source, kind)) for kind in ("similar", "ignore")})
    work = f"image_folder, {count:,} photos, finding similar copies"
    bench.compare(work, 'the same with `copies` "ignore"', timings["similar"], timings["ignore"])
    bench.note(time_matching(max(1000, round(FINGERPRINTS * bench.scale))))
