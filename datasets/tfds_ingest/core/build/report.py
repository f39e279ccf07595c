"""The account of a build: `report.json`, the limit on bad inputs, and the closing summary."""

import collections
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from tfds_ingest.core.api.options import IngestConfig
from tfds_ingest.core.api.plan import Bad, Plan, Work, printable, storable_names
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.store.results import Outcomes, each
from tfds_ingest.errors import some_of
from tfds_ingest.files import folders

Report = dict[str, Any]

_EXAMPLES = 5
_NO_LABEL = "<no label>"
_ALL_CLASSES, _EXTREMES = 20, 3  # The summary lists this many classes, or else those at each end.


class Tally(NamedTuple):
    """The work items that were tried, and by their places what came of each.

    Attributes:
      examples: How many it has in the dataset.
      is_kept: False if the plan's `settle` left it out.
    """

    work: Sequence[Work]
    examples: np.ndarray
    is_kept: np.ndarray
    bad: Mapping[int, str]
    warnings: Mapping[int, Sequence[str]]

    @classmethod
    def of(cls, tried: Outcomes) -> Self:
        bad, warned = (np.flatnonzero(tried.column(n)).tolist() for n in ("is_bad", "has_warnings"))
        return cls(
            tried.work,
            tried.column("count"),
            np.ones(len(tried), bool),
            {place: str(tried[place].bad) for place in bad},
            {place: tried[place].warnings for place in warned},
        )

    def names(self, mask: np.ndarray) -> list[str]:
        return [item.name for item in itertools.compress(self.work, each(mask))]


def make(config: IngestConfig, source: Source, plan: Plan, tally: Tally) -> Report:
    """Accounts for every input. A work item that was not tried, or gave no example, is unused."""
    bad = _bad(plan, tally)
    used, unused, why_unused = plan.used, plan.unused, dict(plan.why_unused)
    why_unused[plan.left_out_as] = left_out = tally.names(~tally.is_kept)
    if used is None:
        used = int(np.count_nonzero(tally.examples))
        unused += len(plan.work) - used - len(tally.bad)
        if len(tally.work) < len(plan.work):
            tried = set(map(id, tally.work))
            why_unused["beyond the cap"] = [w.name for w in plan.work if id(w) not in tried]
        is_empty = (tally.examples == 0) & tally.is_kept
        is_empty[list(tally.bad)] = False
        why_unused["gave no example"] = tally.names(is_empty)
    else:
        used, unused = used - len(left_out), unused + len(left_out)
    why_ignored: dict[str, list[str]] = {"hidden, or left by a tool": [], "of another kind": []}
    for name in sorted(source.ignored):
        is_junk = any(map(folders.is_junk, name.split("/")))
        why_ignored["hidden, or left by a tool" if is_junk else "of another kind"].append(name)
    ignored = len(source.ignored) + plan.ignored
    inputs = {"used": used, "unused": unused, "ignored": ignored, "bad": len(bad)}
    counts = dict.fromkeys(plan.split_names, 0)
    for item, examples in zip(tally.work, each(tally.examples), strict=True):
        counts[item.split] += examples
    warnings = [
        *plan.warnings,
        *(f"{tally.work[at].name}: {text}" for at, own in tally.warnings.items() for text in own),
        *(f"Split `{split}` is empty and was left out." for split, n in counts.items() if not n),
    ]
    report = {
        "splits": {split: count for split, count in counts.items() if count},
        "classes": plan.class_counts or _class_counts(plan, tally),
        "class_noun": plan.class_noun,
        "inputs": {"found": sum(inputs.values()), **inputs},
        "unused": _by_reason(why_unused, unused),
        "ignored": _by_reason({**why_ignored, **plan.why_ignored}, ignored),
        "bad": [entry._asdict() for entry in bad],
        "remarks": list(dict.fromkeys([*source.remarks, *plan.remarks])),
        "warnings": list(dict.fromkeys(warnings)),
        "stats": plan.stats,
    }
    return {"options": config.as_json(), **_printable(report)}


def _bad(plan: Plan, tally: Tally) -> list[Bad]:
    failed = (Bad(tally.work[place].name, reason) for place, reason in tally.bad.items())
    return [*map(Bad._make, plan.bad), *failed]


def _labels_of(work: Work) -> Iterable[int]:
    """Its class, or each of its several. One that has none has -1."""
    if work.label is not None:
        return (work.label,)
    value = work.fields and work.fields.get("label", work.fields.get("labels"))
    if isinstance(value, list | tuple | np.ndarray):
        return [int(label) for label in value if isinstance(label, int | np.integer)] or (-1,)
    return (value,) if isinstance(value, int) else ()


def _class_counts(plan: Plan, tally: Tally) -> dict[str, dict[str, int]]:
    """A split that has any label lists every class, so that one which it lacks shows."""
    names = storable_names(plan.classes)
    found = {split: collections.Counter[int]() for split in plan.split_names}
    for item, examples in zip(tally.work, each(tally.examples), strict=True) if names else ():
        for label in _labels_of(item) if examples else ():
            found[item.split][label] += examples
    counts = {}
    for split, own in found.items():
        unlabelled = {_NO_LABEL: own.pop(-1)} if -1 in own else {}
        if own or unlabelled:
            counts[split] = {name: own[n] for n, name in enumerate(names) if own} | unlabelled
    return counts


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


