"""Runs a WorkerSpec on local worker processes, each of which has one batch in flight."""

import collections
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from multiprocessing import connection
from typing import Any

from tfds_ingest.core.store.results import Encoded, Lazy
from tfds_ingest.core.workers.process import Worker, WorkerDied
from tfds_ingest.core.workers.runner import Batch, Item, WorkerSpec
from tfds_ingest.errors import IngestError
from tfds_ingest.files.feed import Feed
from tfds_ingest.files.tree import Parcel

_MAX_ITEMS_A_SECOND = 640  # Of a batch's time.
_POLL_SECONDS = 0.03  # How long an idle worker waits for the feed to fill its batch.
_forked: list[Worker] = []


def worker_count() -> int:
    """TFDS_INGEST_WORKERS, or the cores that this process may use, by its affinity and cgroup."""
    if wanted := os.environ.get("TFDS_INGEST_WORKERS", "").strip():
        if not wanted.isdecimal() or int(wanted) < 1:
            raise IngestError(f"TFDS_INGEST_WORKERS accepts 1 or more, but got {wanted!r}.")
        return int(wanted)
    import loky

    return int(loky.cpu_count())


def fork_workers() -> None:
    """Forks the workers of the next Pool. Call it before a program has done anything else."""
    while sys.platform == "linux" and len(_forked) < worker_count():
        _forked.append(Worker.fork(_forked))


class Pool:
    """Starts workers as they are needed, and keeps them until `close`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[Worker] = []
        self._give_up_at: float | None = None
        self._cleanup = contextlib.ExitStack()

    def run(
        self,
        spec: WorkerSpec,
        items: Sequence[Item],
        give_up_at: float | None = None,
        files: Parcel | None = None,
    ) -> Generator[list[Encoded], None, None]:
        """Yields what came of each item, in batches, as they finish.

        It stops early at the `time.monotonic()` of `give_up_at`. The pool must then be closed.
        `files` has those that the items read from archives or a bucket.
        """
        self._give_up_at = give_up_at
        needs = Lazy(len(items), lambda index: items[index][1].reads)
        feed = Feed(self._with_local_folder(files), needs, self._size, fetches=spec.digests)
        with feed:
            suspects: list[int] = []
            most = int(_MAX_ITEMS_A_SECOND * spec.batch_seconds)
            for batch, outcome in self._spread(spec, items, feed, [], self._size, most):
                if isinstance(outcome, WorkerDied):
                    suspects += batch
                    feed.set_aside(batch)
                else:
                    yield outcome
            if give_up_at:
                return
            # Alone, an item has the machine's memory to itself and no neighbour to blame.
            for batch, outcome in self._spread(spec, items, feed, suspects, workers=1, max_batch=1):
                if isinstance(outcome, WorkerDied):
                    id = items[batch[0]][0]
                    outcome = [Encoded(id, bad=f"{outcome}, also when tried again alone")]
                yield outcome

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()
        self._cleanup.close()

    def _with_local_folder(self, files: Parcel | None) -> Parcel:
        if files and not files.folder:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tfds-ingest-"))
            return files._replace(folder=folder)
        return files or Parcel({}, {}, None)

    def _spread(
        self,
        spec: WorkerSpec,
        items: Sequence[Item],
        feed: Feed,
        first: list[int],
        workers: int,
        max_batch: int,
    ) -> Iterator[tuple[list[int], list[Encoded] | WorkerDied]]:
        """Runs the items with the indexes `first`, and those that the feed has yet to give."""
        waiting = collections.deque(first)
        busy: dict[Any, tuple[Worker, list[int], float]] = {}
        size = 1

        def fill(has_waited: bool = False) -> bool:
            """Gives work to each idle worker. True if some is still to come from the feed."""
            ready, coming = feed.take()
            waiting.extend(ready)
            while len(self._workers) < min(workers, len(waiting) + coming + len(busy)):
                self._workers.append(_forked.pop() if _forked else Worker.start())
            for worker in self._workers[:workers]:
                if worker.connection in busy:
                    continue
                if worker.spec is not spec and (waiting or coming):
                    worker.assign(spec)
                    busy[worker.connection] = worker, [], time.monotonic()
                elif waiting and (has_waited or not coming or len(waiting) >= size):
                    share = len(waiting) if coming else max(1, len(waiting) // (2 * workers))
                    batch = [waiting.popleft() for _ in range(min(size, share))]
                    worker.submit(Batch([items[index] for index in batch], feed.parcel(batch)))
                    busy[worker.connection] = worker, batch, time.monotonic()
            return coming > 0

        is_coming = fill()
        while busy or is_coming:
            patience = self._give_up_at and max(self._give_up_at - time.monotonic(), 0)
            if patience == 0:
                return
            is_starved = is_coming and len(busy) < workers
            if not (
                ready := connection.wait(list(busy), _POLL_SECONDS if is_starved else patience)
            ):
                is_coming = fill(has_waited=True)
                continue
            worker, batch, started = busy.pop(ready[0])
            outcome: list[Encoded] | WorkerDied
            try:
                outcome = worker.receive()
                waiting.extendleft(reversed(batch[len(outcome) :]))
                feed.finish(batch[: len(outcome)])
                if outcome:
                    fitting = len(outcome) * spec.batch_seconds / 2 / (time.monotonic() - started)
                    size = max(1, min(int(fitting), 2 * size, max_batch))
            except WorkerDied as death:
                self._workers.remove(worker)
                if not batch:
                    raise RuntimeError(f"Starting up {death}. Its output is above.") from None
                outcome = death
            is_coming = fill()  # Before yielding, so that the worker does not wait for our caller.
            if batch:
                yield batch, outcome
