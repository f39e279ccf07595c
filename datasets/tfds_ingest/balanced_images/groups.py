"""Keeps related images, such as the frames of one video, in one split."""

import collections
import re
from collections.abc import Iterable, Mapping

from tfds_ingest.balanced_images.census import shuffled
from tfds_ingest.errors import IngestError, some_of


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


def assign_groups(
    members: Iterable[tuple[str, str]], ratios: Mapping[str, float], seed: int
) -> dict[str, str]:
    """The split of each group, given the (group, class) of each image.

    Groups are dealt in seeded order, each to the split where its classes are furthest behind
    their share. So every split gets a group of a class before any gets a second.
    """
    contents: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for group, label in members:
        contents[group][label] += 1
    dealt = {split: collections.Counter[str]() for split in ratios}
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


def refuse_straddling(
    chosen: Mapping[str, Mapping[str, list[str]]], groups: Mapping[str, str]
) -> None:
    """Refuses splits (split -> class -> files) that came with the source and divide a group."""
    first: dict[str, tuple[str, str]] = {}
    for split, by_class in chosen.items():
        for names in by_class.values():
            for name in names:
                other_split, other = first.setdefault(groups[name], (split, name))
                if other_split != split:
                    raise IngestError(
                        f"The source's split folders divide the group {groups[name]}: it has "
                        f"{other} and {name}. Move the group into one split, or leave out "
                        "`group_pattern` to accept the leak."
                    )
