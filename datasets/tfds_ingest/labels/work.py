"""Turns finished rows into work items, and those into a plan."""

from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.plan import Plan, Work
from tfds_ingest.labels import account
from tfds_ingest.labels.layout import Layout, Row


def work_item(row: Row, files: tuple[str, ...] | None = None, args: Any = None) -> Work:
    label = row.label if isinstance(row.label, int) else None
    return Work(row.name, row.split, label, files, args, row.fields)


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
