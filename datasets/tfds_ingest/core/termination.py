"""Has SIGTERM, which schedulers send, end the work as Ctrl-C does: by an exception."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn


class Terminated(SystemExit):
    """If nobody catches it, the program ends with the status that a shell gives for SIGTERM."""


@contextlib.contextmanager
def raising() -> Iterator[None]:
    """A handler of the program's own stays in force. Only the main thread can set one."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _raise)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _raise(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # A second one must not cut the tidying short.
    raise Terminated(128 + number)
