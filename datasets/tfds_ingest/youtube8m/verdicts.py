"""Turns the host's replies into verdicts, and decides when to believe that a video is gone.

A 403 or 404 is also what a ban, a rate limit or a wrong address looks like. So refused ids are
collected and asked again, in turn with a witness: an id that the host is known to answer. They are
gone only if they are refused again while the witness never is.
"""

import collections
import itertools
import queue
from collections.abc import Generator, Iterable, Iterator
from multiprocessing.pool import ThreadPool

from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m.host import Host, Reply

WITNESSES = 8
_REFUSALS_PER_CHECK = 100
_FAILURES_IN_A_ROW = 5


def decide(
    ids: Iterable[str], host: Host, witnesses: Iterable[str]
) -> Generator[Reply, None, None]:
    """Yields one reply for each id, in any order. Here "refused" means that the video is gone.

    Args:
      ids: Taken only as fast as they are answered.
      host: Whom to ask.
      witnesses: A few ids that were found in an earlier run.

    Raises:
      IngestError: The host is down, or its refusals cannot be believed.
    """
    # Unlike an executor's, these threads do not hold up Ctrl-C until their requests time out.
    with ThreadPool(host.connections) as pool:
        yield from _Inquiry(host, pool, witnesses).run(ids)


class _Inquiry:
    def __init__(self, host: Host, pool: ThreadPool, witnesses: Iterable[str]) -> None:
        self._host = host
        self._pool = pool
        self._witnesses = collections.deque(witnesses, maxlen=WITNESSES)

    def run(self, ids: Iterable[str]) -> Iterator[Reply]:
        refused: list[Reply] = []
        failures = 0
        for reply in self._ask_all(ids):
            if reply.kind == "refused":
                refused.append(reply)
            else:
                yield reply
            if reply.kind == "found":
                self._witnesses.appendleft(reply.id)
            failures = failures + 1 if reply.kind == "failed" else 0
            if failures == _FAILURES_IN_A_ROW:
                if not self._find_witness():
                    raise self._down(reply)
                failures = 0
            if len(refused) == _REFUSALS_PER_CHECK:
                yield from self._ask_again(refused)
                refused = []
        if refused:
            yield from self._ask_again(refused)

    def _ask_again(self, refused: list[Reply]) -> Iterator[Reply]:
        doubted = {reply.id: reply for reply in refused}
        for attempt in range(self._host.retries + 1):
            if attempt:
                self._host.back_off(attempt - 1)
            if not (witness := self._find_witness()):
                continue
            believable = True
            for reply in self._ask_all([id for other in doubted for id in (other, witness)]):
                if reply.id == witness:
                    believable &= reply.kind != "refused"
                elif reply.kind == "found":
                    del doubted[reply.id]
                    yield reply
                else:
                    doubted[reply.id] = reply
            if not doubted or (believable and self._host.ask(witness).kind == "found"):
                yield from doubted.values()
                return
        raise self._refuses(refused[0])

    def _find_witness(self) -> str | None:
        """An id that the host answers now. Older ones may have gone since they were found."""
        for id in self._witnesses:
            reply = self._host.ask(id)
            if reply.kind == "found":
                return id
            if reply.kind == "failed":
                raise self._down(reply)
        return None

    def _ask_all(self, ids: Iterable[str]) -> Iterator[Reply]:
        """Like `imap_unordered`, which would queue millions of ids at once."""
        results: queue.SimpleQueue[Reply | BaseException] = queue.SimpleQueue()
        waiting = iter(ids)
        running = 0
        while True:
            for id in itertools.islice(waiting, self._host.connections - running):
                self._pool.apply_async(self._host.ask, (id,), {}, results.put, results.put)
                running += 1
            if not running:
                return
            result = results.get()
            running -= 1
            if isinstance(result, BaseException):
                raise result
            yield result

    def _down(self, reply: Reply) -> IngestError:
        return IngestError(
            f"{self._host.base_url} seems to be down: every request fails, lately with "
            f"{reply.text}. Check the network and --base-url, then run the command again."
        )

    def _refuses(self, reply: Reply) -> IngestError:
        if not self._witnesses:
            return IngestError(
                f"{self._host.base_url} refuses every id ({reply.text}), so none was recorded as "
                "gone. Check --base-url, which must end in /i, and whether you are blocked."
            )
        return IngestError(
            f"{self._host.base_url} refuses even ids that were found before, so its refusals were "
            "not recorded as gone. Check --base-url, or try again later with fewer --connections."
        )
