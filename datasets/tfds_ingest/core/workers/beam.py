"""Runs a WorkerSpec on Apache Beam. Each Beam worker drives one ordinary worker process.

Work goes out and results come back as files in the cache folder, which every Beam worker can
reach because it lies in the data directory. So a Beam build resumes, and reports, as a local one.
"""

import collections
import contextlib
import pickle
import uuid
from collections.abc import Iterator, Sequence

import apache_beam as beam
import cloudpickle
import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core.store.cache import Cache
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers.pool import Pool
from tfds_ingest.core.workers.runner import Batch, Item, WorkerSpec
from tfds_ingest.errors import IngestError
from tfds_ingest.files.tree import Parcel

_MAX_BUNDLES = 2000


@contextlib.contextmanager
def _pipeline(config: tfds.download.DownloadConfig) -> Iterator[beam.Pipeline]:
    """A pipeline on the user's runner, which has finished when the block ends."""
    options = config.beam_options or beam.options.pipeline_options.PipelineOptions([])
    # Beam would take our annotations for type hints of its own.
    options.view_as(beam.options.pipeline_options.TypeOptions).pipeline_type_check = False
    try:
        root = beam.Pipeline(runner=config.beam_runner, options=options)
    except ValueError as error:
        raise IngestError(f"Beam refuses the pipeline options: {error}") from error
    with root:
        yield root


def _bundles(items: Sequence[Item], files: Parcel | None) -> Iterator[Batch]:
    """Cuts the work into few enough parts for a pipeline's description to stay small.

    The items of one compressed tar stay together, since each part would read it from its start.
    """
    by_stream = collections.defaultdict(list)
    for item in items:
        streams = files.streams(item[1].reads).values() if files else ()
        by_stream[next(iter(streams), None)].append(item)
    free = by_stream.pop(None, [])
    size = -(-len(free) // _MAX_BUNDLES) or 1
    for part in [*by_stream.values(), *(free[i : i + size] for i in range(0, len(free), size))]:
        names = {name for _, work in part for name in work.reads}
        yield Batch(part, files and files.only(names))


def _spread(root: beam.Pipeline, bundles: Iterator[Batch], folder: str) -> beam.PCollection:
    """A PCollection of the bundles, which travel as files in `folder`."""
    paths = []
    for bundle in bundles:
        path = epath.Path(folder) / f"{uuid.uuid4().hex}.bundle"
        path.write_bytes(cloudpickle.dumps(bundle, protocol=5))
        paths.append(str(path))
    return (
        root
        | "List" >> beam.Create(paths, reshuffle=False)
        | "Spread" >> beam.Reshuffle()
        | "Load" >> beam.Map(_load_bundle)
    )


def _load_bundle(path: str) -> Batch:
    bundle: Batch = pickle.loads(epath.Path(path).read_bytes())
    return bundle


def run(
    spec: WorkerSpec,
    items: Sequence[Item],
    config: tfds.download.DownloadConfig,
    files: Parcel | None,
) -> list[Encoded]:
    """A result for each item. They are saved in the spec's cache too."""
    prefix = f"{uuid.uuid4().hex}-"
    refusal = epath.Path(spec.cache_dir) / f"{prefix}refusal.txt"
    try:
        with _pipeline(config) as root:
            step = _Run(cloudpickle.dumps(spec), prefix, str(refusal))
            _ = _spread(root, _bundles(items, files), spec.cache_dir) | "Run" >> beam.ParDo(step)
    except Exception:
        if refusal.exists():  # Runners bury the message in a traceback of their own.
            raise IngestError(refusal.read_text()) from None
        raise
    # A runner may do a bundle twice. Either result will serve.
    results = {result.id: result for result in Cache(spec.cache_dir).load(prefix)}
    if missing := sum(id not in results for id, _ in items):
        raise IngestError(
            f"The pipeline ended, but {missing:,} results are not in {spec.cache_dir}. "
            "Use a data directory that this machine and all Beam workers share."
        )
    return list(results.values())


class _Run(beam.DoFn):
    def __init__(self, pickled_spec: bytes, prefix: str, refusal_path: str) -> None:
        super().__init__()
        self._pickled_spec = pickled_spec
        self._prefix = prefix
        self._refusal_path = refusal_path

    def setup(self) -> None:
        self._spec = pickle.loads(self._pickled_spec)
        self._pool = Pool(1)

    def process(self, bundle: Batch) -> None:
        try:
            for results in self._pool.run(self._spec, bundle.items, files=bundle.files):
                Cache(self._spec.cache_dir).save(results, self._prefix)
        except BaseException as error:
            self._pool.close()
            if isinstance(error, IngestError):
                epath.Path(self._refusal_path).write_text(str(error))
            raise

    def teardown(self) -> None:
        self._pool.close()
