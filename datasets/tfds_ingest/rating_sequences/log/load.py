"""Reads all the files of a log into partitions by user, in bounded memory.

A first pass turns text into codes. Once every id and day is known, a second one settles what the
codes stand for, and orders each chunk of events by partition.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
import polars as pl

from tfds_ingest.core.api.plan import Bad, printable
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences.events import select
from tfds_ingest.rating_sequences.log import doubts, times, units
from tfds_ingest.rating_sequences.log.advice import sql_name, where
from tfds_ingest.rating_sequences.log.discover import reading
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.rows import RowParser
from tfds_ingest.rating_sequences.log.values import Lookup, settle_classes, settle_ids
from tfds_ingest.rating_sequences.options import ROLES, SPLITS, RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays, Held, Shelf, concatenate

CHUNK_EVENTS = 1 << 20
PARTITION_EVENTS = 1 << 19
# A list of more bad rows than this is only made if the build can still succeed.
_MANY_BAD_ROWS = 100_000


@dataclasses.dataclass
class Log:
    """
    Attributes:
      chunks: The events in pieces, each with the positions at which its partitions begin.
      ids: The texts of `user`, `item` and each class field in natural order. Events hold positions.
      rows, dropped: The number of good rows, and of events that `where` dropped.
      splits: The log's own splits, if they are kept.
      remarks: What the report says of how it was read.
    """

    files: list[LogFile]
    chunks: list[tuple[Held, np.ndarray]]
    ids: dict[str, pl.Series]
    timestamp_unit: str
    rows: int
    dropped: int
    bad: list[Bad]
    splits: list[str]
    remarks: list[str]

    @property
    def held(self) -> list[Held]:
        """The chunks that have events."""
        return [held for held, starts in self.chunks if starts[-1]]

    @property
    def partitions(self) -> range:
        return range(len(self.chunks[0][1]) - 1)

    def partition(self, index: int) -> Arrays:
        """The events of a range of users, in the order of the files."""
        pieces = [(held, starts[index], starts[index + 1]) for held, starts in self.chunks]
        return concatenate([held.read(None, a, b) for held, a, b in pieces if a < b])


class _BadRows:
    """Collects the rows that are set aside."""

    def __init__(self, files: list[LogFile], config: RatingSequencesConfig) -> None:
        self._files, self._config = files, config
        self._found = [pl.DataFrame(schema={"file": pl.UInt32, "line": pl.UInt32, "why": str})]

    def remove(self, events: Arrays, is_bad: np.ndarray, why: pl.Series | pl.Expr) -> Arrays:
        """The events of the other rows: one bad event spoils its sequence."""
        places = pl.DataFrame({key: events[key][is_bad] for key in ("file", "line")})
        self._found.append(places.with_columns(why=why))
        rows = events["file"].astype(np.uint64) << 32 | events["line"]
        return select(events, ~np.isin(rows, rows[is_bad]))

    def stop_if_endless(self, parser: RowParser) -> None:
        share = max(self._config.max_bad_fraction, 0.5)
        if sum(map(len, self._found)) > max(10 * _MANY_BAD_ROWS, share * parser.rows):
            self.listed(parser, is_empty=False)

    def listed(self, parser: RowParser, is_empty: bool) -> list[Bad]:
        """Raises IngestError if there is no event, or if the build is bound to fail."""
        files, allowed = self._files, self._config.max_bad_fraction * parser.rows
        rows = pl.concat(self._found).unique(["file", "line"], keep="first").sort("file", "line")
        missing = {role: (rows["why"] == f"the {role} is missing").sum() for role in ROLES}
        blank = [role for role, count in missing.items() if count > max(3, allowed)]
        is_hopeless = is_empty or blank or len(rows) > max(_MANY_BAD_ROWS, allowed)
        shown = (rows.head(5) if is_hopeless else rows).iter_rows()
        bad = [Bad(f"{printable(files[file].name)}:{line}", why) for file, line, why in shown]
        if not is_hopeless:
            return bad
        if not bad:
            left = " that meet `where`" if parser.dropped else ""
            names = some_of([file.name for file in files])
            raise IngestError(f"There are no rows of data{left} in {names}.")
        listing = "".join(f"\n  {source}: {reason}" for source, reason in bad)
        remedy = " To skip these rows, raise `max_bad_fraction`." * (not is_empty)
        if blank:
            advice = where(f"{sql_name(files[0].roles[blank[0]])} IS NOT NULL", self._config.where)
            remedy = f" To drop the rows with no {blank[0]}, {advice}."
        raise IngestError(
            f"{len(rows):,} of {parser.rows:,} rows are bad. The first are:{listing}\n"
            'If a column was mistaken, set the option `columns`; {"rating": ""} reads no rating.'
            + remedy
        )


def load(
    files: list[LogFile], config: RatingSequencesConfig, shelf: Shelf, found: list[str]
) -> Log:
    """Raises IngestError if there is no event. Doubts are added to `found`."""
    parser, bad = RowParser(files, config), _BadRows(files, config)
    chunks = [shelf.put(events) for events in _first_pass(files, parser, bad)]
    if not chunks:
        bad.listed(parser, is_empty=True)
    found += doubts.on_types(parser.types, config)
    has_splits = config.split_by == "files" or len(parser.splits) > 1 or bool(parser.unknown_splits)
    if has_splits:
        found += doubts.on_splits(parser.unknown_splits, files, config)

    ids, lookups, counts = {}, {}, {}
    for role in ("user", "item"):
        texts = parser.codes.pop(role).texts()
        counts[role] = _count(chunks, role, len(texts))
        found += doubts.on_ids(role, texts, counts[role], files[0], config)
        ids[role], lookups[role] = settle_ids(texts, role)
    for key in [key for key in parser.codes if key.startswith("field:")]:
        ids[key], lookups[key] = settle_classes(parser.codes.pop(key).texts(), key[6:])
    unit, numbers = "none", None
    if "timestamp" in files[0].roles:
        days = parser.codes.pop("day").texts()
        lookups["kind"], numbers = _settle_times(days, chunks, files, config, found)
        unit = numbers.name if numbers else "microseconds"

    sizes = np.bincount(lookups["user"].values, counts["user"]).astype(int)
    partition_of = np.unique((np.cumsum(sizes) - sizes) // PARTITION_EVENTS, return_inverse=True)[1]
    partition_of = partition_of.astype(np.min_scalar_type(partition_of[-1]))
    has_sequences = any(file.sequences for file in files)
    is_needed = {"split": has_splits, "line": has_sequences, "file": has_sequences or files[1:]}

    def second_pass(chunk: Held) -> tuple[Held, np.ndarray]:
        """A chunk in the order of the partitions, and where each of them begins."""
        events = _settled(shelf.take(chunk), lookups, numbers, bad)
        events = {key: values for key, values in events.items() if is_needed.get(key, True)}
        partitions = partition_of[events["user"]]
        lengths = np.bincount(partitions, minlength=int(partition_of[-1]) + 1)
        events = select(events, np.argsort(partitions, kind="stable"))
        return shelf.put(events), np.append(0, np.cumsum(lengths))

    ordered = shelf.map(second_pass, chunks)
    bad_rows = bad.listed(parser, is_empty=not any(starts[-1] for _, starts in ordered))
    return Log(
        files,
        ordered,
        ids,
        unit,
        rows=parser.rows - len(bad_rows),
        dropped=parser.dropped,
        bad=bad_rows,
        splits=[SPLITS[place] for place in sorted(parser.splits) if has_splits],
        remarks=numbers.remarks if numbers else [],
    )


def _count(chunks: list[Held], key: str, codes: int) -> np.ndarray:
    """How many events have each code."""
    counts = np.zeros(codes, np.int64)
    for chunk in chunks:
        counts += np.bincount(chunk.read([key])[key], minlength=codes)
    return counts


def _settle_times(
    days: pl.Series,
    chunks: list[Held],
    files: list[LogFile],
    config: RatingSequencesConfig,
    found: list[str],
) -> tuple[Lookup, units.Units | None]:
    """Where each kind of time starts, and the units if the times are numbers."""
    counts = _count(chunks, "kind", units.DATE + len(days))

    def first_of(*kinds: int) -> tuple[LogFile, Arrays]:
        own = (select(e, np.isin(e["kind"], kinds)) for e in (chunk.read() for chunk in chunks))
        return next((files[events["file"][0]], events) for events in own if len(events["file"]))

    def place(kind: int) -> str:
        file, events = first_of(kind)
        return f"column {file.roles['timestamp']!r} of {file.name}:{events['line'][0]}"

    lookup = times.settle(days, counts, config.date_order, place)
    if lookup.problems[0]:  # A number is a bad time.
        return lookup, None
    numbers = units.Units(counts)
    if numbers.has_strays:
        file, events = first_of(units.STRAY, units.STRAY + units.FRACTION)
        time = events["time"][0] // (1 if events["kind"][0] == units.STRAY else times.MICROSECONDS)
        example = f"{time} at {file.name}:{events['line'][0]}"
        found += numbers.on_strays(example, files[0].roles["timestamp"], config.where)
    return lookup, numbers


def _first_pass(files: list[LogFile], parser: RowParser, bad: _BadRows) -> Iterator[Arrays]:
    blocks: list[Arrays] = []
    size = 0
    for number, file in enumerate(files):
        with reading(file.name):
            for frame in parser.read(file):
                frame = frame.with_columns(file=pl.lit(number, pl.UInt32))
                problems = frame.drop_in_place("problem")
                events = {column.name: column.fill_null(0).to_numpy() for column in frame}
                if problems.count():
                    is_bad = problems.is_not_null().to_numpy()
                    events = bad.remove(events, is_bad, problems.drop_nulls())
                    bad.stop_if_endless(parser)
                blocks.append(events)
                size += len(events["line"])
                if size >= CHUNK_EVENTS:
                    yield concatenate(blocks)
                    blocks, size = [], 0
    if size:
        yield concatenate(blocks)


def _settled(
    events: Arrays, lookups: dict[str, Lookup], numbers: units.Units | None, bad: _BadRows
) -> Arrays:
    """The events with final values, less those of the rows that this shows to be bad."""
    for key, (_, problems) in lookups.items():
        if (is_bad := problems.is_not_null().to_numpy().take(events[key])).any():
            events = bad.remove(events, is_bad, problems.gather(events[key][is_bad]))
    if numbers:
        events["time"], is_large = numbers.stored(events["time"], events["kind"])
        if is_large.any():
            why = "the time is too large for seconds, and others have fractions of a second"
            events = bad.remove(events, is_large, pl.lit(why))
    elif "time" in events:
        events["time"] = events["time"] + lookups["kind"].values[events["kind"]]
    events.pop("kind", None)
    return events | {k: lookups[k].values.take(events[k]) for k in lookups.keys() & events.keys()}
