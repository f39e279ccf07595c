"""How reading H.264 clips scales from one core to two, through tf.data and through a DataLoader.

On one core each reader runs at its best, with no workers to feed. Two processes that share nothing
show what the machine itself allows.
"""

import multiprocessing
from pathlib import Path
from typing import Any

from benchmarks import video_reading
from benchmarks.harness import Bench, Case

CLIPS, BATCH = 8000, 8


def _open(directory: str) -> tuple[Any, dict[str, Any]]:
    import tensorflow_datasets as tfds

    from tfds_ingest import ClipDecoder

    decoder = ClipDecoder(16, 4, "random", video_reading.SIZE, seed=0)
    return tfds.builder_from_directory(directory), {"video": decoder}


def tf_data(out: Path, directory: str, count: int, cores: int) -> None:
    builder, decoders = _open(directory)
    # A real epoch is long. Naming the split several times spares this short one a stall at each
    # end. Each naming takes TFDS a tenth of a second, so the rest is left to `repeat`.
    dataset = builder.as_dataset("+".join(["train"] * 16), decoders=decoders, as_supervised=True)
    batches = dataset.repeat().take(count).batch(BATCH).prefetch(2)
    assert sum(len(clips) for clips, _ in batches) == count


def data_loader(out: Path, directory: str, count: int, cores: int) -> None:
    import torch

    from tfds_ingest import collate

    builder, decoders = _open(directory)
    source = builder.as_data_source("train", decoders=decoders)
    order = [number % len(source) for number in range(count)]
    loader = torch.utils.data.DataLoader(
        source, BATCH, sampler=order, num_workers=cores if cores > 1 else 0, collate_fn=collate
    )
    assert sum(len(torch.as_tensor(batch["video"])) for batch in loader) == count


def apart(out: Path, directory: str, count: int, cores: int) -> None:
    with multiprocessing.Pool(cores) as pool:
        pool.starmap(_read, [(directory, count // cores)] * cores, chunksize=1)


def _read(directory: str, count: int) -> None:
    builder, decoders = _open(directory)
    source = builder.as_data_source("train", decoders=decoders)
    for number in range(count):
        source[number % len(source)]


def run(bench: Bench) -> None:
    source = video_reading.even_mix(bench)
    tfrecord, array_record = (
        video_reading.build(source, "h264", file_format)
        for file_format in ("tfrecord", "array_record")
    )
    count = max(round(CLIPS * bench.scale), BATCH)
    for title, function, directory, clips in (
        ("tf.data", tf_data, tfrecord, count),
        ("a DataLoader", data_loader, array_record, count),
        ("separate processes", apart, array_record, count // 2),
    ):
        cases = {f"{title}, {n}": Case(function, (directory, clips, n), cores=n) for n in (1, 2)}
        one, two = bench.measure(cases).values()
        bench.compare(f"{clips:,} clips through {title}, two cores", "One core", two, one)
