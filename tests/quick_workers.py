"""Workers that are forked from a server which has done their imports, to save a second a build.

Each is still a new process, with this one's folder, path and environment. The tests in
tests/core/test_resume.py and tests/cli start workers as the product does.
"""

import contextlib
import multiprocessing
import os
import signal

from tfds_ingest.core.workers import process

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(["tests.preloaded"])


class QuickWorker(process.Worker):
    @classmethod
    def start(cls):
        ours, theirs = _server.Pipe()
        watched, lifeline = _server.Pipe(duplex=False)
        with theirs, watched, lifeline:
            child = _server.Process(target=_serve, args=(theirs, watched, dict(os.environ)))
            child.start()
            worker = cls(child.pid, ours, os.dup(lifeline.fileno()))
        worker.child = child
        return worker

    def stop(self):
        if self._exit_code is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            self.child.kill()
            self.child.join()
            self._exit_code = self.child.exitcode
            self._close_pipes()
        return self._exit_code


def _serve(connection, lifeline, environment):
    os.setpgid(0, 0)
    os.environ.clear()
    os.environ.update(environment)
    process.serve(os.dup(connection.fileno()), lifeline.fileno())
