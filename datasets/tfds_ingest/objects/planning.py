"""From a source with boxes or masks to the rows, the features and the work of `image_folder`."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow_datasets as tfds

from tfds_ingest.core.api.plan import Bad, Encodings, Plan, Work, storable_names
from tfds_ingest.errors import some_of, stop_for
from tfds_ingest.images.layouts import Images
from tfds_ingest.labels.layout import Findings, Layout, Row
from tfds_ingest.labels.work import work_item
from tfds_ingest.objects import boxes, discovery, frames, merging, meta, numbering, selection
from tfds_ingest.objects.annotations import Annotation, Annotations
from tfds_ingest.objects.discovery import Found
from tfds_ingest.objects.masks import planning as mask_planning
from tfds_ingest.objects.masks.classes import Masks
from tfds_ingest.objects.masks.pixels import Recoding, ignore_value
from tfds_ingest.objects.options import ObjectsConfig
from tfds_ingest.reading.objects import MARK


@dataclasses.dataclass
class Annotated:
    """A source with boxes or masks. Its rows have `objects` and `meta` among their fields."""

    layout: Layout
    classes: list[str] | None = None
    masks: Masks | None = None
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)

    def work_item(self, row: Row) -> Work:
        """Boxes are fields, so that editing one encodes nothing. A mask is encoded."""
        if self.masks is None:
            return work_item(row)
        if recoding := self.masks.recodings.get(row.name):
            return work_item(row, (row.name, self.masks.contents[row.name].name), recoding)
        return work_item(row, None, Recoding("nothing", is_wide=self.masks.is_wide))

    def complete(self, plan: Plan) -> Plan:
        """Adds the metadata, and the count of each class in each split."""
        plan.metadata |= self.metadata
        self._count(plan, ((work, work.split) for work in plan.work))
        if settle := plan.settle:

            def settle_and_count(plan: Plan, encoded: Encodings) -> Sequence[str | None]:
                splits = settle(plan, encoded)
                self._count(plan, zip(encoded.work, splits, strict=True))
                return splits

            plan.settle = settle_and_count
        return plan

    def _count(self, plan: Plan, placed: Iterable[tuple[Work, str | None]]) -> None:
        counts: dict[str | None, collections.Counter[int]] = collections.defaultdict(
            collections.Counter
        )
        if self.classes:
            names, plan.class_noun = self.classes, "objects"
            for work, split in placed:
                counts[split].update((work.fields or {})["objects"]["label"].tolist())
        elif self.masks and all(row.label == -1 for row in self.layout.rows):
            names, plan.class_noun = self.masks.names, "masks"
            for work, split in placed:
                counts[split].update(self.masks.present(work.name))
        else:
            return
        plan.stats["classes"] = len(names)
        plan.class_counts = {
            split: {name: counts[split][number] for number, name in enumerate(names)}
            for split in plan.split_names
            if split in counts
        }


def read(media: Images, config: ObjectsConfig) -> Annotated | None:
    """None if the source has neither boxes nor masks. Raises for any doubt."""
    if not (found := discovery.find(media, config)):
        return None
    source = media.source
    headers, faults = frames.measure(source, found.files.media.names)
    merged = merging.merge(found.formats, headers, source.doubts) if found.formats else None
    layout = selection.layout_of(found, merged)
    findings, result = layout.findings, Annotated(layout)
    annotations = {row.image: row for row in reversed(merged.rows)} if merged else {}
    faults |= {row.image: row.fault for row in (merged.rows if merged else ()) if row.fault}
    if found.pairs.masks:
        used = [row.name for row in layout.rows if row.name not in faults]
        paired = {name: found.pairs.masks[name] for name in used if name in found.pairs.masks}
        result.masks = masks = mask_planning.plan(source, config, paired, headers, found.table)
        faults |= masks.faults
        layout.features["mask"] = mask_planning.feature(masks)
        result.metadata |= {"mask_classes": masks.names, "mask_ignore": ignore_value(masks.is_wide)}
        findings.remarks += filter(None, [masks.remark])
    _leave_out(layout, faults)
    placed: dict[str, boxes.Fitted] = {}
    if merged and merged.rows:
        rows = {r.name: annotations.get(r.name) or Annotation(r.name, "") for r in layout.rows}
        placed = boxes.place(merged, rows, headers, config, findings)
        layout.rows = [row for row in layout.rows if row.name in placed]
    stop_for(source.doubts)
    if merged and merged.rows:
        _add_objects(result, merged, placed, media)
    meta.attach(layout, merged, headers, placed)
    if result.masks or result.classes is not None:
        layout.features["image"] = tfds.features.Image(shape=(None, None, 3), doc=MARK)
    _report(found, merged, findings)
    return result


def _leave_out(layout: Layout, faults: Mapping[str, str]) -> None:
    for row in layout.rows:
        if row.name in faults:
            layout.findings.bad.append(Bad(row.name, faults[row.name]))
            is_labelled = isinstance(row.label, int) and row.label >= 0
            layout.findings.bad_in[row.split, row.label if is_labelled else None] += 1
    layout.rows = [row for row in layout.rows if row.name not in faults]


def _add_objects(
    result: Annotated, merged: Annotations, placed: Mapping[str, boxes.Fitted], media: Images
) -> None:
    earlier = media.source.earlier
    names = storable_names(merged.classes)
    result.classes, numbers = numbering.keep(
        names, earlier.classes_of("objects/label") if earlier else []
    )
    number_of = dict(zip(merged.classes, numbers.values(), strict=True))
    result.layout.features["objects"] = boxes.feature(result.classes)
    for row in result.layout.rows:
        values = boxes.values(placed[row.name].boxes, number_of)
        row.fields = {**(row.fields or {}), "objects": values}
    by_split = {}
    for split, ids in merged.category_ids.items():
        by_number = {number_of[name]: id for name, id in ids.items() if name in number_of}
        by_split[split] = [by_number.get(number) for number in range(len(result.classes))]
    if by_split:
        columns = [
            [id for id in ids if id is not None] for ids in zip(*by_split.values(), strict=True)
        ]
        result.metadata["category_ids"] = [ids[0] if ids else None for ids in columns]
        if any(len(set(ids)) > 1 for ids in columns):
            result.metadata["category_ids_by_split"] = by_split


def _report(found: Found, merged: Annotations | None, findings: Findings) -> None:
    findings.bad += [Bad(name, "its image is missing") for name in found.pairs.orphans]
    # A list may name an image that an annotation does too.
    findings.bad += (merged and merged.missing) or found.lists.missing
    ignored = {"it is no mask of an image": found.pairs.others}
    for own in found.formats:
        ignored |= own.ignored
    for reason, names in ignored.items():
        if names:
            findings.ignored[reason] += names
            findings.remarks.append(f"Not used: {some_of(names, 3)} ({reason}).")
    if merged:
        findings.remarks += merged.remarks
        if counts := [f"{count:,} {kind}" for kind, count in merged.not_stored.items() if count]:
            findings.remarks.append(
                f"Polygons and keypoints are not stored, only their boxes: {' and '.join(counts)}."
            )
