"""The source as a plan sees it, with a record of what the plan looked at."""

import collections
import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Plan, Work, storable_names
from tfds_ingest.core.api.signatures import Signature, Signed, Signer, contents_of
from tfds_ingest.errors import IngestError, StorageFault, raise_any_fault, some_of, stop_for
from tfds_ingest.files import folders, scan
from tfds_ingest.files.archives.catalog import Catalog
from tfds_ingest.files.buckets import paths

Probe = Callable[[Work, Job], Any]
Prober = Callable[["Source", Probe, Sequence[str], bool], list[Any]]
Downloader = Callable[[dict[str, str]], dict[str, epath.Path]]


class EarlierDataset(Protocol):
    """The dataset that a build replaces. It may be of an older version.

    Attributes:
      options, metadata: As it was built with them.
    """

    version: str
    options: dict[str, Any]
    metadata: dict[str, Any]

    @property
    def classes(self) -> list[str]:
        """Its plan's class names, by number."""

    def classes_of(self, feature: str) -> list[str]:
        """The names of any of its ClassLabel features, such as `objects/label`, or none."""

    def splits(self) -> Iterator[tuple[str, str]]:
        """Each input that it has or once had, by `printable(work.name)`, with its split."""

    def splits_of(
        self, names: Iterable[str], contents: np.ndarray | None = None
    ) -> list[str | None]:
        """As `Encodings.earlier`, for inputs with these names and any `Encodings.digests`."""


class Services(NamedTuple):
    """What a build lends to a Source. Without it, a Source only lists and reads files.

    Attributes:
      previous: Gives an attachment of the earlier dataset.
      skip: The real paths of folders that are no part of the source.
      extracted: A local folder for what `read` fetches. By default it is a temporary one.
      listings: An earlier Source's `listings`. New ones are saved in `listings_dir` as they are
        made, by `threads` threads.
    """

    prober: Prober | None = None
    downloader: Downloader | None = None
    scratch: epath.Path | None = None
    earlier: EarlierDataset | None = None
    previous: Callable[[str], bytes | None] = lambda name: None
    skip: Collection[str] = ()
    extracted: str | None = None
    listings: Mapping[str, str] | None = None
    listings_dir: str | None = None
    threads: int = 1


