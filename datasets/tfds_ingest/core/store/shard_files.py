"""Writes a shard as TFRecord or array_record, and reads those and Parquet, without TensorFlow.

The layouts are TFDS's. Its own adapter for TFRecord is not used, since it imports TensorFlow.
"""

import array
import bisect
import contextlib
import errno
import functools
import itertools
import tempfile
import threading
from collections.abc import Iterable, Sequence

from tfds_ingest.errors import IngestError, raise_any_fault
from tfds_ingest.files import folders
from tfds_ingest.formats import tfrecord

MEND = "`tfds-ingest verify` lists the damage, and the command that mends it."


def write(path: str, file_format: str, records: Iterable[bytes], *, compress: bool) -> None:
    """TFRecord is never compressed, since TFDS would not read it."""
    if file_format == "array_record":
        _write_array_record(path, records, compress)
    else:
        with folders.open_file(path, "wb") as file:
            tfrecord.write_records(file, records)


def _write_array_record(path: str, records: Iterable[bytes], compress: bool) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    file = ArrayRecordWriter(path, "group_size:1" if compress else "group_size:1,uncompressed")
    try:
        for record in records:
            file.write(record)
        file.close()
    except RuntimeError as error:  # As this library reports a full disk.
        raise OSError(errno.EIO, str(error), path) from error


class ShardReader:
    """The records of one shard, by position. Reading them in order is quickest."""

    def __init__(self, path: str, file_format: str) -> None:
        self._opened = contextlib.ExitStack()
        self.count = 0
        self._identity = path, folders.stat(path)
        if not folders.is_local(path):  # array_record reads only from a disk.
            copy = self._opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.writelines(folders.blocks(path))
            copy.flush()
            path = folders.path_of(copy)
        self.read = getattr(self, f"_open_{file_format}")(path)

    def __del__(self) -> None:
        self._opened.close()

    def _open_tfrecord(self, path: str) -> object:
        file = self._opened.enter_context(folders.open_file(path))
        offsets = _record_offsets(path, self._identity)
        self.count = len(offsets)

        def read(index: int) -> bytes:
            file.seek(offsets[index])
            return tfrecord.read_record(file) or b""

        return read

    def _open_array_record(self, path: str) -> object:
        from array_record.python.array_record_module import ArrayRecordReader

        # Read in any other way it uses a pool of threads, and hangs or crashes in a forked child.
        reader = ArrayRecordReader(path, "readahead_buffer_size:0,max_parallelism:0")
        self.count = reader.num_records()
        lock = threading.Lock()

        def read(index: int) -> bytes:
            with lock:
                reader.seek(index)
                return bytes(reader.read())

        return read

    def _open_parquet(self, path: str) -> object:
        from pyarrow import parquet

        file = parquet.ParquetFile(self._opened.enter_context(folders.open_file(path)))
        sizes = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
        starts = [0, *itertools.accumulate(sizes)]
        self.count = starts[-1]
        read_group = functools.lru_cache(maxsize=1)(file.read_row_group)

        def read(index: int) -> bytes:
            group = bisect.bisect_right(starts, index) - 1
            return bytes(read_group(group).column(0)[index - starts[group]].as_py())

        return read


class SplitRecords(Sequence[bytes]):
    """The serialized examples of a split. Reading them in order is quickest."""

    def __init__(self, paths: Sequence[str], lengths: Sequence[int], file_format: str) -> None:
        self._paths = paths
        self._starts = [0, *itertools.accumulate(lengths)]
        held = 8 if all(map(folders.is_local, paths)) else 1  # One from a bucket takes disk.
        self._open = functools.lru_cache(held)(lambda path: ShardReader(path, file_format))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> bytes:  # type: ignore[override]
        if not 0 <= index < len(self):
            raise IndexError(index)
        shard = bisect.bisect_right(self._starts, index) - 1
        try:
            return bytes(self._open(self._paths[shard]).read(index - self._starts[shard]))
        except (IndexError, OSError, RuntimeError, ValueError) as error:
            raise_any_fault(error)
            raise IngestError(f"{self._paths[shard]} cannot be read: {error}. {MEND}") from error


@functools.lru_cache(maxsize=4096)
def _record_offsets(path: str, identity: object) -> Sequence[int]:
    """Remembered, since an update that moves records to another split jumps from shard to shard."""
    with folders.open_file(path) as file:
        return array.array("q", tfrecord.record_offsets(file))
