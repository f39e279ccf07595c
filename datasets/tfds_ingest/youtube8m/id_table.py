"""youtube_ids.csv in memory: sorted byte arrays, since it can have six million rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from etils import epath

from tfds_ingest.core.api.plan import Bad
from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m import columns

FILE_NAME = "youtube_ids.csv"
COLUMNS = ("id", "youtube_id")
ID = re.compile(r"[A-Za-z0-9_-]{1,16}")
YOUTUBE_ID = re.compile(r"[A-Za-z0-9_-]{11}")
PLAIN_ROW = re.compile(f"({ID.pattern}),({YOUTUBE_ID.pattern}|)")

_MAX_MALFORMED_ROWS = 10_000


class IdTable:
    """The rows of any number of files, given as name -> path.

    Attributes:
      ids: Sorted and distinct.
      youtube_ids: One for each id. Empty means that the video is gone.
      malformed: The rows that were left out.
    """

    def __init__(
        self,
        files: Mapping[str, epath.Path],
        encoding: str | None = None,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self.malformed: list[Bad] = []
        self.ids, self.youtube_ids = self._read_columns(files, encoding, heartbeat)
        order = np.argsort(self.ids, kind="stable")
        self.ids, self.youtube_ids = self.ids[order], self.youtube_ids[order]
        self._merge_repeats(" and ".join(files))

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: Sequence[str]) -> list[str | None]:
        """For each id its YouTube id; empty if the video is gone; None if the id has no row."""
        if not len(self):
            return [None] * len(ids)
        keys = [id.encode() for id in ids]
        # Longer keys are cut, or NumPy would widen the whole array for each search.
        rows = self.ids.searchsorted(np.array(keys, self.ids.dtype)).clip(max=len(self) - 1)
        found = zip(keys, self.ids[rows].tolist(), self.youtube_ids[rows].tolist(), strict=True)
        return [youtube_id.decode() if key == id else None for key, id, youtube_id in found]

    def has(self, ids: np.ndarray) -> np.ndarray:
        """Whether each of these byte strings has a row."""
        if not len(self):
            return np.zeros(len(ids), bool)
        return self.ids[self.ids.searchsorted(ids).clip(max=len(self) - 1)] == ids

    def _read_columns(
        self, files: Mapping[str, epath.Path], encoding: str | None, heartbeat: Callable[[], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        ids, youtube_ids = [np.empty(0, "S1")], [np.empty(0, "S11")]
        for name, path in files.items():
            for block in columns.read(name, path, COLUMNS, encoding):
                is_good = block["problem"].is_null() & block["id"].str.contains(f"^{ID.pattern}$")
                is_good &= block["youtube_id"].str.contains(f"^({YOUTUBE_ID.pattern})?$")
                for row in block.filter(~is_good).iter_rows(named=True):
                    self._note_malformed(name, row)
                good = block.filter(is_good)
                ids.append(good["id"].to_numpy().astype("S"))
                youtube_ids.append(good["youtube_id"].to_numpy().astype("S11"))
                heartbeat()
        return np.concatenate(ids), np.concatenate(youtube_ids)

    def _note_malformed(self, name: str, row: Mapping[str, Any]) -> None:
        if ID.fullmatch(row["id"]):
            reason = f"{row['youtube_id'][:40]!r} is not a YouTube id of 11 characters"
        else:
            reason = f"{row['id'][:40]!r} is not the id of a record"
        self.malformed.append(Bad(f"{name}:{row['line']}", row["problem"] or reason))
        if len(self.malformed) > _MAX_MALFORMED_ROWS:
            raise IngestError(
                f"{name} has over {_MAX_MALFORMED_ROWS:,} malformed rows, such as "
                f"{': '.join(self.malformed[0])}. Restore it, or remove it."
            )

    def _merge_repeats(self, where: str) -> None:
        """Keeps one row for each id. A YouTube id outweighs `gone`; two of them are an error."""
        is_first = np.ones(len(self), bool)
        is_first[1:] = self.ids[1:] != self.ids[:-1]
        if is_first.all():
            return
        known = self.youtube_ids != b""
        rows, answers = (np.cumsum(is_first) - 1)[known], self.youtube_ids[known]
        self.ids, self.youtube_ids = self.ids[is_first], self.youtube_ids[is_first]
        self.youtube_ids[rows] = answers
        for clash in np.flatnonzero(self.youtube_ids[rows] != answers)[:1]:
            raise IngestError(
                f"In {where}, the id {self.ids[rows[clash]].decode()} has two YouTube ids: "
                f"{answers[clash].decode()} and {self.youtube_ids[rows[clash]].decode()}. "
                "Delete both rows and run `tfds-ingest resolve-ids`."
            )
