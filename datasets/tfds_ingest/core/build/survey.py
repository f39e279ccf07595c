"""What a build would do, found without writing a dataset."""

import collections
import contextlib
import tempfile
from typing import NamedTuple

from etils import epath

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build import report, sources, steps
from tfds_ingest.core.build.existing import Existing
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.build.spec import BuildSpec
from tfds_ingest.core.store.cache import Encoded
from tfds_ingest.core.workers.runner import WorkerSpec

_MAX_MEASURED = 10_000  # Of more work items, an even spread stands for all.


class Survey(NamedTuple):
    """The plan, a report as if each work item gave one example, and the expected bytes."""

    plan: Plan
    report: report.Report
    size: int | None


def survey(spec: BuildSpec, *, measure: bool = False) -> Survey:
    """With `measure`, a sample is encoded to tell the size."""
    recipe, size, existing = spec.recipe, None, Existing(spec.dataset_dir)
    with (
        tempfile.TemporaryDirectory(prefix="tfds-ingest-") as scratch,
        contextlib.closing(Scheduler(recipe.config)) as scheduler,
        contextlib.ExitStack() as stack,
    ):
        source = sources.open_source(
            spec,
            sources.find_root(spec, None),
            existing.manifest,
            prober=scheduler.probe,
            scratch=epath.Path(scratch),
            previous=existing.attachment,
        )
        stack.callback(source.close)
        plan = source.planned_by(recipe.plan)
        if measure and plan.work:
            file_format = spec.file_format or existing.file_format
            encoder = steps.encoder_spec(recipe, source, plan, file_format)
            size = _measure(encoder, source, plan, scheduler)
    one_example = Encoded("", count=1)
    outcomes = [(work, one_example) for work in plan.work]
    counts = dict.fromkeys(plan.split_names, 0)
    counts.update(plan.examples or collections.Counter(work.split for work in plan.work))
    return Survey(plan, report.make(recipe.config.as_json(), source, plan, outcomes, counts), size)


def _measure(spec: WorkerSpec, source: Source, plan: Plan, scheduler: Scheduler) -> int | None:
    some = plan.work[:: len(plan.work) // _MAX_MEASURED + 1]
    if (size := scheduler.measure(source, spec, some).size) is None:
        return None
    size += sum(map(len, steps.serialize_fields(spec.features, some).values()))
    return round(size * len(plan.work) / len(some))
