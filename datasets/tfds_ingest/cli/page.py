"""Renders a dataset's report and samples as one HTML page that needs nothing else."""

import collections
import importlib.resources
import itertools
import re
from typing import Any

import numpy as np

from tfds_ingest.cli import previews, terminal
from tfds_ingest.cli.sample import SplitSample
from tfds_ingest.core.dataset.checksums import read_json
from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.splitting import previews as copies

_MAX_CLASSES = 40
_MAX_ROWS = 500
_MAX_BINS = 30
_SURROGATE = re.compile("[\ud800-\udfff]")


def render(dataset: StoredDataset, samples: dict[str, SplitSample]) -> str:
    import jinja2

    # Autoescaping is what keeps a class or file named `<script>` text.
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(words=terminal.in_words, brief=_brief)
    environment.filters.update(thumbnail=previews.thumbnail, playable=previews.playable)
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    classes = sum((sample.classes for sample in samples.values()), collections.Counter[str]())
    titles = dict.fromkeys(title for sample in samples.values() for title in sample.measures)
    page = environment.from_string(template).render(
        info=dataset.info,
        report=dataset.report,
        samples=samples,
        classes=sorted(classes.items(), key=lambda pair: (-pair[1], pair[0]))[:_MAX_CLASSES],
        class_count=len(classes),
        histograms={
            title: _histogram(
                [n for sample in samples.values() for n in sample.measures.get(title, ())]
            )
            for title in titles
        },
        clusters=_clusters(dataset),
        max_rows=_MAX_ROWS,
    )
    return _SURROGATE.sub(_escaped, page)


def _clusters(dataset: StoredDataset) -> list[tuple[dict[str, Any], list[str]]]:
    """The report's first clusters of copies, each with the pictures of its first members."""
    pictures = copies.read(read_json(dataset.directory / copies.FILE))
    return list(zip(dataset.report["stats"].get("clusters", ()), pictures, strict=False))


def _escaped(surrogate: re.Match[str]) -> str:
    """Python holds each byte of a name that is not UTF-8 as a surrogate, which no page can."""
    code = ord(surrogate[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def _histogram(values: list[Any]) -> dict[str, Any]:
    numbers = np.array(values)
    low, high = numbers.min().item(), numbers.max().item()
    if isinstance(low, int):
        width = (high - low) // _MAX_BINS + 1
        counts = np.bincount((numbers - low) // width)
        spans = [(low + i * width, low + (i + 1) * width - 1) for i in range(len(counts))]
    elif high - low < 1e-6 * max(abs(low), abs(high), 1e-30):
        counts, spans = np.array([len(numbers)]), [(low, high)]
    else:
        counts, edges = np.histogram(numbers, _MAX_BINS)
        spans = list(itertools.pairwise(edges.tolist()))
    bins = [(*span, count) for span, count in zip(spans, counts.tolist(), strict=True)]
    return {"bins": bins, "low": low, "high": high, "median": float(np.median(numbers))}


def _brief(value: Any) -> str:
    """A feature's value in a few words."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_brief(item)}" for name, item in value.items())
    if isinstance(value, list):
        are_texts = bool(value) and isinstance(value[0], bytes)
        return (" · " if are_texts else ", ").join(map(_brief, value)) or "none"
    array = np.asarray(value)
    if array.dtype == object:
        return " · ".join(map(_brief, array.ravel()))
    if array.ndim > 1:
        return f"{array.dtype} {list(array.shape)}"
    numbers = [f"{x:.4g}" if isinstance(x, float) else str(x) for x in array.ravel()[:6].tolist()]
    return ", ".join(numbers) + (f", … ({array.size:,})" if array.size > 6 else "")
