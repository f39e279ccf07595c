"""Decides which files of a source are the log, and their order."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats.tables import NotATable, grid
from tfds_ingest.rating_sequences.log.file import LogFile, open_log
from tfds_ingest.rating_sequences.log.roles import listed, setting
from tfds_ingest.rating_sequences.options import ROLES, RatingSequencesConfig, is_side_file

# A file that shows a table whose own log says which of its files and rows still count.
_LAKE = re.compile(
    r"(|.*/)(?:(?P<Delta>_delta_log/.*)|(?P<Iceberg>metadata/.*\.metadata\.json(?:\.gz)?)"
    r"|(?P<Hudi>\.hoodie(?:/.*)?)|(?P<Spark>_spark_metadata/.*))"
)


def find_log(
    source: Source, config: RatingSequencesConfig, skip: set[str]
) -> tuple[list[LogFile], dict[str, str]]:
    """Opens the files that are the log, and says why others are not. Doubt is an error."""
    names = [name for name in source.files if name not in skip] or list(source.files)
    _refuse_lakes(names, source)
    beside = {name for name in names if is_side_file(name)}
    if config.files is not None or len(beside) == len(names):
        beside = set()
    files, passed_over = [], {}
    for name in (name for name in names if name not in beside):
        with reading(name):
            try:
                files.append(open_log(name, source.read(name), config.columns))
            except NotATable as reason:
                passed_over[name] = str(reason)
    if not files:
        passed_over |= dict.fromkeys(sorted(beside), "by its name, it is not the log")
        raise IngestError(
            "Found no rating log.\n  "
            + some_of([f"{name}: {why}" for name, why in passed_over.items()], separator="\n  ")
            + "\nA log has a user and an item on each row. Say which columns they are with the "
            'option `columns`, such as "user,item,timestamp" or {"user": "buyer", "item": "sku"}, '
            "or pick the log with `files`."
        )
    for name in sorted(beside):  # `movies.csv` is part of the log if it is just like `books.csv`.
        with contextlib.suppress(IngestError):
            # An order of columns fits any table, so it must not make one look like the log.
            columns = None if isinstance(config.columns, str) else config.columns
            its, logs = (open_log(n, source.read(n), columns) for n in (name, files[0].name))
            is_bare_pairs = its.guessed and len(its.roles) == 2  # So is any list of ids and names.
            if (its.roles, its.others) == (logs.roles, logs.others) and not is_bare_pairs:
                files.append(open_log(name, source.read(name), config.columns))
    _check_alike(files, config)
    # The numbers of partitions sort as numbers: day=2 comes before day=10.
    files.sort(key=lambda file: re.sub(r"(?<==)\d+(?=/)", lambda n: n[0].zfill(20), file.name))
    return files, passed_over


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Names the file in an error. Damage fails the build, as lost rows can't be counted."""
    try:
        yield
    except IngestError as error:
        raise IngestError(f"{name}: {error}") from error


def _refuse_lakes(names: list[str], source: Source) -> None:
    for mark in filter(None, map(_LAKE.fullmatch, itertools.chain(source.files, source.ignored))):
        if any(name.startswith(mark[1]) and not _LAKE.fullmatch(name) for name in names):
            raise IngestError(
                f"{mark[0]} is in the log of a {mark.lastgroup} table, whose files can hold rows "
                "that were deleted or never committed. Export the table to plain Parquet, and "
                "build from that. Polars does so with `scan_delta` or `scan_iceberg` and "
                "`sink_parquet`."
            )


def _check_alike(files: list[LogFile], config: RatingSequencesConfig) -> None:
    """Several files are parts of one log only if they have the same roles."""
    kinds = collections.defaultdict(list)
    for file in files:
        kind, table = ", ".join(file.roles), file.table
        is_only_a_header = table.delimiter and not table.head
        if is_only_a_header and any(f.table.head and f.roles == file.roles for f in files):
            continue
        if config.files is None and file.sequences:
            kind += "; sequences"
        elif config.files is None and (file.guessed or isinstance(config.columns, str)):
            # Any table can be read by position, so its looks must tell it from an unrelated one.
            ids = [i for i, c in enumerate(table.columns) if c in map(file.roles.get, ROLES[:2])]
            looks = ("numbers" if grid.holds_values(table.head, i) else "text" for i in ids)
            kind += f"; header {listed(table.names)}" if table.has_header else "; no header"
            kind += f"; {len(table.names)} columns; ids are {' and '.join(looks)}"
        kinds[kind].append(file.name)
    if len(kinds) > 1:
        candidates = [f"{some_of(names, 3)} ({kind})" for kind, names in kinds.items()]
        may_be_lines = all(file.guessed for file in files) and any(file.rest for file in files)
        advice = f" If all hold a user and then items, {setting('columns', 'user,items')}."
        raise IngestError(
            "More than one table could be the log, and their columns differ: "
            f"{some_of(candidates, separator='; ')}. Pick the log with the option `files`, a glob."
            + (advice if may_be_lines else "")
        )
