"""Reads `KEY.cls`, `KEY.txt` and `KEY.json` beside `KEY.jpg` as one table, with a row a medium."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Bad, Work
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import text
from tfds_ingest.labels.layout import Cell, Findings, Sheet
from tfds_ingest.labels.media import Media
from tfds_ingest.labels.names import SPLIT_NAMES

NAME = "sidecars"
_KINDS = ("json", "txt", "cls")  # What a later one says goes before.
_MAX_BYTES = 1 << 20
_PRIVATE = ("imageData", "imagePath")  # LabelMe's: the file with its EXIF, and where it lay.
_BOXES = re.compile(r"([0-9]+([ \t]+[0-9.eE+-]+){4,}\s*)+")  # As Darknet and YOLO write them.


def find(media: Media, names: Iterable[str]) -> dict[str, str]:
    """Those of the files that are sidecars, each with its medium."""
    found = {}
    for name in names:
        key, _, kind = name.rpartition(".")
        is_table = key.rpartition("/")[2].lower() in (*SPLIT_NAMES, "metadata", "labels", "classes")
        if kind.lower() in _KINDS and not is_table and (medium := media.with_key(key)):
            found[name] = medium
    return found


def read(media: Media, sidecars: Mapping[str, str], findings: Findings) -> Sheet | None:
    """The sheet has its `path`, and its `label` if there are `.cls` files."""
    names = sorted(sidecars, key=lambda name: _KINDS.index(name.rpartition(".")[2].lower()))
    contents = dict(zip(names, media.source.probe(_contents, names), strict=True))
    texts = [str(contents[name]).strip() for name in names if name.lower().endswith(".txt")]
    if any(texts) and all(map(_BOXES.fullmatch, filter(None, texts))):
        boxes = [name for name in names if name.lower().endswith(".txt")]
        findings.ignored["it holds boxes, and no caption"] += boxes
        contents = {name: contents[name] for name in names if not name.lower().endswith(".txt")}
    if not contents:
        return None
    index = {name: number for number, name in enumerate(media.names)}
    sheet = Sheet(NAME, {"medium": list(media.names)}, range(len(index)), {"path": "medium"})
    sheet.glob = ",".join(sorted({f"*.{name.rpartition('.')[2]}" for name in contents}))
    for name, content in contents.items():
        try:
            cells = _cells(name, content, media.config.encoding)
        except BadInput as error:
            sheet.bad.append(Bad(sidecars[name], f"{name}: {error}"))
            continue
        for key in cells.keys() - {"medium"}:
            if key not in sheet.columns:
                sheet.columns |= {k: [None] * len(index) for k in cells if k not in sheet.columns}
            sheet.columns[key][index[sidecars[name]]] = cells[key]
    if "cls" in sheet.columns:
        sheet.roles["label"] = "cls"
    findings.read.update(contents)
    return sheet


def _contents(work: Work, job: Job) -> str:
    """The bytes, one to a character: a result is reused whatever `encoding` is set to."""
    if job.size(work.name) > _MAX_BYTES:
        raise BadInput("a sidecar may have 1 MiB at most; leave it out with `annotations`")
    return job.read_bytes(work.name).decode("latin-1")


def _cells(name: str, content: str | BadInput, encoding: str | None) -> dict[str, Cell]:
    if isinstance(content, BadInput):
        raise content
    if encoding or not content.isascii() or "\r" in content or "\0" in content:
        content = text.read_text(text.Loaded(name, content.encode("latin-1")), encoding)
    kind = name.rpartition(".")[2].lower()
    if kind != "json":
        return {"cls" if kind == "cls" else "caption": content.strip() or None}
    try:
        document = json.loads(content, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not JSON ({error})") from None
    if not isinstance(document, dict):  # A bare label, or a list of something.
        return {"json" if isinstance(document, list) else "label": _cell(document)}
    if any(isinstance(value, list | dict) for value in document.values()):
        nested = {k: v for k, v in json.loads(content).items() if isinstance(v, list | dict)}
        document |= nested  # With their numbers as numbers, since they are stored as JSON.
    return {key: _cell(value) for key, value in document.items() if key not in _PRIVATE}


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    return value.strip() or None if isinstance(value, str) else value
