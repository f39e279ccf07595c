"""Divides media among splits by ratio, in a seeded order, keeping groups together."""

import collections
import hashlib
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels.layout import Layout
from tfds_ingest.labels.options import LabelledConfig

RATIO_OPTIONS = {"validation": "val_ratio", "test": "test_ratio"}
_MIXED = object()


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """A seeded order, in which two names keep their order whatever is added or removed."""

    def key(name: str) -> bytes:
        return hashlib.sha256(f"{seed}/{name}".encode(errors="surrogateescape")).digest()

    return sorted(names, key=key)


def share(count: int, ratio: float) -> int:
    """Rounds down, but not for the error of floats, in which 0.29 * 100 is just under 29."""
    return int(count * ratio + 1e-9)


def divide(names: Sequence[str], ratios: Mapping[str, float]) -> dict[str, Sequence[str]]:
    """Gives the first names to the splits that are held out, and the rest to train."""
    parts, start = {}, 0
    for split, ratio in ratios.items():
        if split != "train":
            parts[split] = names[start : start + share(len(names), ratio)]
            start += len(parts[split])
    return {"train": names[start:], **parts}


def hold_out(layout: Layout, config: LabelledConfig, noun: str, pattern: str | None) -> None:
    """Moves the asked share of each class out of train. All spans of a video go the same way."""
    asked = [split for split in config.ratios if split != "train"]
    if not asked:
        if pattern:
            groups = find_groups(
                [row.name for row in layout.rows], pattern, layout.findings.warnings
            )
            refuse_straddling(((row.name, row.split) for row in layout.rows), groups)
        return
    refuse_existing(asked, {row.split for row in layout.rows})
    rows = [row for row in layout.rows if row.split == "train"]
    # Only single classes are strata. A video counts under the class of its first span.
    has_strata = layout.label_type == "class"
    labels = {row.name: row.label if has_strata else None for row in reversed(rows)}
    if pattern and labels:
        groups = find_groups(list(labels), pattern, layout.findings.warnings)
        members = ((groups[name], label) for name, label in labels.items())
        dealt = deal_groups(members, config.ratios, config.seed)
        moved = {name: dealt[groups[name]] for name in labels}
    else:
        moved = _by_class(labels, config)
        has_mixed = has_strata and any(row.label != labels[row.name] for row in rows)
        if has_mixed and not set(asked) <= set(moved.values()):
            moved = _by_class(dict.fromkeys(labels, _MIXED), config)
    counts = collections.Counter(moved.values())
    for split in asked:
        option, ratio = RATIO_OPTIONS[split], config.ratios[split]
        facts = f"`{option}` {ratio:g} moves {counts[split]:,} of {len(labels):,} {noun}s in train"
        why = "a group stays whole" if pattern else "each class's share is rounded down"
        if not counts[split]:
            raise IngestError(
                f"The {split} split would be empty: {facts}, as {why}. "
                f"Add {noun}s, or set `{option}` higher, or to 0."
            )
        if counts[split] < len(labels) * ratio / 2:
            layout.findings.warnings.append(f"{facts}, as {why}.")
    for row in rows:
        row.split = moved[row.name]
    layout.splits = [*(layout.splits or ["train"]), *asked]


def refuse_existing(asked: Iterable[str], existing: set[str]) -> None:
    for split in asked:
        if split in existing:
            raise IngestError(
                f"The source has a {split} split already. Set `{RATIO_OPTIONS[split]}` to 0."
            )


def _by_class(labels: Mapping[str, Hashable], config: LabelledConfig) -> dict[str, str]:
    classes = collections.defaultdict(list)
    for name in shuffled(labels, config.seed):
        classes[labels[name]].append(name)
    parts = (part for names in classes.values() for part in divide(names, config.ratios).items())
    return {name: split for split, names in parts for name in names}


def find_groups(names: list[str], pattern: str, warnings: list[str]) -> dict[str, str]:
    """The group of each file. The pattern is searched in its base name, then in its path."""
    regex = re.compile(pattern)
    groups, unmatched = {}, []
    for name in names:
        match = regex.search(name.rpartition("/")[2]) or regex.search(name)
        if match and match[1] is not None:
            groups[name] = match[1]
        else:
            groups[name] = f"/{name}"  # No part of a relative path is spelled like this.
            unmatched.append(name)
    if len(unmatched) == len(names):
        raise IngestError(
            f"`group_pattern` `{pattern}` matches none of the files, such as "
            f"{some_of(sorted(names), 3)}. Correct it, or leave it out."
        )
    if unmatched:
        warnings.append(
            f"`group_pattern` does not match {len(unmatched):,} of the files, so each is a group "
            f"of its own: {some_of(sorted(unmatched))}."
        )
    return groups


def deal_groups(
    members: Iterable[tuple[str, Hashable]], ratios: Mapping[str, float], seed: int
) -> dict[str, str]:
    """The split of each group, given the (group, class) of each member.

    Groups are dealt in seeded order, each to the split where its classes are furthest behind
    their share. So every split gets a group of a class before any gets a second.
    """
    contents = collections.defaultdict[str, collections.Counter[Hashable]](collections.Counter)
    for group, label in members:
        contents[group][label] += 1
    dealt = {split: collections.Counter[Hashable]() for split in ratios}
    assigned = {}
    # Groups that span many classes go first, while there are others left to even things out.
    for group in sorted(shuffled(contents, seed), key=lambda group: -len(contents[group])):
        progress = {
            split: sorted(dealt[split][label] / ratio for label in contents[group])
            for split, ratio in ratios.items()
        }
        assigned[group] = min(progress, key=progress.__getitem__)
        dealt[assigned[group]].update(contents[group])
    return assigned


def refuse_straddling(placed: Iterable[tuple[str, str]], groups: Mapping[str, str]) -> None:
    """Refuses splits that came with the source and divide a group. Takes each (file, split)."""
    first: dict[str, tuple[str, str]] = {}
    for name, split in placed:
        other, other_split = first.setdefault(groups[name], (name, split))
        if other_split != split:
            raise IngestError(
                f"The source's own splits divide the group {groups[name]}: it has {other} and "
                f"{name}. Move the group into one split, or leave out `group_pattern` to accept "
                "the leak."
            )
