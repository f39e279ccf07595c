"""TensorFlow Datasets builders for your own files. Importing this package registers them."""

from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.core.job import Job
from tfds_ingest.core.options import IngestConfig, option
from tfds_ingest.core.plan import Bad, Plan, Work
from tfds_ingest.core.source import Source
from tfds_ingest.errors import BadInput, IngestError

__all__ = [
    "Bad",
    "BadInput",
    "IngestBuilder",
    "IngestConfig",
    "IngestError",
    "Job",
    "Plan",
    "Source",
    "Work",
    "option",
]
