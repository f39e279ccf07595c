"""Lists many archives at once, and remembers each listing for as long as its archive stays."""

import concurrent.futures
import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping

import xxhash

from tfds_ingest.files.archives.listing import Listing, list_archive
from tfds_ingest.files.archives.members import Archive
from tfds_ingest.files.archives.spool import Spool
from tfds_ingest.files.ranges import is_local

_FORMAT = 2  # Raise it when a Listing changes, so that remembered ones are made again.
_FETCHED_AT_ONCE = 16

Progress = contextlib.AbstractContextManager[Callable[[int], None]]


class _ListingUnwanted(Exception):
    """Ends a thread whose listing is no longer wanted."""


class Catalog:
    """
    Attributes:
      remembered: The listings that were used, as a JSON value to give to a later Catalog. Each is
        kept as text, which takes a fraction of the memory.
      spool: The tars that were fetched from a bucket to be listed.
    """

    def __init__(
        self,
        earlier: Mapping[str, str] | None = None,
        folder: str | None = None,
        threads: int = 1,
        progress: Callable[[int], Progress] = lambda total: contextlib.nullcontext(
            lambda count: None
        ),
    ) -> None:
        """`folder` is a local one that outlives a kill. `progress` is given the bytes to read."""
        self.remembered: dict[str, str] = {}
        self.spool = Spool(folder)
        self._earlier = earlier or {}
        self._folder = folder
        self._threads = threads
        self._progress = progress
        self._reached: dict[str, int] = {}
        self._stop = threading.Event()

    def listings(self, archives: Mapping[str, Archive]) -> Iterator[tuple[str, Listing]]:
        keys = {
            name: f"{_FORMAT}:{a.stat.size}:{a.stat.mtime_ns}:{name}"
            for name, a in archives.items()
        }
        # A time of 0 comes from a file system that keeps none.
        texts = {name: self._recall(keys[name]) for name, a in archives.items() if a.stat.mtime_ns}
        if missing := {keys[name]: a for name, a in archives.items() if not texts.get(name)}:
            fresh = self._list(missing)
            texts |= {name: fresh[key] for name, key in keys.items() if key in fresh}
        for name, key in keys.items():
            self.remembered[key] = texts[name]
            yield name, Listing(*json.loads(texts[name]))

    def _recall(self, key: str) -> str:
        if key in self._earlier or not self._folder:
            return self._earlier.get(key, "")
        with contextlib.suppress(OSError, ValueError), open(self._path(key)) as file:
            digest, text = file.read().split("\n")
            return text if digest == xxhash.xxh3_64_hexdigest(text.encode()) else ""
        return ""

    def _list(self, archives: Mapping[str, Archive]) -> dict[str, str]:
        """Threads are enough, since decompressing and digesting release the interpreter's lock."""
        if self._folder:
            os.makedirs(self._folder, exist_ok=True)
        total = sum(archive.stat.size for archive in archives.values())
        are_local = all(is_local(archive.path) for archive in archives.values())
        threads = self._threads if are_local else max(self._threads, _FETCHED_AT_ONCE)
        self._reached.clear()
        with contextlib.ExitStack() as stack:
            count = stack.enter_context(self._progress(total))
            pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(threads))
            self._stop.clear()
            stack.callback(self._stop.set)
            futures = {key: pool.submit(self._list_one, key, a) for key, a in archives.items()}
            waiting, shown = set(futures.values()), 0
            while waiting:
                done, waiting = concurrent.futures.wait(waiting, 0.2, "FIRST_EXCEPTION")
                for future in done:
                    future.result()
                reached = sum(self._reached.copy().values())
                count(max(reached - shown, 0))
                shown = max(reached, shown)
        return {key: future.result() for key, future in futures.items()}

    def _list_one(self, key: str, archive: Archive) -> str:
        def on_read(position: int) -> None:
            if self._stop.is_set():
                raise _ListingUnwanted
            self._reached[key] = position

        on_read(0)
        text = json.dumps(list_archive(archive, self.spool, on_read), separators=(",", ":"))
        if self._folder:
            with open(self._path(key), "w") as file:
                file.write(f"{xxhash.xxh3_64_hexdigest(text.encode())}\n{text}")
        return text

    def _path(self, key: str) -> str:
        return f"{self._folder}/{xxhash.xxh3_128_hexdigest(os.fsencode(key))}.listing"
