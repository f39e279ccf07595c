"""Times each case in a fresh process, beside its baselines, and collects a table of ratios."""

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


@dataclasses.dataclass
class Case:
    """`function(out, *args)` is timed, where `out` is an empty folder.

    Attributes:
      startup_args: Arguments that give it next to nothing to do. That run is its start-up time:
        imports, worker processes, and whatever else does not grow with the input.
      fraction: The share of the full input that `args` stands for. The time is scaled up by it.
      prepare: Called with `out` and the arguments before each run, outside the clock.
    """

    function: Callable[..., Any]
    args: tuple[Any, ...]
    startup_args: tuple[Any, ...]
    fraction: float = 1.0
    prepare: Callable[..., Any] | None = None


@dataclasses.dataclass
class Timing:
    """Medians. Memory is in bytes, for all processes together; `idle` is that of start-up."""

    seconds: float  # Without start-up, and scaled to the full input.
    startup: float
    peak: float
    idle: float
    size_on_disk: float  # Of `out`, scaled likewise.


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
        runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in cases}
        for _ in range(repeats or self.repeats):
            for name, case in cases.items():
                startup, idle, _ = self._run(case, case.startup_args)
                total, peak, size = self._run(case, case.args)
                runs[name].append((total, startup, peak, idle, size))
                print(f"  {name}: {total:.2f} s, start-up {startup:.2f} s", file=sys.stderr)
        timings = {}
        for name, case in cases.items():
            total, startup, peak, idle, size = map(statistics.median, zip(*runs[name], strict=True))
            seconds = max(total - startup, 1e-3) / case.fraction
            timings[name] = Timing(seconds, startup, peak, idle, size / case.fraction)
        return timings

    def compare(self, work: str, baseline: str, ours: Timing, theirs: Timing, target: str) -> None:
        """Adds a row to the table. The ratio is the baseline's time over ours."""
        times = [f"{t.seconds:.1f} + {t.startup:.1f}" for t in (ours, theirs)]
        self.rows.append([work, baseline, *times, f"{theirs.seconds / ours.seconds:.2f}×", target])

    def note(self, fact: str) -> None:
        """Adds a line under the table: a size, a peak of memory, a check."""
        self.facts.append(fact)

    def _run(self, case: Case, args: tuple[Any, ...]) -> tuple[float, float, float]:
        out = self.scratch / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        if case.prepare:
            case.prepare(out, *args)
        os.sync()  # So that no run pays for the writes of the one before.
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "2"}
        log_path = self.scratch / "log.txt"
        with log_path.open("wb") as log:
            started = time.perf_counter()
            process = psutil.Popen(
                [sys.executable, "-c", _CALL],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=Path(__file__).parent.parent,
            )
            with process.stdin:
                pickle.dump((case.function, (out, *args)), process.stdin)
            peak = 0
            while True:
                try:
                    code = process.wait(0.25)
                    break
                except psutil.TimeoutExpired:
                    peak = max(peak, _resident_bytes(process))
            seconds = time.perf_counter() - started
        if code:
            raise RuntimeError(f"{case.function.__name__} failed:\n{log_path.read_text()[-4000:]}")
        return seconds, peak, sum(path.stat().st_size for path in out.rglob("*") if path.is_file())


def _resident_bytes(root: psutil.Process) -> int:
    """Libraries that processes share are counted in each, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total
