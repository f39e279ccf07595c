"""Reads the records of a built dataset in their stored order, without TensorFlow."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core.api.features import have_lost_names
from tfds_ingest.core.store.shard_files import MEND, SplitRecords
from tfds_ingest.errors import IngestError, StorageFault, raise_any_fault
from tfds_ingest.files.buckets import paths
from tfds_ingest.files.buckets.commit import read_committed

REPORT_FILE = "report.json"


class StoredDataset:
    """A dataset's version directory, in any of TFDS's file formats."""

    def __init__(self, directory: epath.PathLike) -> None:
        self.directory = paths.adopt(directory)
        self.builder = read_committed(self.directory, self._open)
        self.info = self.builder.info
        self.name: str = self.builder.name

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.read(REPORT_FILE)))
        except StorageFault:
            raise
        except (OSError, ValueError, TypeError) as error:
            raise IngestError(f"{self.directory / REPORT_FILE} is damaged. {MEND}") from error

    def read(self, name: str) -> bytes:
        """A file of the dataset other than a shard. Raises FileNotFoundError if it has none."""
        return read_committed(self.directory, lambda folder: bytes((folder / name).read_bytes()))

    def shard_paths(self, split: str) -> list[str]:
        return [os.fspath(self.directory / name) for name in self.info.splits[split].filenames]

    def records(self, split: str) -> Sequence[bytes]:
        lengths = self.info.splits[split].shard_lengths
        return SplitRecords(self.shard_paths(split), lengths, self.info.file_format.value)

    def examples(self, split: str) -> Iterator[dict[str, Any]]:
        """The examples of a split as NumPy values, with pictures left as their encoded bytes."""
        features = self.info.features
        decoders = {
            name: _AsStored()
            for name, feature in features.items()
            if isinstance(getattr(feature, "feature", feature), tfds.features.Image)
        }
        for record in self.records(split):
            yield features.deserialize_example_np(record, decoders=decoders)

    def _open(self, folder: epath.Path) -> tfds.core.DatasetBuilder:
        try:
            builder = tfds.builder_from_directory(folder)
            builder.info.metadata.keys()  # Loads it: `get` and `in` do not.
        except Exception as error:  # TFDS raises many types for a file that it cannot parse.
            raise_any_fault(error)
            raise IngestError(f"The dataset in {self.directory} is damaged. {MEND}") from error
        if have_lost_names(builder.info.features):
            raise IngestError(
                f"The class names of the dataset in {self.directory} are lost. {MEND}"
            )
        return builder


class _AsStored(tfds.decode.SkipDecoding):
    def decode_batch_example_np(self, serialized_example: Any) -> list[bytes]:
        return list(serialized_example)
