"""Reading 16-frame clips, beside decoding whole videos and beside seeking in the original files."""

import multiprocessing
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np

from benchmarks import clips
from benchmarks.harness import Bench, Case

NAME, CLIPS, FRAMES, EPOCHS = "video_folder/bench", 100, 16, 10


def load(out: Path, data_dir: Path, epochs: int, mode: str | None) -> None:
    """With no mode, decodes each video whole and then takes its centre."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    from tfds_ingest import ClipDecoder

    def centre(example: dict[str, Any]) -> Any:
        start = tf.maximum(example["num_frames"] - FRAMES, 0) // 2
        return example["video"][start : start + FRAMES]

    dataset = tfds.load(
        NAME,
        split="train",
        data_dir=data_dir,
        decoders={"video": ClipDecoder(FRAMES, mode=mode)} if mode else None,
        read_config=tfds.ReadConfig(try_autocache=False),
    )
    for _ in dataset.map((lambda example: example["video"]) if mode else centre).repeat(epochs):
        pass


def data_source(out: Path, data_dir: Path, epochs: int, mode: str | None) -> None:
    _on_every_core(_read_source, data_dir, epochs, mode)


def _read_source(core: int, data_dir: Path, epochs: int, mode: str | None) -> None:
    import tensorflow_datasets as tfds

    from tfds_ingest import ClipDecoder

    decoders = {"video": ClipDecoder(FRAMES, mode=mode)} if mode else None
    source = tfds.data_source(NAME, split="train", data_dir=data_dir, decoders=decoders)
    for index in range(core, len(source) * epochs, os.cpu_count() or 1):
        video = source[index % len(source)]["video"]
        start = max(len(video) - FRAMES, 0) // 2
        np.asarray(video[start : start + FRAMES])


def seek(out: Path, source: Path, epochs: int) -> None:
    _on_every_core(_seek_in_originals, source, epochs)


def _seek_in_originals(core: int, source: Path, epochs: int) -> None:
    draws = random.Random(core)
    for path in (sorted(source.iterdir()) * epochs)[core :: os.cpu_count()]:
        with av.open(path, metadata_errors="ignore") as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            reformatter = av.video.reformatter.VideoReformatter()
            latest = container.duration / av.time_base - FRAMES / stream.average_rate
            start = draws.uniform(0, max(latest, 0))
            container.seek(int(start / stream.time_base), stream=stream)
            frames = []
            for frame in container.decode(stream):
                if frame.time >= start:
                    frames.append(
                        reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                    )
                if len(frames) == FRAMES:
                    break
            np.stack(frames)


def _on_every_core(function: Callable[..., None], *args: Any) -> None:
    with multiprocessing.Pool() as pool:
        pool.starmap(function, [(core, *args) for core in range(os.cpu_count() or 1)], chunksize=1)


def run(bench: Bench) -> None:
    videos = clips.originals(bench)
    count = max(len(videos), round(CLIPS * bench.scale))
    whole, tiny = (
        clips.repeated(videos, count, bench.scratch / "clips"),
        clips.next_to_nothing(bench),
    )
    cases = {"PyAV": Case(seek, (whole, EPOCHS // 2), (tiny, 1), fraction=0.5)}
    for reader, file_format in ((load, "tfrecord"), (data_source, "array_record")):
        data, tiny_data = bench.scratch / file_format, bench.scratch / f"tiny-{file_format}"
        clips.build(data, whole, file_format=file_format)
        clips.build(tiny_data, tiny, file_format=file_format)
        for mode, epochs in (("random", EPOCHS), (None, 1)):
            cases[f"{reader.__name__} {mode or 'all'}"] = Case(
                reader, (data, epochs, mode), (tiny_data, 1, mode), epochs / EPOCHS
            )
    timings = bench.measure(cases)
    for reader in ("load", "data_source"):
        work, ours = (
            f"{count * EPOCHS:,} random 16-frame clips, `tfds.{reader}`",
            timings[f"{reader} random"],
        )
        sliced = "decode all, then slice (a tenth, scaled)"
        bench.compare(work, sliced, ours, timings[f"{reader} all"], "10×")
        bench.compare(
            work, "PyAV seeking in the originals (half, scaled)", ours, timings["PyAV"], "4×"
        )
