"""The stored numbers of users, items and classes, which an update keeps."""

import contextlib
import json
from typing import Any

import numpy as np
import polars as pl

from tfds_ingest.core.api.plan import Plan, check_class_count, storable_names
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import tables
from tfds_ingest.rating_sequences.attachments import ITEM_IDS_FILE, USER_IDS_FILE, is_whole_number

CLASSES_FILE = "field_classes.json"
_NO_CLASS = "(none)"


class Numbering:
    """Gives numbers, and collects what the dataset and its report must say of them.

    Attributes:
      item_ids: The id of each item number, once `items` has run.
    """

    def __init__(self, source: Source, plan: Plan) -> None:
        self.item_ids = pl.Series([""])
        self._source, self._plan = source, plan
        self._classes: dict[str, list[str]] = {}

    def users(self, ids: pl.Series, is_kept: np.ndarray) -> np.ndarray:
        """The number of each id, from 0."""
        return self._kept_numbers("user", ids, is_kept, self._previous(USER_IDS_FILE), [])[0]

    def items(self, ids: pl.Series, is_kept: np.ndarray, given_file: str | None) -> np.ndarray:
        """The number of each id, from 1."""
        earlier = self._previous(ITEM_IDS_FILE, is_replaced=bool(given_file))
        if given_file:
            given = tables.read_json(self._source.read(given_file))
            if not _is_id_list(given):
                raise IngestError(
                    f"`item_ids_from` needs an {ITEM_IDS_FILE}: a JSON list of distinct ids as "
                    f'text, with "" first. {given_file} is not one.'
                )
            earlier = earlier if earlier and earlier[: len(given)] == given else given
        numbers, self.item_ids = self._kept_numbers("item", ids, is_kept, earlier, [""])
        return numbers

    def original_items(self, ids: pl.Series, is_kept: np.ndarray) -> np.ndarray:
        """The ids themselves, for `reindex` false."""
        kept = ids.filter(is_kept).to_list()
        if odd := next((item for item in kept if not is_whole_number(item)), None):
            raise IngestError(
                "`reindex` false needs item ids that are whole numbers from 0 to 2^63 - 1 with no "
                f"leading zero, but one is {odd[:40]!r}. Leave `reindex` on, and get the ids back "
                "from `tfds_ingest.item_ids`."
            )
        numbers = np.zeros(len(is_kept), np.int64)
        numbers[is_kept] = [int(item) for item in kept]
        self._plan.stats["item_numbers"] = int(numbers.max()) + 1
        return numbers

    def classes(self, field: str, names: pl.Series) -> tuple[np.ndarray, list[str]]:
        """The number of no class and then of each name, and the names for a ClassLabel."""
        earlier = (self._previous(CLASSES_FILE) or {}).get(field, [""])
        numbers, known = _extend(earlier, names)
        check_class_count(len(known), f"The field {field!r}")
        self._classes[field] = known.to_list()
        self._plan.attachments[CLASSES_FILE] = json.dumps(self._classes).encode()
        return np.append(0, numbers).astype(np.uint32), storable_names([_NO_CLASS, *known[1:]])

    def _kept_numbers(
        self,
        role: str,
        ids: pl.Series,
        is_kept: np.ndarray,
        earlier: list[str] | None,
        padding: list[str],
    ) -> tuple[np.ndarray, pl.Series]:
        """Each id's number, and each number's id. Earlier ids keep theirs, and new ones follow."""
        numbers = np.zeros(len(ids), np.uint32)
        numbers[is_kept], known = _extend(earlier or padding, ids.filter(is_kept))
        self._plan.stats[f"{role}_numbers"] = len(known)
        if earlier:
            new, vanished = len(known) - len(earlier), len(known) - len(padding) - is_kept.sum()
            self._plan.stats |= {f"new_{role}s": new, f"vanished_{role}s": int(vanished)}
            if new or vanished:
                self._plan.remarks.append(
                    f"The numbers of {role}s were kept: {new:,} new {role}s go at the end, and "
                    f"{vanished:,} vanished ones keep their slots. An embedding table needs "
                    f"{len(known):,} rows."
                )
        # In slices, since millions of ids as Python's strings would take gigabytes.
        slices = known.to_frame().iter_slices()
        texts = (json.dumps(some.to_series().to_list())[1:-1].encode() for some in slices)
        self._plan.attachments[f"{role}_ids.json"] = b"[%b]" % b", ".join(texts)
        return numbers, known

    def _previous(self, name: str, is_replaced: bool = False) -> Any:
        if (content := self._source.previous(name)) is None:
            return None
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            value = json.loads(content)
            padded = ["", *value] if name == USER_IDS_FILE else value
            if all(map(_is_id_list, value.values() if name == CLASSES_FILE else [padded])):
                return value
        if not is_replaced:
            self._source.doubts.append(
                f"The {name} of the dataset that is updated is damaged, and new numbers would not "
                "fit a model that was trained on it. Restore the file, or delete it to number anew."
            )
        return None


def positions(ids: pl.Series, among: pl.Series) -> pl.Series:
    """Where each id first stands among others, in either Unicode form, or null."""
    known = among.str.normalize("NFC").to_frame("id").with_row_index().unique("id", keep="first")
    wanted = ids.str.normalize("NFC").to_frame("id")
    return wanted.join(known, on="id", how="left", maintain_order="left")["index"]


def _extend(earlier: list[str], ids: pl.Series) -> tuple[np.ndarray, pl.Series]:
    known = pl.Series(ids.name, earlier, pl.String)
    if not earlier:
        return np.arange(len(ids)), ids
    found = positions(ids, known)
    numbers = found.fill_null(found.is_null().cum_sum() + (len(known) - 1))
    return numbers.to_numpy(), pl.concat([known, ids.filter(found.is_null())])


def _is_id_list(value: Any) -> bool:
    is_texts = isinstance(value, list) and all(isinstance(id, str) for id in value)
    return is_texts and value[:1] == [""] and len(set(value)) == len(value)
