"""Decides which events are the labels of each split, and where their histories start."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError
from tfds_ingest.rating_sequences.cuts import Times
from tfds_ingest.rating_sequences.events import bounds, ranges
from tfds_ingest.rating_sequences.log.load import Log
from tfds_ingest.rating_sequences.options import SPLITS, RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays


class SplitEdges(NamedTuple):
    """Where each sequence of a sorted partition begins, turns to validation and test, and ends."""

    origin: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    end: np.ndarray

    def split_of_each(self) -> np.ndarray:
        """For each event, its place in SPLITS."""
        places = np.tile(np.arange(len(SPLITS), dtype=np.uint8), len(self.origin))
        return np.repeat(places, np.diff(np.column_stack(self)).ravel())


class Examples(NamedTuple):
    """Positions in a sorted partition: each history runs from its `start` up to its `label`."""

    start: np.ndarray
    label: np.ndarray
    origin: np.ndarray  # Where its sequence begins.

    def cover(self, size: int) -> np.ndarray:
        """Whether each event of the partition is in one of the examples."""
        stop = self.label + 1
        start = np.maximum(self.start, np.append(0, stop[:-1]))
        edges = np.column_stack([start, stop]).ravel()
        return np.repeat(np.arange(len(edges) + 1) % 2 == 1, np.diff(edges, prepend=0, append=size))


def settled(config: RatingSequencesConfig, log: Log) -> RatingSequencesConfig:
    """The options, with what `split_by` "auto" means for this log."""
    if config.split_by != "auto":
        return config
    has_splits, has_times = bool(log.splits), log.timestamp_unit != "none"
    if has_times:  # A column that holds one time throughout has none to cut at.
        has_times = (times := Times(log.held)).first < times.last
    if config.sets_cuts and (has_splits or not has_times):
        cause = "has splits of its own" if has_splits else "has no times"
        raise IngestError(
            f"`validation_from` and `test_from` cut a log in time, but this one {cause}. "
            "Leave them out" + ', or set `split_by` to "time_last"' * has_times + "."
        )
    if has_splits:
        return dataclasses.replace(config, split_by="files")
    return dataclasses.replace(config, split_by="time_last" if has_times else "leave_one_out")


def parts_of(
    events: Arrays, config: RatingSequencesConfig, cuts: tuple[int, int] | None
) -> SplitEdges:
    """`cuts` are the times at which validation and test begin, if the log is split by time."""
    edges = bounds(events)
    origin, end = edges[:-1], edges[1:]
    if cuts or config.split_by == "files":
        values = events["time" if cuts else "split"]
        validation, test = (
            origin + np.add.reduceat(values < cut, origin, dtype=np.int64) for cut in cuts or (1, 2)
        )
        return SplitEdges(origin, validation, test, end)
    is_held_out = (end - origin > 2) & (config.split_by == "leave_one_out")
    return SplitEdges(origin, end - 2 * is_held_out, end - is_held_out, end)


def examples_of(parts: SplitEdges, config: RatingSequencesConfig) -> dict[str, Examples]:
    origin, validation, test, end = parts
    first_train = origin if config.prefixes or config.window else validation - 1
    spans = [(first_train, validation), (validation, test), (test, end)]
    if config.split_by == "time_last":
        spans[1:] = [(np.maximum(first, stop - 1), stop) for first, stop in spans[1:]]
    examples = {}
    for split, (first, stop) in zip(SPLITS, spans, strict=True):
        window = config.window if split == "train" else None
        step, longest = min(window or 1, 2**32), min(window or config.max_length or 2**32, 2**32)
        first = np.maximum(first, origin + 1)  # An example needs one event of history.
        counts = np.maximum(-((first - stop) // step), 0)
        # Windows are counted from the end, so that only the oldest can be short.
        label = np.repeat(stop - 1, counts) + step * ranges(1 - counts, counts)
        origins = np.repeat(origin, counts)
        examples[split] = Examples(np.maximum(origins, label - longest), label, origins)
    return examples
