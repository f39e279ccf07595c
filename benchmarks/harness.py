"""Times whole processes, ours beside the baseline's, and collects a table of ratios."""

import contextlib
import dataclasses
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

_CALL = "import pickle, sys; f, args = pickle.load(sys.stdin.buffer); f(*args)"
_SAMPLE_SECONDS = 0.1


@dataclasses.dataclass
class Case:
    """`function(out, *args)` is timed in a fresh process, where `out` is an empty folder.

    The process imports the function's module, so that module imports its libraries lazily.

    Attributes:
      prepare: Called with `out` and the arguments before each run, outside the clock.
      cores: Pins the process and its children to this many cores.
      watch_disk: Whether to sample the size of `out` during the run, which costs a little time.
      python: The interpreter, for a peer that needs an environment of its own.
    """

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    prepare: Callable[..., Any] | None = None
    cores: int | None = None
    watch_disk: bool = False
    python: str = sys.executable


@dataclasses.dataclass
class Timing:
    """Medians. Sizes are in bytes, and memory and CPU time are those of all processes."""

    seconds: float
    cpu_seconds: float
    peak_memory: float
    disk: float
    peak_disk: float

    def __str__(self) -> str:
        disk = f", {megabytes(self.disk)} on disk" if self.disk else ""
        return f"{self.seconds:.1f} s, {megabytes(self.peak_memory)}{disk}"


@dataclasses.dataclass
class Bench:
    """
    Attributes:
      scratch: An empty folder for inputs and outputs.
      scale: Benchmarks multiply their input sizes by it. Below 1 it makes a quick trial.
      clips: A folder of videos to use in place of generated ones.
      photos: A folder of photos to use in place of generated ones.
    """

    scratch: Path
    repeats: int = 3
    scale: float = 1.0
    clips: Path | None = None
    photos: Path | None = None
    rows: list[list[str]] = dataclasses.field(default_factory=list)
    facts: list[str] = dataclasses.field(default_factory=list)

    def measure(self, cases: dict[str, Case], repeats: int | None = None) -> dict[str, Timing]:
        """Runs the cases in turn, several times over, so that a slow spell hits them all."""
        runs: dict[str, list[Timing]] = {name: [] for name in cases}
        for _ in range(repeats or self.repeats):
            for name, case in cases.items():
                runs[name].append(self._run(case))
                print(f"  {name}: {runs[name][-1]}", file=sys.stderr)
        return {
            name: Timing(*map(statistics.median, zip(*map(dataclasses.astuple, own), strict=True)))
            for name, own in runs.items()
        }

    def compare(self, work: str, baseline: str, ours: Timing, theirs: Timing) -> None:
        """Adds a row to the table. The ratio is the baseline's time over ours."""
        ratio = f"{theirs.seconds / ours.seconds:.2f}×"
        self.rows.append([work, baseline, str(ours), str(theirs), ratio])

    def note(self, fact: str) -> None:
        """Adds a line under the table: a size, a peak of memory, a check."""
        self.facts.append(fact)

    def _run(self, case: Case) -> Timing:
        out = self.scratch / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        if case.prepare:
            case.prepare(out, *case.args)
        os.sync()  # So that no run pays for the writes of the one before.
        log_path = self.scratch / "log.txt"
        cores = sorted(os.sched_getaffinity(0))[: case.cores]
        with log_path.open("wb") as log:
            started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
            process = subprocess.Popen(
                [case.python, "-c", _CALL],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"},
                cwd=Path(__file__).parent.parent,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )
            with process.stdin:
                pickle.dump((case.function, (out, *case.args)), process.stdin)
            memory = disk = 0
            while process.poll() is None:
                memory = max(memory, _resident_bytes(process.pid))
                disk = max(disk, folder_bytes(out) if case.watch_disk else 0)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SECONDS)
            seconds = time.perf_counter() - started
        if process.returncode:
            raise RuntimeError(f"{case.function.__name__} failed:\n{log_path.read_text()[-4000:]}")
        final = folder_bytes(out)
        return Timing(seconds, sum(os.times()[2:4]) - cpu_before, memory, final, max(disk, final))


def command(*words: object) -> None:
    """Runs `tfds-ingest` in this process, just as its script would. Call it once in a process."""
    from tfds_ingest.cli.main import main

    sys.argv[1:] = map(str, words)
    if main():
        raise RuntimeError(f"tfds-ingest {words[0]} failed.")


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def folder_bytes(folder: Path) -> int:
    """The size of the files under a folder, which may be changing."""
    sizes = {}  # By inode, since two links to a file take its room once.
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                found = os.stat(os.path.join(parent, name))
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


def _resident_bytes(pid: int) -> int:
    """Libraries that processes share are counted in each, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total
