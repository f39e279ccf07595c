"""Makes the plan: the choice of images, and the account of all that it leaves out."""

import collections
from collections.abc import Mapping

from tfds_ingest.balanced_images.census import Census, Forecast, Headcount, Pool, precedence
from tfds_ingest.balanced_images.choice import Candidates, Choice, Chosen, EmptySplit
from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.core.api.plan import Bad, Plan, Work, printable
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import some_of
from tfds_ingest.images import layouts
from tfds_ingest.labels import splits
from tfds_ingest.labels.layout import Layout, Row
from tfds_ingest.labels.work import make_plan, work_item

_LISTED_DUPLICATES = 1000


class Selection:
    """The state of one plan in the making."""

    def __init__(self, source: Source, config: BalancedImagesConfig) -> None:
        self._source = source
        self._config = config
        self._layout = layouts.read(source, config)
        self._names = self._layout.classes
        self._warnings = self._layout.findings.warnings
        self._places, self._unlabelled = _by_label(source, self._layout)
        groups: dict[str, str] = {}
        if config.group_pattern is not None:
            groups = splits.find_groups(list(self._places), config.group_pattern, self._warnings)
        rows = {name: self._places[name] for name in splits.shuffled(self._places, config.seed)}
        is_split = self._layout.has_splits
        self._candidates = Candidates(rows, self._names, groups, is_split)
        self._census = Census(source, self._places, self._encode_ahead())

    def plan(self) -> Plan:
        layout, census = self._layout, self._census
        choice = Choice(self._candidates, self._config, census)
        kept, chosen, work = choice.kept, choice.chosen, choice.work()
        if self._candidates.groups and self._candidates.has_splits:
            splits.refuse_straddling(((w.name, w.split) for w in work), self._candidates.groups)
        self._warnings += choice.warnings
        layout.findings.remarks += choice.notices
        self._warn_of_classes(choice)
        self._warn_of_duplicates()
        self._account_for_the_rest(kept, {item.name for item in work})
        work += self._unlabelled_test(chosen)
        layout.splits = list(chosen)
        layout.findings.bad += [Bad(*entry) for entry in sorted(census.bad.items())]
        layout.findings.stats |= self._stats(choice)
        return make_plan(
            layout,
            work,
            classes=[self._names[label] for label in kept],
            examples=collections.Counter(item.split for item in work),
            used=len(work),  # So an image that fails after its check cannot upset the balance.
            summarize=_count_encoded,
        )

    def _encode_ahead(self) -> dict[str, str | None]:
        """Encoding an image checks it too, so those that are likely to be chosen are read once."""
        source, candidates = self._source, self._candidates
        if not source.foresight:
            return {}
        source.foresight.require_space_for(source, lambda: self._guess(Headcount))
        # One bad image can move many groups to another split.
        is_foreseeable = candidates.has_splits or not candidates.groups
        guess = self._guess(Forecast) if is_foreseeable else None
        return source.foresight.encode(source, guess) if guess else {}

    def _guess(self, census: type[Forecast]) -> Plan | None:
        try:
            choice = Choice(self._candidates, self._config, census(self._source, self._places))
        except EmptySplit:
            return None  # The true census has more to say.
        work = choice.work() + [work_item(row) for row in self._unlabelled]
        classes = [self._names[label] for label in choice.kept]
        return Plan(work=work, classes=classes, features=self._layout.features)

    def _unlabelled_test(self, chosen: Chosen) -> list[Work]:
        """It is kept whole, copies and all, since a competition wants an answer for each name."""
        if not (rows := self._unlabelled):
            return []
        if not self._candidates.has_splits:
            splits.refuse_existing(chosen, {"test"})
        checked = self._census.check([row.name for row in rows])
        return [work_item(r, args=checked[r.name]) for r in rows if r.name in checked]

    def _account_for_the_rest(self, kept: Mapping[int, Pool], used: set[str]) -> None:
        census = self._census
        for name, row in self._places.items():
            if name in used or name in census.bad:
                continue
            if name in census.conflicts:
                reason = "it is under two classes"
            elif name in census.copies:
                reason = "it is a copy of another image"
            elif row.label in kept:
                reason = "its class has more than the quota"
            else:
                reason = "its class is not among the `top_n` of train"
            self._layout.findings.unused[reason].append(name)

    def _warn_of_classes(self, choice: Choice) -> None:
        kept, chosen = choice.kept, choice.chosen
        top_n, pools = self._config.top_n, choice.pools["train"]
        if dropped := pools.keys() - kept.keys():
            self._warnings.append(
                f"`top_n` ({top_n:,}) drops {len(dropped):,} of {len(pools):,} classes, with "
                f"{sum(len(pools[label].files) for label in dropped):,} files: "
                f"{choice.named(dropped)}. To keep all, set it to null, or use image_folder."
            )
        elif top_n is not None and len(kept) < top_n:
            self._warnings.append(
                f"Found fewer classes ({len(kept):,}) than `top_n` ({top_n:,}), so all are kept."
            )
        balanced = ["train"] if self._candidates.has_splits else chosen
        used = sum(len(names) for split in balanced for names in chosen[split].values())
        offered = sum(not self._census.rules_out(n) for pool in kept.values() for n in pool.files)
        if 2 * used < offered:
            smallest = min(kept, key=lambda label: kept[label].at_most)
            self._warnings.append(
                f"Balancing drops over half of the kept classes' images: {offered - used:,} of "
                f"{offered:,}. The smallest class is {self._names[smallest]}. To keep more, lower "
                "`top_n` or set `balance` to false."
            )
        for split, by_class in chosen.items():
            if missing := [label for label, names in by_class.items() if not names]:
                self._warnings.append(f"The {split} split has no image of {choice.named(missing)}.")

    def _warn_of_duplicates(self) -> None:
        for found, what in (
            (self._census.conflicts, "files that are under two classes"),
            (self._census.copies, "copies of other images"),
        ):
            if pairs := [f"{name} (= {twin})" for name, twin in sorted(found.items())]:
                self._warnings.append(f"Left out {what} ({len(pairs):,}): {some_of(pairs, 3)}.")

    def _stats(self, choice: Choice) -> dict[str, object]:
        census, chosen = self._census, choice.chosen
        return {
            "classes": len(chosen["train"]),
            "classes_found": len(choice.pools["train"]),
            "class_counts": {
                split: {printable(self._names[label]): len(own) for label, own in by_class.items()}
                for split, by_class in chosen.items()
            },
            "files_decoded": census.decoded,
            "copies": len(census.copies),
            "under_two_classes": [*map(printable, sorted(census.conflicts)[:_LISTED_DUPLICATES])],
        }


