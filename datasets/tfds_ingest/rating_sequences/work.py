"""Writes each partition with its examples for the workers, and cuts it into work items."""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import polars as pl
import xxhash
from etils import epath

from tfds_ingest.core.api.plan import Work
from tfds_ingest.rating_sequences.encode import Chunk
from tfds_ingest.rating_sequences.events import bounds
from tfds_ingest.rating_sequences.options import HISTORIES
from tfds_ingest.rating_sequences.shelf import Arrays, OnDisk, Shelf
from tfds_ingest.rating_sequences.splits import Examples

# A work item makes examples of about this many events in all, at 20 bytes each.
CHUNK_EVENTS = 400_000
# What an example costs apart from its history, in events.
_EXAMPLE_EVENTS = 10


def write_partition(
    shelf: Shelf,
    index: int,
    first_key: int,
    events: Arrays,
    examples: Mapping[str, Examples],
    user_ids: pl.Series,
) -> Iterator[Work]:
    """`events` has the stored values. An example's key is its label's position in the whole log."""
    users = events["user"] - events["user"][0]
    names = user_ids[int(events["user"][0]) : int(events["user"][-1]) + 1]
    stored = {k: v for k, v in events.items() if k in HISTORIES or k.startswith("field:")}
    arrays = stored | {
        "user_ids": np.frombuffer(names.str.join("").item().encode(), np.uint8),
        "user_starts": np.append(0, np.cumsum(names.str.len_bytes().to_numpy(), dtype=np.int64)),
    }
    each = {}
    for split, (start, label, _) in examples.items():
        each[split] = {"start": start, "label": label, "user": users[label]}
        each[split] |= {key: events[key][label] for key in ("number", "session") if key in events}
        arrays |= {
            f"{split}/{key}": values.astype(np.uint32) for key, values in each[split].items()
        }
    digest = xxhash.xxh3_128()
    for values in arrays.values():
        digest.update(values.view(np.uint8).data)
    path, extents = shelf.write(f"partition-{index}", arrays)

    for split, (start, label, _) in examples.items():
        # A work item also reads the events between its examples, so those count too.
        cost = np.cumsum(label - start + _EXAMPLE_EVENTS) + label // 4
        breaks = (np.flatnonzero(np.diff(cost // CHUNK_EVENTS)) + 1).tolist()
        for a, b in zip([0, *breaks], [*breaks, len(label)], strict=True) if len(label) else ():
            first_user, last_user = int(users[label[a]]), int(users[label[b - 1]])
            own = {key: extents[key].cut(start[a], label[b - 1] + 1) for key in stored}
            own |= {key: extents[f"{split}/{key}"].cut(a, b) for key in each[split]}
            own["user_starts"] = extents["user_starts"].cut(first_user, last_user + 2)
            own["user_ids"] = extents["user_ids"].cut(
                *arrays["user_starts"][[first_user, last_user + 1]]
            )
            chunk = Chunk(OnDisk(path, own), digest.hexdigest(), first_key)
            yield Work(
                f"{split} examples {a} to {b - 1} of partition {index}", split, files=(), args=chunk
            )


def partition_deleter(items: Iterable[Work]) -> Callable[[Work], None]:
    """For `Plan.on_encoded`: deletes each partition's file after the last of its work items."""
    waiting = collections.Counter(item.args.arrays.path for item in items)

    def on_encoded(item: Work) -> None:
        waiting[path := item.args.arrays.path] -= 1
        if not waiting[path]:
            epath.Path(path).unlink()

    return on_encoded


def tally(events: Arrays, examples: Mapping[str, Examples]) -> collections.Counter[str]:
    """What the report says of a partition's examples, as numbers that add up over partitions."""
    counts: collections.Counter[str] = collections.Counter()
    size = len(events["item"])
    is_used = np.zeros(size, bool)
    for split, own in examples.items():
        counts[split] = len(own.label)
        counts["steps"] += int(np.sum(own.label - own.start))
        is_used |= own.cover(size)
    if "line" in events:  # A row can hold several events.
        counts["used"] = pl.DataFrame(
            {key: events[key][is_used] for key in ("file", "line")}
        ).n_unique()
    else:
        counts["used"] = int(np.count_nonzero(is_used))
    train = examples["train"]
    is_target = Examples(train.start + 1, train.label, train.origin).cover(size)
    possible = Examples(train.origin + 1, train.label, train.origin).cover(size)
    counts["targets"] = int(np.count_nonzero(possible))
    counts["cut_targets"] = counts["targets"] - int(np.count_nonzero(is_target))
    if "moment" in events:
        edges = bounds(events)
        last = edges[1:][np.diff(edges) > 1] - 1
        counts["tied"] = int(np.sum(events["moment"][last] == events["moment"][last - 1]))
    return counts
