"""Clusters of copies: which media they hold, who gives one up, and what the report says."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.splitting import matching, ties
from tfds_ingest.splitting.candidates import Candidates, rank

# In a smaller dataset, a few copies are a tenth already.
_LARGE = 200


class Contents(NamedTuple):
    """What is in those members that have been decoded: their numbers, and two values for each."""

    numbers: Sequence[int] | np.ndarray
    digests: Sequence[bytes] | np.ndarray
    fingerprints: Sequence[bytes]


class Copies:
    """
    Attributes:
      files: Ties the members whose files have equal bytes, whatever their spans.
      identical: Ties those of them that have the same span too.
      clusters: Ties all that are copies by the option `copies`.
    """

    def __init__(self, members: Candidates, kind: str, contents: Contents | None = None) -> None:
        self._members, self._kind = members, kind
        rows = members.rows
        self.files = self.identical = self.clusters = np.arange(len(rows))
        if kind == "ignore" or not contents or not len(contents.numbers):
            return
        numbers = np.asarray(contents.numbers)

        def of_all(tie: np.ndarray) -> np.ndarray:
            whole = np.arange(len(rows))
            whole[numbers] = numbers[tie]
            return whole

        self.files = of_all(np.unique(contents.digests, return_inverse=True)[1])
        shared = np.where(ties.sizes(self.files) > 1, self.files, -1).tolist()
        self.identical = self.clusters = ties.by_key(
            (file, row.start, row.end) if file >= 0 else None
            for file, row in zip(shared, rows, strict=True)
        )
        if kind == "similar":
            alike = of_all(matching.similar(contents.fingerprints))
            self.clusters = ties.merged(self.identical, alike)

    def outranked(self, splits: Sequence[str | None]) -> list[int]:
        """The members that have a copy in a split that goes before their own."""
        rank_of = {split: rank(split) if split else 3 for split in set(splits)}
        ranks = np.array([rank_of[split] for split in splits], int)
        best = np.full(len(ranks), 3)
        np.minimum.at(best, self.clusters, ranks)
        return np.flatnonzero((ranks > best[self.clusters]) & (ranks < 3)).tolist()

    def refuse_loss(self, lost: Sequence[int]) -> None:
        """Stops if leaving these out would take over half of train."""
        rows = self._members.rows
        of_train = [number for number in lost if rows[number].split == "train"]
        total = sum(row.split == "train" for row in rows)
        if 2 * len(of_train) > total:
            raise IngestError(
                f"{len(of_train):,} of the {total:,} {self._members.noun}s in train are copies of "
                f"held-out ones, such as {self.example(of_train[0])}. Leaving them out would take "
                f"over half of train. Check that the splits are what you meant, or "
                f"{self._advice(of_train)}"
            )

    def refuse_crowd(self) -> None:
        """Stops if one cluster is so much of train that no split could be fair."""
        rows = self._members.rows
        train = np.flatnonzero([row.split == "train" for row in rows])
        if len(train) < _LARGE:
            return
        crowd = train[self.clusters[train] == np.bincount(self.clusters[train]).argmax()].tolist()
        if 10 * len(crowd) > len(train):
            raise IngestError(
                f"{len(crowd):,} of the {len(train):,} {self._members.noun}s to split are copies "
                f"of one another: {some_of([rows[number].name for number in crowd], 3)}. They "
                f"would all go to one split. Remove them, or {self._advice(crowd)}"
            )

    def example(self, number: int) -> str:
        """A member, with its copy in the split that goes first."""
        rows = self._members.rows
        others = np.flatnonzero(self.clusters == self.clusters[number]).tolist()
        twin = rows[min(others, key=lambda other: (other == number, rank(rows[other].split)))]
        return f"{rows[number].name} (like {twin.name} in {twin.split})"

    def ordered(self, splits: Sequence[str | None]) -> list[list[int]]:
        """The clusters: first those whose labels disagree, then those that lost a member.

        Each begins with one member of each label and fate, so that its first few show why.
        """
        rows = self._members.rows

        def varied_first(cluster: list[int]) -> list[int]:
            cluster.sort(key=lambda n: (rank(splits[n] or rows[n].split), rows[n].name))
            firsts = {(self._labels([n]), splits[n]): n for n in reversed(cluster)}.values()
            return sorted(cluster, key=frozenset(firsts).__contains__, reverse=True)

        def urgency(cluster: list[int]) -> tuple[bool, bool, bool, int]:
            is_whole = all(splits[number] for number in cluster)
            return (
                len(self._labels(cluster)) < 2,
                is_whole,
                self._is_identical(cluster),
                -len(cluster),
            )

        return sorted(map(varied_first, ties.sets(self.clusters)), key=urgency)

    def describe(self, cluster: list[int], splits: Sequence[str | None]) -> dict[str, Any]:
        """A cluster as the report lists it."""
        members: list[dict[str, Any]] = []
        for number in cluster:
            row = self._members.rows[number]
            member: dict[str, Any] = {"name": row.name, "label": self._members.label_of(row)}
            member["split"] = splits[number] or row.split
            if row.start or row.end is not None:
                member["span"] = [row.start, row.end]
            members.append(member if splits[number] else member | {"left_out": True})
        return {
            "identical": self._is_identical(cluster),
            "labels_disagree": len(self._labels(cluster)) > 1,
            "members": members,
        }

    def _labels(self, numbers: list[int]) -> frozenset[str]:
        rows = self._members.rows
        return frozenset(filter(None, (self._members.label_of(rows[number]) for number in numbers)))

    def _is_identical(self, cluster: list[int]) -> bool:
        return len({self.identical[number] for number in cluster}) == 1

    def _advice(self, numbers: Sequence[int]) -> str:
        ignore = 'set `copies` to "ignore" to keep all as they are.'
        if 2 * (ties.sizes(self.identical)[numbers] > 1).sum() > len(numbers):
            return ignore
        return f'set `copies` to "identical" if they only look alike. Or {ignore}'
