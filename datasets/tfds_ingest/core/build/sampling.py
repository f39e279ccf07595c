"""Encodes a sample of a plan's work to tell the dataset's size, and keeps none of it."""

from collections.abc import Sequence

from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build import encoder
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.workers.runner import WorkerSpec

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
