"""What came of work items."""

import dataclasses
from collections.abc import Sequence
from typing import IO, Any, Self

from tfds_ingest.core.api.signatures import Signature


@dataclasses.dataclass(slots=True)
class Encoded:
    """What came of one work item.

    Attributes:
      id: The work item's identity.
      files: The files that it read, as they were then, in the order of `Work.reads`.
      bad: Why its input cannot be used, if so.
      note: Its `job.note`, or what a probe returned.
      count, size, largest: The number of its records, and their total and largest size.
      packed: Their total size once compressed, or 0 if they were not.
      split: The split for which its keys were hashed.
      keys: Its records' keys, if the builder reuses records in an update.
      segment: The part of their file names that its cache files share.
      rows: A `ROW` for each record in the cache.
      positions: In place of `segment` and `rows`: its records' places in the old dataset's split.
      fields_size: The bytes of `Work.fields` that end each of those old records.
    """

    id: str
    files: Sequence[Signature] = ()
    bad: str | None = None
    note: Any = None
    warnings: Sequence[str] = ()
    count: int = 0
    size: int = 0
    largest: int = 0
    packed: int = 0
    split: str = ""
    keys: Sequence[str] = ()
    segment: str = ""
    rows: bytes = b""
    positions: Sequence[int] = ()
    fields_size: int = 0

    @property
    def stored(self) -> int:
        """The bytes that its records take in the cache."""
        return self.packed or self.size

    def to_json(self) -> dict[str, Any]:
        """The fields by name, without those that are empty, and with only the size of `rows`."""
        values = {name: value for name in self.__slots__ if (value := getattr(self, name))}
        values |= {"files": [signature._asdict() for signature in self.files], "note": self.note}
        if self.rows:
            values["rows"] = len(self.rows)
        return values

    @classmethod
    def from_json(cls, values: dict[str, Any], rows: IO[bytes] | None = None) -> Self:
        encoded = cls(**values)
        encoded.files = [Signature(**signature) for signature in values["files"]]
        encoded.rows = rows.read(values.get("rows", 0)) if rows else b""
        return encoded

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Several times quicker than the default for slots.
        return Encoded, tuple(getattr(self, name) for name in self.__slots__)
