"""Counts the valid, distinct images of each class, decoding no more files than the answer needs.

Every count is a pair of bounds: the images confirmed so far, and those plus the files not yet
looked at. Files are examined in a seeded order until the bounds settle the question.
"""

import collections
import dataclasses
from collections.abc import Hashable, Iterable, Mapping

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import depth, images
from tfds_ingest.formats.images import Checked
from tfds_ingest.labels.layout import Row

# Of identical files, the one in the earliest of these stays, so that a given test set stays whole.
_PRECEDENCE = {"test": 0, "validation": 1, "train": 3}


def precedence(row: Row) -> tuple[int, str]:
    return _PRECEDENCE.get(row.split, 2), row.name


def check_image(work: Work, job: Job) -> list[int]:
    """A probe that gives the fields of `images.Checked`."""
    data, config = job.read_bytes(work.name), job.config
    with depth.naming(printable(work.name)):
        checked = images.check(data, short_side=config.short_side, white_level=config.white_level)
    return list(checked[:3])


def read_image(work: Work, job: Job) -> None:
    """A probe that only makes the file's digest known."""
    job.read_bytes(work.name)


@dataclasses.dataclass(eq=False)
class Pool:
    """Files to draw images from, in order. The first `seen` have been examined."""

    files: list[str]
    seen: int = 0
    usable: list[str] = dataclasses.field(default_factory=list)

    @property
    def at_most(self) -> int:
        return len(self.usable) + len(self.files) - self.seen


class Census:
    """Examines files on demand, and remembers what each turned out to be.

    Attributes:
      usable: Valid images that stand for all files with their content, each with what its check
        found, or None if it is encoded already.
      bad: Files that are not valid images, with the reason.
      copies: Files left out in favour of an identical one of the same class, with that one.
      conflicts: Files left out because an identical one has another class, with that one.
    """

    def __init__(
        self,
        source: Source,
        places: Mapping[str, Row],
        encoded: Mapping[str, str | None] | None = None,
    ) -> None:
        """`encoded` has files that need no check, each with why it is bad, or None."""
        self.usable: dict[str, Checked | None] = {}
        self.bad: dict[str, str] = {}
        self.copies: dict[str, str] = {}
        self.conflicts: dict[str, str] = {}
        self._source = source
        self._places = places
        self._encoded = encoded or {}
        self._checked: dict[str, Checked | None] = {}
        self._uncompared: dict[int, list[str]] = collections.defaultdict(list)
        for name in places:
            self._uncompared[source.files[name].size].append(name)

    @property
    def decoded(self) -> int:
        return len({*self._checked, *self.bad, *self._encoded})

    def rules_out(self, name: str) -> bool:
        return name in self.bad or name in self.copies or name in self.conflicts

    def largest(self, pools: Mapping[int, Pool], count: int | None) -> dict[int, Pool]:
        """The `count` pools with the most usable images, by label, which also breaks ties.

        The smallest of them is counted exactly, and the others hold at least as many images.
        """
        while True:
            ranked = sorted(pools, key=lambda label: (-pools[label].at_most, label))
            kept = ranked[:count]
            quota = pools[kept[-1]].at_most
            rival = next((n for n in ranked[len(kept) :] if pools[n].at_most == quota), None)
            # A pool that would lose a tie with the best one left out must prove to be larger.
            wanted = {pools[n]: quota + (rival is not None and rival < n) for n in kept}
            if not self._advance(wanted):
                return {label: pools[label] for label in sorted(kept)}

    def exhaust(self, pools: Iterable[Pool]) -> None:
        """Examines every file of the pools."""
        self._advance({pool: pool.at_most for pool in pools})

    def _advance(self, wanted: Mapping[Pool, int]) -> bool:
        """Examines one more batch for the pools that are short. False if none is."""
        batches = {}
        for pool, count in wanted.items():
            if (missing := count - len(pool.usable)) > 0:
                # Growing with the failures keeps the rounds few in a pool that is mostly junk.
                size = max(missing, pool.seen - len(pool.usable))
                batches[pool] = pool.files[pool.seen : pool.seen + size]
        self._examine([name for batch in batches.values() for name in batch])
        for pool, batch in batches.items():
            pool.seen += len(batch)
            pool.usable += [name for name in batch if name in self.usable]
        return bool(batches)

    def check(self, names: list[str]) -> dict[str, Checked | None]:
        """The valid images among these, each decoded once at most."""
        for name in self._encoded.keys() & names:
            if reason := self._encoded[name]:
                self.bad[name] = reason
            else:
                self._checked[name] = None
        new = sorted({n for n in names if n not in self._checked and n not in self.bad})
        results = self._source.probe(check_image, new) if new else []
        for name, result in zip(new, results, strict=True):
            if isinstance(result, BadInput):
                self.bad[name] = str(result)
            else:
                self._checked[name] = Checked(*result)
        return {name: self._checked[name] for name in names if name in self._checked}

    def _examine(self, names: list[str]) -> None:
        valid = self.check(names)
        self._find_identical({self._source.files[name].size for name in valid})
        self.usable |= {name: self._checked[name] for name in valid if not self.rules_out(name)}

    def _find_identical(self, sizes: set[int]) -> None:
        """Compares all files of these sizes. Those not yet examined are read, but not decoded."""
        peers = [self._uncompared.pop(size, []) for size in sizes]
        names = sorted(n for same in peers if len(same) > 1 for n in same if n not in self.bad)
        by_content = collections.defaultdict(list)
        for name, content in self._contents(names).items():
            by_content[content].append(name)
        for identical in by_content.values():
            if len(identical) > 1:
                self._settle(identical)

    def _contents(self, names: list[str]) -> Mapping[str, Hashable]:
        """For each file that can be read, a value that only identical ones share."""
        unread = [name for name in names if not self._source.has_digest(name)]
        results = self._source.probe(read_image, unread) if unread else []
        unreadable = {n for n, r in zip(unread, results, strict=True) if isinstance(r, BadInput)}
        return {name: self._source.digest(name) for name in names if name not in unreadable}

    def _settle(self, identical: list[str]) -> None:
        places = self._places
        first = min(identical, key=lambda name: precedence(places[name]))
        rivals = [name for name in identical if places[name].label != places[first].label]
        if rivals:
            self.conflicts |= dict.fromkeys(identical, rivals[0]) | dict.fromkeys(rivals, first)
        else:
            self.copies |= {name: first for name in identical if name != first}


class Forecast(Census):
    """The census as it will be if every image is valid. It decodes none."""

    def check(self, names: list[str]) -> dict[str, Checked | None]:
        self._checked |= dict.fromkeys(names)
        return dict.fromkeys(names)

    def _contents(self, names: list[str]) -> Mapping[str, Hashable]:
        """A guess can go by an archive's checksums, which spares decompressing its members."""
        source, listed = self._source, {}
        for name in names:
            if (checksum := source.tree.listed_checksum(name)) is not None:
                listed[name] = source.files[name].size, checksum
        return {**listed, **super()._contents([name for name in names if name not in listed])}


class Headcount(Forecast):
    """The census as it will be if every image is valid and distinct. It reads none."""

    def _find_identical(self, sizes: set[int]) -> None:
        pass
