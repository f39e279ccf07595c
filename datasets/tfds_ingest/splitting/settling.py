"""Splits a plan's work twice: by names when it is made, and with copies once all is encoded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from tfds_ingest.core.api.plan import Encodings, Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.splitting import previews
from tfds_ingest.splitting.candidates import Candidates
from tfds_ingest.splitting.copies import Contents
from tfds_ingest.splitting.options import SplitConfig
from tfds_ingest.splitting.splitter import LEFT_OUT, Splitter


class Settler:
    """Gives each work item its likely split at once, and its final one for a plan."""

    def __init__(
        self,
        source: Source,
        config: SplitConfig,
        members: Candidates,
        work: Sequence[Work],
        picture_in: Callable[[Any], bytes],
    ) -> None:
        """`work` has an item for each member. `picture_in` reads a record's Features."""
        self._source, self._rows = source, members.rows
        self._work, self._picture_in = work, picture_in
        self._splitter = Splitter(source, config, members, config.held_out)
        self._earlier = self._splitter.earlier_splits()
        guess = self._splitter.place(self._earlier)
        self._splitter.refuse_empty(guess)
        self._remarks, self._asked = guess.remarks, list(config.held_out)
        for item, split in zip(work, guess.splits, strict=True):
            item.split = split or item.split

    def take_over(self, plan: Plan) -> Plan:
        """Makes itself the `settle` of the plan that holds this work, in any order."""
        plan.splits = [*plan.splits, *self._asked]
        plan.remarks += self._remarks
        plan.settle, plan.left_out_as = self._settle, LEFT_OUT
        return plan

    def _settle(self, plan: Plan, encoded: Encodings) -> list[str | None]:
        """Bad inputs, and those beyond a cap, keep their places, so that they move no others."""
        own, given = (np.fromiter(map(id, work), np.uint64) for work in (self._work, encoded.work))
        order = np.argsort(own)
        numbers = order[own.searchsorted(given, sorter=order)]
        for number, split in zip(numbers, encoded.earlier, strict=True):
            self._earlier[number] = split or self._earlier[number]
        contents = Contents(numbers, encoded.digests, encoded.fingerprints)
        placement = self._splitter.place(self._earlier, contents)
        self._splitter.refuse_empty(placement)
        plan.remarks = [line for line in plan.remarks if line not in self._remarks]
        plan.remarks += placement.remarks
        plan.stats |= placement.stats
        plan.attachments |= self._previews(placement.clusters, numbers, encoded)
        return [placement.splits[number] for number in numbers]

    def _previews(
        self, clusters: list[list[int]], numbers: np.ndarray, encoded: Encodings
    ) -> dict[str, bytes]:
        place_of = np.empty(len(self._work), int)
        place_of[numbers] = np.arange(len(numbers))

        def preview_of(number: int) -> str:
            if not (record := encoded.record(int(place_of[number]))):
                return ""
            features = tf_example_pb2.Example.FromString(record).features
            return previews.of_picture(self._picture_in(features))

        def content_of(number: int) -> str:
            row = self._rows[number]
            return f"{encoded.digests[place_of[number]].hex()} {row.start} {row.end}"

        return previews.attachments(
            self._source, clusters, lambda shown: [*map(preview_of, shown)], content_of
        )
