"""The serialized examples of a split, or of a slice or a sum of splits, by their number."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import google_crc32c
import numpy as np

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store import columns, index
from tfds_ingest.core.store.shard_files import MEND, ShardReader
from tfds_ingest.errors import IngestError, raise_any_fault, raise_if_fault
from tfds_ingest.files import ranges
from tfds_ingest.formats import array_record
from tfds_ingest.loading import indexes
from tfds_ingest.loading.disk_cache import DiskCache, Range
from tfds_ingest.loading.indexes import SplitIndex
from tfds_ingest.loading.shared import Chunks, SharedArrays

if TYPE_CHECKING:
    import pyarrow

_NAMES = ("filename", "id", "user_id")
_AT_ONCE = 32


class Records:
    """
    Attributes:
      title: The dataset and the split, for messages.
      is_remote: Whether a read waits for a bucket.
    """

    def __init__(self, stored: StoredDataset, split: Any, disk_cache: DiskCache | None) -> None:
        self.title = f"`{split}` of {stored.info.full_name}"
        self.is_remote = not ranges.is_local(stored.directory)
        self._format = stored.info.file_format.value
        if self.is_remote and self._format == "parquet":
            raise IngestError(
                f"{stored.directory} is stored as Parquet, which cannot be read from a bucket. "
                "Copy it to a disk, or convert it with `--update`."
            )
        self._stretches = _stretches(stored, split)
        self._indexes = {name: SplitIndex.of(stored, name) for name, _, _ in self._stretches}
        self._leaves = index.small_leaves(stored.info.features)
        self._paths = [path for own in self._indexes.values() for path in own.paths]
        self._disk_cache = disk_cache
        self._bounds: dict[str, Sequence[int]] = {}  # Of the chunks of each array_record file.
        self._crc_of_all: int | None = None
        self._shared = SharedArrays(self._read_places)

    def __len__(self) -> int:
        return sum(stop - start for _, start, stop in self._stretches)

    @property
    def places(self) -> np.ndarray:
        """The index's PLACES of each record. `_shard` counts through all the splits."""
        return self._shared["places"]

    def read(self, rows: np.ndarray) -> list[bytes]:
        places, paths = self.places[rows], self._paths
        shards, offsets, sizes, crcs = (places[name].tolist() for name in index.PLACES)
        wanted = list(zip([paths[shard] for shard in shards], offsets, sizes, strict=True))
        if self._disk_cache:
            records = self._disk_cache.read(wanted, crcs, self._fetch)
        else:
            records = self._fetch(wanted)
        if (found := list(map(google_crc32c.value, records))) != crcs:
            at = int(np.argmax(np.not_equal(found, crcs)))
            raise IngestError(
                f"The record of {self.name_of(rows[at])} in {wanted[at][0]} fails its checksum. "
                f"If the dataset was built anew, open it again. Otherwise, {MEND}"
            )
        return records

    def table(self) -> "pyarrow.Table":
        """The small features of each record, by their keys."""
        keys = [leaf.key for leaf in self._leaves]
        table = self._indexed(keys)
        for leaf in self._leaves:
            if table[leaf.key].null_count:  # Texts too long for the index.
                texts = table[leaf.key].to_pylist()
                for row in [row for row, text in enumerate(texts) if text is None]:
                    [texts[row]] = columns.parse(self.read(np.array([row])), [leaf])[leaf.key]
                table = table.drop(leaf.key).append_column(leaf.key, [texts])
        return table.select(keys)

    def name_of(self, row: int) -> str:
        """How a user knows an example. It reads the index, so it is for errors only."""
        place = f"example {row:,} in {self.title}"
        for key in _NAMES:
            if any(leaf.key == key for leaf in self._leaves):
                with contextlib.suppress(IngestError):
                    return f"{self._indexed([key])[key][int(row)]} ({place})"
        return place

    def _fetch(self, wanted: Sequence[Range]) -> list[bytes]:
        """Only a Parquet file stays open between calls, and it is neither pickled nor forked."""
        try:
            if self._format == "tfrecord":
                return ranges.read_ranges(wanted)
            if self._format == "array_record":
                return self._from_chunks(wanted)
            return [self._at_position(path, position) for path, position, _ in wanted]
        except FileNotFoundError as error:
            raise indexes.replaced(error.filename or wanted[0][0]) from None
        except OSError as error:
            raise_if_fault(error, wanted[0][0])
            raise

    def _from_chunks(self, wanted: Sequence[Range]) -> list[bytes]:
        """The records at these positions of array_record files.

        Their own library reads no bucket, and crashes in a child that is forked after a read.
        """
        try:
            if paths := list({path for path, _, _ in wanted} - self._bounds.keys()):
                with ThreadPoolExecutor(_AT_ONCE) as threads:
                    found = threads.map(array_record.chunk_bounds, paths)
                    self._bounds.update(zip(paths, found, strict=True))
            places: list[Any] = [
                (path, self._bounds[path][at], self._bounds[path][at + 1]) for path, at, _ in wanted
            ]
            chunks = ranges.read_ranges(
                [(path, start, stop - start) for path, start, stop in places]
            )
            pairs = zip(chunks, places, strict=True)
            return [array_record.records_in(chunk, start)[0] for chunk, (_, start, _) in pairs]
        except ValueError as error:
            raise_any_fault(error)
            raise IngestError(f"A shard of {self.title} cannot be read: {error}. {MEND}") from error

    def _at_position(self, path: str, position: int) -> bytes:
        try:
            return bytes(
                _reader(path, self._format, (os.getpid(), self._crc_of_all)).read(position)
            )
        except (IndexError, RuntimeError, ValueError) as error:
            if not os.path.exists(path):
                raise indexes.replaced(path) from None
            raise IngestError(f"{path} cannot be read: {error}. {MEND}") from error

    def _indexed(self, keys: Sequence[str]) -> "pyarrow.Table":
        import pyarrow

        table = pyarrow.concat_tables(table for _, table in self._tables([*keys, "_crc"]))
        if not np.array_equal(index.numbers(table, "_crc"), self.places["_crc"]):
            raise indexes.replaced(self._paths[0])
        return table

    def _tables(self, names: Sequence[str]) -> Iterator[tuple[str, "pyarrow.Table"]]:
        tables = {split: own.read(names) for split, own in self._indexes.items()}
        return ((split, tables[split][start:stop]) for split, start, stop in self._stretches)

    def _read_places(self) -> Chunks:
        """It runs again for a copy in another program, which must find the same records."""
        crc = 0
        for split, table in self._tables(list(index.PLACES)):
            places = index.places(table)
            places["_shard"] += self._paths.index(self._indexes[split].paths[0])
            crc = google_crc32c.extend(crc, places["_crc"].tobytes())
            yield {"places": places}
        if self._crc_of_all not in (None, crc):
            raise indexes.replaced(self._paths[0])
        self._crc_of_all = crc


@functools.lru_cache(maxsize=256)
def _reader(path: str, file_format: str, owner: object) -> ShardReader:
    """A forked child gets readers of its own, and so does a dataset that was built anew."""
    return ShardReader(path, file_format)


def _stretches(stored: StoredDataset, split: Any) -> list[tuple[str, int, int]]:
    """The splits that TFDS's expression names, each with the first and the end position in it."""
    splits, name = stored.info.splits, stored.info.full_name
    try:
        instructions = splits[split].file_instructions
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise IngestError(
            f"{name} has no split {split!r}. Give one of {', '.join(splits)}, a slice such as "
            '"train[:10%]", or a sum such as "train+test".'
        ) from error
    starts = {
        file: (own.name, int(start))
        for own in splits.values()
        for file, start in zip(own.filenames, np.cumsum([0, *own.shard_lengths]), strict=False)
    }
    stretches: list[tuple[str, int, int]] = []
    for instruction in instructions:
        own, start = starts[instruction.basename()]
        start += instruction.skip
        stop = start + instruction.take
        if stretches and (stretches[-1][0], stretches[-1][2]) == (own, start):
            start = stretches.pop()[1]
        stretches.append((own, start, stop))
    return stretches or [(next(iter(splits)), 0, 0)]
