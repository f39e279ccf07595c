"""Turns the rows of a log into columns of numbers, and sets aside the rows that are malformed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import as_text, plain
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.rating_sequences.log import times, values
from tfds_ingest.rating_sequences.log.doubts import MAX_TYPES
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.roles import DATE_PARTS, SPLIT_FLAG, date_parts
from tfds_ingest.rating_sequences.log.where import Where
from tfds_ingest.rating_sequences.options import ROLES, SPLITS, RatingSequencesConfig

_EVENT_TYPE = re.compile(r"(event|action|activity|behaviou?r|interaction)(type|name)?|type|isclick")
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_ROW_NUMBER = re.compile(r"|index|unnamed|indexlevel0")  # As pandas saves it.


class RowParser:
    """Reads the files of a log one after another.

    Attributes:
      codes: The texts behind the numbers in each column of ids or classes, and behind `day`.
      types: How often each value occurs in a column of event types that no option names.
      splits: The places in SPLITS of those that events are in, if the log's own splits count.
      unknown_splits: For each file, how often each value occurs that names no split.
      rows, dropped: The number of rows so far, and of events that `where` has dropped.
    """

    def __init__(self, files: list[LogFile], config: RatingSequencesConfig) -> None:
        self.codes: dict[str, values.Codes] = defaultdict(values.Codes)
        self.types: dict[str, Counter[str]] = defaultdict(Counter)
        self.splits: set[int] = set()
        self.unknown_splits: dict[str, Counter[str | None]] = defaultdict(Counter)
        self.rows = self.dropped = 0
        self._fields = config.stored_fields
        self._where = None if config.where is None else Where(config.where)
        self._finds_repeats = config.dedupe == "repeats" and "timestamp" in files[0].roles
        may_have_splits = any("split" in file.roles or file.split for file in files)
        self._reads_splits = config.split_by == "files" or (config.keeps_splits and may_have_splits)
        self._is_type: dict[str, bool] = {}

    def read(self, file: LogFile) -> Iterator[pl.DataFrame]:
        """Yields events with their `line` and `problem`, and numbers for each role and field."""
        wanted = self._wanted(file)
        blocks = file.events(wanted)
        with ThreadPoolExecutor(1) as thread:  # It reads the next block while this one is parsed.
            coming = thread.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = thread.submit(next, blocks, None)
                count, events = block
                self.rows += count
                for key, column in wanted.items():
                    dtype = events[key].dtype
                    is_odd = dtype.is_nested() or (key in ROLES[:3] and dtype.is_temporal())
                    if is_odd and not key.startswith("_"):
                        raise IngestError(
                            f"column {column!r} is of type {dtype}, which cannot be the "
                            f"{key.partition(':')[0]}. Name another in the options."
                        )
                if self._where:
                    self.dropped += len(events) - len(events := self._where.apply(events))
                for key in (key for key in wanted if key.startswith("_type:")):
                    self._count_types(wanted[key], events[key])
                yield self._parse(events, file)

    def _wanted(self, file: LogFile) -> dict[str, str]:
        """The columns to read. A row may be too short for those whose key starts with `_`."""
        wanted = {r: c for r, c in file.roles.items() if r.rstrip("0123456789") in ROLES}
        if self._reads_splits and "split" in file.roles:
            wanted["split"] = file.roles["split"]
        wanted |= {f"field:{f.name}": file.column(f.column, "fields") for f in self._fields}
        if self._where:
            wanted |= {f"where:{name}": file.column(name, "where") for name in self._where.names}
        scalars = [column for column in file.others if column not in file.table.lists]
        for column in (column for column in scalars if column not in wanted.values()):
            if column not in self._is_type:
                by_name = bool(_EVENT_TYPE.fullmatch(plain(column)))
                by_values = column in file.spare and file.kind(column) == "action"
                self._is_type[column] = by_name or by_values
            if self._is_type[column]:
                wanted[f"_type:{column}"] = column
        if self._finds_repeats:
            names = zip(file.table.columns, file.table.names, strict=True)
            numbers = {column for column, name in names if _ROW_NUMBER.fullmatch(plain(name))}
            skipped = {*file.constants, *(numbers if file.table.has_header else ())}
            wanted |= {f"_unread:{column}": column for column in scalars if column not in skipped}
        return wanted

    def _count_types(self, column: str, cells: pl.Series) -> None:
        if not cells.dtype.is_nested() and len(counts := self.types[column]) < MAX_TYPES:
            counts.update(dict(sorted(as_text(cells).drop_nulls().value_counts().rows())))

    def _split(self, events: pl.DataFrame, file: LogFile) -> pl.Series:
        """Each event's place in SPLITS, by its column or else by the file's name."""
        places = {word: SPLITS.index(split) for word, split in SPLIT_NAMES.items()}
        if "split" not in events.columns:
            word = None if file.split is None else SPLITS[file.split]
            written = pl.repeat(word, len(events), dtype=pl.String, eager=True)
        else:
            written = as_text(events["split"])
            if flag := SPLIT_FLAG.fullmatch(plain(file.roles["split"])):
                own = places[flag[1]]
                other = places["train" if own else "test"]
                places = {word: own if is_true else other for word, is_true in _TRUTHS.items()}
        found = written.str.to_lowercase().replace_strict(
            places, default=None, return_dtype=pl.UInt8
        )
        self.splits.update(found.drop_nulls().unique())
        if len(unknown := written.filter(found.is_null() & events["problem"].is_null())):
            self.unknown_splits[file.name].update(
                dict(unknown.value_counts().head(MAX_TYPES).rows())
            )
        return found

    def _parse(self, events: pl.DataFrame, file: LogFile) -> pl.DataFrame:
        parsed = {role: self.codes[role].of(events[role]) for role in ROLES[:2]}
        problems = [pl.col("problem")]

        def require(is_bad: pl.Series, role: str, written: pl.Series, what: str) -> None:
            if is_bad.any():
                reason = values.fault(role, pl.lit(as_text(written)), what)
                problems.append(pl.when(is_bad).then(reason))

        def floats(written: pl.Series, role: str) -> pl.Series:
            numbers = values.parse_numbers(written)
            if numbers.null_count():
                is_given = ~as_text(written).is_in(values.MISSING_MARKS)
                require(numbers.is_null() & is_given, role, written, "is not a number")
            return numbers.fill_null(float("nan"))

        if "rating" in events.columns:
            parsed["rating"] = floats(events["rating"], "rating")
        if self._reads_splits:
            parsed["split"] = self._split(events, file)
        unread = [
            own for own in events if own.name.startswith("_unread:") and not own.dtype.is_nested()
        ]
        texts = (own if own.dtype == pl.String else as_text(own) for own in unread)
        if hashes := [own.hash() for own in texts]:
            parsed["unread"] = sum(hashes[1:], hashes[0]).cast(pl.UInt32, wrap_numerical=True)
        later: list[pl.Series] = []
        if "timestamp" in events.columns:
            written, *later = _times(events, file)
            parsed |= times.parse_times(written, self.codes["day"]).to_dict()
            require(parsed["time"].is_null(), "timestamp", written, times.NOT_A_TIME)
        for written in later:  # A whole part and a fraction, as a float would round a 64-bit id.
            numbers = written.to_physical() if written.dtype.is_temporal() else written
            exact = pl.lit(as_text(numbers)).cast(pl.Decimal(38, 9), strict=False).to_physical()
            parts = pl.select((exact // 10**9).alias("whole"), exact % 10**9)
            whole, fraction = parts.cast(pl.Int64, strict=False)
            parsed |= {f"tie:{written.name}": whole, f"tie:{written.name}.": fraction}
            require(whole.is_null(), "later timestamp", written, "is not a number")
        for field in self._fields:
            written = events[key := f"field:{field.name}"]
            if field.kind == "class":
                parsed[key] = self.codes[key].of(written)
            elif field.kind == "float":
                parsed[key] = floats(written, field.name)
            else:
                digits = as_text(written).str.replace(r"\.0+$", "")
                parsed[key] = digits.cast(pl.Int64, strict=False)
                require(parsed[key].is_null(), field.name, written, "is not a whole number")
        return events.select("line", problem=pl.coalesce(problems), **parsed)


def _times(events: pl.DataFrame, file: LogFile) -> list[pl.Series]:
    """The time, joined if it is written in parts, and then the columns that break its ties."""
    columns = [own for own in events if re.fullmatch(r"timestamp\d*", own.name)]
    by_name = {file.roles[own.name]: own for own in columns}
    if len(names := date_parts(list(by_name))) >= 3:
        parts = [
            as_text(by_name.pop(name)).str.replace(r"\.0+$", "").str.zfill(2) for name in names
        ]
        clock = ["00"] * (len(DATE_PARTS) - len(parts))
        joined = pl.format("{}-{}-{} {}:{}:{}", *map(pl.lit, [*parts, *clock]))
        columns = [pl.select(joined).to_series(), *by_name.values()]
    if columns[1:] and as_text(columns[1].head(1000)).str.contains(r"^\d\d?:\d\d").any():
        day = as_text(columns[0]).str.replace(r"[ T]00:00:00[.0]*$", "")
        columns[:2] = [day + " " + as_text(columns[1])]
    return columns
