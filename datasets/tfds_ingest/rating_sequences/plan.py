"""From the files of a log to work items: read, sort, filter, number the items, split."""

import collections
import itertools
import os
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Plan, Work, printable
from tfds_ingest.core.api.source import Source, absolute
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.rating_sequences import filters, splits, work
from tfds_ingest.rating_sequences.attributes import read_attributes
from tfds_ingest.rating_sequences.ids import ITEM_TABLE_FILE
from tfds_ingest.rating_sequences.log import doubts
from tfds_ingest.rating_sequences.log.discover import find_log, reading
from tfds_ingest.rating_sequences.log.file import LogFile
from tfds_ingest.rating_sequences.log.load import Log, load
from tfds_ingest.rating_sequences.log.roles import setting
from tfds_ingest.rating_sequences.numbering import Numbering, original_numbers
from tfds_ingest.rating_sequences.options import RatingSequencesConfig
from tfds_ingest.rating_sequences.shelf import Arrays, Held, Shelf

# Histories that repeat each event this often, and take this many bytes, get a warning.
_MANY_COPIES, _LARGE_BYTES = 10, 100e6


def plan_sequences(source: Source, config: RatingSequencesConfig) -> Plan:
    extras = {
        option: _locate(source, option, name)
        for option in ("item_table", "item_ids_from")
        if (name := getattr(config, option))
    }
    files, passed_over = find_log(source, config, skip=set(extras.values()))
    _check_options(files, config)
    plan = Plan(work=[], warnings=doubts.on_files(files, config))
    _note_ignored(
        plan, {*source.files} - {file.name for file in files} - {*extras.values()}, passed_over
    )
    assert source.scratch is not None
    shelf = Shelf(source.scratch)
    log = load(files, config, shelf)
    source.close()  # A log that was extracted from an archive can go now.
    partitions, steps = filters.apply_filters(log, config, shelf)
    plan.bad = log.bad
    plan.warnings += log.warnings
    plan.stats = _log_stats(log, steps.as_json(), config)
    numbers = _number(plan, source, log, list(steps.items.values())[-1], config, extras)
    cuts = None
    if config.split_by == "time":
        cuts = splits.time_cuts(splits.Times(partitions), log.timestamp_unit, config)
        plan.stats["validation_from"], plan.stats["test_from"] = cuts
    plan.work, counts = _divide(log, partitions, numbers, cuts, config, shelf)
    if not plan.work:
        lines = f" If each line holds a user and then items, {setting('columns', 'user,items')}."
        advice = "" if files[0].table.has_header else lines
        raise IngestError(
            f"No user has the two events that an example needs.\n{steps}\nCheck the filters, and "
            f"that the columns are right: {plan.stats['columns']}.{advice}"
        )
    plan.on_encoded = work.partition_deleter(plan.work)
    _account(plan, log, counts, config)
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
        '`split_by` "time"': "timestamp" if config.split_by == "time" else None,
    }
    for option, role in needs.items():
        if role and role not in files[0].roles:
            raise IngestError(
                f"{option} needs {role}s, and the log has none. "
                "Name their column in the option `columns`."
            )
    unnamed = [file.name for file in files if splits.split_of(file.name) is None]
    if config.split_by == "files" and unnamed:
        raise IngestError(
            f'`split_by` "files" needs train, valid or test in the name or folder of each file, '
            f"but {some_of(unnamed)} has none. Rename it, or leave it out with `files`."
        )


def _note_ignored(plan: Plan, names: set[str], passed_over: dict[str, str]) -> None:
    why = collections.defaultdict(list)
    for name in sorted(names):
        why["not a log" if name in passed_over else "by its name, not the log"].append(name)
    plan.ignored, plan.why_ignored = len(names), why
    if passed_over:
        reasons = [f"{name}: {reason}" for name, reason in passed_over.items()]
        plan.warnings.insert(0, f"Not read as a log: {some_of(reasons, separator='; ')}.")


def _log_stats(
    log: Log, steps: list[dict[str, Any]], config: RatingSequencesConfig
) -> dict[str, Any]:
    stats = {name: steps[-1][name] for name in ("users", "items", "events")}
    stats |= {"steps": steps, "timestamp_unit": log.timestamp_unit, "columns": {}}
    for file in log.files:
        by_name = file.table.has_header and not (
            file.table.head and isinstance(config.columns, str)
        )
        stats["columns"][printable(file.name)] = {
            role: column if by_name else file.columns.index(column) + 1
            for role, column in file.roles.items()
        }
    if config.where is not None:
        stats["dropped_by_where"] = log.dropped
    return stats


