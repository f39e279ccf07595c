"""What the report says of a log: how it was read, what was left out, and how it was split."""

import collections
import itertools
from typing import Any

from tfds_ingest.core.api.plan import Plan, printable
from tfds_ingest.errors import some_of
from tfds_ingest.rating_sequences.log.advice import setting
from tfds_ingest.rating_sequences.log.load import Log
from tfds_ingest.rating_sequences.options import SPLITS, RatingSequencesConfig

# Histories that repeat each event this often, and take this many bytes, get a warning.
_MANY_COPIES, _LARGE_BYTES = 10, 100e6
_SPLIT_BY = {
    "files": "the source's own splits",
    "time_last": "cuts in time, with each user's last event in a held-out period as a label",
    "time": "cuts in time, with every event in a held-out period as a label",
    "leave_one_out": "each user's last two events are held out",
    "none": "all is for training",
}


def note_ignored(plan: Plan, names: set[str], passed_over: dict[str, str]) -> None:
    why = collections.defaultdict(list)
    for name in sorted(names):
        why["not a log" if name in passed_over else "by its name, not the log"].append(name)
    plan.ignored, plan.why_ignored = len(names), why
    if reasons := [f"{name}: {reason}" for name, reason in passed_over.items()]:
        plan.remarks.append(f"Not read as a log: {some_of(reasons, separator='; ')}.")


def note_log(
    plan: Plan, log: Log, steps: list[dict[str, Any]], config: RatingSequencesConfig
) -> None:
    """`steps` are the counts after each filter."""
    stats = plan.stats
    stats |= {name: steps[-1][name] for name in ("users", "items", "events")}
    stats |= {"steps": steps, "timestamp_unit": log.timestamp_unit, "columns": {}}
    for file in log.files:
        table = file.table
        by_name = table.has_header and not (table.head and isinstance(config.columns, str))
        stats["columns"][printable(file.name)] = {
            role: column if by_name or column in file.constants else file.columns.index(column) + 1
            for role, column in file.roles.items()
        }
    if config.where is not None:
        stats["dropped_by_where"] = log.dropped
    if guessed := [file for file in log.files if file.guessed]:
        order = "a user and then items" if guessed[0].rest else ", ".join(guessed[0].roles)
        names = some_of([file.name for file in guessed])
        plan.remarks.append(f"No header in {names}: the columns were read as {order}.")
    plan.remarks += log.remarks
    if config.dedupe == "repeats":
        stats["dropped_repeats"] = repeats = _dropped(steps).get("dedupe", 0)
        if repeats:
            plan.remarks.append(
                f"Dropped {repeats:,} repeated rows. To keep them, {setting(dedupe='none')}."
            )


def note_examples(
    plan: Plan, log: Log, counts: collections.Counter[str], config: RatingSequencesConfig
) -> None:
    """`counts` are those of `work.tally`, and of the cold labels."""
    stats, has_times = plan.stats, log.timestamp_unit != "none"
    stats["split_by"] = config.split_by
    plan.remarks.insert(0, f'Split by "{config.split_by}": {_SPLIT_BY[config.split_by]}.')
    plan.examples = stats["examples"] = {split: counts[split] for split in plan.splits}
    plan.used, plan.unused = counts["used"], log.rows - counts["used"]
    if not any(file.sequences for file in log.files):  # Otherwise a row is many events.
        dropped = {"`where` drops it": log.dropped}
        dropped |= {f"the step `{s}` drops it": n for s, n in _dropped(stats["steps"]).items()}
        rest = "its history is too short, or `max_length` or the split leaves it out"
        plan.why_unused = dropped | {rest: plan.unused - sum(dropped.values())}
    stats["tied_users"] = counts["tied"] if has_times else None
    stats["tie_share"] = counts["tied"] / stats["users"] if has_times else None
    stats["cold_label_share"] = {
        split: counts[f"cold {split}"] / labels
        for split in SPLITS
        if (labels := counts[f"{split} labels"])
    }
    stats["cut_targets"] = cut = counts["cut_targets"]
    if cut:
        plan.remarks.append(
            f"`max_length` cuts {cut:,} of the {counts['targets']:,} training targets "
            f"({cut / counts['targets']:.0%}) out of every training example. To keep each once, "
            f"{setting(window=config.max_length)}."
        )
    if "time" in config.split_by and not counts["train"]:
        plan.warnings.append(
            "No user has two events before the first cut in time, so there is nothing to train "
            f"on. To hold out each user's last events, {setting(split_by='leave_one_out')}."
        )
    size = counts["steps"] * config.event_bytes
    is_large = counts["steps"] > _MANY_COPIES * stats["events"] and size > _LARGE_BYTES
    if is_large and not config.max_length:
        plan.warnings.append(
            f"The histories take {size / 1e6:,.0f} MB, as each label has a copy of all the "
            f"events before it. To bound them, {setting(max_length=200)} or so."
        )


def _dropped(steps: list[dict[str, Any]]) -> dict[str, int]:
    return {
        step["step"]: last["events"] - step["events"] for last, step in itertools.pairwise(steps)
    }
