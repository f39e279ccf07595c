"""Finds the media that came from one recording, person or picture, by their names and rows."""

import collections
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfds_ingest.errors import some_of
from tfds_ingest.splitting import ties
from tfds_ingest.splitting.candidates import Candidates, rank

# What publishers and tools write into names. The first is a quick test for the second.
_CONVENTIONS = {
    "UCF101's recordings": ("_g", r"(v_[^/]+?_g\d\d)_c\d\d"),
    "HMDB51's source videos": ("_np", r"([^/]+)_[a-z]_[cn]m_np\d+_[a-z]{2}_(?:goo|med|bad)_\d"),
    "YouTube ids": ("_0", r"(?:^|/)([\w-]{11})_0\d{5}_0\d{5}(?!\d)"),
    "Roboflow's originals": (".rf.", r"([^/]+?)(?i:_jpe?g|_png)*\.rf\.\w+\.\w+$"),
    "PySceneDetect's films": ("-Scene-", r"([^/]+)-Scene-\d{3}"),
}
# A class's only subfolder says nothing of where its pictures came from if it is named like this.
_CONTAINER = re.compile(r"(jpe?g|png|rgb)?[ _-]?(images?|imgs?|photos?|pictures?|pics|data)?")
_SPLIT = re.compile(r"(train(ing)?|val(id|idation)?|dev|test(ing)?)[ _-]?(images|data|set)?")

_Place = tuple[str, Any]  # A folder, and the name of a class.


class Grouping(NamedTuple):
    """One way in which items belong together.

    Attributes:
      by: What it goes by, for messages.
      tie: See `ties`.
      undo: The option that turns it off, if the user or a table asked for it. The source's own
        splits may not divide such a group.
      is_from_names: Whether an empty `group_pattern` turns it off.
    """

    by: str
    tie: np.ndarray
    undo: str = ""
    is_from_names: bool = False


def find(members: Candidates, pattern: str | None, doubts: list[str]) -> list[Grouping]:
    """Every grouping that ties some of the members together."""
    rows, names = members.rows, [row.name for row in members.rows]
    found = [Grouping("spans of one video", ties.by_key(names))] if members.noun == "video" else []
    given = ties.by_key(row.group for row in rows)
    if column := members.group_column:
        found.append(Grouping(f"the column `{column}`", given, 'add "group=" to `columns`'))
    else:
        found.append(Grouping("the publisher's ids", given))
    if pattern:
        found.append(_by_pattern(names, pattern, doubts))
    if pattern != "":
        found += _by_convention(names)
        if members.noun == "image":
            found.append(_by_subfolder(members))
    return [grouping for grouping in found if (ties.sizes(grouping.tie) > 1).any()]


def refuse_divided(
    members: Candidates, groupings: Iterable[Grouping], doubts: list[str]
) -> list[str]:
    """Adds a doubt where the source's own splits divide a group that was asked for.

    It returns remarks on the other groups that they divide. Those rest on names alone, and the
    splits of a published dataset are the benchmark. A competition's test, which has no labels,
    gives no score that a leak could raise.
    """
    rows, remarks = members.rows, []
    ranks = np.array([rank(row.split) for row in rows])
    for by, tie, undo, _ in groupings:
        if not len(divided := np.flatnonzero(ties.differs(tie, ranks))):
            continue
        one = divided[0]
        other = np.flatnonzero((tie == tie[one]) & (ranks != ranks[one]))[0]
        facts = (
            f"The source's own splits divide {len(np.unique(tie[divided])):,} group(s) by {by}: "
            f"{rows[one].name} is in {rows[one].split}, and {rows[other].name} is in "
            f"{rows[other].split}."
        )
        if undo and ties.differs(tie, np.where(_is_unscored(members), -1, ranks)).any():
            doubts.append(f"{facts} Move each group into one split, or {undo} to accept the leak.")
        else:
            remarks.append(f"{facts} They are kept as given.")
    return remarks


