"""The rating_sequences builder."""

import posixpath
from typing import Any

import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.formats import text
from tfds_ingest.rating_sequences.encode import encode_chunk
from tfds_ingest.rating_sequences.features import features_of
from tfds_ingest.rating_sequences.options import RatingSequencesConfig, is_side_file


class RatingSequences(IngestBuilder):
    """Next-item examples from a log of ratings or clicks. Items count from 1; 0 is padding.

    tfds build rating_sequences --imports tfds_ingest --manual_dir ~/ml-25m

    ds = tfds.load("rating_sequences", split="train")
    batches = tfds_ingest.padded_batch(ds, batch_size=128, max_length=50)
    """

    VERSION = tfds.core.Version("1.1.0")
    SUPPORTED_VERSIONS = [tfds.core.Version("1.0.0")]
    RELEASE_NOTES = {
        "1.0.0": "First release.",
        "1.1.0": "Adds `user`. By default it drops exact repeats, and keeps the source's splits "
        "or else cuts in time.",
    }
    BUILDER_CONFIGS = [
        RatingSequencesConfig(description="Every event, split as `split_by` auto does.")
    ]
    MANUAL_DOWNLOAD_INSTRUCTIONS = """\
    The source folder holds a log with one event a row (user, item, and optionally rating and
    timestamp), in one file or many, plain or as .gz, .bz2 or .zst:
      .csv .tsv .txt .dat .data .inter   separated by , ; | :: tabs or spaces
      .json .jsonl .ndjson               JSON Lines or an array: events, or {"items": [...]}
      .parquet .pq .xlsx
    The option `files`, a glob, picks files of any name.
    """
    DESCRIPTION = (
        "Each example is a user's history of items, ratings and times, oldest first, "
        "and the next item as its label."
    )
    SUPERVISED_KEYS = ("items", "label")

    encode = staticmethod(encode_chunk)

    def features(self) -> dict[str, Any]:
        return features_of(self.builder_config)

    def accepts(self, name: str) -> bool:
        config = self.builder_config
        if any(
            own and f"/{name}".endswith(f"/{own}")
            for own in (config.item_table, config.item_ids_from)
        ):
            return True
        return config.picks(name, any_sheet=True) if config.files else text.is_table(name)

    def is_data(self, name: str) -> bool:
        config = self.builder_config
        about_items = (config.item_table or "", config.item_ids_from or "")
        if posixpath.basename(name) in map(posixpath.basename, about_items):
            return False
        return config.files is not None or not is_side_file(name)

    def plan(self, source: Source) -> Plan:
        # Polars is slow to import, and workers and readers have no use for it.
        from tfds_ingest.rating_sequences.plan import plan_sequences

        return plan_sequences(source, self.builder_config)