def _number(
    plan: Plan,
    source: Source,
    log: Log,
    is_kept: np.ndarray,
    config: RatingSequencesConfig,
    extras: dict[str, str],
) -> Arrays:
    """The stored number of each item and class. It adds what maps them back to the plan."""
    numbering, ids = Numbering(source, plan), log.ids["item"]
    if config.reindex:
        numbers = {"item": numbering.items(ids, is_kept, extras.get("item_ids_from"))}
    else:
        numbers = {"item": original_numbers(ids, is_kept)}
    for field in config.stored_fields:
        if field.kind == "class":
            key = f"field:{field.name}"
            numbers[key], names = numbering.classes(field.name, log.ids[key])
            plan.features = {
                **plan.features,
                f"label_{field.name}": tfds.features.ClassLabel(names=names),
            }
    if name := extras.get("item_table"):
        with reading(name):
            content, warnings = read_attributes(
                name, source.read(name), numbering.item_ids, log.files[0].roles["item"]
            )
        plan.attachments = {**plan.attachments, ITEM_TABLE_FILE: content}
        plan.warnings += warnings
    return numbers


def _divide(
    log: Log,
    partitions: list[Held],
    numbers: Arrays,
    cuts: tuple[int, int] | None,
    config: RatingSequencesConfig,
    shelf: Shelf,
) -> tuple[list[Work], collections.Counter[str]]:
    """The work items, and the counts of `work.tally` with those of the cold labels."""
    is_seen = np.zeros(len(log.ids["item"]), bool)

    def note_seen(partition: Held) -> int:
        events = partition.read(["sequence", "item", "time", "split"])
        size = len(events["item"])
        is_seen[events["item"][splits.examples_of(events, config, cuts)["train"].cover(size)]] = (
            True
        )
        return size

    first_keys = [0, *itertools.accumulate(shelf.map(note_seen, partitions))]

    def finish(index: int) -> tuple[list[Work], collections.Counter[str]]:
        events = partitions[index].read()
        shelf.discard(partitions[index])
        examples, counts = splits.examples_of(events, config, cuts), collections.Counter[str]()
        for split in splits.SPLITS[1:]:
            is_warm = is_seen[events["item"][examples[split].label]]
            counts.update({f"{split} labels": len(is_warm), f"cold {split}": int(np.sum(~is_warm))})
            if config.drop_cold_items:
                examples[split] = splits.Examples(*(values[is_warm] for values in examples[split]))
        counts.update(work.tally(events, examples))
        events |= {key: own.take(events[key]) for key, own in numbers.items()}
        return list(
            work.write_partition(shelf, index, first_keys[index], events, examples, log.ids["user"])
        ), counts

    results = shelf.map(finish, range(len(partitions)))
    items = [item for own, _ in results for item in own]
    return items, sum((counts for _, counts in results), collections.Counter())


def _account(
    plan: Plan, log: Log, counts: collections.Counter[str], config: RatingSequencesConfig
) -> None:
    stats, has_times = plan.stats, log.timestamp_unit != "none"
    plan.splits = splits.SPLITS[: 1 if config.split_by == "none" else 3]
    if config.split_by == "files":
        plan.splits = [
            splits.SPLITS[n] for n in sorted({splits.split_of(f.name) or 0 for f in log.files})
        ]
    plan.examples = stats["examples"] = {split: counts[split] for split in plan.splits}
    plan.used, plan.unused = counts["used"], log.rows - counts["used"]
    if not any(file.sequences for file in log.files):  # Otherwise a row is many events.
        dropped = {"`where` drops it": log.dropped} | {
            f"the step `{step['step']}` drops it": before["events"] - step["events"]
            for before, step in itertools.pairwise(stats["steps"])
        }
        rest = "its history is too short, or `max_length` or the split leaves it out"
        plan.why_unused = dropped | {rest: plan.unused - sum(dropped.values())}
    stats["tied_users"] = counts["tied"] if has_times else None
    stats["tie_share"] = counts["tied"] / stats["users"] if has_times else None
    stats["cold_label_share"] = {
        split: counts[f"cold {split}"] / labels
        for split in splits.SPLITS
        if (labels := counts[f"{split} labels"])
    }
    stats["cut_targets"] = cut = counts["cut_targets"]
    if cut:
        plan.warnings.append(
            f"`max_length` cuts {cut:,} of the {counts['targets']:,} training targets "
            f"({cut / counts['targets']:.0%}) out of every training example. To keep each once, "
            f"{setting('window', config.max_length)}."
        )
    size = counts["steps"] * config.event_bytes
    if (
        not config.max_length
        and counts["steps"] > _MANY_COPIES * stats["events"]
        and size > _LARGE_BYTES
    ):
        notice = (
            f"The histories will take {size / 1e6:,.0f} MB, as each label has a copy of all the "
            f"events before it. To bound them, {setting('max_length', 200)} or so."
        )
        plan.notices = [notice]
