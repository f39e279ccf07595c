"""From the files of a log to work items: read, sort, filter, number users and items, split."""

import collections
import dataclasses
import io
import os
import posixpath

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.core.api.source import Source, absolute
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences import account, cuts, filters, splits, work
from tfds_ingest.rating_sequences.attachments import EVENTS_FILE
from tfds_ingest.rating_sequences.attributes import attach_attributes
from tfds_ingest.rating_sequences.features import features_of
from tfds_ingest.rating_sequences.log import rivals
from tfds_ingest.rating_sequences.log.advice import setting
from tfds_ingest.rating_sequences.log.discover import find_log, reading
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.load import Log, load
from tfds_ingest.rating_sequences.numbering import Numbering
from tfds_ingest.rating_sequences.options import SPLITS, RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays, Held, Shelf

_EVENTS = pa.schema({"user": pa.uint32(), "item": pa.int64(), "split": pa.uint8()})


def plan_sequences(source: Source, config: RatingSequencesConfig) -> Plan:
    """Doubts gather in `source.doubts`, and end the plan before it writes any example."""
    extras = {
        option: _locate(source, option, name)
        for option in ("item_table", "item_ids_from")
        if (name := getattr(config, option))
    }
    files, passed_over = find_log(source, config, skip=set(extras.values()))
    for file in {tuple(file.columns): file for file in reversed(files)}.values():
        with reading(file.name):
            source.doubts += rivals.on_columns(file, config)
    _check_options(files, config)
    config = _with_published_fields(files[0], config)
    plan = Plan(work=[], features=features_of(config))
    unread = {*source.files} - {file.path for file in files} - {*extras.values()}
    account.note_ignored(plan, unread, passed_over)

    assert source.scratch is not None
    shelf = Shelf(source.scratch)
    log = load(files, config, shelf, source.doubts)
    source.close()  # A log that was extracted from an archive can go now.
    config = splits.settled(config, log)
    partitions, steps = filters.apply_filters(log, config, shelf, source.doubts)
    plan.bad = log.bad
    account.note_log(plan, log, steps.as_json(), config)
    numbers = _number(plan, source, log, steps.kept, config, extras)
    if source.doubts:
        return plan

    times = None
    if config.split_by in ("time", "time_last"):
        times = cuts.time_cuts(plan, source, partitions, log.timestamp_unit, config)
    counts = _divide(plan, log, partitions, numbers, times, config, shelf)
    if not plan.work:
        lines = f" If each line holds a user and then items, {setting(columns='user,items')}."
        advice = "" if files[0].table.has_header else lines
        raise IngestError(
            f"No user has the two events that an example needs.\n{steps}\nCheck the filters, and "
            f"that the columns are right: {plan.stats['columns']}.{advice}"
        )
    plan.splits = log.splits or SPLITS[: 1 if config.split_by == "none" else 3]
    plan.on_encoded = work.partition_deleter(plan.work)
    account.note_examples(plan, log, counts, config)
    return plan


def _locate(source: Source, option: str, name: str) -> str:
    """A file that an option names: in or beside the source, at any depth, or by its own path."""
    path = os.fspath(absolute(name)).removeprefix(f"{source.location}/")
    found = (
        [own for own in source.files if own == name]
        or [own for own in source.files if own.endswith(f"/{name}")]
        or (not os.path.isabs(name) and source.look_up(name))
        or source.look_up(path)
    )
    if len(found) != 1:
        there = f"it fits {some_of(found)}" if found else "there is no such file"
        raise IngestError(
            f"Option `{option}` is {name!r}, but {there}. "
            "Give its path in the source, or its full path."
        )
    return found[0]


def _check_options(files: list[LogFile], config: RatingSequencesConfig) -> None:
    needs = {
        "`min_rating`": "rating" if config.min_rating is not None else None,
        "`session_gap`": "timestamp" if config.session_gap else None,
        f'`split_by` "{config.split_by}"': "timestamp" if "time" in config.split_by else None,
    }
    for option, role in needs.items():
        if role and role not in files[0].roles:
            raise IngestError(
                f"{option} needs {role}s, and the log has none. "
                "Name their column in the option `columns`."
            )


