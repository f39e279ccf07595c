"""The manifest: the files that a dataset was built from, and what came of them.

sources.json       what is small: see `Manifest`
sources.parquet    the signature of each file that the builder accepted
work.parquet       the work items and probes that an update need not run again

Formats 1 (which has no number) and 2 have all in `sources.json`. Their work items are of builders'
earlier versions, so only their signatures are read.
"""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Any, Self

from etils import epath

from tfds_ingest.core.api.signatures import Signature
from tfds_ingest.core.dataset import tables
from tfds_ingest.core.dataset.checksums import read_json
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.files import folders

FILE = "sources.json"
FILES_TABLE, WORK_TABLE = "sources.parquet", "work.parquet"

_FORMAT = 3
_FILES = {"name": str, "size": int, "mtime_ns": int, "digest": str}
_FIGURES = ("count", "size", "largest", "packed", "fields_size")
_KEYS = {"split": str, "keys": str}
# `keys` is JSON, and so is `facts`: the signatures, the note and the warnings.
_WORK = {"id": bytes, **_KEYS, "facts": str, "fingerprint": bytes, **dict.fromkeys(_FIGURES, int)}
_TABLE_KINDS = {".csv", ".tsv", ".txt", ".dat", ".data", ".json", ".jsonl", ".xlsx", ".parquet"}


@dataclasses.dataclass
class Manifest:
    """
    Attributes:
      looked_up: Paths that the plan asked for beyond the listing, whether they existed or not.
      tables: Files that the plan itself read.
      listings: What the source's archives hold, so that an unchanged one is not read again.
      options, classes: As in other files, so that damage to one does not lose them.
      encoder: Identifies the builder's version and the options that shaped the work.
      file_format, shards: Where its records lie. Each split lists its shards' names and lengths.
      contents: A digest of all that a reader sees.
      name_tag: What the shards' names end in.
      inline: The signatures of formats 1 and 2.
    """

    directory: epath.Path
    looked_up: list[str]
    tables: list[str]
    listings: Any = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    classes: list[str] = dataclasses.field(default_factory=list)
    encoder: str = ""
    file_format: str = ""
    shards: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    contents: str = ""
    name_tag: str = ""
    inline: dict[str, Signature] | None = None

    def save(self, files: Iterable[tuple[str, Signature]], work: Iterable[Encoded]) -> None:
        values = {"format": _FORMAT} | vars(self)
        del values["directory"], values["inline"]
        (self.directory / FILE).write_text(json.dumps(values))
        rows = ((name, size, time, digest or "") for name, (size, time, digest) in files)
        tables.write(self.directory / FILES_TABLE, _FILES, rows)
        tables.write(self.directory / WORK_TABLE, _WORK, map(_row_of, work))

    @classmethod
    def load(cls, directory: epath.Path) -> Self | None:
        """None if the file is gone, damaged or of a later format."""
        values = read_json(directory / FILE)
        try:
            if (number := values.pop("format", 1)) >= _FORMAT:
                return cls(directory, **values) if number == _FORMAT else None
            files = {
                name: Signature(*seen) if number == 1 else Signature(**seen)
                for name, seen in values["files"].items()
            }
            read = [name for name in files if folders.suffix(name) in _TABLE_KINDS]
            kept = {key: values[key] for key in ("listings", "contents", "name_tag") if number == 2}
            return cls(directory, values["looked_up"], read, inline=files, **kept)
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def files(self) -> Iterator[tuple[str, Signature]]:
        if self.inline is not None:
            return iter(self.inline.items())
        rows = tables.read(self.directory / FILES_TABLE, _FILES)
        return ((name, Signature(size, time, digest or None)) for name, size, time, digest in rows)

    def record_keys(self) -> Iterator[tuple[str, list[str]]]:
        """The split and the keys of each of `work`, which is quicker to read."""
        rows = tables.read(self.directory / WORK_TABLE, _KEYS)
        return ((split, json.loads(keys)) for split, keys in rows)

    def work(self) -> Iterator[Encoded]:
        rows = tables.read(self.directory / WORK_TABLE, _WORK)
        for id, split, keys, facts, fingerprint, *sizes, fields_size in rows:
            files, note, warnings = json.loads(facts)
            signatures = list(map(Signature._make, files))
            encoded = Encoded(id.hex(), signatures, None, note, warnings, *sizes)
            encoded.split, encoded.keys = split, json.loads(keys)
            encoded.fields_size, encoded.fingerprint = fields_size, fingerprint
            yield encoded


def _row_of(encoded: Encoded) -> tuple[Any, ...]:
    return (
        bytes.fromhex(encoded.id),
        encoded.split,
        json.dumps(encoded.keys),
        json.dumps([encoded.files, encoded.note, encoded.warnings]),
        encoded.fingerprint,
        *[getattr(encoded, name) for name in _FIGURES],
    )
