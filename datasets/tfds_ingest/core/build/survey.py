"""What a build would do, found without writing a dataset."""

import collections
import contextlib
import tempfile
from typing import NamedTuple

from etils import epath

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.build import encoder, estimate, report, sampling, sources
from tfds_ingest.core.build.existing import Existing
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.build.spec import BuildSpec
from tfds_ingest.core.store.cache import Encoded


class Survey(NamedTuple):
    """The plan, a report as if each work item gave one example, and what to expect."""

    plan: Plan
    report: report.Report
    size: int | None
    records: int


def survey(spec: BuildSpec, *, measure: bool = False) -> Survey:
    """With `measure`, a sample is encoded to tell the size."""
    recipe, existing = spec.recipe, Existing(spec.dataset_dir)
    size, records = None, 0
    with (
        estimate.explaining_full_disk(),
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
            worker_spec = encoder.worker_spec(recipe, source, plan, file_format)
            size, records = sampling.measure(worker_spec, source, plan.work, scheduler)
    one_example = Encoded("", count=1)
    outcomes = [(work, one_example) for work in plan.work]
    counts = dict.fromkeys(plan.split_names, 0)
    counts.update(plan.examples or collections.Counter(work.split for work in plan.work))
    planned = report.make(recipe.config.as_json(), source, plan, outcomes, counts)
    return Survey(plan, planned, size, records)
