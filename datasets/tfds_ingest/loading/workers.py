"""Makes batches ahead of the caller, in Grain's worker processes.

Grain sees one endless range of turns, and hands turn `t` to worker `t % count`. Two numbers in
shared memory say which batch a turn stands for. So the workers run on from one epoch into the next,
and follow a jump to another step without starting again.
"""

import contextlib
import importlib.machinery
import mmap
import multiprocessing
import os
import pickle
import sys
import threading
import traceback
import weakref
from collections.abc import Iterator
from multiprocessing import shared_memory
from typing import Any

import cloudpickle
import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.loading.batches import Batches

# Grain holds up to this many finished turns of a worker, in its queues and threads.
_TURNS_AHEAD = 5
# A smaller array is copied out of shared memory. Keeping each batch's labels then holds no file
# open, nor the pictures beside them.
_MAPPED_FROM_BYTES = 1 << 20
_ALIGNMENT = 64
_WORKER_MAIN = "tfds_ingest.loading.worker_main"


class Workers:
    def __init__(self, batches: Batches, count: int, first: int) -> None:
        """`first` is the number of the batch to start with."""
        import grain

        try:
            pickled = cloudpickle.dumps(batches)
        except Exception as error:
            raise IngestError(
                f"`transform` or a decoder cannot be sent to the workers: {error}. Let it open "
                "files and devices when it is first called, or give `workers=0`."
            ) from error
        self._count, self._turn, self._next = count, 0, first
        self._course = shared_memory.ShareableList([count, first])
        turns = grain.MapDataset.range(sys.maxsize).map(_Turns(pickled, self._course, count))
        in_turn = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
        results = turns.to_iter_dataset(in_turn).mp_prefetch(
            grain.MultiprocessingOptions(num_workers=count, per_worker_buffer_size=1),
            worker_init_fn=_start_worker,
        )
        # `close` empties this list. Grain's iterator complains if it lives until Python exits.
        self._results = [iter(results)]
        self.close = weakref.finalize(self, _stop, self._results, self._course, os.getpid())
        with _own_main_module():
            self._results[0].start_prefetch()
            self._skip(count)  # Each worker has then started.

    def get(self, number: int) -> Any:
        margin = _TURNS_AHEAD * self._count
        while True:
            if number != self._next:
                self._course[0], self._course[1] = self._turn + margin, number
                self._skip(margin)
            made, *parcel = self._take()
            self._next = made + 1
            if made == number:
                break
            self._next, margin = -1, margin * 2  # The worker was further ahead than expected.
        if isinstance(result := _unpacked(*parcel), Exception):
            raise result
        return result

    def _skip(self, count: int) -> None:
        for _ in range(count):
            self._take()

    def _take(self) -> Any:
        try:
            result = next(self._results[0])
        except BaseException as error:
            self.close()
            if isinstance(error, RuntimeError) and "terminated unexpectedly" in str(error):
                raise IngestError(
                    f"A worker of the Loader died. {error} Exit code -9 often means that memory "
                    "ran out, and -7 that /dev/shm did. `workers=0` reads in this process."
                ) from error
            raise
        self._turn += 1
        return result


class _Turns:
    """Runs in a worker. An error is sent as a batch is, so that the worker lives on."""

    def __init__(self, pickled: bytes, course: Any, stride: int) -> None:
        self._pickled, self._course, self._stride = pickled, course, stride
        self._batches: Batches | None = None

    def __call__(self, turn: int) -> tuple[Any, ...]:
        start, first = self._course
        if turn < start:
            return (-2,)
        number = first + turn - start
        try:
            self._batches = self._batches or pickle.loads(self._pickled)
            return number, *_packed(self._batches.make(number, self._stride))
        except Exception as error:
            kind = type(error) if isinstance(error, IngestError) else RuntimeError
            sent = kind(str(error))
            sent.add_note(f"In a worker of the Loader:\n{traceback.format_exc()}")
            return number, *_packed(sent)


def _packed(value: Any) -> tuple[np.ndarray, bytes]:
    """One block of shared memory with the pickle and all its arrays, and their sizes."""
    from grain.multiprocessing import SharedMemoryArray

    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    parts = [memoryview(head), *(buffer.raw() for buffer in buffers)]
    sizes = np.array(list(map(len, parts)), np.int64)
    starts = _starts(sizes)
    block = SharedMemoryArray((starts[-1],), np.uint8)
    for start, part in zip(starts, parts, strict=False):
        block.data[start : start + len(part)] = part
    return block, sizes.tobytes()


def _unpacked(block: Any, packed_sizes: bytes) -> Any:
    """Large arrays hold a mapping of their own, since Grain's complains if it lives until exit."""
    sizes = np.frombuffer(packed_sizes, np.int64).tolist()
    is_large = max(sizes) >= _MAPPED_FROM_BYTES
    data = memoryview(mmap.mmap(block.shm._fd, block.nbytes)) if is_large else block.data
    parts = (data[at : at + size] for at, size in zip(_starts(sizes), sizes, strict=False))
    head, *buffers = (own if len(own) >= _MAPPED_FROM_BYTES else bytearray(own) for own in parts)
    return pickle.loads(head, buffers=buffers)


def _starts(sizes: np.ndarray | list[int]) -> list[int]:
    return [0, *np.cumsum(-(-np.asarray(sizes) // _ALIGNMENT) * _ALIGNMENT).tolist()]


def _start_worker(number: int, count: int) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _stop(results: Any, course: Any, owner: int) -> None:
    if os.getpid() == owner:
        course[0] = sys.maxsize
        results.pop().close()
        course.shm.close()
        course.shm.unlink()


@contextlib.contextmanager
def _own_main_module() -> Iterator[None]:
    """In each new worker Python runs the module that the main script's spec names.

    With ours named there, a script needs no guard. What a worker needs of it is pickled by value.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = main.__spec__, importlib.machinery.ModuleSpec(_WORKER_MAIN, None)
    try:
        yield
    finally:
        main.__spec__ = spec