def _with_published_fields(file: LogFile, config: RatingSequencesConfig) -> RatingSequencesConfig:
    """OTTO's task is to predict each type of event, so its types are kept, and stored."""
    is_otto = {*file.table.lists.get(file.nested, ())} == {"aid", "ts", "type"}
    if is_otto and config.where is None and config.fields is None:
        return dataclasses.replace(config, fields="type:class")
    return config


def _number(
    plan: Plan,
    source: Source,
    log: Log,
    is_kept: Arrays,
    config: RatingSequencesConfig,
    extras: dict[str, str],
) -> Arrays:
    """The stored number of each user, item and class. It adds what maps them back to the plan."""
    numbering, ids = Numbering(source, plan), log.ids["item"]
    numbers = {"user": numbering.users(log.ids["user"], is_kept["user"])}
    if config.reindex:
        numbers["item"] = numbering.items(ids, is_kept["item"], extras.get("item_ids_from"))
    else:
        numbers["item"] = numbering.original_items(ids, is_kept["item"])
    for field in config.stored_fields:
        if field.kind == "class":
            key = f"field:{field.name}"
            numbers[key], names = numbering.classes(field.name, log.ids[key])
            label = tfds.features.ClassLabel(names=names)
            plan.features = {**plan.features, f"label_{field.name}": label}
    if name := extras.get("item_table"):
        with reading(posixpath.basename(name)):
            column = log.files[0].roles["item"]
            path = source.read(name)
            attach_attributes(plan, path, numbering.item_ids, column, config)
    return numbers


def _divide(
    plan: Plan,
    log: Log,
    partitions: list[Held],
    numbers: Arrays,
    times: tuple[int, int] | None,
    config: RatingSequencesConfig,
    shelf: Shelf,
) -> collections.Counter[str]:
    """Adds the work and the events to the plan. Gives `work.tally`, and the cold labels' counts."""
    is_seen = np.zeros(len(log.ids["item"]), bool)
    first_keys, file = [0], io.BytesIO()
    with pq.ParquetWriter(
        file,
        _EVENTS,
        compression="none",
        use_dictionary=["split"],
        write_statistics=False,
        column_encoding=dict.fromkeys(["user", "item"], "DELTA_BINARY_PACKED"),
    ) as writer:
        for partition in partitions:
            events = partition.read(["user", "sequence", "item", "time", "split"])
            parts, size = splits.parts_of(events, config, times), len(events["item"])
            is_seen[events["item"][splits.examples_of(parts, config)["train"].cover(size)]] = True
            first_keys.append(first_keys[-1] + size)
            rows = pl.DataFrame({key: numbers[key].take(events[key]) for key in ("user", "item")})
            rows = rows.with_columns(pl.col("item").cast(pl.Int64), split=parts.split_of_each())
            writer.write_table(rows.to_arrow())
    plan.attachments[EVENTS_FILE] = file.getvalue()

    def finish(index: int) -> tuple[list[Work], collections.Counter[str]]:
        events = shelf.take(partitions[index])
        parts = splits.parts_of(events, config, times)
        examples, counts = splits.examples_of(parts, config), collections.Counter[str]()
        for split in SPLITS[1:]:
            is_warm = is_seen[events["item"][examples[split].label]]
            counts.update({f"{split} labels": len(is_warm), f"cold {split}": int(np.sum(~is_warm))})
            if config.drop_cold_items:
                examples[split] = splits.Examples(*(values[is_warm] for values in examples[split]))
        counts.update(work.tally(events, examples))
        stored = {key: own.take(events[key]) for key, own in numbers.items()}
        events |= {"number": stored.pop("user"), **stored}
        own = work.write_partition(
            shelf, index, first_keys[index], events, examples, log.ids["user"]
        )
        return list(own), counts

    results = shelf.map(finish, range(len(partitions)))
    plan.work = [item for own, _ in results for item in own]
    return sum((counts for _, counts in results), collections.Counter())