class Source:
    """The user's files. Those in archives are listed as if the archives had been unpacked.

    Attributes:
      root: The source folder or archive. None only for a builder that can do without one.
      files: The size and time of each file that the builder accepts, by its path relative to
        `root`, sorted. Junk is left out. A broken link has size -1.
      scratch: An empty folder for files that the plan hands to `encode`. It lies in the data
        directory, so every worker reaches it, and is removed once all is encoded.
      earlier: The dataset that this build replaces, if there is one.
      tables: The files that the plan has read itself.
      doubts: Whatever could be read in two ways that give different data. Each is a few sentences
        with the evidence and the option that settles it. A plan that adds one may go on, so as to
        find the others: the build then stops with all of them, before it encodes.
      remarks: For the report: archives that were not opened.
      listings: What the archives hold, as a JSON value. A later Source that is given it does not
        read an unchanged archive.
    """

    def __init__(
        self, root: epath.PathLike | None, rules: scan.Rules, services: Services | None = None
    ) -> None:
        """`root` may also be a file."""
        self._services = services = services or Services()
        self.scratch, self.earlier = services.scratch, services.earlier
        self.tables: list[str] = []
        self._fault: StorageFault | None = None
        self._given = None if root is None else os.fspath(absolute(root))
        listing = functools.partial(progress.phase, "Listing archives", unit="B")
        catalog = Catalog(services.listings, services.listings_dir, services.threads, listing)
        self._listed = listed = scan.Scan(
            self._given, rules, catalog, services.skip, services.extracted
        )
        self.tree, self.ignored = listed.tree, listed.ignored
        self.files: Mapping[str, folders.Stat] = listed.files
        self.doubts, self.remarks = listed.doubts, listed.remarks
        self.listings = catalog.remembered
        self.location = self.tree.root
        self.root = None if root is None else epath.Path(self.location)
        self.signer = Signer(self.tree)
        self.looked_up: list[str] = []
        self._signed = Signed(self.files)

    def read(self, name: str) -> epath.Path:
        """The path of a file that the plan itself reads. A later edit makes the dataset stale.

        A file in an archive or a bucket gets a local copy, which stays until all is encoded.
        """
        with self._noting_faults():
            path = self._listed.fetch(name)
        if self._signed.get(name) is None:
            self.tables.append(name)
            self._signed.add(name, self.signer.sign(name))
        return epath.Path(path)

    def look_up(self, name: str) -> list[str]:
        """Adds to `files` a file or folder that the listing lacks, and returns what it found.

        It is for paths that a list names outside the source folder, or with an odd extension.
        """
        self.looked_up.append(name)
        return self._listed.look_up(name)

    def archive_of(self, name: str) -> str | None:
        """The base name of the innermost archive that a file lies in."""
        return self._listed.archive_of(name)

    def probe(self, function: Probe, names: Sequence[str], *, head_only: bool = False) -> list[Any]:
        """Runs `function(work, job)` on each file in the workers, for a plan that must look inside.

        Returns each call's JSON value, or the BadInput that it raised. With `head_only` the
        files are not read whole to digest them, and a result holds while their size and time do.
        """
        if self._services.prober is None:
            raise RuntimeError("This Source only lists files.")
        with self._noting_faults():
            return self._services.prober(self, function, names, head_only)

    def digest(self, name: str) -> str:
        """A digest of the contents of a file that was read or probed."""
        return (seen.digest or "") if (seen := self._signed.get(name)) else ""

    def has_digest(self, name: str) -> bool:
        """Whether a file was read or probed, and could be read."""
        return bool((seen := self._signed.get(name)) and seen.is_read)

    def download(self, urls: dict[str, str]) -> dict[str, epath.Path]:
        """Fetches and verifies files with TFDS's download manager."""
        if self._services.downloader is None:
            raise IngestError(
                f"A build would download {some_of(list(urls.values()))}. "
                "To check without building, give a folder that holds these files."
            )
        return self._services.downloader(urls)

    def previous(self, attachment: str) -> bytes | None:
        """An attachment of the dataset that this build replaces, or None if there is none."""
        return self._services.previous(attachment)

    def earlier_splits(self, names: Sequence[str]) -> list[str | None]:
        """The split that each probed file had, under its name or before it moved, or None."""
        if self.earlier is None:
            return [None] * len(names)
        signed = (self._signed.get(name) or Signature(0, 0, None) for name in names)
        contents = np.fromiter((contents_of([seen]) for seen in signed), "S16", len(names))
        return self.earlier.splits_of(names, contents)

    def number_classes(self, names: Sequence[str]) -> list[str]:
        """These classes in the order that keeps their numbers through updates.

        Those of the earlier dataset stay in their places, also if they are gone. New ones follow.
        """
        stored = dict(zip(storable_names(names), names, strict=True))
        kept = [stored.pop(name, name) for name in (self.earlier.classes if self.earlier else ())]
        return [*kept, *stored.values()]

    def describe(self) -> str:
        """One line on what the folder holds, for an error message."""
        names = [*self.files, *sorted(self.ignored)]
        if not names:
            return f"{self._given} is empty."
        kinds = collections.Counter(folders.suffix(name) or "without extension" for name in names)
        counts = [f"{count:,} {kind}" for kind, count in kinds.most_common()]
        holds = f"{self._given} holds these files: {some_of(counts)}; such as {some_of(names[:3])}."
        return " ".join([holds, *self.remarks, *self.doubts])

    def close(self) -> None:
        """Deletes what `read` extracted. A plan that is done with its files may call it too."""
        self.tree.close()

    # The rest is for the build, and not for a plan.

    def require_unchanged(self) -> None:
        """Raises StorageFault if an archive or an object was replaced since it was listed."""
        self._listed.require_unchanged()

    def planned_by(self, plan: Callable[["Source"], Plan]) -> Plan:
        """Runs a builder's `plan`, and stops if it left doubts or raised IngestError.

        The message names the user's files, not what `read` extracted.
        """
        try:
            made = plan(self)
        except IngestError as error:  # It may be the plan's own early stop for its doubts.
            raise_any_fault(error)
            self.doubts = [*(doubt for doubt in self.doubts if doubt not in str(error)), str(error)]
        raise_any_fault(self._fault)
        stop_for([self.tree.without_copies(doubt) for doubt in self.doubts])
        return made

    def record(self, signatures: Mapping[str, Signature]) -> None:
        """Notes the files that a worker read."""
        for name, signature in signatures.items():
            self._signed.add(name, signature)

    def stat(self, name: str) -> folders.Stat:
        return self.files.get(name) or self.tree.stat(name)

    def signatures(self) -> Iterator[tuple[str, Signature]]:
        """Every file that the dataset depends on."""
        for name, stat in self.files.items():
            yield name, self._signed.get(name) or Signature(*stat, None)
        yield from sorted(pair for pair in self._signed.others.items() if pair[0] not in self.files)

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        """A plan may catch an error, and take the file for one of no use."""
        try:
            yield
        except StorageFault as fault:
            self._fault = fault
            raise


def absolute(path: epath.PathLike) -> epath.Path:
    found = paths.adopt(path)
    return epath.Path(os.path.abspath(found)) if folders.is_local(found) else found
