"""The account of a build: `report.json`, the limit on bad inputs, and the closing summary."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_ingest.core.api.plan import Bad, Plan, Work, printable
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.errors import some_of
from tfds_ingest.files import folders

Report = dict[str, Any]

_EXAMPLES = 5


def make(
    options: Mapping[str, Any],
    source: Source,
    plan: Plan,
    outcomes: Sequence[tuple[Work, Encoded]],
    counts: Mapping[str, int],
) -> Report:
    """Accounts for every input. A work item without an outcome, or without examples, is unused."""
    bad = plan.bad + [Bad(work.name, encoded.bad) for work, encoded in outcomes if encoded.bad]
    used, unused, why_unused = plan.used, plan.unused, dict(plan.why_unused)
    if used is None:
        used = sum(encoded.count > 0 for _, encoded in outcomes)
        unused += len(plan.work) - used - (len(bad) - len(plan.bad))
        if len(outcomes) < len(plan.work):
            tried = {id(work) for work, _ in outcomes}
            why_unused["beyond the cap"] = [w.name for w in plan.work if id(w) not in tried]
        why_unused["gave no example"] = [w.name for w, e in outcomes if not (e.count or e.bad)]
    why_ignored: dict[str, list[str]] = {"hidden, or left by a tool": [], "of another kind": []}
    for name in sorted(source.ignored):
        is_junk = any(map(folders.is_junk, name.split("/")))
        why_ignored["hidden, or left by a tool" if is_junk else "of another kind"].append(name)
    ignored = len(source.ignored) + plan.ignored
    inputs = {"used": used, "unused": unused, "ignored": ignored, "bad": len(bad)}
    warnings = [
        *getattr(source, "warnings", ()),
        *plan.notices,
        *plan.warnings,
        *(f"{work.name}: {warning}" for work, encoded in outcomes for warning in encoded.warnings),
        *(f"Split `{split}` is empty and was left out." for split, n in counts.items() if not n),
    ]
    report = {
        "splits": {split: count for split, count in counts.items() if count},
        "inputs": {"found": sum(inputs.values()), **inputs},
        "unused": _by_reason(why_unused, unused),
        "ignored": _by_reason({**why_ignored, **plan.why_ignored}, ignored),
        "bad": [entry._asdict() for entry in map(Bad._make, bad)],
        "warnings": list(dict.fromkeys(warnings)),
        "stats": plan.stats,
    }
    return {"options": dict(options), **_printable(report)}


def _by_reason(names: Mapping[str, Sequence[str] | int], total: int) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for reason, own in names.items():
        count, examples = (own, []) if isinstance(own, int) else (len(own), list(own[:_EXAMPLES]))
        if count:
            entries.append({"reason": reason, "count": count, "examples": examples})
    if (rest := total - sum(entry["count"] for entry in entries)) > 0:
        entries.append({"reason": "left out by the builder", "count": rest, "examples": []})
    return entries


def _printable(value: Any) -> Any:
    """A JSON value in which file names that are not UTF-8 are valid text."""
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def to_bytes(report: Report) -> bytes:
    return json.dumps(report, indent=1, ensure_ascii=False).encode("utf-8", "backslashreplace")


def refusal(report: Report, limit: int = 20) -> str | None:
    """Why a build with this report may not go on, if so."""
    inputs, allowed = report["inputs"], report["options"]["max_bad_fraction"]
    total = inputs["found"] - inputs["ignored"]
    listed = "".join(f"\n  {line}" for line in _bad_lines(report, limit)) if limit else ""
    if total and inputs["bad"] / total > allowed:
        return (
            f"{inputs['bad']:,} of {total:,} inputs are bad, over `max_bad_fraction` ({allowed:g})."
            f"{listed}\nMend or remove them, or raise `max_bad_fraction` to skip them."
        )
    if not report["splits"]:
        return f"No input gives an example, so there is nothing to build.{listed}"
    return None


def summary(report: Report, limit: int = 5) -> list[str]:
    """The lines that tell a person how a build went."""
    inputs = report["inputs"]
    splits = ", ".join(f"{split} {count:,}" for split, count in report["splits"].items())
    kinds = ", ".join(f"{n:,} {kind}" for kind, n in inputs.items() if kind != "found")
    lines = [f"Splits: {splits or 'none'}", f"Inputs: {inputs['found']:,} found; {kinds}"]
    for title, entries in (
        ("Bad inputs:", _bad_lines(report, limit)),
        ("Warnings:", some_of(report["warnings"], limit, "\n").splitlines()),
    ):
        if entries:
            lines += [title, *(f"  {entry}" for entry in entries)]
    return lines


def left_out(report: Report) -> list[str]:
    """The unused and ignored inputs by reason. Reports of the first release have none."""
    lines = []
    for kind in ("unused", "ignored"):
        lines += [f"{kind.capitalize()}:"] if report.get(kind) else []
        for entry in report.get(kind, ()):
            examples = f", such as {', '.join(entry['examples'][:3])}" if entry["examples"] else ""
            lines.append(f"  {entry['reason']}: {entry['count']:,}{examples}")
    return lines


def _bad_lines(report: Report, limit: int) -> list[str]:
    entries = [f"{bad['source']}: {bad['reason']}" for bad in report["bad"]]
    return some_of(entries, limit, "\n").splitlines()
