"""The photos that the benchmarks of builds share."""

import io
import itertools
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench

CLASSES = 10
# The inputs repeat. benchmarks/copies.py measures what finding copies adds.
AS_THEY_ARE = "--name=all", "--copies=ignore"


def generated(rng: Any) -> bytes:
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


def originals(bench: Bench) -> list[bytes]:
    import numpy as np

    if not bench.photos:
        rng = np.random.default_rng(0)
        return [generated(rng) for _ in range(50)]
    paths = sorted(p for p in bench.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    return [path.read_bytes() for path in paths[:1000]]


def repeated(photos: list[bytes], count: int, root: Path) -> Path:
    """Deals the photos to class folders. Each gets a JPEG comment, so no two files are equal."""
    for number, data in zip(range(count), itertools.cycle(photos)):
        path, comment = root / f"class{number % CLASSES}" / f"{number}.jpg", str(number).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        segment = b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment
        path.write_bytes(data[:2] + segment + data[2:])
    return root
