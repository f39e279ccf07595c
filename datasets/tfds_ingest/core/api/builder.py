"""What a builder's author supplies."""

import abc
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfds_ingest.core import compat
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.core.api.source import Source

_PAPERWORK = re.compile(
    r"(^|/)(readme|licen[sc]e|checksums?|(md5|sha\d+)sums?)[^/]*$", re.IGNORECASE
)


class BuilderParts(compat.StagingBuilder, skip_registration=True):  # type: ignore[call-arg]
    """The part of `IngestBuilder` that a subclass fills in, and all that a build asks of it.

    Attributes:
      SUPPORTED_VERSIONS: Older versions that a build reuses until it is told to update. Beside
        any other, it builds the current one.
      COMPRESSIBLE: False if the records are media, which array_record would compress
        to no gain, and at a cost to every read.
    """

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = [IngestConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Give the folder of source files as `manual_dir`."
    DESCRIPTION: ClassVar[str | None] = None
    CITATION: ClassVar[str | None] = None
    HOMEPAGE: ClassVar[str | None] = None
    SUPERVISED_KEYS: ClassVar[Any] = None
    COMPRESSIBLE: ClassVar[bool] = True

    _FILE: ClassVar[str | None] = None  # Set if the tfds-ingest command has loaded it from one.
    _NEEDS_SOURCE = True
    # Whether an update takes unchanged inputs' records from the old dataset. It stores every key,
    # and relies on VERSION rising whenever `encode` changes.
    _REUSES_RECORDS = False

    @abc.abstractmethod
    def features(self) -> Mapping[str, Any]:
        """The features, by name. A ClassLabel without names gets those of `Plan.classes`."""

    @abc.abstractmethod
    def plan(self, source: Source) -> Plan:
        """Decides the labels and the splits, and lists the work."""

    @staticmethod
    @abc.abstractmethod
    def encode(work: Work, job: Job) -> Iterator[tuple[str | int, dict[str, Any] | bytes]]:
        """Yields a key and an example, any number of times. It runs in a worker process.

        Keys are unique within a split. Raising BadInput skips the input and records why.
        An example may also be the bytes of a serialized `tf.train.Example`.
        """

    def accepts(self, name: str) -> bool:
        """Whether a file matters to this builder. Others are counted as ignored."""
        return True

    def is_data(self, name: str) -> bool:
        """Whether an accepted file is data itself, and not a table or a paper that goes with it."""
        return not _PAPERWORK.search(name)

    def _user_code(self) -> str:
        """A digest of any function that an option names, since editing it changes the records."""
        return ""
