"""Look up the real YouTube ids of YouTube-8M records.

Writes SOURCE/youtube_ids.csv, which the youtube8m builders join. Run it again to go on after an
interruption. The exit status is 0 only when every id is either found or gone.
"""

import argparse
import contextlib
import sys

from tqdm import tqdm

from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m.host import DEFAULT_BASE_URL, Host
from tfds_ingest.youtube8m.resolve import resolve_ids

_RANGES = {"connections": (1, 256), "timeout": (0.01, 3600), "retries": (0, 100)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="The folder that holds the shards.")
    for flag, default, metavar, help in [
        ("--base-url", DEFAULT_BASE_URL, "URL", "The look-up address, up to /i."),
        ("--connections", 16, "N", "The most connections that are open at once."),
        ("--timeout", 10.0, "SECONDS", "The longest wait for a reply."),
        ("--retries", 4, "N", "How often a failed request is repeated."),
    ]:
        help += " (default: %(default)s)"
        parser.add_argument(flag, type=type(default), default=default, metavar=metavar, help=help)


def run(args: argparse.Namespace) -> int:
    for name, (least, most) in _RANGES.items():
        if not least <= (value := getattr(args, name)) <= most:
            raise IngestError(f"--{name} accepts {least} to {most}, but got {value:g}.")
    host = Host(
        args.base_url, connections=args.connections, timeout_s=args.timeout, retries=args.retries
    )
    with contextlib.closing(host):
        outcome = resolve_ids(args.source, host, warn=_warn)
    print(
        f"{outcome.total:,} ids: {outcome.found:,} found, {outcome.gone:,} gone, "
        f"{outcome.undecided:,} undecided."
    )
    if outcome.found:
        print(f"They are in {outcome.path}.")
    if outcome.undecided:
        _warn(f"Run the command again for the rest. The last failure was {outcome.last_failure}.")
    if outcome.bad_shards:
        _warn(f"The ids of {outcome.bad_shards:,} unreadable shard(s) were not looked up.")
    return 1 if outcome.undecided or outcome.bad_shards else 0


def _warn(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
