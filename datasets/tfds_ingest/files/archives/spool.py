"""Local room for archives that must be read twice, in a file with no name that no kill leaves."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from typing import IO

from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives.unpacking import BLOCK_BYTES, Slice
from tfds_ingest.files.ranges import File, Range, is_local
from tfds_ingest.files.stats import Stat

MAX_TEMPORARY_BYTES = 16 << 30


class Spool:
    """
    Attributes:
      folder: Where the file is. None for the system's temporary folder.
      kept: The archives of a bucket that it holds, by URL.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder
        self.kept: dict[str, Range] = {}
        self._file: IO[bytes] | None = None
        self._size = 0
        self._room: int | None = None
        self._growing = threading.Lock()

    def open(self, path: str, stat: Stat, on_read: Callable[[int], None] | None) -> "KeptFile":
        return KeptFile(path, stat, on_read, self)

    def reserve(self, size: int) -> bool:
        """Whether this much more is within a quarter of the free space, and the temporary limit."""
        with self._growing:
            if self._room is None:
                self._room = shutil.disk_usage(self.folder or tempfile.gettempdir()).free // 4
                self._room = self._room if self.folder else min(self._room, MAX_TEMPORARY_BYTES)
            if fits := size <= self._room:
                self._room -= size
            return fits

    def add(self, data: Range, size: int) -> Range:
        try:
            with self._growing:
                self._file = self._file or tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
                start, self._size = self._size, self._size + size
            for offset in range(0, size, BLOCK_BYTES):
                block = data.read_at(offset, BLOCK_BYTES)
                if os.pwrite(self._file.fileno(), block, start + offset) < len(block):
                    raise OSError(28, os.strerror(28))
        except OSError as error:
            raise IngestError(
                f"Cannot write in {self.folder or tempfile.gettempdir()}: {error.strerror}. "
                "Make room, and run this again."
            ) from error
        return Slice(self, start, size)

    def read_at(self, offset: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, offset) if self._file else b""

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._size, self.kept = None, 0, {}


class KeptFile(File):
    """A file that is read from the spool once it is there."""

    def __init__(
        self, path: str, stat: Stat, on_read: Callable[[int], None] | None, spool: Spool
    ) -> None:
        super().__init__(path, stat, on_read)
        self._spool = spool

    def keep(self) -> None:
        """Fetches all of it, if it is in a bucket and there is room."""
        spool, size = self._spool, self._stat.size
        if not is_local(self._path) and self._path not in spool.kept and spool.reserve(size):
            self.expect(size)
            spool.kept[self._path] = spool.add(self, size)

    def _remote(self, offset: int, count: int) -> bytes:
        kept = self._spool.kept.get(self._path)
        return kept.read_at(offset, count) if kept else super()._remote(offset, count)
