"""Refuses a log that will not fit: as its reading starts, and before its events are written."""

from collections.abc import Callable

from tfds_ingest.core.api.source import Source
from tfds_ingest.rating_sequences import shelf, work
from tfds_ingest.rating_sequences.log.discover import reading
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.options import RatingSequencesConfig

# A smaller log is read in seconds, and its plan gives a better estimate.
_LARGE_BYTES = 64 << 20
_SAMPLE_FILES = 5
_SPILLED_BYTES = 16  # An event that has only a user, an item, a file and a line.
# With any of these set, the records may hold only a few of the events.
_DROPPING = ("min_rating", "dedupe", "min_user_events", "min_item_events")
_SHORTENING = ("session_gap", "max_length", "drop_cold_items")


def watcher(
    source: Source, files: list[LogFile], config: RatingSequencesConfig
) -> Callable[[int, int], None]:
    """A check of the events and users that were read so far, which takes the rest to be alike."""
    sizes = {file.name: source.stat(file.name).size for file in files}
    foresight = source.foresight
    if not foresight or config.where is not None or sum(sizes.values()) < _LARGE_BYTES:
        return lambda events, users: None
    largest = sorted(files, key=lambda file: sizes[file.name])[-_SAMPLE_FILES:]
    density = min(_guess_events(file) / max(sizes[file.name], 1) for file in largest)
    total = round(density * sum(sizes.values()))

    def check(events: int, users: int) -> None:
        # Users who come back later only make the histories longer.
        so_far = _least_bytes(events, users, config, _DROPPING + _SHORTENING)
        foresight.require_at_least(
            scratch=total * _SPILLED_BYTES - shelf.MEMORY_BYTES,
            records=so_far * total // max(events, 1),
            reason=f"The log holds about {total / 1e6:,.1f} million events",
        )

    return check


def require_space_for_kept(
    source: Source,
    partitions: list[shelf.Held],
    events: int,
    users: int,
    config: RatingSequencesConfig,
) -> None:
    """The events that the filters kept go to disk next. Those that are there already make way."""
    if source.foresight and events * config.event_bytes >= _LARGE_BYTES:
        held = [work.stored_of(own.read()) for own in partitions if isinstance(own, shelf.InMemory)]
        is_all = len(held) == len(partitions)
        source.foresight.require_at_least(
            scratch=sum(values.nbytes for arrays in held for values in arrays.values()),
            records=_least_bytes(events, users, config, _SHORTENING) if is_all else 0,
            reason=f"The dataset is made from {events / 1e6:,.1f} million events",
        )


def _guess_events(file: LogFile) -> float:
    with reading(file.name):
        rows = file.table.guess_rows()
        if not (rows and file.sequences):
            return rows
        count, events = next(file.events({"item": file.roles["item"]}), (0, ()))
    return rows * len(events) / max(count, 1)


def _least_bytes(
    events: int, users: int, config: RatingSequencesConfig, shrinking: tuple[str, ...]
) -> int:
    """A user's last history lacks one event. Leave-one-out adds two, each shorter by one more."""
    if any(getattr(config, name) != getattr(RatingSequencesConfig, name) for name in shrinking):
        return 0
    lacking = (1, 2, 3) if config.split_by == "leave_one_out" else (1,)
    return sum(max(events - count * users, 0) for count in lacking) * config.event_bytes
