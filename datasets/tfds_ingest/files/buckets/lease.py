"""A lock that holds across machines: an object that is only ever written conditionally.

Its holder rewrites it every few seconds. Whoever sees it unchanged for a minute takes it over, so
no two clocks are ever compared. An empty object is a free lock.
"""

import contextlib
import json
import os
import socket
import threading
import time
import uuid

from tfds_ingest.errors import StorageFault
from tfds_ingest.files.buckets import objects
from tfds_ingest.files.buckets.client import Version

EXPIRY_SECONDS = 60.0
_POLL_SECONDS = 1.0


class Lease:
    def __init__(self, url: str) -> None:
        self._url = url
        self._id = uuid.uuid4().hex
        self._version: Version | None = None  # Of our latest write, while we hold it.
        self._writing = threading.Lock()
        self._released = threading.Event()

    def acquire(self, *, blocking: bool = True, unless_alive: bool = False) -> bool:
        """With `unless_alive`, it waits only until it sees that the holder renews the lock."""
        seen, since = b"", 0.0
        while True:
            holder, version = self._read()
            if holder != seen:
                if unless_alive and seen and holder:
                    return False
                seen, since = holder, time.monotonic()
            is_free = not holder or _has_ended(holder) or time.monotonic() - since > EXPIRY_SECONDS
            if is_free and self._write(version or "create"):
                threading.Thread(target=self._keep, daemon=True).start()
                return True
            if not blocking:
                return False
            time.sleep(min(_POLL_SECONDS, EXPIRY_SECONDS / 4))

    def confirm(self) -> None:
        """Renews it. Raises StorageFault if it has passed to another."""
        with self._writing:
            if not (self._version and self._write(self._version)):
                raise StorageFault(
                    f"Another build took over {self._url}, since this one did not renew it for "
                    f"{EXPIRY_SECONDS:g} s. Run this again."
                )

    def release(self) -> None:
        self._released.set()
        with self._writing, contextlib.suppress(FileExistsError, StorageFault):  # It then expires.
            if version := self._version:
                self._version = None
                objects.write(self._url, b"", version)

    def _keep(self) -> None:
        while not self._released.wait(EXPIRY_SECONDS / 12):
            with contextlib.suppress(StorageFault):  # The holder learns of it before it commits.
                self.confirm()

    def _read(self) -> tuple[bytes, Version | None]:
        try:
            return objects.read_versioned(self._url)
        except FileNotFoundError:
            return b"", None

    def _write(self, mode: str | Version) -> bool:
        # The time is there to change the ETag.
        holder = {"id": self._id, "host": _host(), "process": os.getpid(), "time": time.time_ns()}
        try:
            self._version = objects.write(self._url, json.dumps(holder).encode(), mode)
        except (FileExistsError, FileNotFoundError):
            # Ours may have landed with its answer lost, so that the retry failed the condition.
            # If this read fails too, the version stays, and the next renewal asks again.
            found, version = self._read()
            self._version = version if self._id.encode() in found else None
        return self._version is not None


def _host() -> str:
    """Names the processes that this one can see. A container may share a name and not those."""
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return f"{socket.gethostname()} {file.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return f"{socket.gethostname()} {uuid.getnode()}"


def _has_ended(holder: bytes) -> bool:
    """Whether the holder was a process of this machine that is gone, so that nobody need wait."""
    with contextlib.suppress(ValueError, KeyError, TypeError, PermissionError):
        try:
            if (values := json.loads(holder))["host"] == _host():
                os.kill(values["process"], 0)
        except ProcessLookupError:
            return True
    return False