def _is_unscored(members: Candidates) -> np.ndarray:
    """Whether each member lies in a split without labels, beside a train that has them."""
    labelled = {row.split for row in members.rows if members.label_of(row)}
    return np.array(["train" in labelled and row.split not in labelled for row in members.rows])


def _by_pattern(names: Sequence[str], pattern: str, doubts: list[str]) -> Grouping:
    """The pattern is searched in a file's base name, then in its path."""
    search = re.compile(pattern).search
    found = (search(name.rpartition("/")[2]) or search(name) for name in names)
    keys = [match[1] if match else None for match in found]
    unmatched = [name for name, key in zip(names, keys, strict=True) if key is None]
    by = "`group_pattern`"
    if len(unmatched) == len(names):
        doubts.append(
            f"`group_pattern` `{pattern}` matches none of the files, such as "
            f"{some_of(sorted(names), 3)}. Correct it, or leave it out."
        )
    elif unmatched:
        by += f", which does not match {len(unmatched):,} of the files, such as {min(unmatched)}"
    return Grouping(by, ties.by_key(keys), "leave out `group_pattern`")


def _by_convention(names: Sequence[str]) -> Iterable[Grouping]:
    for by, (mark, pattern) in _CONVENTIONS.items():
        search = re.compile(pattern).search
        if any(found := [search(name) if mark in name else None for name in names]):
            keys = (match[1] if match else None for match in found)
            yield Grouping(by, ties.by_key(keys), is_from_names=True)


def _by_subfolder(members: Candidates) -> Grouping:
    """Ties the pictures below one subfolder of their class's folder, such as a video's frames."""

    def places(split: str | None = None) -> Iterable[_Place]:
        rows = (row for row in members.rows if split in (None, row.split))
        return ((row.name.rpartition("/")[0], members.label_of(row)) for row in rows)

    counts = collections.Counter(place for place in places() if place[1])
    within = collections.defaultdict(list)
    for folder, own in counts:
        parts = folder.split("/")
        if _plain(own) in (plain := [*map(_plain, parts)]):
            depth = plain.index(_plain(own)) + 1
            depth += any(map(_SPLIT.fullmatch, plain[depth : depth + 1]))  # As in cat/train/.
            within["/".join(parts[:depth]), own].append(folder)
    inside = sum(counts[folder, own] for (_, own), folders in within.items() for folder in folders)
    # If few do, folders such as 0/1/ are named like a label only by chance.
    if 2 * inside > counts.total():
        keys = _in_class_folders(within)
    else:
        keys = _of_one_class({place for place in places("train") if place[1]})
    return Grouping(
        "subfolders of a class", ties.by_key(map(keys.get, places())), is_from_names=True
    )


def _in_class_folders(within: Mapping[_Place, list[str]]) -> dict[_Place, str]:
    """Subfolders of one name are one group in all classes, since that may be a subject's."""
    keys = {}
    for (top, own), folders in within.items():
        shared = posixpath.commonpath(folders)
        last = posixpath.basename(shared)
        is_container = len(folders) > 1 or shared == top or _plain(last) == _plain(own)
        whole = "" if is_container or _CONTAINER.fullmatch(_plain(last)) else last
        for folder in folders:
            if name := _first_below(shared, folder) or whole:
                keys[folder, own] = f"{posixpath.dirname(top)}/{name}"
    return keys


def _of_one_class(places: set[_Place]) -> dict[_Place, str]:
    """For a table's labels. Subfolders are groups if each holds one class, which shards do not."""
    folders = collections.defaultdict(list)
    for folder, own in places:
        folders[own].append(folder.lstrip("/"))
    shared = {own: posixpath.commonpath(its) for own, its in folders.items()}
    below = {(folder, own): _first_below(shared[own], folder.lstrip("/")) for folder, own in places}
    keys = {place: f"{shared[place[1]]}/{name}" for place, name in below.items() if name}
    is_pure = len({(key, own) for (_, own), key in keys.items()}) == len(set(keys.values()))
    return keys if is_pure and len(folders) > 1 else {}


def _first_below(top: str, folder: str) -> str:
    return folder.removeprefix(top).lstrip("/").partition("/")[0]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().strip()
