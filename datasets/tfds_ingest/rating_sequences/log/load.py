"""Reads all the files of a log into partitions by user, in bounded memory.

A first pass turns text into codes. Once every id and day is known, a second one settles what the
codes stand for, and orders each chunk of events by partition.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import polars as pl

from tfds_ingest.core.api.plan import Bad, printable
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats.tables import as_text
from tfds_ingest.rating_sequences.events import select
from tfds_ingest.rating_sequences.log import doubts, times, units
from tfds_ingest.rating_sequences.log.advice import sql_name, where
from tfds_ingest.rating_sequences.log.discover import reading
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.rows import RowParser
from tfds_ingest.rating_sequences.log.values import Lookup, settle_ids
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
    parser, bad, chunks = RowParser(files, config), _BadRows(files, config), list[Held]()
    counts = {key: np.zeros(0, np.int64) for key in ("user", "item", "kind")}
    for events in _first_pass(files, parser, bad):
        for key in counts.keys() & events.keys():
            new = np.bincount(events[key], minlength=len(counts[key]))
            new[: len(counts[key])] += counts[key]
            counts[key] = new
        chunks.append(shelf.put(events))
    if not chunks:
        bad.listed(parser, is_empty=True)
    found += doubts.on_types(parser.types, config)
    has_splits = config.split_by == "files" or len(parser.splits) > 1 or bool(parser.unknown_splits)
    if has_splits:
        found += doubts.on_splits(parser.unknown_splits, files, config)
    ids, lookups, unit = {}, {}, "none"
    for key in [key for key in parser.codes if key != "day"]:
        texts = parser.codes.pop(key).texts()
        if key in counts:
            found += doubts.on_ids(key, texts, counts[key], files[0], config)
        ids[key], lookups[key] = settle_ids(texts, key.rpartition(":")[2])
        if key not in counts:  # A class counts from 1, so that it can be missing.
            (positions, problems), is_given = lookups[key], as_text(texts).is_not_null()
            problems = problems.set(~is_given, None)
            lookups[key] = Lookup((positions + 1) * is_given.to_numpy(), problems)
    if "timestamp" in files[0].roles:
        days, place = parser.codes.pop("day").texts(), functools.partial(_place, files, chunks)
        unit, lookups["kind"] = times.settle(days, counts["kind"], config.date_order, place)
    sizes = np.bincount(lookups["user"].values[: len(counts["user"])], counts["user"]).astype(int)
    partition_of = np.unique((np.cumsum(sizes) - sizes) // PARTITION_EVENTS, return_inverse=True)[1]
    partition_of = partition_of.astype(np.min_scalar_type(partition_of[-1]))
    has_numbers = unit != "none" and lookups["kind"].problems[times.WHOLE] is None
    ticks = times.MICROSECONDS if unit == "microseconds" else 1
    tallies: dict[int, units.UnitCounts] = {}

    def second_pass(index: int) -> tuple[Held, np.ndarray]:
        """A chunk in the order of the partitions, and where each of them begins."""
        events = _settled(chunks[index].read(), lookups, unit, bad)
        shelf.discard(chunks[index])
        if has_numbers:
            tallies[index] = units.count_units(events, ticks)
        if not has_splits:
            events.pop("split", None)
        if not any(file.sequences for file in files):
            del events["line"]
            if len(files) == 1:
                del events["file"]
        partitions = partition_of[events["user"]]
        lengths = np.bincount(partitions, minlength=int(partition_of[-1]) + 1)
        events = select(events, np.argsort(partitions, kind="stable"))
        return shelf.put(events), np.append(0, np.cumsum(lengths))

    ordered = shelf.map(second_pass, range(len(chunks)))
    bad_rows = bad.listed(parser, is_empty=not any(starts[-1] for _, starts in ordered))
    splits = [SPLITS[place] for place in sorted(parser.splits) if has_splits]
    log = Log(
        files, ordered, ids, unit, parser.rows - len(bad_rows), parser.dropped, bad_rows, splits, []
    )
    if has_numbers:
        tally = units.added([tallies[index] for index in range(len(chunks))])
        found += units.on_strays(tally, files, config)
        _settle_unit(log, tally, ticks, shelf)
    return log


def _settle_unit(log: Log, tally: units.UnitCounts, ticks: int, shelf: Shelf) -> None:
    """For times that are numbers, which were multiplied by `ticks`."""
    if ticks > 1 and not tally.is_unix:
        log.timestamp_unit = "millionths"
    if tally.stray or tally.units == [0] or (ticks == 1 and len(tally.units) == 1):
        return
    for index, (held, starts) in enumerate(log.chunks):
        events = held.read()
        shelf.discard(held)
        events["time"] = units.in_one_unit(events["time"], ticks, tally.units[-1])
        log.chunks[index] = shelf.put(events), starts
    names = [units.NAMES[unit] for unit in tally.units]
    stored = names[-1] if ticks == 1 else "microseconds"
    log.remarks.append(f"The times are in {' and '.join(names)}, and are stored in {stored}.")


def _place(files: list[LogFile], chunks: list[Held], kind: int) -> str:
    found = (select(events, events["kind"] == kind) for events in (c.read() for c in chunks))
    file, line = next((files[e["file"][0]], e["line"][0]) for e in found if len(e["line"]))
    return f"column {file.roles['timestamp']!r} of {file.name}:{line}"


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


def _settled(events: Arrays, lookups: dict[str, Lookup], unit: str, bad: _BadRows) -> Arrays:
    """The events with final values, less those of the rows that this shows to be bad."""
    for key, (_, problems) in lookups.items():
        if (is_bad := problems.is_not_null().to_numpy().take(events[key])).any():
            events = bad.remove(events, is_bad, problems.gather(events[key][is_bad]))
    if unit == "microseconds":
        is_large = (events["time"] > times.MAX_SECONDS) | (events["time"] < -times.MAX_SECONDS)
        if (is_bad := is_large & (events["kind"] == times.WHOLE)).any():
            why = "the time is too large for seconds, and others have fractions of a second"
            events = bad.remove(events, is_bad, pl.lit(why))
        scale = np.where(events["kind"] == times.WHOLE, times.MICROSECONDS, 1)
        events["time"] = events["time"] * scale + lookups["kind"].values[events["kind"]]
    events.pop("kind", None)
    return events | {k: lookups[k].values.take(events[k]) for k in lookups.keys() & events.keys()}
