"""svhn_semisupervised on synthetic files: a tenth against a stock builder, then the real sizes.

The stock builder stores the same features. It hands the Image feature a PNG that Pillow encoded at
its quickest level, which beats handing it the array. Our build of the tenth is compared with its
source, pixel by pixel.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from benchmarks.harness import Bench, Case, command, folder_bytes, megabytes

ROWS = {"train": 73_257, "test": 26_032, "extra": 531_131}
DEV_SIZE = 4000
DISTINCT = 4099  # Pictures, which repeat far beyond the reach of zlib.


class StockSvhn(tfds.core.GeneratorBasedBuilder):
    """The same splits, written the way TFDS's own SVHN builder is."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "The three .mat files."

    def __init__(self, dev_size: int, **kwargs: Any) -> None:
        self.dev_size = dev_size
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Image(shape=(32, 32, 3)),
            "label": tfds.features.ClassLabel(num_classes=10),
            "true_label": tfds.features.ClassLabel(num_classes=10),
            "id": tfds.features.Text(),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        import scipy.io

        data = {p: scipy.io.loadmat(dl_manager.manual_dir / f"{p}_32x32.mat") for p in ROWS}
        order = np.random.RandomState(0).permutation(len(data["train"]["y"]))
        return {
            "train": self._generate_examples("train", data["train"], order[self.dev_size :]),
            "dev": self._generate_examples("train", data["train"], order[: self.dev_size]),
            "test": self._generate_examples("test", data["test"], None),
            "unlabeled": self._generate_examples("extra", data["extra"], None),
        }

    def _generate_examples(self, part: str, data: Any, rows: Any) -> Iterator[tuple[str, Any]]:
        for row in range(len(data["y"])) if rows is None else rows:
            key, digit = f"{part}_{row:06d}", int(data["y"][row, 0]) % 10
            labels = {"label": -1 if part == "extra" else digit, "true_label": digit}
            yield key, {"image": _png(data["X"][..., row]), "id": key, **labels}


def _png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def build_stock(out: Path, source: Path, dev_size: int) -> None:
    config = tfds.download.DownloadConfig(manual_dir=source, try_download_gcs=False)
    StockSvhn(dev_size, data_dir=out).download_and_prepare(download_config=config)


def build_ours(out: Path, source: Path, dev_size: int) -> None:
    flags = ["--name", "bench", "--dev-size", str(dev_size), "--data-dir", out]
    command("build", "svhn_semisupervised", source, *flags)


def make_pictures() -> np.ndarray:
    """Blurry and a little noisy, so that zlib shrinks them about as it does the real files."""
    rng = np.random.default_rng(0)
    coarse = rng.normal(0, 35, (DISTINCT, 6, 6, 1)) + rng.uniform(60, 190, (DISTINCT, 1, 1, 3))
    smooth = [Image.fromarray(c).resize((32, 32)) for c in coarse.clip(0, 255).astype(np.uint8)]
    return (np.stack(smooth) + rng.normal(0, 1.5, (DISTINCT, 32, 32, 3))).clip(0, 255).astype("u1")


def source_rows(pictures: np.ndarray, part: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels at these rows. Each image's first pixel spells its own number."""
    numbers = rows + 1_000_000 * list(ROWS).index(part)
    images = pictures[numbers % DISTINCT]
    images[:, 0, 0] = numbers[:, None] >> [0, 8, 16] & 255
    return images, (numbers % DISTINCT % 10 + 1).astype(np.uint8)


def write_source(folder: Path, pictures: np.ndarray, scale: float) -> tuple[Path, int]:
    """Writes the three files at a share of their real sizes. Returns the arguments of a build."""
    import scipy.io

    folder.mkdir()
    for part, count in ROWS.items():
        images, labels = source_rows(pictures, part, np.arange(round(count * scale)))
        variables = {"X": images.transpose(1, 2, 3, 0), "y": labels[:, None]}
        scipy.io.savemat(folder / f"{part}_32x32.mat", variables, do_compression=True)
    return folder, max(1, round(DEV_SIZE * scale))


def verify(directory: str, pictures: np.ndarray, scale: float, dev_size: int) -> dict[str, int]:
    """Compares every stored example with its source row, and returns the sizes of the splits."""
    counts = {part: round(count * scale) for part, count in ROWS.items()}
    order = np.random.RandomState(0).permutation(counts["train"])
    expected = {
        "train": ("train", order[dev_size:]),
        "dev": ("train", order[:dev_size]),
        "test": ("test", np.arange(counts["test"])),
        "unlabeled": ("extra", np.arange(counts["extra"])),
    }
    builder = tfds.builder_from_directory(directory)
    for split, (part, wanted) in expected.items():
        seen = []
        for batch in tfds.as_numpy(builder.as_dataset(split=split, batch_size=4096)):
            rows = np.array([int(key.removeprefix(f"{part}_".encode())) for key in batch["id"]])
            images, labels = source_rows(pictures, part, rows)
            if not np.array_equal(batch["image"], images):
                raise RuntimeError(f"Pixels of {split} differ from the source.")
            np.testing.assert_array_equal(batch["true_label"], labels % 10)
            np.testing.assert_array_equal(batch["label"], -1 if part == "extra" else labels % 10)
            seen.append(rows)
        np.testing.assert_array_equal(np.sort(np.concatenate(seen)), np.sort(wanted))
    return {split: builder.info.splits[split].num_examples for split in expected}


def run(bench: Bench) -> None:
    pictures, tenth = make_pictures(), bench.scale / 10
    args = write_source(bench.scratch / "tenth", pictures, tenth)
    stock, ours = bench.measure(
        {"stock": Case(build_stock, args), "ours": Case(build_ours, args)}
    ).values()
    built = next((bench.scratch / "out").glob("svhn_semisupervised/bench/*.*.*"))
    count = sum(verify(str(built), pictures, tenth, args[1]).values())
    work = f"svhn_semisupervised, {count:,} images"
    bench.compare(work, "A stock builder with the same features", ours, stock)
    args = write_source(bench.scratch / "whole", pictures, bench.scale)
    (whole,) = bench.measure({"whole": Case(build_ours, args)}, repeats=1).values()
    bench.note(
        f"svhn_semisupervised, {round(sum(ROWS.values()) * bench.scale):,} images "
        f"({megabytes(folder_bytes(args[0]))} of synthetic .mat files): {whole}."
    )
