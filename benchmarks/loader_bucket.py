"""The Loader on a bucket that adds 30 ms to each request, beside the same on a local disk.

The S3 server and the proxy that delays it run on this machine, and take their share of its cores.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks import loader_media, rates
from benchmarks.harness import Bench
from benchmarks.rates import Reader

DELAY_SECONDS = 0.03


def _through(environment: dict[str, str], *args: Any) -> Iterator[int]:
    os.environ.update(environment)
    return rates.loader(*args)


def _upload(environment: dict[str, str], data_dir: Path, url: str) -> None:
    """In a process of its own, which alone is pointed at the server."""
    from tfds_ingest.files import folders

    os.environ.update(environment)
    for path in data_dir.glob("*/tfrecord/*/*"):
        with folders.open_file(f"{url}/{path.relative_to(data_dir)}", "wb") as file:
            file.write(path.read_bytes())


def run(bench: Bench) -> None:
    data_dir = bench.scratch / "data"
    photos, photo_decoders = loader_media.build_photos(bench, loader_media.photos(bench))
    (clips, _), clip_decoders = loader_media.build_clips(bench)
    command = [sys.executable, "-m", "tests.remote.s3", str(DELAY_SECONDS)]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parent.parent, **pipes) as server:
        settings = json.loads(server.stdout.readline())
        url = f"{settings['bucket']}/data"
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(_upload, settings["direct"], data_dir, url).result()
        for count, kind, name, size, decoders in (
            (10_000, "photos", photos, loader_media.PHOTO_BATCH, photo_decoders),
            (1000, "clips", clips, loader_media.CLIP_BATCH, clip_decoders),
        ):
            rest = size, {"decoders": decoders}, {"workers": 0}
            readers = {
                "bucket": Reader(_through, (settings["proxy"], name, url, *rest)),
                "disk": Reader(rates.loader, (name, data_dir, *rest)),
            }
            timings = rates.measure(bench, count, readers)
            title = f"{count:,} {kind} from a bucket at {DELAY_SECONDS * 1e3:.0f} ms a request"
            bench.compare(title, "A local disk", *timings.values())