def refusal(plan: Plan, tally: Tally, allowed: float, limit: int = 20) -> str | None:
    """Why a build may not go on, if so. `allowed` is `max_bad_fraction`."""
    bad = _bad(plan, tally)
    listed = "".join(f"\n  {line}" for line in _bad_lines(bad, limit)) if limit else ""
    total = (len(plan.work) if plan.used is None else plan.used) + plan.unused + len(plan.bad)
    losses = {f"{len(bad):,} of {total:,} inputs are bad": len(bad) / total} if bad else {}
    losses |= _uneven_losses(plan, tally) if bad else {}
    if excess := [loss for loss, share in losses.items() if share > allowed]:
        needed = math.ceil(max(losses.values()) * 100) / 100
        return (
            f"{some_of(excess, separator='; ')}, over `max_bad_fraction` ({allowed:g}).{listed}"
            f"\nMend or remove them, or raise `max_bad_fraction` to {needed:g} to skip them."
        )
    if not tally.examples.any():
        return f"No input gives an example, so there is nothing to build.{listed}"
    return None


def _uneven_losses(plan: Plan, tally: Tally) -> dict[str, float]:
    """In words, with the share that is bad: of each split, and each class that loses all."""
    bad_in_split, bad_in_class = collections.Counter[str](), collections.Counter[int | None]()
    bad_in_train = collections.Counter[int | None]()
    for (split, label), count in plan.bad_in.items():
        bad_in_split[split] += count
        bad_in_class[label] += count
        bad_in_train[label] += count * (split == "train")
    in_split, in_class, in_train = bad_in_split.copy(), bad_in_class.copy(), bad_in_train.copy()
    for item in plan.work:
        in_split[item.split] += 1
        for label in _labels_of(item):
            in_class[label] += 1
            in_train[label] += item.split == "train"
    for place in tally.bad:
        bad_in_split[tally.work[place].split] += 1
        bad_in_class.update(_labels_of(tally.work[place]))
        if tally.work[place].split == "train":
            bad_in_train.update(_labels_of(tally.work[place]))
    losses = {
        f"{n:,} of {in_split[split]:,} in the split `{split}` are bad": n / in_split[split]
        for split, n in bad_in_split.items()
        if n and len(in_split) > 1
    }
    for label, name in enumerate(storable_names(plan.classes)):
        if 0 < bad_in_class[label] == in_class[label]:
            losses[f"{in_class[label]:,} of {in_class[label]:,} in the class `{name}` are bad"] = 1
        elif 0 < (count := bad_in_train[label]) == in_train[label]:
            losses[f"{count:,} of {count:,} in train's class `{name}` are bad"] = 1
    return losses


def summary(report: Report, limit: int = 5) -> list[str]:
    """The lines that tell a person how a build went. Earlier releases' reports have fewer keys."""
    inputs = report["inputs"]
    splits = ", ".join(f"{split} {count:,}" for split, count in report["splits"].items())
    kinds = ", ".join(f"{n:,} {kind}" for kind, n in inputs.items() if kind != "found")
    lines = [f"Splits: {splits or 'none'}"]
    if classes := report.get("classes"):
        count = len({name for own in classes.values() for name in own} - {_NO_LABEL})
        lines.append(f"Classes ({count:,}), with their {report['class_noun']} in each split:")
        lines += [f"  {split}: {_class_line(own)}" for split, own in classes.items()]
    lines += [f"Inputs: {inputs['found']:,} found; {kinds}", *report.get("remarks", ())]
    for title, entries in (
        ("Bad inputs:", _bad_lines([Bad(**entry) for entry in report["bad"]], limit)),
        ("Warnings:", some_of(report["warnings"], limit, "\n").splitlines()),
    ):
        if entries:
            lines += [title, *(f"  {entry}" for entry in entries)]
    return lines


def _class_line(counts: Mapping[str, int]) -> str:
    def listed(names: Iterable[str]) -> str:
        return ", ".join(f"{name} ({counts[name]:,})" for name in names)

    if len(counts) <= _ALL_CLASSES:
        return listed(counts)
    by_size = sorted((name for name in counts if name != _NO_LABEL), key=lambda name: -counts[name])
    ends = f"largest {listed(by_size[:_EXTREMES])}; smallest {listed(by_size[-_EXTREMES:])}"
    return f"{ends}; {listed([_NO_LABEL])}" if _NO_LABEL in counts else ends


def left_out(report: Report) -> list[str]:
    """The unused and ignored inputs by reason."""
    lines = []
    for kind in ("unused", "ignored"):
        lines += [f"{kind.capitalize()}:"] if report.get(kind) else []
        for entry in report.get(kind, ()):
            examples = f", such as {', '.join(entry['examples'][:3])}" if entry["examples"] else ""
            lines.append(f"  {entry['reason']}: {entry['count']:,}{examples}")
    return lines


def _bad_lines(bad: Sequence[Bad], limit: int) -> list[str]:
    entries = [printable(f"{entry.source}: {entry.reason}") for entry in bad]
    return some_of(entries, limit, "\n").splitlines()
