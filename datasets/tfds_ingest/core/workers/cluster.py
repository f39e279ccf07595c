"""What a Dask cluster needs beside Beam's runner for it: its options, and a look at its workers."""

import contextlib
import copy
import functools
import gc
import pathlib
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import xxhash

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.files import folders

_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"  # Beam refuses its short name.
_INSTALL = "pip install 'tfds-ingest[cluster]'"
_WAIT_SECONDS = 20
# Each task starts a process. Bundles are smaller, and are what a killed worker loses.
_TASKS_A_THREAD, _BUNDLES_A_TASK = 4, 4


def options_for(address: str) -> Any:
    """Beam's options for this scheduler, once it and its workers are found fit."""
    from apache_beam.options.pipeline_options import PipelineOptions

    with _connected(address):
        return PipelineOptions([f"--runner={_RUNNER}", f"--dask_client_address={address}"])


def prepare(options: Any, needed: Mapping[str, int]) -> tuple[Any, int | None]:
    """If the options are for a scheduler: them with its size, and how many bundles to make.

    Raises IngestError unless each worker sees the files that are `needed`.
    """
    try:
        from apache_beam.runners.dask.dask_runner import DaskOptions
    except (ImportError, AttributeError):  # As that module fails without Dask.
        return options, None
    if not (address := options.view_as(DaskOptions).address):
        return options, None
    with _connected(address) as client:
        _refuse_any(client.run(require_files, needed, on_error="return"), "")
        tasks = _TASKS_A_THREAD * sum(client.nthreads().values())
    own = (options := copy.deepcopy(options)).view_as(DaskOptions)
    if not own.partition_size:
        own.npartitions = tasks = own.npartitions or tasks
    return options, _BUNDLES_A_TASK * tasks


def require_files(sizes: Mapping[str, int]) -> None:
    """Runs on a worker."""
    for path, size in sizes.items():
        if folders.stat(path).size != size:
            raise IngestError(
                f"A worker does not see {path} as this machine does. Put the source and the data "
                "directory in a bucket, or on a disk that all machines mount at the same path."
            )


def require_code(digest: str) -> None:
    """Runs on a worker. Other code could make other records."""
    if _digest_of_code() != digest:
        raise IngestError("It has another release of the package.")


@functools.cache
def make_profiling_safe() -> None:
    """Runs on a worker. Dask's profiler calls `sys._current_frames` a hundred times a second.

    Python 3.11 hangs for good if that collects garbage while a thread starts, as a Feed's do.
    """
    stock, alone = sys._current_frames, threading.RLock()

    def current_frames() -> Any:
        with alone:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return stock()
            finally:
                if was_enabled:
                    gc.enable()

    if sys.version_info < (3, 12):
        sys._current_frames = current_frames


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    if re.search(r"[@?]", address):
        raise IngestError("Give the scheduler as tcp://HOST:PORT, with no password in it.")
    try:
        import distributed
    except ImportError:
        raise IngestError(f"A cluster needs Dask. Run: {_INSTALL}") from None
    try:
        client = distributed.Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IngestError(
            f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise IngestError(f"The scheduler has no worker. Run: dask worker {address}") from None
        # As text, since a worker that lacks the package could not load a function of it.
        code = f"import {__name__} as own, apache_beam; own.require_code({_digest_of_code()!r})"
        answers = client.run(exec, code, {}, on_error="return")
        try:
            client.run_on_scheduler(exec, code, {})
        except Exception as error:
            answers[f"The scheduler {address}"] = error
        _refuse_any(answers, f"\nInstall the same release on each machine: {_INSTALL}")
        yield client


def _refuse_any(answers: Mapping[str, Any], remedy: str) -> None:
    if faults := [f"{who}: {error}" for who, error in answers.items() if error is not None]:
        listed = some_of(faults, 5, "\n  ")
        raise IngestError(f"The cluster cannot run this build:\n  {listed}{remedy}")


def _digest_of_code() -> str:
    sources = sorted(pathlib.Path(__file__).parents[2].rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))
