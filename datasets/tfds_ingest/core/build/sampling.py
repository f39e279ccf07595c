"""Encodes a sample of a plan's work to tell the dataset's size, and keeps none of it."""

import contextlib
import tempfile
from collections.abc import Sequence

from etils import epath

from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build import encoder, estimate, sources
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.build.spec import BuildSpec
from tfds_ingest.core.workers.runner import WorkerSpec
from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives.catalog import Heads

_MAX_MEASURED = 10_000  # Of more work items, an even spread stands for all.


def measure(
    spec: WorkerSpec, source: Source, work: Sequence[Work], scheduler: Scheduler
) -> tuple[int | None, int]:
    """The bytes and the number of all records."""
    some = work[:: len(work) // _MAX_MEASURED + 1]
    expected, scale = scheduler.measure(source, spec, some), len(work) / len(some)
    if (size := expected.size) is None:
        return None, 0
    size += sum(map(len, encoder.serialize_fields(spec.features, some).values()))
    return round(size * scale), round(expected.records * scale)


def require_space_early(
    spec: BuildSpec, root: epath.Path | None, file_format: str, scheduler: Scheduler
) -> None:
    """Raises if the heads of the source's compressed tars show that the dataset will not fit.

    Listing them whole can take an hour. A plan that cannot be made from so little says nothing.
    """
    heads, size, records = Heads(), None, 0
    with contextlib.ExitStack() as stack, contextlib.suppress(IngestError):
        scratch = epath.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        source = sources.open_source(spec, root, None, catalog=heads, scratch=scratch)
        stack.callback(source.close)
        plan = spec.recipe.plan(source)
        work = [item for item in plan.work if item.reads and item.reads[0] in source.tree.members]
        if work:
            worker_spec = encoder.worker_spec(spec.recipe, source, plan, file_format)
            size, records = measure(worker_spec, source, work, scheduler)
    if size:
        estimate.require_space(spec, round(size / heads.share), round(records / heads.share))
