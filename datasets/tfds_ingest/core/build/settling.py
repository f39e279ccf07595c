"""Decides what of the encoded work goes into the dataset, and whether it may replace the old."""

from collections.abc import Callable, Mapping

import numpy as np

from tfds_ingest.core.api.plan import Encodings, Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.dataset.earlier import Earlier
from tfds_ingest.core.dataset.existing import Existing
from tfds_ingest.core.store.results import Encoded, Lazy, Outcomes
from tfds_ingest.errors import IngestError, some_of

_NEARLY_ALL = 0.9
_GO_ON = "add --allow-shrink (or set TFDS_INGEST_ALLOW_SHRINK=1)"


def settle(
    plan: Plan,
    tried: Outcomes,
    earlier: Earlier | None,
    first_record: Callable[[Encoded], bytes] = lambda encoded: b"",
) -> np.ndarray:
    """Gives each work item its final split, and tells for each whether the plan keeps it."""
    is_kept = np.ones(len(tried), bool)
    if plan.settle is None:
        return is_kept
    has_examples = tried.column("count") > 0
    good = tried.where(has_examples)
    digests = good.column("contents")
    names = (item.name for item in good.work)
    encodings = Encodings(
        work=good.work,
        fingerprints=Lazy(len(good), lambda place: good[place].fingerprint),
        digests=digests,
        counts=good.column("count").astype(np.int64),
        earlier=earlier.splits_of(names, digests) if earlier else [None] * len(good),
        record=lambda place: first_record(good[place]),
    )
    plan.splits = plan.split_names  # One that loses all its work is still to be reported.
    splits = plan.settle(plan, encodings)
    for item, split in zip(good.work, splits, strict=True):
        item.split = split or item.split
    is_kept[has_examples] = np.fromiter(map(bool, splits), bool, len(good))
    return is_kept


def summarize(plan: Plan, used: Outcomes) -> None:
    """Hands the plan the notes of the work that is used."""
    if plan.summarize:
        plan.summarize(plan, Lazy(len(used), lambda place: (used.work[place], used[place].note)))


def refuse_wrong_source(source: Source, plan: Plan, existing: Existing) -> None:
    """Stops an update for what shows before anything is encoded."""
    if plan.examples:
        refuse_loss(existing, sum(plan.examples.values()))
    if not (existing.manifest and source.files):
        return
    # Such a slip keeps the contents of the files, and loses their splits or classes.
    below = set()
    for name, _ in existing.manifest.files():
        if name in source.files:
            return
        if (tail := name.partition("/")[2]) in source.files:
            below.add(tail)
    if len(below) == len(source.files) < sum(1 for _ in existing.manifest.files()):
        raise IngestError(
            f"{source.root} looks like one folder of the source that this dataset was built "
            f"from. Give the folder above it, or build under another `name`, or {_GO_ON}."
        )


def refuse_loss(existing: Existing, examples: int, lost: int = 0) -> None:
    """The update would have so many `examples`, and is known to lack `lost` of the old ones.

    New examples make up for lost ones, unless hardly any old one is left, as with a wrong path.
    """
    before = sum(existing.examples.values())
    if lost <= before * _NEARLY_ALL:
        lost = before - examples
    if 2 * lost > before:
        raise IngestError(
            f"This update would lose {lost:,} of the {before:,} examples in {existing.directory}, "
            "which is left as it is. Is the source's path wrong, or a disk not mounted? "
            f"If the loss is meant, {_GO_ON}."
        )


def refuse_new_labels(
    earlier: Earlier, counts: Mapping[str, Mapping[str, int]], lost_a_table: bool
) -> None:
    """Stops an update that empties every earlier class, unless its tables give other classes."""
    used = {name for own in counts.values() for name, count in own.items() if count}
    if earlier.classes and used.isdisjoint(earlier.classes) and (lost_a_table or not used):
        raise IngestError(
            f"This update would leave no example in any of the dataset's classes "
            f"({some_of(earlier.classes)}), and give them {some_of(sorted(used)) or 'none'}. "
            f"Is a table of labels missing from the source? If the change is meant, {_GO_ON}."
        )
