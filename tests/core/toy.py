"""A builder of `<class>/<name>.txt` files, whose words can make its worker misbehave."""

import ctypes
import dataclasses
import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import tensorflow_datasets as tfds

import tfds_ingest as ingest


@dataclasses.dataclass(eq=False, kw_only=True)
class ToyConfig(ingest.IngestConfig):
    repeat: int = ingest.option(1, "Store each word this many times over.", at_least=1)


class Toy(ingest.IngestBuilder):
    BUILDER_CONFIGS = [ToyConfig()]
    _REUSES_RECORDS = True

    def features(self):
        return {"word": tfds.features.Text(), "label": tfds.features.ClassLabel()}

    def accepts(self, name):
        return name.endswith(".txt")

    def plan(self, source):
        classes = sorted({name.split("/")[0] for name in source.files})
        work = [
            ingest.Work(n, "test" if "test" in n else "train", classes.index(n.split("/")[0]))
            for n in source.files
        ]
        return ingest.Plan(work=work, classes=classes)

    @staticmethod
    def encode(work, job):
        outside = Path(str(job.path(""))).parent
        with (outside / "calls.log").open("a", errors="replace") as log:
            print(work.name, os.getpid(), "tensorflow" in sys.modules, file=log)
        for index, word in enumerate(job.read_bytes(work.name).decode().split()):
            act(word, job, outside)
            yield (
                word if word == "SAME" else f"{work.name}:{index}",
                {"word": word * job.config.repeat},
            )


def act(word, job, outside):
    if word == "BAD":
        raise ingest.BadInput("it says so")
    if word == "BUG":
        raise KeyError("a slip of ours")
    if word == "FULL" and not (outside / "room").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if word == "CRASH_ONCE" and not (outside / "crashed").exists():
        (outside / "crashed").touch()
        word = "CRASH"
    if word == "CRASH":
        ctypes.string_at(0)
    if word == "HANG":
        ctypes.PyDLL(None).sleep(600)  # Holds the GIL, as a stuck decoder may.
    if word == "SLOW":
        for _ in range(12):
            time.sleep(0.1)
            job.heartbeat()
    if word == "GATE" and not (outside / "open").exists():
        child = subprocess.Popen(["sleep", "600"])
        (outside / "child.tmp").write_text(str(child.pid))
        (outside / "child.tmp").rename(outside / "waiting")
        while not (outside / "open").exists():
            time.sleep(0.05)
        child.kill()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def calls(source):
    """The files encoded since the last look."""
    log = source.parent / "calls.log"
    names = sorted(line.split()[0] for line in log.read_text().splitlines()) if log.exists() else []
    log.unlink(missing_ok=True)
    return names


def leftovers(data_dir):
    kinds = (".work", "incomplete", "cache-")
    return [path for path in Path(data_dir).rglob("*") if path.name.startswith(kinds)]


def start(source, data_dir, before="", update=False, **arguments):
    """A real process that builds with `helpers.build`, from a script with no `__main__` guard."""
    script = source.parent / "script.py"
    arguments = {"file_format": "array_record", **arguments}
    script.write_text(f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
from tests import helpers
from tests.core.toy import Toy
{before}
config = helpers.UPDATE if {update} else None
helpers.build(Toy, {str(source)!r}, {str(data_dir)!r}, download_config=config, **{arguments!r})
""")
    return subprocess.Popen(
        [sys.executable, script],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
