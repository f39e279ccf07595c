"""The one splitter of images and videos: no group and no cluster of copies is in two splits."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfds_ingest.core.api.source import Source
from tfds_ingest.core.store.results import each
from tfds_ingest.errors import IngestError
from tfds_ingest.splitting import dealing, groups, ties, updates
from tfds_ingest.splitting.candidates import Candidates, rank
from tfds_ingest.splitting.copies import Contents, Copies
from tfds_ingest.splitting.options import RATIO_OPTIONS, SplitConfig

LEFT_OUT = "it is a copy of a held-out example, or in a group with one"
AFRESH = "change `seed` to split afresh, and train your models anew"


@dataclasses.dataclass
class Placement:
    """The split of each member, or None if it is left out; and what the report says of that."""

    splits: list[Any]
    clusters: list[list[int]] = dataclasses.field(default_factory=list)
    remarks: list[str] = dataclasses.field(default_factory=list)
    stats: dict[str, Any] = dataclasses.field(default_factory=dict)


class Splitter:
    """Keeps the source's own splits, and moves the shares that were asked for out of train.

    Attributes:
      has_groups: Whether some members belong together by their names or rows.
    """

    def __init__(
        self, source: Source, config: SplitConfig, members: Candidates, ratios: Mapping[str, float]
    ) -> None:
        """`ratios` has the share of train for each split to be made."""
        self._config, self._members, self._ratios = config, members, ratios
        self._source = source
        self._lasting = updates.lasting_splits(source, config)
        given = {row.split for row in members.rows}
        for split in ratios.keys() & given:
            source.doubts.append(
                f"The source has a {split} split already. Set `{RATIO_OPTIONS[split]}` to 0."
            )
        self._groups: list[groups.Grouping] = []
        if ratios or len(given) > 1 or config.group_pattern:
            self._groups = groups.find(members, config.group_pattern, source.doubts)
        self.has_groups = bool(self._groups)
        self._remarks = groups.refuse_divided(members, self._groups, source.doubts)
        # A medium counts once, under the class of its first span.
        rows = members.rows if ratios else ()
        train = np.flatnonzero([row.split == "train" for row in rows])
        self._drawn = train[dealing.drawn((rows[n].name for n in each(train)), config.seed)]

    def earlier_splits(self) -> list[str | None]:
        """Each member's split in the dataset that this build replaces."""
        if not self._ratios:
            return [None] * len(self._members.rows)
        return updates.splits_by_name(self._source, [row.name for row in self._members.rows])

    def place(
        self,
        earlier: Sequence[str | None],
        contents: Contents | None = None,
        class_size: int | None = None,
    ) -> Placement:
        """Without `contents` it knows of no copies. For `class_size`, see `dealing.deal`."""
        copies = Copies(self._members, self._config.copies, contents)
        placement = Placement([row.split for row in self._members.rows], remarks=[*self._remarks])
        self._leave_out_copies(copies, placement)
        if self._ratios:
            copies.refuse_crowd()
            bonds = [copies.files, copies.clusters, *(grouping.tie for grouping in self._groups)]
            sets = ties.merged(*bonds)
            fixed = self._follow_earlier(earlier, bonds, sets, placement)
            self._hold_out(sets, fixed, class_size, placement)
            self._leave_out_copies(copies, placement)  # From such splits as `extra`.
            self._describe_groups(placement)
        self._describe_copies(copies, placement)
        return placement

    def refuse_empty(self, placement: Placement) -> None:
        """Stops if a split that was asked for got nothing, and remarks on one far off its share."""
        counts = collections.Counter(placement.splits[number] for number in each(self._drawn))
        noun, total = self._members.noun, len(self._drawn)
        for split, ratio in self._ratios.items():
            option = RATIO_OPTIONS[split]
            if counts[split] > 1.5 * total * ratio and (ways := self.ways_to_untie(placement)):
                placement.remarks.append(
                    f"`{option}` {ratio:g} moves {counts[split]:,} of {total:,} {noun}s in train, "
                    f"as groups and copies stay whole. If they need not: {'; '.join(ways)}."
                )
            if counts[split] >= max(total * ratio / 2, 1):
                continue
            reasons = ["each class's share is rounded down"]
            remedies = [f"add {noun}s", f"set `{option}` higher, or to 0"]
            if self._groups or placement.stats.get("copies"):
                reasons.append("a group or a cluster of copies stays whole")
                remedies += self.ways_to_untie(placement)
            if "train" in self._lasting:
                reasons.append("earlier examples stay in their splits")
                remedies.append(AFRESH)
            facts = (
                f"`{option}` {ratio:g} moves {counts[split]:,} of {total:,} {noun}s in train, "
                f"as {', and '.join(reasons)}."
            )
            if not counts[split]:
                raise IngestError(
                    f"The {split} split would be empty: {facts} Remedies: {'; '.join(remedies)}."
                )
            placement.remarks.append(facts)

    def ways_to_untie(self, placement: Placement) -> list[str]:
        """The options that would let the members be split more freely."""
        ways = [
            grouping.undo or f"set `group_pattern` to '' to ignore {grouping.by}"
            for grouping in self._groups
            if grouping.undo or grouping.is_from_names
        ]
        return ways + ['set `copies` to "ignore"'] * bool(placement.stats.get("copies"))

    def _leave_out_copies(self, copies: Copies, placement: Placement) -> None:
        if not (lost := copies.outranked(placement.splits)):
            return
        copies.refuse_loss(lost)
        counts = collections.Counter(placement.splits[number] for number in lost)
        of_splits = " and ".join(f"{count:,} of {split}" for split, count in counts.items())
        placement.remarks.append(
            f"Left out {self._members.noun}s that are copies of held-out ones: {of_splits}, such "
            f'as {copies.example(lost[0])}. To match a paper\'s counts, set copies="ignore".'
        )
        for number in lost:
            placement.splits[number] = None

    def _follow_earlier(
        self,
        earlier: Sequence[str | None],
        bonds: Sequence[np.ndarray],
        sets: np.ndarray,
        placement: Placement,
    ) -> np.ndarray:
        """The splits, by rank, that earlier examples decide. It leaves out what would be in two."""
        pool = np.array([split == "train" for split in placement.splits], bool)
        ranks: dict[str | None, int] = {split: rank(split) for split in self._lasting}
        stays = np.where(pool, np.array([ranks.get(split, -1) for split in earlier], int), -1)
        fixed, lost = updates.follow(stays, pool, bonds, sets)
        if not lost:
            return fixed
        for number in lost:
            placement.splits[number] = None
        facts = (
            f"{len(lost):,} {self._members.noun}(s), such as {self._members.rows[lost[0]].name}, "
            "share a group or a copy with an example that the earlier dataset holds out"
        )
        trained_on = stays == rank("train")
        if 2 * trained_on[lost].sum() > trained_on.sum():
            ways = [*self.ways_to_untie(placement), 'set `copies` to "ignore"']
            raise IngestError(
                f"{facts}. Leaving them out would take over half of train, and scores on the "
                f"earlier splits are too high. To mend that, {AFRESH}. To keep the splits and "
                f"their leak: {'; '.join(ways)}."
            )
        placement.remarks.append(f"{facts}. They are left out. To use them, {AFRESH}.")
        return fixed

    def _hold_out(
        self, sets: np.ndarray, fixed: np.ndarray, class_size: int | None, placement: Placement
    ) -> None:
        rows, splits = self._members.rows, placement.splits
        # All members that are fixed in one split are one set.
        settled = {len(rows) + rank(split): split for split in ("train", *RATIO_OPTIONS)}
        sets = np.where(fixed < 0, sets, len(rows) + fixed)
        drawn = self._drawn[np.array([bool(splits[n]) for n in each(self._drawn)], bool)]
        labels = (rows[number].label for number in each(drawn))
        classes = np.fromiter((own if isinstance(own, int) else -2 for own in labels), int)
        dealt = dealing.deal(sets[drawn], classes, settled, self._ratios, class_size)
        is_short = self._ratios.keys() - {dealt[number] for number in each(sets[drawn])}
        if is_short and self._has_mixed_media():
            dealt = dealing.deal(sets[drawn], np.zeros_like(classes), settled, self._ratios)
        for number, own in enumerate(each(sets)):
            if splits[number] == "train":
                splits[number] = dealt[own] or "train"

    def _has_mixed_media(self) -> bool:
        """Whether spans of one video differ in class, so that classes make poor strata."""
        rows = self._members.rows
        return len({(row.name, row.label) for row in rows}) > len({row.name for row in rows})

    def _describe_groups(self, placement: Placement) -> None:
        for grouping in self._groups:
            sizes = np.bincount(grouping.tie)
            placement.remarks.append(
                f"Kept {sizes[sizes > 1].sum():,} {self._members.noun}s together in "
                f"{(sizes > 1).sum():,} group(s) by {grouping.by}."
            )
        if self._source.earlier and "train" not in self._lasting:
            placement.remarks.append(
                "As `seed` or a ratio changed, examples that were in train are held out now. "
                "A model that was trained on the earlier dataset has seen them."
            )

    def _describe_copies(self, copies: Copies, placement: Placement) -> None:
        placement.clusters = copies.ordered(placement.splits)
        listed = [copies.describe(cluster, placement.splits) for cluster in placement.clusters]
        total = sum(len(entry["members"]) for entry in listed)
        if self._config.copies != "ignore":
            placement.stats["copies"] = total - len(listed)
        if not listed:
            return
        placement.stats["clusters"] = listed
        disagree = sum(entry["labels_disagree"] for entry in listed)
        placement.remarks.append(
            f"Copies: {total:,} {self._members.noun}s in {len(listed):,} cluster(s), none in two "
            f"splits{f'; the labels of {disagree:,} disagree' if disagree else ''}. "
            "`tfds-ingest inspect --html` shows them."
        )
