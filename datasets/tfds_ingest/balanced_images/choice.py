"""Chooses the classes, and the images of each split, by what a census finds."""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfds_ingest.balanced_images.census import Census, Pool
from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.core.api.plan import Work
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.labels import splits
from tfds_ingest.labels.layout import Row

Chosen = dict[str, dict[int, Sequence[str]]]  # Split -> the source's label -> files.


class EmptySplit(IngestError):
    """A class is too small for the options."""


class Candidates(NamedTuple):
    """
    Attributes:
      rows: The labelled images by name, in the seeded order in which they are drawn.
      classes: The name of each label.
      groups: The group of each image, if there is a `group_pattern`.
      has_splits: Whether the source has splits of its own.
    """

    rows: Mapping[str, Row]
    classes: Sequence[str]
    groups: Mapping[str, str]
    has_splits: bool


class Choice:
    """It raises EmptySplit if there is none to make.

    Attributes:
      pools: The candidates, by the source's split and label.
      kept: The training pools of the classes that are kept.
      chosen: Their images in each split.
    """

    def __init__(
        self, candidates: Candidates, config: BalancedImagesConfig, census: Census
    ) -> None:
        self._candidates, self._config, self._census = candidates, config, census
        self.warnings: list[str] = []
        self.notices: list[str] = []
        self.pools: dict[str, dict[int, Pool]] = collections.defaultdict(dict)
        for name, row in candidates.rows.items():
            self.pools[row.split].setdefault(row.label, Pool([])).files.append(name)
        self.kept = census.largest(self.pools["train"], config.top_n)
        if candidates.has_splits:
            self.chosen = self._keep_splits(self.kept)
        elif candidates.groups:
            self.chosen = self._split_by_group(self.kept)
        else:
            self.chosen = self._split_by_ratio(self.kept)

    def work(self) -> list[Work]:
        rows, usable = self._candidates.rows, self._census.usable
        return [
            Work(name, split, label, args=usable[name], fields=rows[name].fields)
            for split, by_class in self.chosen.items()
            # One of each class in turn, so that a capped build is balanced too.
            for turn in itertools.zip_longest(*by_class.values())
            for label, name in enumerate(turn)
            if name is not None
        ]

    def _take(
        self, split: str, pools: Mapping[int, Pool], *, balance: bool
    ) -> dict[int, Sequence[str]]:
        """The usable images of each class: all of them, or as many as the smallest class has."""
        if not balance:
            self._census.exhaust(pools.values())
            return {label: pool.usable for label, pool in pools.items()}
        self._census.largest(pools, None)
        smallest = min(pools, key=lambda label: pools[label].at_most)
        quota = pools[smallest].at_most
        if not quota:
            raise self._empty(split, smallest)
        return {label: pool.usable[:quota] for label, pool in pools.items()}

    def _split_by_ratio(self, kept: Mapping[int, Pool]) -> Chosen:
        ratios = self._config.ratios
        taken = self._take("train", kept, balance=self._config.balance)
        chosen: Chosen = {split: {} for split in ratios}
        for label, names in taken.items():
            for split, part in splits.divide(names, ratios).items():
                chosen[split][label] = part
        sizes = {len(names) for names in taken.values()}
        for split, option in splits.RATIO_OPTIONS.items():
            ratio = ratios.get(split, 0)
            for size in sorted(n for n in sizes if int(n * ratio) != splits.share(n, ratio))[:1]:
                self.notices.append(
                    f"`{option}` {ratio:g} of {size:,} images is {splits.share(size, ratio):,}. "
                    "The first release took one fewer, so its splits differ from these."
                )
        # With balance the smallest class decides whether a split gets any; without, the largest.
        decisive = (min if self._config.balance else max)(kept, key=lambda c: kept[c].at_most)
        self._refuse_empty(chosen, decisive)
        return chosen

    def _split_by_group(self, kept: Mapping[int, Pool]) -> Chosen:
        config = self._config
        members = [
            (name, label)
            for label, pool in kept.items()
            for name in pool.files
            if not self._census.rules_out(name)
        ]
        assigned = splits.deal_groups(
            ((self._candidates.groups[name], label) for name, label in members),
            config.ratios,
            config.seed,
        )
        pools = {split: {label: Pool([]) for label in kept} for split in config.ratios}
        for name, label in members:
            pools[assigned[self._candidates.groups[name]]][label].files.append(name)
        chosen = {split: self._take(split, pools[split], balance=config.balance) for split in pools}
        self._refuse_empty(chosen, max(kept, key=lambda label: kept[label].at_most))
        return chosen

    def _keep_splits(self, kept: Mapping[int, Pool]) -> Chosen:
        chosen = {"train": self._take("train", kept, balance=self._config.balance)}
        self._refuse_empty(chosen, next(iter(kept)))
        for split in dict.fromkeys([*splits.RATIO_OPTIONS, *sorted(self.pools.keys() - chosen)]):
            if found := self.pools.get(split):
                pools = {label: found.get(label, Pool([])) for label in kept}
                chosen[split] = self._take(split, pools, balance=False)
                if unknown := self.named(found.keys() - self.pools["train"].keys()):
                    self.warnings.append(
                        f"Left out classes that {split} has and train lacks: {unknown}."
                    )
            elif split in self._config.ratios:
                self.warnings.append(
                    f"There is no {split} split: the source has splits of its own, so "
                    f"`{splits.RATIO_OPTIONS[split]}` does not apply. To divide train, give it as "
                    "the source, or use image_folder."
                )
        return chosen

    def named(self, labels: Iterable[int]) -> str:
        return some_of([self._candidates.classes[label] for label in sorted(labels)])

    def _refuse_empty(self, chosen: Chosen, decisive: int) -> None:
        for split, by_class in chosen.items():
            if not any(by_class.values()):
                raise self._empty(split, decisive)

    def _empty(self, split: str, label: int) -> EmptySplit:
        census, pool = self._census, self.pools["train"][label]
        left = [name for name in pool.files if not census.rules_out(name)]
        facts = f"class {self._candidates.classes[label]} has {len(left):,} usable images"
        facts += f" in {len(pool.files):,} files"
        if self._candidates.groups:
            facts += f" and {len({self._candidates.groups[name] for name in left}):,} groups"
        if lost := min(set(pool.files).difference(left), default=None):
            twin = census.copies.get(lost) or census.conflicts.get(lost)
            facts += f" ({lost}: {census.bad.get(lost) or f'identical to {twin}'})"
        remedies = ["add images"]
        if self._config.balance:
            facts += ", and sets the quota"
            remedies += ["lower `top_n`", "set `balance` to false"]
        if ratio_option := splits.RATIO_OPTIONS.get(split):
            remedies.append(
                f"set `{ratio_option}` {'to 0' if self._candidates.groups else 'higher, or to 0'}"
            )
        return EmptySplit(
            f"The {split} split would be empty: {facts}. Remedies: {'; '.join(remedies)}."
        )
