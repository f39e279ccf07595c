"""Reading clips at 224 px on one core, beside decord and torchcodec on the original files.

Each folder that holds videos under `--clips` is one dataset, and the mix draws evenly from them.
Every reader gives uint8 clips with the short side resized and a square cropped. The peers are told
each video's length and size beforehand, and each resizes in the way that is quickest for it.
"""

import collections
import json
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import Bench, Case

CLIPS, SIZE = 800, 224
# The frames, the stride and the mode.
RECIPES = {"16 frames at stride 4": (16, 4, "random"), "8 uniform frames": (8, 1, "uniform")}
_VIDEOS_PER_DATASET = 6

Recipe = tuple[int, int, str]


class Video(NamedTuple):
    path: Path
    dataset: str
    frames: int
    height: int
    width: int


def even_mix(bench: Bench) -> Path:
    """A source folder with equally many videos of each dataset, as <dataset>/<video>."""
    from benchmarks import clips

    datasets = clips.by_dataset(bench, clips.originals(bench))
    source = bench.scratch / "source"
    source.mkdir()
    count = max(_VIDEOS_PER_DATASET, *map(len, datasets.values()))
    for name, paths in datasets.items():
        clips.repeated(paths, count, source / name)
    return source


def build(source: Path, storage: str, file_format: str) -> str:
    """Builds the source beside itself, and gives the dataset's directory."""
    import tensorflow_datasets as tfds

    from tfds_ingest import VideoFolder

    config = VideoFolder.builder_config_cls(name=f"{storage}_{file_format}", storage=storage)
    builder = VideoFolder(data_dir=source.with_name("data"), config=config, file_format=file_format)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=source))
    return builder.data_dir


def ours(directory: str, recipe: Recipe) -> Callable[[int, Video], Any]:
    import tensorflow_datasets as tfds

    import tfds_ingest

    decoders = {"video": tfds_ingest.ClipDecoder(*recipe, size=SIZE, seed=0)}
    source = tfds.builder_from_directory(directory).as_data_source("train", decoders=decoders)
    return lambda position, video: source[position]["video"]


def decord(recipe: Recipe) -> Callable[[int, Video], Any]:
    from decord import VideoReader

    def read(position: int, video: Video) -> Any:
        scale = SIZE / min(video.height, video.width)
        height, width = round(video.height * scale), round(video.width * scale)
        reader = VideoReader(str(video.path), height=height, width=width, num_threads=1)
        frames = reader.get_batch(_frames(video, recipe)).asnumpy()
        return frames[:, *_square(height, width)]

    return read


def torchcodec(recipe: Recipe) -> Callable[[int, Video], Any]:
    import torch
    from torchcodec.decoders import VideoDecoder

    torch.set_num_threads(1)

    def read(position: int, video: Video) -> Any:
        decoder = VideoDecoder(video.path, seek_mode="approximate", num_ffmpeg_threads=1)
        frames = decoder.get_frames_at(_frames(video, recipe)).data
        # Up to twice as quick as the decoder's own `transforms`.
        square = frames[..., *_square(video.height, video.width)]
        resized = torch.nn.functional.interpolate(square, SIZE, mode="bilinear", antialias=True)
        return resized.permute(0, 2, 3, 1)

    return read


def _frames(video: Video, recipe: Recipe) -> list[int]:
    count, stride, mode = recipe
    last = video.frames - 1
    if mode == "uniform":
        return [round(step * last / (count - 1)) for step in range(count)]
    start = random.randint(0, max(last - (count - 1) * stride, 0))
    return [min(start + step * stride, last) for step in range(count)]


def _square(height: int, width: int) -> tuple[slice, slice]:
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return slice(top, top + side), slice(left, left + side)


def read_clips(
    out: Path, log: Path, videos: list[Video], count: int, reader: Callable[..., Any], *args: Any
) -> None:
    """Reads the videos in turn, and logs the milliseconds that a clip of each dataset took."""
    random.seed(0)
    read = reader(*args)
    seconds = collections.defaultdict(list)
    for number in range(count):
        position = number % len(videos)
        started = time.perf_counter()
        clip = read(position, videos[position])
        if number:  # The first read imports and opens things.
            seconds[videos[position].dataset].append(time.perf_counter() - started)
        assert tuple(clip.shape) == (args[-1][0], SIZE, SIZE, 3)
    with log.open("a") as file:
        print(json.dumps({name: 1e3 * sum(s) / len(s) for name, s in seconds.items()}), file=file)


def _stored_videos(source: Path, directory: str) -> list[Video]:
    """The videos in their stored order, which is the same in every storage."""
    import tensorflow_datasets as tfds

    videos = []
    for example in tfds.builder_from_directory(directory).as_data_source("train"):
        path = source / example["filename"].decode()
        sizes = (int(example[key]) for key in ("num_frames", "height", "width"))
        videos.append(Video(path, path.parent.name, *sizes))
    return videos


def run(bench: Bench) -> None:
    source = even_mix(bench)
    h264, jpeg = (build(source, storage, "array_record") for storage in ("h264", "jpeg"))
    videos = _stored_videos(source, h264)
    count = max(round(CLIPS * bench.scale / len(videos)), 1) * len(videos)
    readers = {
        "H.264": (ours, h264),
        "decord 0.6.0": (decord,),
        "torchcodec 0.13.0": (torchcodec,),
        "JPEG": (ours, jpeg),
    }
    for title, recipe in RECIPES.items():
        logs = {name: bench.scratch / f"{title}, {name}.jsonl" for name in readers}
        timings = bench.measure(
            {
                name: Case(read_clips, (logs[name], videos, count, *reader, recipe), cores=1)
                for name, reader in readers.items()
            }
        )
        work = f"{count:,} clips of {title}"
        for name, baseline in (
            ("H.264", "decord 0.6.0"),
            ("H.264", "torchcodec 0.13.0"),
            ("JPEG", "decord 0.6.0"),
        ):
            bench.compare(f"{work}, {name}", baseline, timings[name], timings[baseline])
        runs = {
            name: [*map(json.loads, log.read_text().splitlines())] for name, log in logs.items()
        }
        for dataset in sorted({video.dataset for video in videos}):
            times = {name: statistics.median(run[dataset] for run in runs[name]) for name in runs}
            listed = ", ".join(f"{name} {ms:.1f}" for name, ms in times.items())
            bench.note(f"{title} of {dataset}, in ms a clip without start-up: {listed}.")
