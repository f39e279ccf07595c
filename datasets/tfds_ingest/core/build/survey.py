"""What a build would do, found without writing a dataset."""

import contextlib
import tempfile
from typing import NamedTuple

import numpy as np
from etils import epath

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Services, Source
from tfds_ingest.core.build import report, settling, space, writing
from tfds_ingest.core.build.scheduler import Scheduler, worker_spec
from tfds_ingest.core.dataset.earlier import Earlier
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.dataset.paths import Paths
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.results import Outcomes

_MAX_MEASURED = 10_000  # Of more work items, an even spread stands for all.


class Survey(NamedTuple):
    """The plan, and what to expect of it.

    Attributes:
      is_exact: Whether the report counts examples. If not, it takes each work item to give one.
      refusal: Why a build would stop, for its bad inputs.
    """

    source: Source
    plan: Plan
    report: report.Report
    is_exact: bool
    refusal: str | None
    size: int | None
    records: int


def survey(spec: BuildSpec, *, measure: bool = False) -> Survey:
    """With `measure`, a sample is encoded to tell the size. Of a small source, that is all."""
    existing, root = Existing(spec.builder.data_path), spec.find_root(None)
    earlier = Earlier(existing, Paths(root)) if existing.names else None
    allowed, size, records = spec.config.max_bad_fraction, None, 0
    with (
        space.explaining_full_disk(),
        tempfile.TemporaryDirectory(prefix="tfds-ingest-") as scratch,
        contextlib.closing(Scheduler(spec.config)) as scheduler,
        contextlib.ExitStack() as stack,
    ):
        services = Services(
            listings=existing.listings,
            prober=scheduler.probe,
            scratch=epath.Path(scratch),
            previous=existing.attachment,
            earlier=earlier,
        )
        source = spec.open_source(root, services)
        stack.callback(source.close)
        plan = source.planned_by(spec.builder.plan)
        count = len(plan.work)
        tally = report.Tally(plan.work, np.ones(count, int), np.ones(count, bool), {}, {})
        tried = None
        if measure and plan.work:
            file_format = spec.format_to_build(existing.file_format)
            tried, size, records = _measure(spec, file_format, source, plan, scheduler)
        if is_whole := tried is not None and len(tried) == count:
            assert tried is not None
            tally = report.Tally.of(tried)
        refusal = report.refusal(plan, tally, allowed, limit=0)
        if tried and is_whole and not refusal:
            is_kept = settling.settle(plan, tried, earlier)
            tally = tally._replace(examples=tally.examples * is_kept, is_kept=is_kept)
            settling.summarize(plan, tried.where(tally.examples > 0))
    planned = report.make(spec.config, source, plan, tally)
    if plan.examples and not is_whole:
        planned["splits"] = {s: n for s in plan.split_names if (n := plan.examples.get(s))}
    return Survey(source, plan, planned, is_whole or bool(plan.examples), refusal, size, records)


def _measure(
    spec: BuildSpec, file_format: str, source: Source, plan: Plan, scheduler: Scheduler
) -> tuple[Outcomes, int | None, int]:
    """The items that were encoded, and the bytes and the number of all records."""
    workers = worker_spec(spec, source, plan, file_format)
    some = plan.work[:: len(plan.work) // _MAX_MEASURED + 1]
    expected = space.Estimate(source, some, np.arange(len(some)))
    tried = scheduler.measure(source, workers, expected, some)
    if (size := expected.size) is None:
        return tried, None, 0
    size += sum(map(len, writing.serialize_fields(workers.features, some)))
    scale = len(plan.work) / len(some)
    return tried, round(size * scale), round(expected.records * scale)
