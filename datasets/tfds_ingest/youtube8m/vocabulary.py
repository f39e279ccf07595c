"""The class names, each at the vocabulary's own `Index`."""

import dataclasses
import json
import re

from tfds_ingest.core.api.plan import Bad, check_class_count
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m import columns, layout
from tfds_ingest.youtube8m.records import RELEASES, Release

ATTACHMENT = "vocabulary.json"

# As a spreadsheet may write it: 1204, 1204.0 or 1,204.
_INDEX = re.compile(r"([0-9]{1,18}|[1-9][0-9]{0,2}(?:[,.'\s][0-9]{3}){1,5})(?:[.,]0{1,2})?")


@dataclasses.dataclass
class Vocabulary:
    """The names as the file has them: some are empty, and indices may be missing."""

    file: str | None = None
    names: dict[int, str] = dataclasses.field(default_factory=dict)
    malformed: list[Bad] = dataclasses.field(default_factory=list)

    def classes(self, release: Release) -> list[str]:
        """A name for every label. Numbers stand in for those that the vocabulary does not list."""
        count = max(self.names, default=-1) + 1
        if not self.names or count > len(self.names):
            # A subset, like the segment vocabulary. Its shards still have labels of all classes.
            count = max(count, release.num_classes)
        for other in RELEASES:
            if other != release and count == other.num_classes:
                raise IngestError(
                    f"{self.file} has the {count:,} classes of the {other.year} release, but the "
                    f"shards are of the {release.year} release, whose {release.num_classes:,} "
                    f"labels are numbered differently. Use the vocabulary of {release.year}, "
                    "or remove the file to have numbers as names."
                )
        return [self.names.get(index, str(index)) for index in range(count)]

    def to_json(self) -> bytes:
        return json.dumps(dict(sorted(self.names.items())), indent=0).encode()


def find_vocabulary(source: Source, encoding: str | None) -> Vocabulary:
    """Reads the source's vocabulary. It is empty if there is none."""
    for base_name in layout.VOCABULARY_NAMES:
        copies = [_read(source, name, encoding) for name in layout.named(source.files, base_name)]
        for copy in copies[1:]:
            if copy.names != copies[0].names:
                raise IngestError(
                    f"{copies[0].file} and {copy.file} name the classes differently. "
                    "Remove one, or give the folder of one release as the source."
                )
        if copies:
            return copies[0]
    return Vocabulary()


def _read(source: Source, name: str, encoding: str | None) -> Vocabulary:
    vocabulary = Vocabulary(name)
    blocks = columns.read(name, source.read(name), ("Index", "Name"), encoding)
    for row in (row for block in blocks for row in block.iter_rows(named=True)):
        line, match = row["line"], _INDEX.fullmatch(row["Index"])
        if row["problem"] or not match:
            reason = (
                row["problem"] or f"`Index` is {row['Index'][:40]!r}, not a whole number from 0"
            )
            vocabulary.malformed.append(Bad(f"{name}:{line}", reason))
            continue
        index = int(re.sub(r"\D", "", match[1]))
        check_class_count(index + 1, f"{name}:{line}")
        if (earlier := vocabulary.names.setdefault(index, row["Name"])) != row["Name"]:
            raise IngestError(
                f"{name}:{line} calls index {index} {row['Name']!r}, but an earlier line calls it "
                f"{earlier!r}. Keep one row for each index."
            )
    if not vocabulary.names:
        raise IngestError(f"{name} lists no class. Download it again, or remove it.")
    return vocabulary