def _by_label(source: Source, layout: Layout) -> tuple[dict[str, Row], list[Row]]:
    """The labelled images by name, and those of a test split that a table leaves unlabelled."""
    if not any(row.label >= 0 and row.split == "train" for row in layout.rows):
        problem = "No image is in a class folder. Is the source one level too low?"
        if layout.sheets:
            problem = "No table gives a label to an image of train. Name its column in `columns`."
        elif "<split>" in layout.name:
            problem = "There are only split folders, and no train/<class>/."
        remedy = "image_folder needs no labels."
        raise layouts.refusal(source, f"{problem} {remedy}")
    places: dict[str, Row] = {}
    test, bare = list[Row](), list[Row]()
    has_tables = not layout.has_class_folders
    for row in sorted(layout.rows, key=precedence):
        if row.label < 0:
            (test if has_tables and row.split == "test" else bare).append(row)
        elif places.setdefault(row.name, row) is not row:
            layout.findings.unused["it is in another split too"].append(row.name)
    if names := [row.name for row in bare]:
        (layout.findings.unused if has_tables else layout.findings.ignored)["it has no class"] += (
            names
        )
        layout.findings.warnings.append(
            f"Ignored {len(names):,} images without a class: {some_of(names, 3)}."
        )
    return places, test


def _count_encoded(plan: Plan, encoded: list[tuple[Work, object]]) -> None:
    """A capped build encodes fewer images than were planned."""
    plan.unused += len(plan.work) - len(encoded)
    plan.used = len(encoded)
