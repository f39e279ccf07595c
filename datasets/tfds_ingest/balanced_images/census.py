"""Counts the valid, distinct images of each class, decoding no more files than the answer needs.

Every count is a pair of bounds: the images confirmed so far, and those plus the files not yet
looked at. Files are examined in a seeded order until the bounds settle the question.
"""

import base64
import collections
import dataclasses
from collections.abc import Mapping, Sequence

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput
from tfds_ingest.images.encode import Verdict, check_image, image_features
from tfds_ingest.splitting import previews
from tfds_ingest.splitting.copies import Contents


def _read(work: Work, job: Job) -> None:
    """A probe that only makes the file's digest known."""
    job.read_bytes(work.name)


def _preview(work: Work, job: Job) -> str:
    return previews.of_picture(image_features(work, job)["image"])


@dataclasses.dataclass(eq=False)
class Stock:
    """A class's files, in the order in which they are drawn. The first `seen` were examined."""

    files: list[str] = dataclasses.field(default_factory=list)
    seen: int = 0
    usable: list[str] = dataclasses.field(default_factory=list)

    @property
    def at_most(self) -> int:
        return len(self.usable) + len(self.files) - self.seen


class Census:
    """Examines files on demand, and remembers what each turned out to be.

    Attributes:
      valid: The images that passed their check.
      bad: Files that did not, with the reason.
      copies: Files left out in favour of an identical one of the same class, with that one.
      conflicts: Files left out because an identical one has another class, with that one.
    """

    def __init__(self, source: Source, labels: Mapping[str, int]) -> None:
        """`labels` has the files among which identical ones count once."""
        self.valid: dict[str, Verdict] = {}
        self.bad: dict[str, str] = {}
        self.copies: dict[str, str] = {}
        self.conflicts: dict[str, str] = {}
        self._source, self._labels = source, labels
        self._fingerprints: dict[str, bytes] = {}
        self._uncompared: dict[int, list[str]] = collections.defaultdict(list)
        for name in labels:
            self._uncompared[source.files[name].size].append(name)

    def rules_out(self, name: str) -> bool:
        return name in self.bad or name in self.copies or name in self.conflicts

    def largest(self, stocks: Mapping[int, Stock], count: int | None) -> dict[int, Stock]:
        """The `count` classes with the most usable images, by label, which also breaks ties.

        The smallest of them is counted exactly, and the others hold at least as many images.
        """
        while True:
            ranked = sorted(stocks, key=lambda label: (-stocks[label].at_most, label))
            kept = ranked[:count]
            quota = stocks[kept[-1]].at_most
            rival = next((n for n in ranked[len(kept) :] if stocks[n].at_most == quota), None)
            # A class that would lose a tie with the best one left out must prove to be larger.
            wanted = {stocks[n]: quota + (rival is not None and rival < n) for n in kept}
            if not self._advance(wanted):
                return {label: stocks[label] for label in sorted(kept)}

    def confirm(self, wanted: Mapping[Stock, int]) -> None:
        """Examines files until each class has this many usable images, or has run out."""
        while self._advance({stock: min(n, stock.at_most) for stock, n in wanted.items()}):
            pass

    def check(self, names: Sequence[str]) -> None:
        new = sorted({name for name in names if name not in self.valid and name not in self.bad})
        for name, result in zip(new, self._source.probe(check_image, new), strict=True):
            if isinstance(result, BadInput):
                self.bad[name] = str(result)
            else:
                self.valid[name] = Verdict(*result[0])
                self._fingerprints[name] = base64.b64decode(result[1])

    def contents(self, names: Sequence[str]) -> Contents:
        digests = [self._source.digest(name).encode() for name in names]
        return Contents(range(len(names)), digests, [self._fingerprints[name] for name in names])

    def previews(self, names: Sequence[str], clusters: list[list[int]]) -> dict[str, bytes]:
        source = self._source

        def previews_of(shown: list[int]) -> list[str]:
            made = source.probe(_preview, [names[number] for number in shown])
            return [own if isinstance(own, str) else "" for own in made]

        return previews.attachments(
            source, clusters, previews_of, lambda n: source.digest(names[n])
        )

    def _advance(self, wanted: Mapping[Stock, int]) -> bool:
        """Examines one more batch for the classes that are short. False if none is."""
        batches = {}
        for stock, count in wanted.items():
            if (missing := count - len(stock.usable)) > 0:
                # Growing with the failures keeps the rounds few in a class that is mostly junk.
                size = max(missing, stock.seen - len(stock.usable))
                batches[stock] = stock.files[stock.seen : stock.seen + size]
        if names := [name for batch in batches.values() for name in batch]:
            self.check(names)
            self._find_identical({self._source.files[n].size for n in names if n in self.valid})
        for stock, batch in batches.items():
            stock.seen += len(batch)
            stock.usable += [name for name in batch if not self.rules_out(name)]
        return bool(batches)

    def _find_identical(self, sizes: set[int]) -> None:
        """Compares all files of these sizes. Those not yet examined are read, but not decoded."""
        source = self._source
        peers = [self._uncompared.pop(size, []) for size in sorted(sizes)]
        names = [name for same in peers if len(same) > 1 for name in same if name not in self.bad]
        if unread := sorted(name for name in names if not source.has_digest(name)):
            source.probe(_read, unread)
        by_content = collections.defaultdict(list)
        for name in filter(source.has_digest, names):
            by_content[source.digest(name)].append(name)
        for first, *others in by_content.values():
            if rivals := [name for name in others if self._labels[name] != self._labels[first]]:
                self.conflicts |= dict.fromkeys([first, *others], rivals[0])
                self.conflicts |= dict.fromkeys(rivals, first)
            else:
                self.copies |= dict.fromkeys(others, first)
