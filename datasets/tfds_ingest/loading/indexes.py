"""Opens the index of a split. If the dataset has none, or a damaged one, it makes one."""

import contextlib
import dataclasses
import io
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from tfds_ingest.core import progress
from tfds_ingest.core.api.signatures import digest_of
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store import index
from tfds_ingest.core.store.columns import Leaf
from tfds_ingest.core.store.shard_files import MEND, SplitRecords
from tfds_ingest.errors import IngestError, StorageFault
from tfds_ingest.files import folders, ranges
from tfds_ingest.files.buckets import paths
from tfds_ingest.files.buckets.commit import read_committed

if TYPE_CHECKING:
    import pyarrow

_BATCH_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class SplitIndex:
    """The shards of a whole split, as they were when the dataset was opened."""

    split: str
    paths: Sequence[str]
    lengths: Sequence[int]
    file_format: str
    leaves: Sequence[Leaf]

    @classmethod
    def of(cls, stored: StoredDataset, split: str) -> Self:
        info, own = stored.info, stored.info.splits[split]
        shards, leaves = stored.shard_paths(split), index.small_leaves(info.features)
        return cls(split, shards, list(own.shard_lengths), info.file_format.value, leaves)

    def read(self, names: Sequence[str]) -> "pyarrow.Table":
        """These columns. An index that is made goes beside the shards, or in the user's cache."""
        name = index.file_name(self.split, [os.path.basename(path) for path in self.paths])
        beside = f"{os.path.dirname(self.paths[0])}/{name}"
        if (table := self._stored(beside, names)) is not None:
            return table
        signatures = [(path, *folders.stat(path)) for path in self.paths]
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        elsewhere = os.path.join(home, "tfds-ingest", digest_of(signatures), name)
        if (table := self._stored(elsewhere, names)) is not None:
            return table
        index.write(made := io.BytesIO(), self._pieces(), self.file_format)
        # A damaged index stays, for `verify` to find.
        is_free = ranges.is_local(beside) and not os.path.exists(beside)
        if not (is_free and _saved(made, Path(beside))):
            _saved(made, Path(elsewhere))
        return index.read(made, names)

    def _stored(self, path: str, names: Sequence[str]) -> "pyarrow.Table | None":
        try:
            with _opened(path) as file:
                table = index.read(file, names)
        except StorageFault:
            raise
        except (OSError, ValueError):
            return None
        return table if table.shape == (sum(self.lengths), len(names)) else None

    def _pieces(self) -> Iterator[bytes]:
        with progress.phase(f"Indexing {self.split}", len(self.paths), unit=" shards") as count:
            for path, length in zip(self.paths, self.lengths, strict=True):
                if folders.stat(path).size < 0:
                    raise replaced(path)
                records = SplitRecords([path], [length], self.file_format)
                piece, batch, size = index.Piece(self.leaves), [], 0
                for record in map(records.__getitem__, range(length)):
                    batch.append(record)
                    if (size := size + len(record)) > _BATCH_BYTES:
                        piece.add(batch)
                        batch, size = [], 0
                piece.add(batch)
                yield piece.to_bytes()
                count(1)


def replaced(path: str) -> IngestError:
    return IngestError(
        f"{path} does not exist any more, or has other contents. If the dataset was updated, open "
        "it again; an update with --keep-old-shards lets a running job finish. Otherwise, "
        f"{MEND}"
    )


def _opened(path: str) -> IO[bytes]:
    if ranges.is_local(path):
        return open(path, "rb")
    directory, name = os.path.split(path)
    data = read_committed(paths.adopt(directory), lambda folder: ranges.read(f"{folder}/{name}"))
    return io.BytesIO(data)


def _saved(made: io.BytesIO, path: Path) -> bool:
    """Several ranks may do this at once, so the file gets its name last."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(made.getbuffer())
        partial.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()
        return False
    return True
