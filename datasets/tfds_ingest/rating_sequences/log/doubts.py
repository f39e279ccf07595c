"""Doubts that show only once the whole log has been read."""

import collections
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tfds_ingest.errors import some_of
from tfds_ingest.rating_sequences.log import rivals
from tfds_ingest.rating_sequences.log.advice import listed, setting, sql_name, sql_text, where
from tfds_ingest.rating_sequences.log.discover import picking
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.roles import rival_names
from tfds_ingest.rating_sequences.log.values import MISSING_MARKS
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays

MAX_TYPES = 100
_NO_IDS = [*MISSING_MARKS, "-1", "-", "?", "undefined", "unknown", "anonymous", "guest"]


def on_types(
    types: Mapping[str, collections.Counter[str]], config: RatingSequencesConfig
) -> Iterator[str]:
    """`types` counts the values of each column of event types that no option names."""
    for column, counts in types.items():
        if 1 < len(counts) < MAX_TYPES:
            # The commonest kind, unless that is the "no" of a flag such as `is_click`.
            kind = max(counts, key=lambda kind: (kind.lower() not in ("0", "false"), counts[kind]))
            fields = ",".join(filter(None, [config.fields, f"{column}:class"]))
            yield (
                f"Column {column!r} holds several types of event: "
                f"{some_of([f'{kind} {count:,}' for kind, count in counts.most_common()], 10)}. "
                "Mixed, a purchase would be predicted from its own click. To keep one, "
                f"{where(f'{sql_name(column)} = {sql_text(kind)}', config.where)}. "
                f"To keep all, each with its type, {setting(fields=fields)}."
            )


def on_ids(
    role: str, ids: pl.Series, counts: np.ndarray, file: LogFile, config: RatingSequencesConfig
) -> Iterator[str]:
    """A mark for a missing value would count as one user or item, unless `where` names it."""
    is_mark = ids.str.to_lowercase().is_in([mark.lower() for mark in _NO_IDS])
    found = {ids[code]: counts[code : code + 1].sum() for code in is_mark.arg_true()}
    marks = {m: n for m, n in found.items() if n and sql_text(m) not in (config.where or "")}
    if not marks:
        return
    column, these = sql_name(file.roles.get(role, role)), f"({', '.join(map(sql_text, marks))})"
    advice = [f"To drop those rows, {where(f'{column} NOT IN {these}', config.where)}."]
    if not isinstance(config.columns, str) and (others := rival_names(role, file.spare)):
        times = [] if "timestamp" in file.roles else rivals.time_choices(file)
        columns = dict(zip(["timestamp"], times, strict=False)) | (config.columns or {})
        advice.insert(0, f"To read {others[0]!r}, {setting(columns=columns | {role: others[0]})}.")
    yield (
        f"{file.name}: {sum(marks.values()):,} events have the {role} {listed(list(marks))}, which "
        f"looks like a mark for a missing one, and would count as one {role}. "
        f"{' '.join(advice)} If it is a real id, "
        f"{where(f'{column} IN {these} OR {column} IS NOT NULL', config.where)}."
    )


def on_splits(
    unknown: Mapping[str, collections.Counter[str | None]],
    files: list[LogFile],
    config: RatingSequencesConfig,
) -> Iterator[str]:
    """`unknown` counts, by file, the values that name no split. It is for a log that has splits."""
    columns = {file.name: file.roles.get("split") for file in files}
    anew = "time_last" if "timestamp" in files[0].roles else "leave_one_out"
    or_else = f"To merge the log and split it anew, {setting(split_by=anew)}."
    if unnamed := [name for name in unknown if not columns[name]]:
        named = [name for name in columns if name not in unnamed]
        yield (
            f"The log is to keep its own splits, but {some_of(unnamed)} has no train, valid or "
            "test in its name, and no split column. "
            + f"To leave it out, {setting(files=picking(named))}. " * bool(named)
            + or_else
        )
    for name, counts in unknown.items():
        if column := columns[name]:
            values = ", ".join(sql_text(value) for value in list(counts)[:MAX_TYPES] if value)
            test = f"NOT IN ({values})" if values else "IS NOT NULL"
            yield (
                f"{name}: column {column!r} gives the splits, but {counts.total():,} events have "
                f"{listed([value or '' for value in counts])}, not train, valid or test. To drop "
                f"them, {where(f'{sql_name(column)} {test}', config.where)}. {or_else}"
            )
            return


def count_repeats(events: Arrays, files: int) -> np.ndarray:
    """For each file, its distinct events in a partition, and those that another file has too."""
    key = pl.struct(key for key in ("user", "item", "time") if key in events).hash()
    rows = pl.DataFrame(events).select("file", key=key).unique()
    shared = rows["file"].filter(rows["key"].is_duplicated())
    return np.array([np.bincount(own, minlength=files) for own in (rows["file"], shared)])


def on_copies(
    files: list[LogFile], repeats: np.ndarray, config: RatingSequencesConfig
) -> Iterator[str]:
    """A file that mostly repeats others is a sample of them, or a split that holds the earlier."""
    (distinct, shared), names = repeats, [file.name for file in files]
    copies = [files[index] for index in np.flatnonzero(2 * shared > distinct)]
    largest = picking([names[distinct.argmax()]])
    if config.split_by == "files" and any(file.split == 0 for file in copies):
        yield (
            f"Most training events are also in another of the files {some_of(names)}, so labels "
            "would be in their own histories. If each file repeats the one before it, "
            f"{setting(files=largest, split_by='leave_one_out')}."
        )
    elif copies and config.files is None:
        yield (
            f"Most events of {some_of([file.name for file in copies])} are also in another of the "
            f"files {some_of(names)}. To read only the largest, {setting(files=largest)}. "
            f"To read all, {setting(files=picking(names))}."
        )
