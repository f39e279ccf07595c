"""Refuses a log that is sure not to fit, before it is read and before its events are written."""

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


def require_space(source: Source, files: list[LogFile], config: RatingSequencesConfig) -> None:
    sizes = {file.name: source.stat(file.name).size for file in files}
    if not source.foresight or config.where is not None or sum(sizes.values()) < _LARGE_BYTES:
        return
    largest = sorted(files, key=lambda file: sizes[file.name])[-_SAMPLE_FILES:]
    density = min(_guess_events(file) / max(sizes[file.name], 1) for file in largest)
    events = round(density * sum(sizes.values()))
    source.foresight.require_at_least(
        scratch=events * _SPILLED_BYTES - shelf.MEMORY_BYTES,
        records=events * _copies(config, _DROPPING + _SHORTENING) * config.event_bytes,
        reason=f"The log holds about {events / 1e6:,.1f} million events",
    )


def require_space_for_kept(
    source: Source, partitions: list[shelf.Held], events: int, config: RatingSequencesConfig
) -> None:
    """The events that the filters kept go to disk next. Those that are there already make way."""
    if source.foresight and events * config.event_bytes >= _LARGE_BYTES:
        held = [work.stored_of(own.read()) for own in partitions if isinstance(own, shelf.InMemory)]
        copies = _copies(config, _SHORTENING) if len(held) == len(partitions) else 0
        source.foresight.require_at_least(
            scratch=sum(values.nbytes for arrays in held for values in arrays.values()),
            records=events * copies * config.event_bytes,
            reason=f"The dataset will hold {events / 1e6:,.1f} million events",
        )


def _guess_events(file: LogFile) -> float:
    with reading(file.name):
        rows = file.table.guess_rows()
        if not (rows and file.sequences):
            return rows
        count, events = next(file.events({"item": file.roles["item"]}), (0, ()))
    return rows * len(events) / max(count, 1)


def _copies(config: RatingSequencesConfig, shrinking: tuple[str, ...]) -> int:
    """How many records hold each event, at least. Only a user's lone event is in none."""
    defaults = RatingSequencesConfig
    if any(getattr(config, name) != getattr(defaults, name) for name in shrinking):
        return 0
    return 3 if config.split_by == "leave_one_out" else 1
