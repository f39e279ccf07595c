"""Chooses the classes and their images, has them split, and accounts for all that is left out."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

from tfds_ingest.balanced_images.census import Census, Stock
from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.core.api.plan import Bad, Encodings, Plan, Work, storable_names
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.images import layouts
from tfds_ingest.labels.layout import Layout, Row
from tfds_ingest.labels.work import candidates_of, in_turn, make_plan, work_item
from tfds_ingest.objects.masks.planning import find_usual
from tfds_ingest.splitting import dealing
from tfds_ingest.splitting.options import RATIO_OPTIONS
from tfds_ingest.splitting.splitter import AFRESH, LEFT_OUT, Placement, Splitter
from tfds_ingest.splitting.updates import splits_by_name


class Chooser:
    """The state of one plan in the making."""

    def __init__(self, source: Source, config: BalancedImagesConfig) -> None:
        self._source, self._config = source, config
        images = layouts.Images(source, config)
        self._layout = layout = _read_without_masks(images, config)
        if layout.label_type != "class":
            raise IngestError(
                "balanced_images needs one class an image, but this source gives several. "
                "Use the builder image_folder."
            )
        self._train = {r.name: r for r in layout.rows if r.split == "train" and r.label >= 0}
        if not self._train:
            problem = "No image is in a class folder. Is the source one level too low?"
            if layout.sheets:
                problem = "No table labels an image of train. Name its column in `columns`."
            elif layout.has_splits:
                problem = "There are only split folders, and no train/<class>/."
            raise images.refusal(f"{problem} image_folder needs no labels.")
        self._ratios = {} if layout.has_splits else config.held_out
        known = zip(self._train, splits_by_name(source, self._train), strict=True)
        self._earlier = {name: split for name, split in known if split}

        def earlier_first(names: Iterable[str]) -> list[str]:
            return sorted(names, key=lambda name: name not in self._earlier)

        self._stocks = collections.defaultdict[int, Stock](Stock)
        for name in earlier_first(dealing.shuffled(self._train, config.seed)):
            self._stocks[self._train[name].label].files.append(name)
        distinct = earlier_first(sorted(self._train)) if config.copies != "ignore" else []
        self._census = Census(source, {name: self._train[name].label for name in distinct})
        self._kept = self._census.largest(self._stocks, config.top_n)

    def plan(self) -> Plan:
        layout, findings, census = self._layout, self._layout.findings, self._census
        rows, placement, splitter = self._split()
        chosen = self._trimmed(rows, placement, splitter)
        names = storable_names(layout.classes)
        classes = self._source.number_classes([names[label] for label in self._kept])
        places = {name: number for number, name in enumerate(classes)}
        numbers = {label: places[names[label]] for label in self._kept} | {-1: -1}
        work = [
            dataclasses.replace(
                work_item(row, args=census.valid[row.name]), split=split, label=numbers[row.label]
            )
            for row, split in chosen.items()
        ]
        self._account(chosen, {r for r, own in zip(rows, placement.splits, strict=True) if not own})
        self._warn(chosen)
        findings.remarks += placement.remarks
        findings.stats |= placement.stats | {
            "classes": len(self._kept),
            "classes_found": len(self._stocks),
            "files_decoded": len(census.valid) + len(census.bad),
            "under_two_classes": sorted(census.conflicts),
        }
        bad = [(row.split, row.label) for row in layout.rows if row.name in census.bad]
        bad += findings.bad_in.elements()
        return make_plan(
            layout,
            in_turn(work),
            classes=classes,
            examples=collections.Counter(item.split for item in work),
            used=len(work),  # So an image that fails after its check cannot upset the balance.
            bad_in=collections.Counter((split, numbers.get(label)) for split, label in bad),
            attachments=census.previews([row.name for row in rows], placement.clusters),
            settle=_as_planned,
            summarize=_count_encoded,
        )

    def _split(self) -> tuple[list[Row], Placement, Splitter]:
        """Splits just enough images of each class, or all if groups or copies are in the way."""
        config, census, stocks = self._config, self._census, self._kept.values()
        # A table's unlabelled test is kept whole: a competition wants an answer for each name.
        given = [
            row
            for row in self._layout.rows
            if row.split != "train"
            and (
                row.label in self._kept
                or (row.label < 0 and row.split == "test" and self._layout.sheets)
            )
        ]
        census.check([row.name for row in given])
        given = [row for row in given if row.name in census.valid]
        quota = min(stock.at_most for stock in stocks)
        size = quota if config.balance and not config.group_pattern else None
        while True:
            wanted = {
                s: self._enough(s, size) if size is not None else len(s.files) for s in stocks
            }
            census.confirm(wanted)
            rows = [self._train[name] for s in stocks for name in s.usable[: wanted[s]]] + given
            members = candidates_of(self._layout, rows, "image")
            splitter = Splitter(self._source, config, members, self._ratios)
            names = [row.name for row in rows]
            moved = zip(names, self._source.earlier_splits(names), strict=True)
            earlier = [split or self._earlier.get(name) for name, split in moved]
            placement = splitter.place(earlier, census.contents(names), size)
            is_free = not splitter.has_groups and None not in placement.splits
            if size is None or is_free or self._source.doubts:
                return rows, placement, splitter
            size = None

    def _enough(self, stock: Stock, quota: int) -> int:
        """How many images fill each split's share of the quota, given those that stay in theirs."""
        shares = {split: dealing.share(quota, ratio) for split, ratio in self._ratios.items()}
        wanted = collections.Counter(shares | {"train": quota - sum(shares.values())})
        staying = collections.Counter(filter(None, map(self._earlier.get, stock.files)))
        return (wanted | staying).total()

    def _trimmed(
        self, rows: Sequence[Row], placement: Placement, splitter: Splitter
    ) -> dict[Row, str]:
        """The rows that are kept, each with its split. Only what came from train is balanced."""
        parts = {
            split: {label: list[Row]() for label in self._kept}
            for split in ["train", *self._ratios]
        }
        chosen = {}
        for row, split in zip(rows, placement.splits, strict=True):
            if split and row.split == "train":
                parts[split][row.label].append(row)
            elif split:
                chosen[row] = split
        for split, by_class in parts.items():
            # With balance the smallest class decides what a split gets; without, the largest.
            pick = min if self._config.balance else max
            decisive = pick(by_class, key=lambda c: (len(by_class[c]), self._kept[c].at_most))
            if not (count := len(by_class[decisive])):
                raise self._empty(split, decisive, splitter.ways_to_untie(placement))
            chosen |= {row: split for own in by_class.values() for row in own[:count]}
        return chosen

    def _empty(self, split: str, label: int, ways_to_untie: list[str]) -> IngestError:
        census, files = self._census, self._kept[label].files
        lost = sorted(filter(census.rules_out, files))
        facts = f"class {self._layout.classes[label]} has {len(files) - len(lost):,} usable images"
        facts += f" in {len(files):,} files"
        for name in lost[:1]:
            twin = census.copies.get(name) or census.conflicts.get(name)
            facts += f" ({name}: {census.bad.get(name) or f'identical to {twin}'})"
        remedies = ["add images", *ways_to_untie]
        if ways_to_untie:
            facts += ", whose groups and copies stay together"
        if self._config.balance:
            facts += ", and sets the quota"
            remedies += ["lower `top_n`", "set `balance` to false"]
        if split in RATIO_OPTIONS:
            remedies.append(f"set `{RATIO_OPTIONS[split]}` higher, or to 0")
        if self._earlier:
            remedies.append(f"as earlier examples stay in their splits, {AFRESH}")
        return IngestError(
            f"The {split} split would be empty: {facts}. Remedies: {'; '.join(remedies)}."
        )

    def _account(self, chosen: dict[Row, str], left_out: set[Row]) -> None:
        census, findings = self._census, self._layout.findings
        findings.bad += [Bad(*entry) for entry in sorted(census.bad.items())]
        for row in self._layout.rows:
            if row in chosen or row.name in census.bad:
                continue
            if row.label < 0:
                reason = "it has no class"
            elif row in left_out:
                reason = LEFT_OUT
            elif row.name in census.conflicts:
                reason = "it is under two classes"
            elif row.name in census.copies:
                reason = "it is a copy of another image"
            elif row.label in self._kept:
                reason = "its class has more than the quota"
            else:
                reason = "its class is not among the `top_n` of train"
            findings.unused[reason].append(row.name)

    def _warn(self, chosen: dict[Row, str]) -> None:
        """Of what the options cost. None of it makes a stored example wrong."""
        warn, kept, top_n = self._layout.findings.warnings.append, self._kept, self._config.top_n
        if unknown := {row.label for row in self._layout.rows} - {-1, *self._stocks}:
            warn(f"Left out classes that train lacks: {self._named(unknown)}.")
        if dropped := self._stocks.keys() - kept.keys():
            warn(
                f"`top_n` ({top_n:,}) drops {len(dropped):,} of {len(self._stocks):,} classes: "
                f"{self._named(dropped)}. To keep all, set it to null, or use image_folder."
            )
        elif top_n is not None and len(kept) < top_n:
            warn(f"Found fewer classes ({len(kept):,}) than `top_n` ({top_n:,}), so all are kept.")
        used = sum(row.split == "train" for row in chosen)
        if 2 * used < (offered := sum(stock.at_most for stock in kept.values())):
            smallest = min(kept, key=lambda label: kept[label].at_most)
            warn(
                f"Balancing drops over half of the kept classes' images: {offered - used:,} of "
                f"{offered:,}. The smallest class is {self._named([smallest])}. To keep more, "
                "lower `top_n` or set `balance` to false."
            )
        for split in sorted(self._config.held_out.keys() - chosen.values()):
            warn(
                f"There is no {split} split: the source has splits of its own, so "
                f"`{RATIO_OPTIONS[split]}` does not apply. To divide train, give it as the source, "
                "or use image_folder."
            )
        for found, what in (
            (self._census.conflicts, "files that are under two classes"),
            (self._census.copies, "copies of other images"),
        ):
            if pairs := [f"{name} (= {twin})" for name, twin in sorted(found.items())]:
                warn(f"Left out {what} ({len(pairs):,}): {some_of(pairs, 3)}.")

    def _named(self, labels: Iterable[int]) -> str:
        return some_of([self._layout.classes[label] for label in sorted(labels)])


def _as_planned(plan: Plan, encoded: Encodings) -> list[str]:
    """Nothing is left to settle, but the splits of a plan that settles are kept for updates."""
    return [item.split for item in encoded.work]


def _count_encoded(plan: Plan, encoded: Sequence[tuple[Work, object]]) -> None:
    """A capped build encodes fewer images than were planned."""
    plan.unused += len(plan.work) - len(encoded)
    plan.used = len(encoded)


def _read_without_masks(images: layouts.Images, config: BalancedImagesConfig) -> Layout:
    """A mask in a class's folder is no image of that class."""
    if not (masks := find_usual(images.source, images.names, []).files):
        return layouts.read_images(images)
    layout = layouts.read_images(layouts.Images(images.source, config, masks))
    layout.findings.ignored["it is a mask, which only image_folder stores"] += sorted(masks)
    return layout
