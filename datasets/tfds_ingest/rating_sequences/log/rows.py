"""Turns the rows of a log into columns of numbers, and sets aside the rows that are malformed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from tfds_ingest.errors import IngestError
from tfds_ingest.formats.tables import as_text, plain
from tfds_ingest.rating_sequences.log import times, values
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.where import Where
from tfds_ingest.rating_sequences.options import ROLES, RatingSequencesConfig

_EVENT_TYPE = re.compile(r"(event|action|behaviou?r|interaction)(type|name)?|type|isclick")


class RowParser:
    """Reads the files of a log one after another.

    Attributes:
      codes: The texts behind the numbers in each column of ids or classes, and behind `day`.
      types: How often each value occurs in a column that looks like a type of event.
      rows, dropped: The number of rows so far, and of events that `where` has dropped.
    """

    def __init__(self, config: RatingSequencesConfig) -> None:
        self.codes: dict[str, values.Codes] = defaultdict(values.Codes)
        self.types: dict[str, Counter[str]] = defaultdict(Counter)
        self.rows = self.dropped = 0
        self._fields = config.stored_fields
        self._where = None if config.where is None else Where(config.where)

    def read(self, file: LogFile) -> Iterator[pl.DataFrame]:
        """Yields events with their `line` and `problem`, and numbers for each role and field."""
        wanted = {r: c for r, c in file.roles.items() if r.rstrip("0123456789") in ROLES}
        wanted |= {f"field:{f.name}": file.column(f.column, "fields") for f in self._fields}
        if self._where:
            wanted |= {f"where:{name}": file.column(name, "where") for name in self._where.names}
        else:
            wanted |= {f"type:{c}": c for c in file.others if _is_event_type(file, c)}
        blocks = file.events(wanted)
        with ThreadPoolExecutor(1) as thread:  # It reads the next block while this one is parsed.
            coming = thread.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = thread.submit(next, blocks, None)
                count, events = block
                self.rows += count
                for key, column in wanted.items():
                    dtype = events[key].dtype
                    if key.startswith("type:"):
                        self._count_types(column, events[key])
                    elif dtype.is_nested() or (key in ROLES[:3] and dtype.is_temporal()):
                        raise IngestError(
                            f"column {column!r} is of type {dtype}, which cannot be the "
                            f"{key.partition(':')[0]}. Name another in the options."
                        )
                if self._where:
                    self.dropped += len(events) - len(events := self._where.apply(events))
                yield self._parse(events)

    def _count_types(self, column: str, cells: pl.Series) -> None:
        if not cells.dtype.is_nested() and len(counts := self.types[column]) < 100:
            counts.update(dict(as_text(cells).drop_nulls().value_counts().rows()))

    def _parse(self, events: pl.DataFrame) -> pl.DataFrame:
        parsed = {role: self.codes[role].of(events[role]) for role in ROLES[:2]}
        problems = [pl.col("problem")]

        def require(is_bad: pl.Series, role: str, written: pl.Series, what: str) -> None:
            if is_bad.any():
                reason = values.fault(role, pl.lit(as_text(written)), what)
                problems.append(pl.when(is_bad).then(reason))

        if "rating" in events.columns:
            parsed["rating"] = values.parse_numbers(events["rating"])
            require(parsed["rating"].is_null(), "rating", events["rating"], "is not a number")
        later = [events[key] for key in events.columns if re.fullmatch(r"timestamp\d+", key)]
        if "timestamp" in events.columns:
            written = events["timestamp"]
            if later and as_text(later[0].head(1000)).str.contains(r"^\d\d?:\d\d").any():
                day = as_text(written).str.replace(r"[ T]00:00:00[.0]*$", "")
                written = day + " " + as_text(later.pop(0))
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
                numbers = values.parse_numbers(written)
                is_given = ~as_text(written).is_in(values.MISSING_MARKS)
                require(numbers.is_null() & is_given, field.name, written, "is not a number")
                parsed[key] = numbers.fill_null(float("nan"))
            else:
                digits = as_text(written).str.replace(r"\.0+$", "")
                parsed[key] = digits.cast(pl.Int64, strict=False)
                require(parsed[key].is_null(), field.name, written, "is not a whole number")
        return events.select("line", problem=pl.coalesce(problems), **parsed)


def _is_event_type(file: LogFile, column: str) -> bool:
    table = file.table
    if table.has_header or column not in table.columns:
        is_single = file.sequences or column not in table.lists
        return is_single and bool(_EVENT_TYPE.fullmatch(plain(column)))
    index = table.columns.index(column)
    words = {row[index] for row in table.head if len(row) > index}
    return 0 < len(words) < 10 and all(re.fullmatch(r"[A-Za-z_-]+", word) for word in words)
