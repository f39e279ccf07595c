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
from tfds_ingest.errors import IngestError

REPORT_FILE = "report.json"


class StoredDataset:
    """A dataset's version directory, in any of TFDS's file formats."""

    def __init__(self, directory: epath.PathLike) -> None:
        self.directory = epath.Path(directory)
        try:
            self.builder = tfds.builder_from_directory(self.directory)
            self.info = self.builder.info
            self.info.metadata.keys()  # Loads it: `get` and `in` do not.
        except Exception as error:  # TFDS raises many types for a file that it cannot parse.
            raise IngestError(f"The dataset in {directory} is damaged. {MEND}") from error
        if have_lost_names(self.info.features):
            raise IngestError(f"The class names of the dataset in {directory} are lost. {MEND}")
        self.name: str = self.builder.name

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        path = self.directory / REPORT_FILE
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise IngestError(f"{path} is damaged. {MEND}") from error

    def records(self, split: str) -> Sequence[bytes]:
        info = self.info.splits[split]
        paths = [os.fspath(path) for path in info.filepaths]
        return SplitRecords(paths, info.shard_lengths, self.info.file_format.value)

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


class _AsStored(tfds.decode.SkipDecoding):
    def decode_batch_example_np(self, serialized_example: Any) -> list[bytes]:
        return list(serialized_example)
