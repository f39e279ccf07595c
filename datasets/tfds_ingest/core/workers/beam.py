"""Runs a WorkerSpec on Apache Beam. Each Beam worker drives one ordinary worker process.

Work goes out and results come back as files in the cache folder, which every Beam worker can
reach because it lies in the data directory. So a Beam build shows progress, resumes and reports as
a local one. A bundle's file is removed once it is done, so a runner that tries again skips it.
"""

import collections
import concurrent.futures
import contextlib
import pickle
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import cloudpickle
import tensorflow_datasets as tfds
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
        waiting, seen, is_last = {id for id, _ in items}, set[str](), False
        pause = _POLL_SECONDS
        while not is_last:
            is_last = bool(concurrent.futures.wait([ended], pause).done)
            began = time.monotonic()
            # A runner may do a bundle twice. Either result will serve.
            results = {own.id: own for own in cache.load(f"{name}-", seen) if own.id in waiting}
            pause = max(_POLL_SECONDS, 4 * (time.monotonic() - began))
            waiting.difference_update(results)
            yield list(results.values())
        if ended.exception() and (folder / "refusal").exists():
            raise IngestError((folder / "refusal").read_text())  # Runners bury it in a traceback.
        ended.result()
        if waiting:
            raise IngestError(
                f"The pipeline ended, but {len(waiting):,} results are not in {spec.cache_dir}. "
                "Use a data directory that this machine and all Beam workers share."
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
    by_stream = collections.defaultdict(list)
    for item in items:
        streams = files.streams(item[1].reads).values() if files else ()
        by_stream[next(iter(streams), None)].append(item)
    free = by_stream.pop(None, [])
    size = -(-len(free) // count) or 1
    for part in [*by_stream.values(), *(free[i : i + size] for i in range(0, len(free), size))]:
        names = {name for _, work in part for name in work.reads}
        yield Batch(part, files and files.only(names))


def _write(bundles: Iterator[Batch], folder: epath.Path) -> list[str]:
    def write(numbered: tuple[int, Batch]) -> str:
        (folder / str(numbered[0])).write_bytes(cloudpickle.dumps(numbered[1], protocol=5))
        return str(numbered[0])

    return objects.each(write, enumerate(bundles))


class _Run(beam.DoFn):
    def __init__(self, folder: str, needed: dict[str, int], prefix: str) -> None:
        super().__init__()
        self._folder, self._needed, self._prefix = folder, needed, prefix

    def setup(self) -> None:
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
