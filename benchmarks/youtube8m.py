"""youtube8m/video against a stock builder with the same features, and so the same records.

The stock builder has the quickest that TFDS offers: tf.data parses the shards in batches on its own
threads, and the vectors are stored as raw bytes.
"""

import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from benchmarks.harness import Bench, Case, command

RECORDS = 200_000
RECORDS_PER_SHARD = 1_000  # About as in the publisher's training shards.
NUM_CLASSES = 3862


def make_source(folder: Path, count: int) -> Path:
    """Shards in the 2018 schema, with a vocabulary and a YouTube id for every record."""
    from tfds_ingest.core.store.serializer import example
    from tfds_ingest.formats.tfrecord import write_record

    folder.mkdir()
    rng = np.random.default_rng(0)
    alphabet = np.array(list(string.ascii_letters + string.digits))
    digits = rng.choice(62**4, count, replace=False)[:, None] // 62 ** np.arange(4) % 62
    ids = ["".join(letters) for letters in alphabet[digits]]
    # Protocol buffers merge when joined, so a record is its own part and one of these.
    means = [
        example({"mean_rgb": rng.normal(size=1024), "mean_audio": rng.normal(size=128)})
        for _ in range(min(count, 500))
    ]
    for shard, start in enumerate(range(0, count, RECORDS_PER_SHARD)):
        with (folder / f"train{shard:04}.tfrecord").open("wb") as file:
            for id in ids[start : start + RECORDS_PER_SHARD]:
                labels = np.unique(rng.integers(NUM_CLASSES, size=rng.integers(1, 6)))
                own = example({"id": id, "labels": labels})
                write_record(file, own + means[rng.integers(len(means))])
    names = "".join(f"{index},class {index}\n" for index in range(NUM_CLASSES))
    (folder / "vocabulary.csv").write_text("Index,Name\n" + names)
    rows = "".join(f"{id},madeUp-{id}\n" for id in ids)
    (folder / "youtube_ids.csv").write_text("id,youtube_id\n" + rows)
    return folder


def build_ours(out: Path, source: Path) -> None:
    command("build", "youtube8m", source, "--data-dir", out)


def build_stock(out: Path, source: Path) -> None:
    import csv

    import tensorflow as tf

    def columns(name: str, key: str, value: str) -> dict[str, str]:
        with (source / name).open(newline="") as file:
            return {row[key]: row[value] for row in csv.DictReader(file)}

    class StockYoutube8m(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self) -> tfds.core.DatasetInfo:
            names = list(columns("vocabulary.csv", "Index", "Name").values())
            features = {
                "id": tfds.features.Text(),
                "youtube_id": tfds.features.Text(),
                "labels": tfds.features.Sequence(tfds.features.ClassLabel(names=names)),
                "mean_rgb": tfds.features.Tensor(shape=(1024,), dtype=np.float32, encoding="bytes"),
                "mean_audio": tfds.features.Tensor(
                    shape=(128,), dtype=np.float32, encoding="bytes"
                ),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            return {"train": self._generate_examples()}

        def _generate_examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
            youtube_ids = columns("youtube_ids.csv", "id", "youtube_id")
            shards = tf.data.TFRecordDataset(sorted(map(str, source.glob("train*.tfrecord"))))
            spec = {
                "id": tf.io.FixedLenFeature([], tf.string),
                "labels": tf.io.RaggedFeature(tf.int64),
                "mean_rgb": tf.io.FixedLenFeature([1024], tf.float32),
                "mean_audio": tf.io.FixedLenFeature([128], tf.float32),
            }
            for batch in shards.batch(512).map(lambda x: tf.io.parse_example(x, spec)).prefetch(2):
                rows = (batch[key].numpy() for key in ("id", "mean_rgb", "mean_audio"))
                for id, rgb, audio, labels in zip(*rows, batch["labels"].to_list(), strict=True):
                    example = {"id": id, "labels": labels, "mean_rgb": rgb, "mean_audio": audio}
                    yield id, example | {"youtube_id": youtube_ids.get(id.decode(), "")}

    config = tfds.download.DownloadConfig(try_download_gcs=False)
    StockYoutube8m(data_dir=out).download_and_prepare(download_config=config)


def run(bench: Bench) -> None:
    count = max(round(RECORDS * bench.scale), 100)
    source = make_source(bench.scratch / "source", count)
    cases = {"ours": Case(build_ours, (source,)), "stock": Case(build_stock, (source,))}
    baseline = "A stock builder with the same features"
    bench.compare(f"youtube8m/video, {count:,} records", baseline, *bench.measure(cases).values())
