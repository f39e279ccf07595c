"""What a build would do, found without writing a dataset."""

import collections
import contextlib
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from etils import epath

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build import report, space, writing
from tfds_ingest.core.build.scheduler import Scheduler, worker_spec
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers.runner import WorkerSpec

_MAX_MEASURED = 10_000  # Of more work items, an even spread stands for all.


class Survey(NamedTuple):
    """The plan, a report as if each work item gave one example, and what to expect."""

    plan: Plan
    report: report.Report
    size: int | None
    records: int


def survey(spec: BuildSpec, *, measure: bool = False) -> Survey:
    """With `measure`, a sample is encoded to tell the size."""
    existing = Existing(spec.dataset_dir)
    size, records = None, 0
    with (
        space.explaining_full_disk(),
        tempfile.TemporaryDirectory(prefix="tfds-ingest-") as scratch,
        contextlib.closing(Scheduler(spec.config)) as scheduler,
        contextlib.ExitStack() as stack,
    ):
        source = spec.open_source(
            spec.find_root(None),
            existing.listings,
            prober=scheduler.probe,
            scratch=epath.Path(scratch),
            previous=existing.attachment,
        )
        stack.callback(source.close)
        plan = source.planned_by(spec.builder.plan)
        if measure and plan.work:
            file_format = spec.format_to_build(existing.file_format)
            workers = worker_spec(spec, source, plan, file_format)
            size, records = _measure(workers, source, plan.work, scheduler)
    one_example = Encoded("", count=1)
    outcomes = [(work, one_example) for work in plan.work]
    counts = dict.fromkeys(plan.split_names, 0)
    counts.update(plan.examples or collections.Counter(work.split for work in plan.work))
    planned = report.make(spec.config.as_json(), source, plan, outcomes, counts)
    return Survey(plan, planned, size, records)


def _measure(
    spec: WorkerSpec, source: Source, work: Sequence[Work], scheduler: Scheduler
) -> tuple[int | None, int]:
    """The bytes and the number of all records."""
    some = work[:: len(work) // _MAX_MEASURED + 1]
    expected, scale = scheduler.measure(source, spec, some), len(work) / len(some)
    if (size := expected.size) is None:
        return None, 0
    size += sum(map(len, writing.serialize_fields(spec.features, some).values()))
    return round(size * scale), round(expected.records * scale)
