"""Turns finished rows into work items, and those into a plan."""

import collections
from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.labels import account
from tfds_ingest.labels.layout import Layout, Row
from tfds_ingest.splitting.candidates import Candidates


def work_item(row: Row, files: tuple[str, ...] | None = None, args: Any = None) -> Work:
    label = row.label if isinstance(row.label, int) else None
    return Work(row.name, row.split, label, files, args, row.fields)


def candidates_of(layout: Layout, rows: Sequence[Row], noun: str) -> Candidates:
    return Candidates(rows, noun, layout.classes, layout.group_column)


def in_turn(work: Sequence[Work]) -> list[Work]:
    """The first of each class, then the second of each, so that a capped build has all classes."""
    seen = collections.Counter[tuple[str, int | None]]()

    def turn(item: Work) -> int:
        seen[item.split, item.label] += 1
        return seen[item.split, item.label]

    return sorted(work, key=turn)


def make_plan(layout: Layout, work: Sequence[Work], **more: Any) -> Plan:
    """`more` has further fields of the plan."""
    findings = layout.findings
    unused = {reason: names for reason, names in findings.unused.items() if names}
    ignored = {reason: names for reason, names in findings.ignored.items() if names}
    fields: dict[str, Any] = {
        "classes": layout.classes,
        "features": layout.features,
        "splits": layout.splits,
        "unused": sum(map(len, unused.values())),
        "ignored": sum(map(len, ignored.values())),
        "why_unused": unused,
        "why_ignored": ignored,
        "bad": findings.bad,
        "warnings": findings.warnings,
        "remarks": findings.remarks,
        "bad_in": findings.bad_in,
        "stats": {"layout": layout.name, "classes": len(layout.classes), **findings.stats},
        "preview": account.preview(layout),
    }
    return Plan(work=work, **fields | more)
