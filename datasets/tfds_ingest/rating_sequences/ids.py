"""The original ids of a built dataset's items."""

import json
import re

import tensorflow_datasets as tfds

from tfds_ingest.errors import IngestError

ITEM_IDS_FILE = "item_ids.json"


def item_ids(builder: tfds.core.DatasetBuilder) -> list[str]:
    """The original id of each item number: `item_ids(builder)[example["label"]]`.

    Entry 0 is the empty text, for padding, so the list's length is the size of an embedding table.

    Args:
      builder: A built rating_sequences dataset, such as `tfds.builder("rating_sequences")`.
    """
    path = builder.data_path / ITEM_IDS_FILE
    if path.exists():
        return json.loads(path.read_bytes())
    options = (builder.info.metadata or {}).get("options", {})
    if options.get("reindex") is False:
        raise IngestError(
            f"{builder.info.full_name} was built with `reindex` false: its items are the original "
            "ids already."
        )
    raise IngestError(f"There is no built rating_sequences dataset in {builder.data_path}.")


def is_whole_number(item_id: str) -> bool:
    """Whether an id comes back unchanged from an int64. `007` does not."""
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,18}", item_id)) and int(item_id) < 2**63
