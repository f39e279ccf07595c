"""What a built dataset keeps beside its records: original ids, item attributes, and its events."""

import contextlib
import io
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from tfds_ingest.core.dataset import lookup
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.errors import IngestError
from tfds_ingest.files.buckets.commit import read_committed
from tfds_ingest.rating_sequences.options import SPLITS

if TYPE_CHECKING:
    import polars as pl
    from scipy import sparse

ITEM_IDS_FILE = "item_ids.json"
USER_IDS_FILE = "user_ids.json"
ITEM_TABLE_FILE = "item_table.parquet"
EVENTS_FILE = "events.parquet"  # The `user`, `item` and `split` of each event, as numbers.
Built: TypeAlias = tfds.core.DatasetBuilder | str


def item_ids(builder: Built, data_dir: epath.PathLike | None = None) -> list[str]:
    """The original id of each item number: `item_ids(builder)[example["label"]]`.

    Entry 0 is the empty text, for padding, so the list's length is the size of an embedding table.

    Args:
      builder: A built rating_sequences dataset, or its name as for `tfds.load`.
      data_dir: Where to look for a name.
    """
    return json.loads(_read(_directory(builder, data_dir), ITEM_IDS_FILE))


def user_ids(name: Built, data_dir: epath.PathLike | None = None) -> list[str]:
    """The original id of each user number, from 0. The arguments are those of `item_ids`."""
    return json.loads(_read(_directory(name, data_dir), USER_IDS_FILE))


def item_table(dataset: Built, data_dir: epath.PathLike | None = None) -> "pl.DataFrame":
    """The file that the option `item_table` named, with the attributes of item n in row n.

    Row 0, for padding, and the rows of items that the file lacks are null but for their ids.
    The arguments are those of `item_ids`.
    """
    import polars as pl

    return pl.read_parquet(io.BytesIO(_read(_directory(dataset, data_dir), ITEM_TABLE_FILE)))


def interactions(
    name: Built, splits: Sequence[str] = ("train",), data_dir: epath.PathLike | None = None
) -> "sparse.csr_matrix":
    """A float32 matrix `[users, items + 1]` that counts each event of these splits once.

    It has all the events that passed the filters, whichever of them the examples hold.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq
    from scipy import sparse

    splits = [splits] if isinstance(splits, str) else list(splits)
    if not {*splits} <= {*SPLITS}:
        raise IngestError(f"`splits` accepts {', '.join(SPLITS)}, but got {splits!r}.")
    directory = _directory(name, data_dir)
    events = pq.ParquetFile(pa.BufferReader(_read(directory, EVENTS_FILE))).read()
    is_wanted = np.isin(events["split"].to_numpy(), [SPLITS.index(split) for split in splits])
    users, items = (events[key].to_numpy()[is_wanted] for key in ("user", "item"))
    stats = StoredDataset(directory).report["stats"]
    shape = stats["user_numbers"], stats["item_numbers"]
    return sparse.csr_matrix((np.ones(len(users), np.float32), (users, items)), shape)


def _directory(dataset: Built, data_dir: epath.PathLike | None) -> epath.Path:
    return lookup.find(dataset, data_dir) if isinstance(dataset, str) else dataset.data_path


def _read(directory: epath.Path, name: str) -> bytes:
    with contextlib.suppress(FileNotFoundError):
        return read_committed(directory, lambda folder: bytes((folder / name).read_bytes()))
    stored = StoredDataset(directory) if directory.exists() else None
    options = stored.report["options"] if stored else {}
    if not stored or "reindex" not in options:
        raise IngestError(f"There is no built rating_sequences dataset in {directory}.")
    if name in (USER_IDS_FILE, EVENTS_FILE):
        cause = f"has no {name}. Build it again with `--update`, which adds user numbers and events"
    elif not options["reindex"]:
        cause = "was built with `reindex` false: its items are the original ids already"
    elif name == ITEM_TABLE_FILE:
        cause = "has no item table. Update it with the option `item_table`, such as movies.csv"
    else:
        cause = f"has lost its {name}. Restore the file"
    raise IngestError(f"{stored.info.full_name} {cause}.")


def is_whole_number(item_id: str) -> bool:
    """Whether an id comes back unchanged from an int64. `007` does not."""
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,18}", item_id)) and int(item_id) < 2**63
