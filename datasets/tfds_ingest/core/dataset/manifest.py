"""`sources.json`: the files that a dataset was built from, and what came of them.

Format 2 names every field. The first release wrote no format number, and signatures as lists.
"""

import dataclasses
import json
from typing import Any, Self

from etils import epath

from tfds_ingest.core.api.signatures import Signature
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.dataset.checksums import read_json
from tfds_ingest.core.store.results import Encoded
from tfds_ingest.errors import IngestError, some_of

FILE = "sources.json"
_FORMAT = 2


@dataclasses.dataclass
class Manifest:
    """
    Attributes:
      files: Each file that the builder accepted.
      looked_up: Paths that the plan asked for beyond the listing, whether they existed or not.
      listings: What the source's archives hold, so that an unchanged one is not read again.
      options: As in the metadata, so that damage to one file does not lose them.
      encoder: Identifies the builder's version and the options that shaped `encoded`.
      encoded: Work items and probes that an update need not run again.
      file_format, shards: Where their records lie. Each split lists its shards' names and lengths.
      contents: A digest of all that a reader sees.
      name_tag: What the shards' names end in.
    """

    files: dict[str, Signature]
    looked_up: list[str]
    listings: Any = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    encoder: str = ""
    encoded: list[Encoded] = dataclasses.field(default_factory=list)
    file_format: str = ""
    shards: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    contents: str = ""
    name_tag: str = ""

    def save(self, directory: epath.Path) -> None:
        values = {"format": _FORMAT} | vars(self)
        values["files"] = {name: signature._asdict() for name, signature in self.files.items()}
        (directory / FILE).write_text(json.dumps(values, default=Encoded.to_json))

    @classmethod
    def load(cls, directory: epath.Path) -> Self | None:
        """None if the file is gone, damaged or of a later format."""
        values = read_json(directory / FILE)
        try:
            if "format" not in values:
                # Its work ids were made in another way, so an update encodes its videos again.
                files = {name: Signature(*seen) for name, seen in values["files"].items()}
                return cls(files, values["looked_up"])
            if values.pop("format") != _FORMAT:
                return None
            values["files"] = {name: Signature(**seen) for name, seen in values["files"].items()}
            values["encoded"] = [Encoded.from_json(encoded) for encoded in values["encoded"]]
            return cls(**values)
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def changes(self, source: Source) -> list[str]:
        """How the source differs from the one that was built, a line for each kind of change."""
        for name in self.looked_up:
            source.look_up(name)
        now, then = source.files, self.files
        kinds = {
            "added": [name for name in now if name not in then],
            "removed": [name for name in then if name not in now],
            "edited": [
                name
                for name, stat in now.items()
                if name in then and not source.signer.matches(name, stat, then[name])
            ],
        }
        return [
            f"{len(names):,} file(s) {kind}: {some_of(names)}"
            for kind, names in kinds.items()
            if names
        ]

    def refuse_subfolder(self, source: Source) -> None:
        """Stops an update whose source is, by a slip, only a folder within the old source."""
        tails = {name.partition("/")[2] for name in self.files}
        names = source.files.keys()
        if 0 < len(names) < len(self.files) and names <= tails - self.files.keys():
            raise IngestError(
                f"{source.root} looks like one folder of the source that this dataset was built "
                "from. Give the folder above it, or build under another `name`."
            )
