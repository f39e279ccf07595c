"""Keeps fetched records on a local disk, in one SQLite file that all ranks and workers share."""

import contextlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import google_crc32c
import xxhash

from tfds_ingest.errors import IngestError

Range = tuple[str, int, int]  # A shard's path, and a record's offset and size, as in the index.
Fetch = Callable[[Sequence[Range]], list[bytes]]

_FILE = "records.sqlite"
_PAGE_BYTES = 4096
_SMALLEST, _USUAL = 100_000, 10**10
_WAIT_SECONDS = 10
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS records (key INTEGER PRIMARY KEY, owner INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS owners ON records (owner);
"""


class DiskCache:
    """When it is full, other datasets' records make room, and the dataset's own stay.

    An epoch reads each record once, so to replace one of its own by another would gain nothing.
    """

    def __init__(self, directory: Any, size: int | str | None, owner: str) -> None:
        """With no `size`, a larger file stays as it is, since another reader asked for it."""
        self._path = os.path.join(os.path.abspath(os.path.expanduser(directory)), _FILE)
        self._pages = _in_bytes(_USUAL if size is None else size) // _PAGE_BYTES
        self._owner = _key(owner)
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with self._connected() as database:
                database.executescript(_SCHEMA)
                if size and database.execute("PRAGMA page_count").fetchone()[0] > self._pages:
                    database.executescript("DELETE FROM records; VACUUM")  # It was allowed more.
        except (OSError, sqlite3.Error) as error:
            raise IngestError(
                f"{self._path} cannot serve as a cache: {error}. Give a `cache_dir` that you may "
                "write to, or delete that file if it is damaged."
            ) from error

    def read(self, wanted: Sequence[Range], crcs: Sequence[int], fetch: Fetch) -> list[bytes]:
        """A record that is absent or fails its checksum is fetched, as when the cache fails."""
        keys = [_key(f"{path} {offset}") for path, offset, _ in wanted]
        found: dict[int, bytes] = {}
        with contextlib.suppress(sqlite3.Error), self._connected() as database:
            database.execute("BEGIN")
            for key, crc in zip(keys, crcs, strict=True):
                row = database.execute("SELECT data FROM records WHERE key = ?", [key]).fetchone()
                if row and google_crc32c.value(row[0]) == crc:
                    found[key] = row[0]
        if absent := {key: own for key, own in zip(keys, wanted, strict=True) if key not in found}:
            fetched = dict(zip(absent, fetch([*absent.values()]), strict=True))
            with contextlib.suppress(sqlite3.Error), self._connected() as database:
                while not self._added(database, fetched) and self._freed(database, len(fetched)):
                    pass
            found |= fetched
        return [found[key] for key in keys]

    def _added(self, database: sqlite3.Connection, records: dict[int, bytes]) -> bool:
        rows = [(key, self._owner, data) for key, data in records.items()]
        try:
            with database:
                database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            return False
        return True

    def _freed(self, database: sqlite3.Connection, count: int) -> bool:
        others = "SELECT key FROM records WHERE owner < :own OR owner > :own LIMIT :count"
        with database:
            values = {"own": self._owner, "count": count}
            deleted = database.execute(f"DELETE FROM records WHERE key IN ({others})", values)
        return deleted.rowcount > 0

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """A connection may cross neither a thread nor a fork, and a new one is cheap."""
        with contextlib.closing(sqlite3.connect(self._path, _WAIT_SECONDS)) as database:
            database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            database.execute(f"PRAGMA max_page_count = {self._pages}")
            database.execute("PRAGMA synchronous = OFF")
            yield database


def _key(text: str) -> int:
    return xxhash.xxh3_64_intdigest(os.fsencode(text)) >> 1


def _in_bytes(size: Any) -> int:
    match = re.fullmatch(r"([0-9.]+(?:e\+?[0-9]+)?) *(?:([kmgt])(i?))?b?", str(size).lower())
    with contextlib.suppress(ValueError):
        if match:
            power = " kmgt".index(match[2] or " ")
            if (count := int(float(match[1]) * (1024 if match[3] else 1000) ** power)) >= _SMALLEST:
                return count
    raise IngestError(
        f'`cache_size` accepts bytes, or text such as "200GB", from 100 kB up, but got {size!r}.'
    )
