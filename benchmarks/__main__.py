"""Runs benchmarks and prints their table: `python -m benchmarks [NAME ...]`."""

import argparse
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench

# Every module of this package that has a function `run` is a benchmark.
NAMES = sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run(" in path.read_text()
)
_HEADER = ["Work", "Against", "Ours", "The baseline", "Speed"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(NAMES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="below 1 for a quick trial")
    parser.add_argument("--clips", type=Path, help="a folder of videos; default: generated ones")
    parser.add_argument("--photos", type=Path, help="a folder of photos; default: generated ones")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no benchmark is called {min(unknown)}")
    inputs = [folder and folder.resolve() for folder in (args.clips, args.photos)]
    bench = Bench(Path(tempfile.mkdtemp(prefix="bench-")), args.repeats, args.scale, *inputs)
    try:
        for name in args.names or NAMES:
            print(name, file=sys.stderr)
            bench.scratch.mkdir(exist_ok=True)
            importlib.import_module(f"benchmarks.{name}").run(bench)
            shutil.rmtree(bench.scratch)
    finally:
        shutil.rmtree(bench.scratch, ignore_errors=True)
        print(f"\nMedians of {args.repeats}, on {os.cpu_count()} cores, at scale {args.scale:g}.\n")
        for row in [_HEADER, ["---"] * len(_HEADER), *bench.rows]:
            print(f"| {' | '.join(row)} |")
        print(*(f"\n- {fact}" for fact in bench.facts), sep="")


if __name__ == "__main__":
    main()
