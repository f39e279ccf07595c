"""One worker process, and the parent's handle on it.

A worker is a fresh interpreter. Forking can hang once TensorFlow has run, and multiprocessing's
other start methods run the user's script again. A pool of the usual kind would also lose all its
work to one crash, and cannot be started from the daemon processes of `tfds build --num-processes`.

The tfds-ingest command alone forks its workers, before it has done anything, to save their imports.
"""

import contextlib
import ctypes
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

import cloudpickle

from tfds_ingest.core.store.results import Encoded
from tfds_ingest.core.workers.runner import Batch, Runner, WorkerSpec
from tfds_ingest.errors import IngestError, StorageFault

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tfds_ingest.core.workers.process import serve; serve(int(sys.argv[2]), 0)"
)
# There is a worker for each core already.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class WorkerDied(Exception):
    """The process ended while it had work. The message says how."""


class Worker:
    """A process that is given a WorkerSpec, then batches of items, and answers each message."""

    def __init__(self, pid: int, connection: Connection, lifeline: int) -> None:
        self.connection = connection
        self.spec: WorkerSpec | None = None
        self._pid = pid
        self._lifeline = lifeline  # A pipe that is never written: the worker ends when it closes.
        self._exit_code: int | None = None

    @classmethod
    def start(cls) -> Self:
        ours, theirs = Pipe()
        watched, lifeline = os.pipe()
        with theirs, open(watched) as stdin:
            paths = json.dumps(list(map(str, sys.path)))
            process = subprocess.Popen(
                [sys.executable, "-c", _START, paths, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=stdin,
                env=_ONE_THREAD | dict(os.environ),
                process_group=0,  # Ctrl-C goes to the parent alone, which then stops it.
            )
        process.returncode = 0  # `stop` waits for it, so subprocess must not.
        return cls(process.pid, ours, lifeline)

    @classmethod
    def fork(cls, others: Sequence["Worker"]) -> Self:
        """Safe only in a process that has started no thread and has opened no file."""
        ours, theirs = Pipe()
        watched, lifeline = os.pipe()
        # Python counts the idle threads of NumPy's BLAS, which is made to survive a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            try:
                os.setpgid(0, 0)
                for worker in [*others, Worker(0, ours, lifeline)]:
                    worker._close_pipes()
                os.environ.update(_ONE_THREAD | dict(os.environ))
                serve(theirs.fileno(), watched)
            finally:
                os._exit(0)
        os.setpgid(pid, pid)
        theirs.close()
        os.close(watched)
        return cls(pid, ours, lifeline)

    def assign(self, spec: WorkerSpec) -> None:
        self.spec = spec
        paths = [*map(str, sys.path), *_import_roots(spec.function, type(spec.config))]
        self._send((paths, cloudpickle.dumps(spec)))

    def submit(self, batch: Batch) -> None:
        self._send(batch)

    def receive(self) -> list[Encoded]:
        """The answer to the last message. Raises what the function raised, or WorkerDied."""
        try:
            answer: list[Encoded] | Exception = self.connection.recv()
        except (EOFError, OSError):
            raise WorkerDied(self._cause_of_death()) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> int:
        """Kills the process, and any that a user's loader started from it. Gives its exit code."""
        if self._exit_code is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)
            self._exit_code = 0
            with contextlib.suppress(ChildProcessError):  # In a program that ignores SIGCHLD.
                self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            self._close_pipes()
        return self._exit_code

    def _close_pipes(self) -> None:
        self.connection.close()
        os.close(self._lifeline)

    def _send(self, message: object) -> None:
        _Pickler(buffer := io.BytesIO()).dump(message)
        with contextlib.suppress(ConnectionError):  # `receive` reports a death.
            self.connection.send_bytes(buffer.getbuffer())

    def _cause_of_death(self) -> str:
        code = self.stop()
        if code == -signal.SIGALRM and self.spec:
            return f"made no progress for {self.spec.config.timeout_s:g} s (`timeout_s`)"
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return f"crashed its worker process ({how})"


class _Pickler(cloudpickle.Pickler):
    """cloudpickle also sends classes that a script defines, which a worker cannot import."""

    def __init__(self, file: io.BytesIO) -> None:
        # Its table is a ChainMap, in which looking up each object costs more than pickling it.
        self.dispatch_table = dict(self.dispatch_table)  # type: ignore[has-type]
        super().__init__(file, protocol=5)


def _import_roots(*objects: Any) -> list[str]:
    """The folders that these were imported from. `tfds build PATH` takes its one off sys.path."""
    roots = []
    for name in {getattr(thing, "__module__", "") for thing in objects}:
        if path := getattr(sys.modules.get(name), "__file__", None):
            depth = name.count(".") + 1 + path.endswith("__init__.py")
            roots.append(os.path.abspath(os.path.join(path, *[os.pardir] * depth)))
    return roots


def serve(descriptor: int, lifeline: int) -> None:
    """The worker's main loop."""
    os.set_inheritable(descriptor, False)  # Or a loader's child would hide this process's death.
    connection = Connection(descriptor)
    threading.Thread(target=_end_with_parent, args=(os.dup(lifeline),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _keep_freed_memory()
    alarm = _Alarm()
    runner: Runner | None = None
    with contextlib.suppress(EOFError, ConnectionError):
        while message := connection.recv_bytes():
            answer: list[Encoded] | Exception = []
            try:
                request = pickle.loads(message)
                if not isinstance(request, Batch):
                    sys.path += [path for path in request[0] if path not in sys.path]
                    spec: WorkerSpec = pickle.loads(request[1])
                    alarm.seconds = min(spec.config.timeout_s, 1e8)
                    if runner:
                        runner.close()
                    runner = Runner(spec, alarm.restart)
                elif runner:
                    answer = runner.run(request)
            except SystemExit as exit:  # At once, so that the parent sees this status.
                os._exit(exit.code if isinstance(exit.code, int) else 1)
            except Exception as error:
                answer = _portable(error)
            alarm.stop()
            connection.send(answer)


class _Alarm:
    """Ends the process when it is not restarted in time, even inside a decoder's native code."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._next_restart = 0.0
        signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def restart(self) -> None:
        # It is called for every record, so most calls spare the system call.
        if (now := time.monotonic()) >= self._next_restart:
            self._next_restart = now + self.seconds / 100
            signal.setitimer(signal.ITIMER_REAL, self.seconds * 1.01)

    def stop(self) -> None:
        self._next_restart = 0.0
        signal.setitimer(signal.ITIMER_REAL, 0)


def _keep_freed_memory() -> None:
    """Keeps glibc from returning each large buffer to the kernel, only to fault it in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 128 << 20)


def _end_with_parent(descriptor: int) -> None:
    os.read(descriptor, 1)
    os.killpg(0, signal.SIGKILL)


def _portable(error: Exception) -> Exception:
    """An exception that the parent can unpickle, whatever class the original had."""
    if isinstance(error, IngestError):
        return (StorageFault if isinstance(error, StorageFault) else IngestError)(str(error))
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror, error.filename)
    trace = "".join(traceback.format_exception(error))
    if len(trace) > 8000:  # TFDS may quote a whole example.
        trace = f"{trace[:6000]}\n...\n{trace[-2000:]}"
    return RuntimeError(f"A worker failed, and not because of a bad input:\n{trace}")
