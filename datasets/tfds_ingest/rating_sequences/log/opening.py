"""Opens a file as a log, and gives its columns their roles by convention or by `columns`."""

import contextlib
import re
from urllib.parse import unquote

from etils import epath

from tfds_ingest.core.api.plan import printable
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import text
from tfds_ingest.formats.tables import NotATable, Table, open_table, plain
from tfds_ingest.rating_sequences.log import roles, shapes
from tfds_ingest.rating_sequences.log.file import HEADING, LogFile
from tfds_ingest.rating_sequences.log.roles import Columns, find_roles
from tfds_ingest.rating_sequences.options import RatingSequencesConfig


def open_logs(
    name: str,
    path: epath.Path,
    columns: Columns,
    config: RatingSequencesConfig,
    all_keys: bool = True,
) -> tuple[list[LogFile], dict[str, str]]:
    """A file, or each sheet of a workbook as `file#sheet`: the logs, and why others are none."""
    try:
        table = _open(path, columns, config.encoding, all_keys)
    except NotATable as reason:
        return [], {name: str(reason)}
    parts = {name: table}
    if len(table.sheets) > 1:
        parts = {f"{name}#{sheet}": own for sheet, own in table.sheets.items()}
        parts = {n: own for n, own in parts.items() if config.picks(n)} or parts
    logs, passed_over = [], {}
    for part, own in parts.items():
        try:
            logs.append(_with_roles(LogFile(part, name, own, _partition_values(name)), columns))
        except NotATable as reason:
            passed_over[part] = str(reason)
    if named := [log.roles.keys() for log in logs if not log.guessed]:
        notes = {log.name for log in logs if log.guessed and log.roles.keys() not in named}
        passed_over |= dict.fromkeys(sorted(notes), "it has no header, and other columns")
    return [log for log in logs if log.name not in passed_over], passed_over


def _open(path: epath.Path, columns: Columns, encoding: str | None, all_keys: bool) -> Table:
    by_name = None if isinstance(columns, str) else columns

    def is_header(cells: list[str]) -> bool:
        try:
            return bool(find_roles(cells, by_name))
        except NotATable:
            return False

    table = open_table(path, is_header, all_keys, encoding)
    if table.delimiter and not table.has_header and columns is None:
        first = next((line for _, line in text.read_lines(path, encoding) if line), "")
        if re.fullmatch(shapes.HEADING, first.strip(", ")):  # It was taken for a title.
            whole = open_table(path, header=False, encoding=encoding)
            return whole if shapes.under_headings(whole.head) else table
    return table


def _with_roles(file: LogFile, columns: Columns) -> LogFile:
    table = file.table
    if not table.has_header and isinstance(columns, dict):
        raise NotATable("it has no header with the names that `columns` gives")
    if not table.has_header and columns is None:
        if order := shapes.under_headings(table.head):
            file.constants[HEADING] = None
            file.roles = find_roles(file.columns, order) | {"item": HEADING}
            return file
        columns, file.guessed = shapes.assume_order(table.head, len(table.names)), True
    file.roles = _record_roles(file, columns) if table.lists else find_roles(file.columns, columns)
    for role, column in file.roles.items():
        if table.names.count(column) > 1 and not isinstance(columns, str):
            raise IngestError(
                f"{file.name}: two columns are named {column!r}. Say which is the {role} by "
                'listing the columns in order in the option `columns`, with "_" for one to skip.'
            )
    if "items" in file.roles:
        file.roles["item"] = file.roles.pop("items")
        file.rest = file.roles["item"] if table.head else None
        if not file.sequences:
            raise NotATable("it has no lists of items")
    if not isinstance(columns, str):
        file.roles |= _by_values(file, columns or {})
    return file


def _by_values(file: LogFile, chosen: dict[str, str]) -> dict[str, str]:
    """The roles that a name suggests and the values confirm."""
    found: dict[str, str] = {}
    time = file.roles.get("timestamp", "")
    date = roles.named("date", file.spare)
    if "timestamp" not in chosen and date and plain(time) == "time" and file.kind(time) == "clock":
        found |= {"timestamp": date, "timestamp2": time}
    if "split" not in chosen and "split" not in file.roles:
        named = (column for column in file.spare if plain(column) in roles.MAY_BE_SPLIT)
        if column := next((column for column in named if file.kind(column) == "split"), None):
            found["split"] = column
    return found


def _record_roles(file: LogFile, columns: Columns) -> dict[str, str]:
    """For a table whose rows hold lists, which may be of items or of whole events."""
    lists = file.table.lists
    with contextlib.suppress(NotATable):
        if (found := find_roles(file.columns, columns, sequences=True)).get("item") in lists:
            return found
    for nested in [column for column, keys in lists.items() if keys]:
        with contextlib.suppress(NotATable):
            return find_roles(file.columns, columns)
        file.nested = nested  # The columns so far lack a role, so look inside this list.
    return find_roles(file.columns, columns)


def _partition_values(name: str) -> dict[str, str | None]:
    """`{"day": "2"}` for `day=2/part-0.parquet`."""
    pairs = re.findall(r"([^/=]*)=([^/]*)/", printable(name))
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
