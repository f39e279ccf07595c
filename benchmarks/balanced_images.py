"""balanced_images on 20,000 photos, against a stock builder that decodes each with TensorFlow.

The classes are equal in size, so both builders check and store every photo.
"""

import io
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from benchmarks.harness import Bench, Case

PHOTOS = 20_000
CLASSES = 10


class StockImages(tfds.core.GeneratorBasedBuilder):
    """What a careful user writes: one process, which skips what TensorFlow cannot decode."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "<class>/<image>"

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(num_classes=CLASSES),
            "filename": tfds.features.Text(),
            "height": np.int64,
            "width": np.int64,
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        classes = [sorted(folder.iterdir()) for folder in sorted(dl_manager.manual_dir.iterdir())]
        quota = min(map(len, classes))
        classes = [random.Random(0).sample(paths, quota) for paths in classes]
        return {
            "train": self._generate_examples([paths[quota // 5 :] for paths in classes]),
            "validation": self._generate_examples([paths[: quota // 5] for paths in classes]),
        }

    def _generate_examples(self, classes: list[list[Path]]) -> Iterator[tuple[str, Any]]:
        import tensorflow as tf

        for label, paths in enumerate(classes):
            for path in paths:
                data = path.read_bytes()
                try:
                    height, width, _ = tf.io.decode_jpeg(data, channels=3).shape
                except tf.errors.InvalidArgumentError:
                    continue
                name = f"{path.parent.name}/{path.name}"
                sizes = {"height": height, "width": width}
                yield name, {"image": data, "label": label, "filename": name, **sizes}


def build_stock(out: Path, source: Path) -> None:
    _build(StockImages(data_dir=out), source)


def build_ours(out: Path, source: Path) -> None:
    import tfds_ingest

    _build(tfds_ingest.BalancedImages(data_dir=out), source)


def _build(builder: tfds.core.DatasetBuilder, source: Path) -> None:
    config = tfds.download.DownloadConfig(manual_dir=source, try_download_gcs=False)
    builder.download_and_prepare(download_config=config)
    stored, given = builder.info.splits.total_num_examples, len(list(source.glob("*/*")))
    if stored != given:
        raise RuntimeError(f"{builder.name} stored {stored} of {given} photos.")


def generated_photo(rng: np.random.Generator) -> bytes:
    """Noise at several scales, which costs a JPEG decoder about what a photo does."""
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
    if bench.photos:
        paths = sorted(p for p in bench.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
        photos = [path.read_bytes() for path in paths[:1000]]
    else:
        rng = np.random.default_rng(0)
        photos = [generated_photo(rng) for _ in range(50)]
    per_class = max(5, round(PHOTOS * bench.scale / CLASSES))
    full = (write_tree(bench.scratch / "full", photos, per_class),)
    tiny = (write_tree(bench.scratch / "tiny", photos, 5),)
    ours, stock = bench.measure(
        {"ours": Case(build_ours, full, tiny), "stock": Case(build_stock, full, tiny)}
    ).values()
    work = f"balanced_images, {CLASSES * per_class:,} photos"
    bench.compare(work, "stock builder, decoding each with TensorFlow", ours, stock, "3×")
    bench.note(
        f"{work} ({'given' if bench.photos else 'generated'}, "
        f"{np.mean([len(photo) for photo in photos]) / 1e3:.0f} kB each): "
        f"{ours.size_on_disk / 1e6:,.0f} MB on disk; peak memory {ours.peak / 1e6:,.0f} MB, "
        f"against {stock.peak / 1e6:,.0f} MB."
    )
