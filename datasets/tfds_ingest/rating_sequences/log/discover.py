"""Decides which files of a source are the log, and their order."""

import collections
import contextlib
import glob
import itertools
import re
from collections.abc import Iterator

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats.tables import grid
from tfds_ingest.formats.text import table_stem
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.rating_sequences.log.advice import listed, setting
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.opening import open_logs
from tfds_ingest.rating_sequences.options import ROLES, RatingSequencesConfig, is_side_file

# A file that shows a table whose own log says which of its files and rows still count.
_LAKE = re.compile(
    r"(|.*/)(?:(?P<Delta>_delta_log/.*)|(?P<Iceberg>metadata/.*\.metadata\.json(?:\.gz)?)"
    r"|(?P<Hudi>\.hoodie(?:/.*)?)|(?P<Spark>_spark_metadata/.*))"
)
_RANDOM = re.compile(r"\b([0-9a-f]{4,}|\w*\d[a-z]+\d\w*)\b")  # As in the names that Spark gives.
_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?"
)


def find_log(
    source: Source, config: RatingSequencesConfig, skip: set[str]
) -> tuple[list[LogFile], dict[str, str]]:
    """Opens the files that are the log, and says why other tables are not."""
    names = [name for name in source.files if name not in skip] or list(source.files)
    _refuse_lakes(names, source)
    beside = {name for name in names if is_side_file(name)}
    if config.files is not None or len(beside) == len(names):
        beside = set()
    files, passed_over = list[LogFile](), dict[str, str]()
    for name in (name for name in names if name not in beside):
        with reading(name):
            logs, others = open_logs(name, source.read(name), config.columns, config)
        files += logs
        passed_over |= others
    if not files:
        passed_over |= dict.fromkeys(sorted(beside), "by its name, it is not the log")
        raise IngestError(
            "Found no rating log.\n  "
            + some_of([f"{name}: {why}" for name, why in passed_over.items()], separator="\n  ")
            + "\nA log has a user and an item on each row. Say which columns they are with the "
            'option `columns`, such as "user,item,timestamp" or {"user": "buyer", "item": "code"}, '
            "or pick the log with `files`."
        )
    for name in sorted(beside):
        with contextlib.suppress(IngestError):
            if _is_like(name, files[0], source, config):
                files += open_logs(name, source.read(name), config.columns, config)[0]
    largest_first = sorted(files, key=lambda file: -source.stat(file.path).size)
    _check_alike(largest_first, config)
    if config.files is None:
        source.doubts += _on_names([file.name for file in largest_first], passed_over)
    # The numbers of partitions sort as numbers: day=2 comes before day=10.
    files.sort(key=lambda file: re.sub(r"(?<==)\d+(?=/)", lambda n: n[0].zfill(20), file.path))
    return files, passed_over


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Names the file in an error. Damage fails the build, as lost rows can't be counted."""
    try:
        yield
    except IngestError as error:
        if re.match(rf"[^:]*{re.escape(name)}", str(error)):
            raise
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


def _is_like(name: str, log: LogFile, source: Source, config: RatingSequencesConfig) -> bool:
    """`movies.csv` is part of the log if it is just like `books.csv`."""
    # An order of columns fits any table, so it must not make one look like the log.
    columns = None if isinstance(config.columns, str) else config.columns
    looks = []
    for own in (name, log.path):
        logs, _ = open_logs(own, source.read(own), columns, config, all_keys=False)
        if not logs or (logs[0].guessed and len(logs[0].roles) == 2):  # Any ids and names.
            return False
        looks.append((logs[0].roles, set(logs[0].others)))
    return looks[0] == looks[1]


def _check_alike(files: list[LogFile], config: RatingSequencesConfig) -> None:
    """Several files are parts of one log only if they have the same roles."""
    kinds = collections.defaultdict(list)
    for file in files:
        kind, table = ", ".join(role for role in file.roles if role != "split"), file.table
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
        advice = f" If all hold a user and then items, {setting(columns='user,items')}."
        merged = f" To merge them, {setting(files=picking([file.name for file in files]))}."
        raise IngestError(
            "More than one table could be the log, and their columns differ: "
            f"{some_of(candidates, separator='; ')}.{advice * may_be_lines} To read the first "
            f"kind alone, {setting(files=picking(next(iter(kinds.values()))))}."
            + merged
            * all(file.roles.keys() == files[0].roles.keys() for file in files)
        )


def _on_names(names: list[str], passed_over: dict[str, str]) -> Iterator[str]:
    """Parts of one log have names that differ only in numbers, dates, partitions and splits."""
    families = collections.defaultdict(list)
    for name in names:
        families[_family(name)].append(name)
    if len(families) > 1:
        picks = [f"for {own[0]}, {setting(files=picking(own))}" for own in families.values()]
        yield (
            f"{some_of(names)} have the same columns, but by their names they are different logs, "
            "as clicks and purchases are. Merged, a purchase would be predicted from its own "
            f"click. Pick one: {some_of(picks, 3, '; ')}. To merge them, "
            f"{setting(files=picking(names))}."
        )
    for name, why in passed_over.items():
        if _family(name) in families and why != "it is empty":
            yield (
                f"By its name, {name} is a part of the log, but {why}. Give it the columns of "
                f"{names[0]}. To leave it out, {setting(files=picking(names))}."
            )


def _family(name: str) -> tuple[str, ...]:
    path, _, sheet = name.partition("#")
    folders = re.sub(r"[^/]*=[^/]*/", "", path[: path.rfind("/") + 1])
    spaced = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", f"{folders} {table_stem(path)} {sheet}")
    words = re.findall(r"[^\W\d]+", _RANDOM.sub(" ", spaced.lower()))
    return tuple(
        word
        for word in words
        if not (word in SPLIT_NAMES or _MONTH.fullmatch(word) or re.fullmatch("[a-z]", word))
    )


def picking(names: list[str]) -> str:
    """A value of `files` that lists a few files, or gives many with `*` for what is numbered."""
    globs = [glob.escape(name) for name in names]
    if len(globs) > 5:
        globs = [re.sub(r"[0-9a-f-]*\d[0-9a-f-]*", "*", own) for own in globs]
    return ",".join(dict.fromkeys(globs))
