"""Makes the calls of `client` in any process, a forked one included.

obstore's threads do not survive a fork, and it has no way to start them again: once a process has
used it, any call in a forked child hangs. Such a child, like a worker of PyTorch's DataLoader,
starts a fresh interpreter and has that make its calls.
"""

import concurrent.futures
import contextlib
import functools
import io
import itertools
import os
import pickle
import subprocess
import sys
import threading
from typing import Any

from tfds_ingest.files.buckets import client


class _Relay:
    """The other interpreter, which ends with this process."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", client.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # Out of reach of Ctrl-C.
        )
        self._numbers = itertools.count()
        self._waiting: dict[int, concurrent.futures.Future[Any]] = {}
        self._sending = threading.Lock()
        self._has_ended = False
        threading.Thread(target=self._receive, daemon=True).start()

    def call(self, name: str, args: tuple[Any, ...]) -> Any:
        args = tuple(arg.read() if isinstance(arg, io.IOBase) else arg for arg in args)
        future = concurrent.futures.Future[Any]()
        assert self._process.stdin
        with self._sending:
            if self._has_ended:
                raise ConnectionError("the process that fetches for this one has ended")
            self._waiting[number := next(self._numbers)] = future
            pickle.dump((number, name, args), self._process.stdin)
            self._process.stdin.flush()
        if isinstance(value := future.result(), OSError):
            raise value
        return value

    def _receive(self) -> None:
        assert self._process.stdout
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, value = pickle.load(self._process.stdout)
                self._waiting.pop(number).set_result(value)
        with self._sending:
            self._has_ended = True
        for future in self._waiting.values():
            future.set_result(ConnectionError("the process that fetches for this one has ended"))


_first_user: dict[str, int] = {}  # The process in which obstore's threads run.
_starting: dict[int, threading.Lock] = {}


def call(name: str, *args: Any) -> Any:
    """The function of `client` with this name. It raises only what `client.plain` gives."""
    process = os.getpid()
    if _first_user.setdefault("id", process) != process:
        with _starting.setdefault(process, threading.Lock()):
            relay = _relay_of(process)
        return relay.call(name, args)
    try:
        value = getattr(client, name)(*args)
        return _plainly(value) if name == "walk" else value
    except Exception as error:
        raise client.plain(error) from None


def threads() -> concurrent.futures.ThreadPoolExecutor:
    """For many calls at a time. A task here must not wait for another."""
    return _threads_of(os.getpid())


def _plainly(values: Any) -> Any:
    try:
        yield from values
    except Exception as error:
        raise client.plain(error) from None


@functools.cache
def _relay_of(process: int) -> _Relay:
    return _Relay()


@functools.cache
def _threads_of(process: int) -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(client.THREADS)
