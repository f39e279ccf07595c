"""svhn_semisupervised on synthetic files of the real sizes, against a stock builder.

The stock builder hands arrays to the Image feature. The repeated runs take a share of the rows,
scaled up. One build of all rows then gives the peak memory, and is compared with its source.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from benchmarks.harness import Bench, Case

ROWS = {"train": 73_257, "test": 26_032, "extra": 531_131}
DEV_SIZE = 4000
STOCK_FRACTION, OUR_FRACTION = 0.02, 0.1
DISTINCT = 4099  # Pictures, which repeat far beyond the reach of zlib.


class StockSvhn(tfds.core.GeneratorBasedBuilder):
    """The same splits and features, written the way TFDS's own SVHN builder is."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "The three .mat files."
    dev_size = DEV_SIZE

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
            yield key, {"image": data["X"][..., row], "id": key, **labels}


def build_stock(out: Path, source: Path, dev_size: int) -> None:
    builder = StockSvhn(data_dir=out)
    builder.dev_size = dev_size
    _build(builder, source)


def build_ours(out: Path, source: Path, dev_size: int) -> None:
    from tfds_ingest import SvhnSemisupervised
    from tfds_ingest.svhn_semisupervised.options import SvhnConfig

    config = SvhnConfig(name="bench", dev_size=dev_size)
    _build(SvhnSemisupervised(data_dir=out, config=config), source)


def _build(builder: tfds.core.DatasetBuilder, source: Path) -> None:
    config = tfds.download.DownloadConfig(manual_dir=source, try_download_gcs=False)
    builder.download_and_prepare(download_config=config)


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
    pictures = make_pictures()
    full = write_source(bench.scratch / "full", pictures, bench.scale)
    tiny = write_source(bench.scratch / "tiny", pictures, 0.0001)
    cases = {}
    for name, build, share in (
        ("stock", build_stock, STOCK_FRACTION),
        ("ours", build_ours, OUR_FRACTION),
    ):
        part = write_source(bench.scratch / name, pictures, bench.scale * share)
        cases[name] = Case(build, part, tiny, fraction=share)
    stock, ours = bench.measure(cases).values()
    whole = bench.measure({"all rows": Case(build_ours, full, tiny)}, repeats=1)["all rows"]
    built = next((bench.scratch / "out").glob("svhn_semisupervised/bench/*.*.*"))
    sizes = verify(str(built), pictures, bench.scale, full[1])
    work = f"svhn_semisupervised, {sum(sizes.values()):,} images"
    baseline = f"stock builder (from {STOCK_FRACTION:.0%} of the rows)"
    bench.compare(f"{work} (from {OUR_FRACTION:.0%} of the rows)", baseline, ours, stock, "3.5×")
    source_bytes = sum(path.stat().st_size for path in full[0].iterdir())
    bench.note(
        f"{work} ({source_bytes / 1e6:,.0f} MB of synthetic .mat files): "
        f"{', '.join(f'{split} {size:,}' for split, size in sizes.items())}, every pixel and label "
        f"as in the source; {whole.size_on_disk / 1e6:,.0f} MB on disk, against "
        f"{stock.size_on_disk / 1e6:,.0f} MB; peak memory {whole.peak / 1e6:,.0f} MB; "
        f"one run of all rows took {whole.seconds:.1f} + {whole.startup:.1f} s."
    )
