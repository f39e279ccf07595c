"""Runs a WorkerSpec on Apache Beam. Each Beam worker drives one ordinary worker process.

Work goes out and results come back as files in the cache folder, which every Beam worker can
reach because it lies in the data directory. So a Beam build shows progress, resumes and reports as
a local one. A bundle's file is removed once it is done, so a runner that tries again skips it.
"""

import array
import collections
import concurrent.futures
import contextlib
import itertools
import pickle
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import cloudpickle
import numpy as np
import tensorflow_datasets as tfds
import xxhash
from etils import epath

from tfds_ingest.core.store.bucket_cache import open_cache
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers import cluster
from tfds_ingest.core.workers.pool import Pool
from tfds_ingest.core.workers.runner import Batch, Item, WorkerSpec
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.buckets import objects, paths
from tfds_ingest.files.tree import Parcel

_MAX_BUNDLES = 2000
_WRITTEN_AT_ONCE, _GIVEN_AT_ONCE = 32, 4096
_POLL_SECONDS = 1.0


def run(
    spec: WorkerSpec,
    items: Sequence[Item],
    config: tfds.download.DownloadConfig,
    files: Parcel | None,
) -> Iterator[list[Encoded]]:
    """Yields a result for each item, as they arrive. They are saved in the spec's cache too."""
    name, cache = uuid.uuid4().hex, open_cache(spec.cache_dir)
    folder = epath.Path(spec.cache_dir).parent / f"pipeline-{name}"
    options = config.beam_options or beam.options.pipeline_options.PipelineOptions([])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / "spec").write_bytes(cloudpickle.dumps(spec))
        needed = _witnesses(f"{folder}/spec", spec, items, files)
        options, parts = cluster.prepare(options, needed)
        bundles = _write(_bundles(items, files, parts or _MAX_BUNDLES, cache.is_local), folder)
        step = _Run(str(folder), needed, f"{name}-")
        ended = _start(config.beam_runner, options, bundles, step)
        keys = np.unique(np.fromiter((_key(id) for id, _ in items), "S16"))
        is_waiting, seen, is_last = np.ones(len(keys), bool), set[str](), False
        pause = _POLL_SECONDS
        while not is_last:
            is_last = bool(concurrent.futures.wait([ended], pause).done)
            began, results = time.monotonic(), cache.load(f"{name}-", seen)
            while some := list(itertools.islice(results, _GIVEN_AT_ONCE)):
                # A runner may do a bundle twice. Either result will serve.
                places = keys.searchsorted(np.array([_key(own.id) for own in some], "S16"))
                new = {at: own for at, own in zip(places, some, strict=True) if is_waiting[at]}
                is_waiting[places] = False
                yield list(new.values())
            pause = max(_POLL_SECONDS, 4 * (time.monotonic() - began))
        if ended.exception() and (folder / "refusal").exists():
            raise IngestError((folder / "refusal").read_text())  # Runners bury it in a traceback.
        ended.result()
        if lost := is_waiting.sum():
            raise IngestError(
                f"The pipeline ended, but {lost:,} results are not in {spec.cache_dir}. "
                "If the scheduler went down, run this again, which keeps the finished work. "
                "Otherwise use a data directory that this machine and all Beam workers share."
            )
    finally:
        with contextlib.suppress(OSError, IngestError):  # Workers that still run then find no work.
            folder.rmtree()


def _start(
    runner: Any, options: Any, bundles: list[str], step: beam.DoFn
) -> concurrent.futures.Future[None]:
    """Runs the pipeline in a thread that does not keep an interrupted program from ending."""
    # Beam would take our annotations for type hints of its own.
    options.view_as(beam.options.pipeline_options.TypeOptions).pipeline_type_check = False
    try:
        root = beam.Pipeline(runner=runner, options=options)
    except ValueError as error:
        raise IngestError(f"Beam refuses the pipeline options: {error}") from error
    _ = root | beam.Create(bundles, reshuffle=False) | beam.Reshuffle() | "Run" >> beam.ParDo(step)
    ended = concurrent.futures.Future[None]()

    def finish() -> None:
        try:
            result = root.run()
            with getattr(result, "client", contextlib.nullcontext()):  # Dask's, left open by Beam.
                result.wait_until_finish()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=finish, daemon=True).start()
    return ended


def _witnesses(
    first: str, spec: WorkerSpec, items: Sequence[Item], files: Parcel | None
) -> dict[str, int]:
    """A few files that a worker must see, with their sizes. Inputs that it misses would be bad."""
    found = [first]
    for _, work in items[:: len(items) // 4 + 1]:
        for name in work.reads[:1]:
            member = files.members.get(name) if files else None
            found.append(member.archive.path if member else folders.join(spec.root, name))
    return {path: size for path in found if (size := folders.stat(path).size) >= 0}


def _bundles(
    items: Sequence[Item], files: Parcel | None, count: int, shares_disk: bool
) -> Iterator[Batch]:
    """Cuts the work into few enough parts for a pipeline's description to stay small.

    The items of one compressed tar stay together, since each part would read it from its start.
    """
    if files and not shares_disk:
        files = Parcel(files.members, {}, None)
    by_stream: dict[Any, array.array[int]] = collections.defaultdict(lambda: array.array("q"))
    for place, (_, work) in enumerate(items):
        by_stream[files and files.stream_of(work.reads)].append(place)
    free = by_stream.pop(None, array.array("q"))
    size = -(-len(free) // count) or 1
    for places in [*by_stream.values(), *(free[i : i + size] for i in range(0, len(free), size))]:
        part = [items[place] for place in places]
        yield Batch(part, files and files.only({name for _, work in part for name in work.reads}))


def _write(bundles: Iterator[Batch], folder: epath.Path) -> list[str]:
    """Only a few bundles are in memory at a time."""

    def write(numbered: tuple[int, Batch]) -> str:
        (folder / str(numbered[0])).write_bytes(cloudpickle.dumps(numbered[1], protocol=5))
        return str(numbered[0])

    names: list[str] = []
    while some := list(itertools.islice(bundles, _WRITTEN_AT_ONCE)):
        names += objects.each(write, enumerate(some, len(names)))
    return names


def _key(id: str) -> bytes:
    return xxhash.xxh3_128_digest(id.encode(errors="surrogatepass"))


class _Run(beam.DoFn):
    def __init__(self, folder: str, needed: dict[str, int], prefix: str) -> None:
        super().__init__()
        self._folder, self._needed, self._prefix = folder, needed, prefix

    def setup(self) -> None:
        cluster.make_profiling_safe()
        self._pool = Pool(1)
        self._spec: Any = None

    def process(self, name: str) -> None:
        folder = paths.adopt(self._folder)
        try:
            bundle: Batch = pickle.loads((folder / name).read_bytes())
        except FileNotFoundError:
            return
        try:
            if self._spec is None:
                cluster.require_files(self._needed)
                self._spec = pickle.loads((folder / "spec").read_bytes())
            with contextlib.closing(open_cache(self._spec.cache_dir)) as cache:
                for results in self._pool.run(self._spec, bundle.items, files=bundle.files):
                    cache.save(results, self._prefix)
            (folder / name).unlink(missing_ok=True)
        except BaseException as error:
            self._pool.close()
            if isinstance(error, IngestError):
                (folder / "refusal").write_text(str(error))
            raise

    def teardown(self) -> None:
        self._pool.close()
