"""Measures how fast readers give examples once they run, without their start."""

import dataclasses
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import Bench, Case, Timing

_WARM_UP_SECONDS, _SECONDS = 0.5, 3.0


class Reader(NamedTuple):
    """`sizes(*args)` reads without end, and yields the size of each batch. It gets a process."""

    sizes: Callable[..., Iterable[int]]
    args: tuple[Any, ...]
    cores: int | None = 1


def measure(bench: Bench, count: int, readers: dict[str, Reader]) -> dict[str, Timing]:
    """The time that `count` examples take at each reader's median rate."""
    logs = {name: bench.scratch / f"rate-{number}" for number, name in enumerate(readers)}
    seconds = _SECONDS * min(max(bench.scale, 0.2), 1)
    timings = bench.measure(
        {
            name: Case(_time, (logs[name], seconds, own.sizes, *own.args), cores=own.cores)
            for name, own in readers.items()
        }
    )
    for name, log in logs.items():
        rate = statistics.median(map(float, log.read_text().split()))
        timings[name] = dataclasses.replace(timings[name], seconds=count / rate)
        log.unlink()
    return timings


def _time(out: Path, log: Path, seconds: float, sizes: Callable[..., Any], *args: Any) -> None:
    batches = iter(sizes(*args))
    next(batches)
    _rate(batches, _WARM_UP_SECONDS)
    with log.open("a") as file:
        print(_rate(batches, seconds), file=file)


def _rate(sizes: Iterator[int], seconds: float) -> float:
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        count += next(sizes)
    return count / elapsed


def build(name: str, source: Path, data_dir: Path, **options: Any) -> tuple[str, str]:
    """Builds a TFRecord and an array_record copy, and gives their names."""
    import tensorflow_datasets as tfds

    import tfds_ingest  # noqa: F401

    builder_cls = tfds.builder_cls(name)
    for file_format in ("tfrecord", "array_record"):
        config = builder_cls.builder_config_cls(name=file_format, **options)
        builder_cls(data_dir=data_dir, config=config, file_format=file_format).download_and_prepare(
            download_config=tfds.download.DownloadConfig(manual_dir=source)
        )
    return f"{name}/tfrecord", f"{name}/array_record"


def loader(
    name: str, data_dir: Any, batch_size: int, opening: dict, options: dict
) -> Iterator[int]:
    """Shuffled batches of a Loader."""
    from tfds_ingest import Dataset, Loader

    data = Dataset(name, "train", data_dir=data_dir, **opening)
    batches = Loader(data, min(batch_size, len(data)), shuffle=True, **options)
    return (len(batch["index"]) for _ in itertools.count() for batch in batches)


def data_source(
    name: str, data_dir: Path, batch_size: int, decoders: Any, collate: Callable[..., Any]
) -> Iterator[int]:
    """Shuffled batches of `tfds.data_source`, asked for as a DataLoader asks for them."""
    import numpy as np
    import tensorflow_datasets as tfds

    source = tfds.data_source(name, split="train", data_dir=data_dir, decoders=decoders)
    for epoch in itertools.count():
        order = np.random.default_rng(epoch).permutation(len(source)).tolist()
        for start in range(0, len(order), batch_size):
            collate(examples := source.__getitems__(order[start : start + batch_size]))
            yield len(examples)
