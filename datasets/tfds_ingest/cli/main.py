"""Turns your files into TensorFlow Datasets."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from absl import logging

from tfds_ingest.cli import build, check, clean, export, flags, inspect, resolve_ids, verify
from tfds_ingest.core import progress, termination
from tfds_ingest.core.workers import pool
from tfds_ingest.errors import IngestError

_COMMANDS = {
    "build": build,
    "check": check,
    "inspect": inspect,
    "verify": verify,
    "clean": clean,
    "export": export,
    "resolve-ids": resolve_ids,
}


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.set_verbosity(logging.ERROR)
    try:
        args = _parse(sys.argv[1:] if argv is None else list(argv))
        if getattr(args, "workers", None):
            os.environ["TFDS_INGEST_WORKERS"] = str(args.workers)
        # With `argv`, the caller is some other program, which may not be safe to fork.
        if argv is None and args.command in ("build", "check"):
            # A plan makes millions of objects and few cycles, so collecting them only costs time.
            gc.freeze()
            pool.fork_workers()
            gc.disable()
        with termination.raising():
            return int(_COMMANDS[args.command].run(args))
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (IngestError, OSError) as error:
        print(progress.displayable(f"tfds-ingest: {error}"), file=sys.stderr)
        return 1
    except (KeyboardInterrupt, termination.Terminated) as stop:
        print("\ntfds-ingest: stopped. The same command takes up the work again.", file=sys.stderr)
        return 130 if isinstance(stop, KeyboardInterrupt) else 143


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = flags.Parser(prog="tfds-ingest", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = str(module.__doc__).splitlines()[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        if argv[:1] == [name]:
            if module in (build, check):
                flags.add_options(command, argv[1:])
            # Intermixed, so that SOURCE may come after a flag.
            return command.parse_intermixed_args(argv[1:], argparse.Namespace(command=name))
    return parser.parse_args(argv)


if __name__ == "__main__":
    sys.exit(main())
