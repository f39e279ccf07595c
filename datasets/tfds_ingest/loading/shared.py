"""Arrays that a process fills once, and that its workers map and do not copy."""

import contextlib
import mmap
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any

import numpy as np

Chunks = Iterable[Mapping[str, np.ndarray]]


class SharedArrays:
    """Read-only arrays by name, each joined from the chunks that `make` yields.

    A pickle holds only where they lie. Where that is out of reach, as on another machine or after
    the maker has ended, they are made again on first use.
    """

    def __init__(self, make: Callable[[], Chunks]) -> None:
        self._make = make
        self._files: dict[str, IO[bytes]] = {}
        self._forms: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
        self._places: dict[str, tuple[str, str]] = {}
        self._arrays: dict[str, np.ndarray] | None = None
        self._fill()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_files": {}, "_arrays": None}

    def __getitem__(self, name: str) -> np.ndarray:
        if self._arrays is None:
            try:
                self._arrays = {name: self._mapped(name) for name in self._places}
            except OSError:
                self._fill()
        assert self._arrays is not None
        return self._arrays[name]

    def _fill(self) -> None:
        files: dict[str, IO[bytes]] = {}
        for chunk in self._make():
            for name, array in chunk.items():
                if name not in files:
                    files[name], path = _memory_file()
                    self._places[name] = path, os.path.realpath(path)
                    self._forms[name] = array.dtype, array.shape[1:]
                files[name].write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                files[name].flush()
        self._files = files
        self._arrays = {name: self._mapped(name) for name in files}

    def _mapped(self, name: str) -> np.ndarray:
        (path, target), (dtype, shape) = self._places[name], self._forms[name]
        if os.path.realpath(path) != target:  # Numbers of processes and files are used again.
            raise FileNotFoundError(path)
        data: Any = b""
        with open(path, "rb") as file, contextlib.suppress(ValueError):  # It may be empty.
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(data, dtype).reshape(-1, *shape)


def _memory_file() -> tuple[IO[bytes], str]:
    """On Linux it is not bound by the size of /dev/shm, and ends with a process that is killed."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create(uuid.uuid4().hex)
        return os.fdopen(descriptor, "wb"), f"/proc/{os.getpid()}/fd/{descriptor}"
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115
    return file, file.name
