"""Building video_folder beside one ffmpeg per core, and the size and fidelity of what it stores."""

import concurrent.futures
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from benchmarks import clips
from benchmarks.harness import Bench, Case

JPEG_CLIPS, H264_CLIPS, CLIPS_720P = 200, 120, 36
H264 = {"storage": "h264"}
_FFMPEG = ["ffmpeg", "-v", "error", "-nostdin"]


def ffmpeg_per_core(out: Path, source: Path, flags: list[str], name: str) -> None:
    def convert(path: Path) -> None:
        (out / path.stem).mkdir()
        read = [*_FFMPEG, "-threads", "1", "-i", str(path), "-an", "-vsync", "passthrough"]
        write = ["-filter_threads", "1", "-threads", "1", *flags, str(out / path.stem / name)]
        subprocess.run([*read, *write], check=True)

    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        list(threads.map(convert, sorted(source.iterdir())))


def run(bench: Bench) -> None:
    if not shutil.which("ffmpeg"):
        raise SystemExit("The video baselines need the ffmpeg command. tfds-ingest does not.")
    datasets = clips.by_dataset(bench, clips.originals(bench))
    size_and_fidelity(bench, datasets)
    as_jpeg(bench, datasets)
    as_h264(bench, datasets)
    from_720p(bench, datasets)


def as_jpeg(bench: Bench, datasets: dict[str, list[Path]]) -> None:
    count = max(2, round(JPEG_CLIPS * bench.scale))
    source = clips.repeated(clips.even_mix(datasets, count), count, bench.scratch / "jpeg")
    cases = {
        "ours JPEG": Case(clips.command, (source,)),
        "ffmpeg JPEG": Case(ffmpeg_per_core, (source, ["-q:v", "2"], "%05d.jpg")),
    }
    ours, theirs = bench.measure(cases).values()
    baseline = "one ffmpeg per core, `-q:v 2`"
    bench.compare(f"Video as JPEG, {count} clips", baseline, ours, theirs)


def as_h264(bench: Bench, datasets: dict[str, list[Path]]) -> None:
    count = max(2, round(H264_CLIPS * bench.scale))
    source = clips.repeated(clips.even_mix(datasets, count), count, bench.scratch / "h264")
    _beside_x264(bench, f"Video as H.264, {count} clips", source, {}, [])


def from_720p(bench: Bench, datasets: dict[str, list[Path]]) -> None:
    enlarged = [bench.scratch / f"720p-{number}.mp4" for number in range(2)]
    for video, path in zip(clips.even_mix(datasets, 2), enlarged, strict=True):
        flags = ["-an", "-vf", "scale=1280:720,setsar=1", "-preset", "veryfast"]
        subprocess.run([*_FFMPEG, "-i", str(video), *flags, str(path)], check=True)
    count = max(2, round(CLIPS_720P * bench.scale))
    source = clips.repeated(enlarged, count, bench.scratch / "720p")
    work = f"720p as H.264 at `short_side` 256, {count} clips"
    _beside_x264(bench, work, source, {"short_side": 256}, ["-vf", "scale=454:256"])


def _beside_x264(
    bench: Bench, work: str, source: Path, options: dict[str, Any], filters: list[str]
) -> None:
    from tfds_ingest.video_folder.options import VideoFolderConfig
    from tfds_ingest.video_folder.storage.h264 import X264_OPTIONS

    settings = X264_OPTIONS | {"c:v": "libx264", "crf": f"{VideoFolderConfig().crf:g}"}
    flags = [word for name, value in settings.items() for word in (f"-{name}", value)]
    cases = {
        "ours H.264": Case(clips.command, (source, H264 | options)),
        "ffmpeg H.264": Case(ffmpeg_per_core, (source, filters + flags, "a.mp4")),
    }
    ours, theirs = bench.measure(cases).values()
    bench.compare(work, "one ffmpeg per core, the same x264 settings", ours, theirs)


def size_and_fidelity(bench: Bench, datasets: dict[str, list[Path]]) -> None:
    """Of every frame, against the RGB that the ffmpeg command gives for the source."""
    import numpy as np

    from tfds_ingest.core.dataset.stored import StoredDataset

    means = {}
    for name, videos in datasets.items():
        source = clips.repeated(videos, len(videos), bench.scratch / f"source-{name}")
        built = clips.build(bench.scratch / f"built-{name}", source, H264)
        rows = []
        for video in StoredDataset(built.data_dir).examples("train"):
            original, copy = source / video["filename"].decode(), bench.scratch / "stored.mp4"
            copy.write_bytes(video["video"])
            size = video["height"], video["width"]
            pairs = zip(_rgb(original, *size), _rgb(copy, *size), strict=True)
            errors = [np.mean((a.astype(np.float32) - b) ** 2) for a, b in pairs]
            decibels = np.mean(10 * np.log10(255**2 / np.maximum(errors, 1e-3)))
            rows.append((len(video["video"]), original.stat().st_size, decibels))
        means[name] = np.mean(rows, axis=0)
    if len(means) > 1:
        means = {"an even mix": np.mean(list(means.values()), axis=0), **means}
    parts = [f"{name} {a / b:.2f}× at {dB:.1f} dB" for name, (a, b, dB) in means.items()]
    bench.note(f"H.264's size over the source files', and mean PSNR: {'; '.join(parts)}.")


def _rgb(path: Path, height: int, width: int) -> Any:
    import numpy as np

    flags = ["-vsync", "passthrough", "-s", f"{width}x{height}", "-pix_fmt", "rgb24"]
    command = [*_FFMPEG, "-i", str(path), *flags, "-f", "rawvideo", "-"]
    raw = subprocess.run(command, check=True, capture_output=True).stdout
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)
