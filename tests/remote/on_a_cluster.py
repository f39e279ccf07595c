"""Builds on a real Dask cluster. test_cluster.py runs it in a network namespace of its own.

It prints what happened as JSON. Dask looks for a route to a public address wherever it finds one.
"""

import concurrent.futures
import contextlib
import fcntl
import io
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from tests.core.toy import wait_until
from tests.remote import s3

ADDRESS = "tcp://127.0.0.1:8786"
_SET_FLAGS, _UP = 0x8914, 0x1


def dask(stack, *arguments, before=(), **environment):
    command = [*before, sys.executable, "-m", "dask", *arguments]
    process = subprocess.Popen(
        [*command, "--host=127.0.0.1", "--no-dashboard"],
        env=os.environ | environment,
        stdout=sys.stderr,
    )
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def worker(stack, **settings):
    return dask(stack, "worker", ADDRESS, "--nthreads=1", "--no-nanny", **settings)


def build(source, data_dir):
    from tfds_ingest.cli.main import main

    arguments = ["image_folder", source, "--data-dir", data_dir, "--dask-scheduler", ADDRESS]
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        return main(["build", *arguments]), said.getvalue()


def run(stack, folder):
    import distributed

    bucket = stack.enter_context(s3.server())()
    os.environ.update(s3.environment(bucket.proxy.port))
    uploaded = concurrent.futures.ThreadPoolExecutor().submit(bucket.upload, folder / "source", "s")
    s3.wait_for_port(8786, dask(stack, "scheduler", "--port=8786"))
    client = stack.enter_context(distributed.Client(ADDRESS, set_as_default=False))
    (folder / "broken").mkdir()
    (folder / "broken/tfds_ingest.py").write_text("raise ModuleNotFoundError('No tfds_ingest')")
    lacking = worker(stack, PYTHONPATH=str(folder / "broken"))
    client.wait_for_workers(1)
    outcomes = {"lacking": build(str(folder / "source"), f"{bucket.url}/data")}
    lacking.kill()

    # One of the two has an empty folder in place of the local source.
    hiding = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        folder / "source",
    ]
    wait_until(lambda: not client.nthreads())
    workers = [worker(stack), worker(stack, before=hiding)]
    client.wait_for_workers(2)
    source = uploaded.result()
    outcomes["blind"] = build(str(folder / "source"), f"{bucket.url}/data")

    first = threading.Lock()

    def kill_one(request):
        if request.key.endswith(".records") and first.acquire(blocking=False):
            outcomes["busy"] = [len(tasks) > 0 for tasks in client.processing().values()]
            workers[0].kill()

    bucket.proxy.fault = kill_one
    outcomes["build"] = build(source, f"{bucket.url}/data")
    outcomes["workers left"] = len(client.nthreads())
    bucket.download("data", folder / "built")
    return outcomes


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    with contextlib.ExitStack() as stack:
        print(json.dumps(run(stack, Path(sys.argv[1]))))
