"""The Loader on small records and one core, beside `tfds.data_source`; and `padded_batch`.

Rates are those of a running reader. Filling the cache is not counted.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import rates
from benchmarks.harness import Bench
from benchmarks.rates import Reader

EVENTS, VIDEOS, SVHN_SHARE, WINDOW = 2_000_000, 30_000, 0.05, 50
_IN_CALLER = {"workers": 0}


def _padded(name: str, data_dir: Path, ours: bool) -> Iterator[int]:
    """The stock call pads, and one `map` of each batch adds the mask."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    from tfds_ingest import padded_batch

    ds = tfds.load(name, split="train[:50%]", data_dir=data_dir).cache()
    ds.batch(1).reduce(0, lambda count, _: count + 1)  # Fills the cache.
    if ours:
        batches = padded_batch(ds.repeat(), 256, WINDOW)
    else:
        shapes = {key: [WINDOW] * spec.shape.rank for key, spec in ds.element_spec.items()}
        batches = (
            ds.repeat()
            .padded_batch(256, shapes)
            .map(lambda own: own | {"mask": tf.sequence_mask(own["item_len"], WINDOW, tf.int32)})
        )
    return (len(batch["label"]) for batch in batches)


def _ratings(bench: Bench, data_dir: Path) -> None:
    from benchmarks.rating_sequences import write_log
    from tfds_ingest import pad_collate

    write_log(bench.scratch / "log", round(EVENTS * bench.scale), 150)
    ours, theirs = rates.build("rating_sequences", bench.scratch / "log", data_dir, window=WINDOW)
    options = _IN_CALLER | {"max_length": WINDOW}
    collate = functools.partial(pad_collate, max_length=WINDOW)
    readers = {
        "Loader": Reader(rates.loader, (ours, data_dir, 256, {}, options)),
        "cache": Reader(rates.loader, (ours, data_dir, 256, {"cache": True}, options)),
        "data_source": Reader(rates.data_source, (theirs, data_dir, 256, None, collate)),
        "padded_batch": Reader(_padded, (ours, data_dir, True)),
        "stock": Reader(_padded, (ours, data_dir, False)),
    }
    plain, cached, baseline, padded, stock = rates.measure(bench, 10**6, readers).values()
    work = f"1,000,000 rating windows of {WINDOW}, in batches of 256"
    bench.compare(work, "`data_source` and `pad_collate`", plain, baseline)
    bench.compare(f"{work}, with `cache`", "`data_source` and `pad_collate`", cached, baseline)
    bench.compare(f"{work}, by `padded_batch`", "The stock call and one `map`", padded, stock)


def _collated(
    bench: Bench, work: str, names: tuple[str, str], size: int, decoders: Any, cache: bool
) -> None:
    from tfds_ingest import collate

    data_dir, opening = bench.scratch / "data", {"cache": cache, "decoders": decoders}
    readers = {
        "Loader": Reader(rates.loader, (names[0], data_dir, size, opening, _IN_CALLER)),
        "data_source": Reader(rates.data_source, (names[1], data_dir, size, decoders, collate)),
    }
    timings = rates.measure(bench, 10**6, readers).values()
    bench.compare(f"1,000,000 {work}", "`data_source` and `collate`", *timings)


def run(bench: Bench) -> None:
    from benchmarks import svhn_semisupervised, youtube8m
    from tfds_ingest import ImageDecoder

    data_dir = bench.scratch / "data"
    _ratings(bench, data_dir)
    source = youtube8m.make_source(bench.scratch / "videos", round(VIDEOS * bench.scale))
    names = rates.build("youtube8m", source, data_dir)
    _collated(bench, "records of youtube8m/video, in batches of 1,024", names, 1024, None, False)
    source, dev_size = svhn_semisupervised.write_source(
        bench.scratch / "svhn", svhn_semisupervised.make_pictures(), SVHN_SHARE
    )
    names = rates.build("svhn_semisupervised", source, data_dir, dev_size=dev_size, use_extra=False)
    work = "images of SVHN with `cache`, in batches of 256"
    _collated(bench, work, names, 256, None, True)
    _collated(bench, f"{work}, shifted", names, 256, {"image": ImageDecoder(32, shift=4)}, True)
