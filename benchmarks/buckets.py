"""Builds from a bucket and into one, with a delay on each request, against a local build."""

import json
import os
import subprocess
import sys
import uuid
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks import photos
from benchmarks.harness import Bench, Case, command

PHOTOS = 5_000
DELAY_SECONDS = 0.03


def build(out: Path, environment: dict[str, str], source: str, bucket: str | None) -> None:
    os.environ.update(environment)
    data_dir = f"{bucket}/{uuid.uuid4().hex}" if bucket else out / "data"
    command("build", "image_folder", source, "--data-dir", data_dir, *photos.AS_THEY_ARE)


def _upload(environment: dict[str, str], folder: Path, url: str) -> None:
    """In a process of its own, which alone is pointed at the server."""
    from tfds_ingest.files.buckets import objects

    os.environ.update(environment)
    objects.each(
        lambda path: objects.write(f"{url}/{path.relative_to(folder)}", path.read_bytes()),
        folder.glob("*/*"),
    )


def run(bench: Bench) -> None:
    count, folder = max(100, round(PHOTOS * bench.scale)), bench.scratch / "photos"
    photos.repeated(photos.originals(bench), count, folder)
    start = [sys.executable, "-m", "tests.remote.s3", str(DELAY_SECONDS)]
    pipe, checkout = subprocess.PIPE, Path(__file__).parent.parent
    with subprocess.Popen(start, stdin=pipe, stdout=pipe, cwd=checkout) as server:
        settings = json.loads(server.stdout.readline())
        bucket, delayed = settings["bucket"], settings["proxy"]
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(_upload, settings["direct"], folder, f"{bucket}/photos").result()
        times = bench.measure(
            {
                "local": Case(build, (delayed, str(folder), None)),
                "from a bucket": Case(build, (delayed, f"{bucket}/photos", None)),
                "from bucket to bucket": Case(build, (delayed, f"{bucket}/photos", bucket)),
            }
        )
    for way in "from a bucket", "from bucket to bucket":
        work = f"image_folder, {count:,} photos, {way} at {DELAY_SECONDS * 1e3:.0f} ms a request"
        bench.compare(work, "a local build", times[way], times["local"])
    bench.note("The S3 server and its proxy run on the same cores as those builds.")
