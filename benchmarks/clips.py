"""Inputs for the video benchmarks, and our build of them."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Bench


def originals(bench: Bench) -> list[Path]:
    """The videos under `--clips`, or five generated ones of UCF101's size and length."""
    if bench.clips:
        from tfds_ingest.video_folder.layouts.videos import VIDEO_EXTENSIONS

        found = sorted(p for p in bench.clips.rglob("*") if p.suffix.lower() in VIDEO_EXTENSIONS)
        if not found:
            raise SystemExit(f"There are no videos under {bench.clips}.")
        return found
    return [write(bench.scratch / f"generated-{seed}.mp4", _panning(seed)) for seed in range(5)]


def by_dataset(bench: Bench, videos: list[Path]) -> dict[str, list[Path]]:
    """Each folder directly under `--clips` is a dataset."""
    datasets = collections.defaultdict(list)
    for video in videos:
        folders = video.relative_to(bench.clips).parts[:-1] if bench.clips else ("generated",)
        datasets[folders[0] if folders else "clips"].append(video)
    return dict(datasets)


def even_mix(datasets: dict[str, list[Path]], count: int) -> list[Path]:
    """Takes from the datasets in turn, repeating their videos as needed."""
    turns = zip(*map(itertools.cycle, datasets.values()), strict=False)
    return list(itertools.islice(itertools.chain.from_iterable(turns), count))


def _panning(seed: int) -> Iterator[Any]:
    """A slow pan over a texture with detail at several scales."""
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(seed)
    layers = [random.integers(0, 256, (n, 2 * n, 3), np.uint8) for n in (5, 20, 120)]
    scaled = [Image.fromarray(x).resize((600, 300), Image.Resampling.BICUBIC) for x in layers]
    scene = np.average(np.stack(scaled), axis=0, weights=[5, 3, 1]).astype(np.uint8)
    for step in range(250):
        yield np.ascontiguousarray(scene[step // 5 : step // 5 + 240, step : step + 320])


def write(path: Path, frames: Iterable[Any]) -> Path:
    """RGB arrays as H.264 at 30 frames a second, with x264's default settings."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30)
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def repeated(videos: list[Path], count: int, folder: Path) -> Path:
    """A flat folder of `count` links to the videos in turn."""
    folder.mkdir()
    for number, video in zip(range(count), itertools.cycle(videos)):
        (folder / f"{number:06}{video.suffix}").symlink_to(video)
    return folder


def command(out: Path, source: Path, options: dict[str, Any] | None = None) -> None:
    """`tfds-ingest build`, for a process of its own."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in (options or {}).items()]
    harness.command("build", "video_folder", source, "--data-dir", out, *flags)


def build(
    out: Path, source: Path, options: dict[str, Any] | None = None, file_format: str = "tfrecord"
) -> Any:
    """Builds the config `bench`, or updates it."""
    import tensorflow_datasets as tfds

    from tfds_ingest import VideoFolder

    config = VideoFolder.builder_config_cls(name="bench", **(options or {}))
    builder = VideoFolder(data_dir=out, config=config, file_format=file_format)
    mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(manual_dir=source, download_mode=mode)
    )
    return builder
