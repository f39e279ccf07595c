"""Lists a source: a folder, a single file or an archive, and the archives that it holds."""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Callable, Collection, Iterable

from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.files import folders, links
from tfds_ingest.files.archives import names
from tfds_ingest.files.archives.catalog import Catalog
from tfds_ingest.files.archives.listing import Listing, is_archive, stem
from tfds_ingest.files.archives.members import Archive, Member
from tfds_ingest.files.tree import Tree

_OTHER_ARCHIVE = re.compile(
    r"\.(rar|7z|z\d\d|tar\.(lz4?|lzma|z)|(zip|7z|tar|tgz|tar\.\w+)[._-](part.*|\d+|a[a-z]))$",
    re.IGNORECASE,
)


@dataclasses.dataclass
class Rules:
    """Which archives inside a source are opened.

    Attributes:
      accepts: Whether a file matters.
      is_data: Whether such a file is media or a log, and not a table that goes with those.
      archives: True for all and False for none. None opens those with no loose data about them.
    """

    accepts: Callable[[str], bool]
    is_data: Callable[[str], bool] = lambda name: True
    archives: bool | None = None

    def is_whole_source(self, files: Collection[str]) -> bool:
        """Whether these are nothing but one archive, which then stands for its folder."""
        name = next(iter(files), "")
        if len(files) != 1 or "/" in name or not is_archive(name) or self.archives is False:
            return False
        # A builder that asks for archives by their extension reads them itself.
        return self.archives or not self.accepts(name) or self.accepts(f"{name}.other")

    def opens_among(self, files: Iterable[str]) -> bool:
        if self.archives is not None:
            return self.archives
        return not any(self.accepts(name) and self.is_data(name) for name in files)


class Scan:
    """
    Attributes:
      tree: Opens the files.
      found: Each file's size and time. Junk has None, and a junk folder is one entry.
      warnings: Of archives, or files in them, that were passed over.
    """

    def __init__(
        self,
        path: str | None,
        rules: Rules,
        catalog: Catalog,
        skip: Collection[str],
        folder: str | None,
    ) -> None:
        """`skip` holds the real paths of folders to pass over, and `folder` is the Tree's."""
        self.warnings: list[str] = []
        self._rules = rules
        self._closed: list[str] = []
        self._mounts = collections.Counter[Member | Archive]()
        self.found: dict[str, folders.Stat | None] = {}
        if path is None:
            self.tree = Tree("")
            return
        if folders.is_dir(path):
            self.tree = Tree(path, folder=folder)
            self.found = dict(folders.walk(path, skip))
            loose = sorted(name for name, stat in self.found.items() if stat)
            is_whole = rules.is_whole_source(loose)
        else:
            parent, name = posixpath.split(path)
            self.tree = Tree(parent, folder=folder)
            self.found = {name: folders.stat(path)}
            loose, is_whole = [name], is_archive(name)
        archives = {
            name: Archive(
                folders.join(self.tree.root, name), self.found.pop(name) or folders.MISSING
            )
            for name in (loose if is_whole else self._to_open(loose))
        }
        if is_whole:
            self.tree.root, self.found = archives[loose[0]].path, {}
        for name, listing in catalog.listings(archives):
            archive = archives[name]
            self._mount(listing, archive, archive.path, None if is_whole else name)
        self._warn_of_closed()

    def _to_open(self, files: list[str]) -> list[str]:
        archives = [name for name in files if is_archive(name)]
        if archives and self._rules.opens_among(files):
            return archives
        self._closed += [name for name in archives if not self._rules.accepts(name)]
        return []

    def _mount(
        self, listing: Listing, container: Member | Archive, title: str, name: str | None
    ) -> None:
        """Adds an archive's files in place of its `name`, or at the top if that is None."""
        self._mounts[container] += 1
        if self._mounts[container] > links.MAX_VISITS:
            raise IngestError(f"{title} is one of many links to one archive. Remove such links.")
        if listing.codec:
            size = container.size if isinstance(container, Member) else container.stat.size
            container = Member(container, 0, size, listing.codec, -1)
        rows, unsafe = names.unpacked(listing.files, title)
        self.warnings += [f"{posixpath.basename(title)} {text}" for text in listing.warnings]
        if unsafe:
            self.found |= dict.fromkeys(unsafe)
            self.warnings.append(
                f"Left out of {posixpath.basename(title)}, for names that are not safe: "
                f"{some_of(unsafe)}."
            )
        top = _single_top(rows)
        prefix = ""
        if name is not None:
            prefix = posixpath.join(posixpath.dirname(name), top) if top else f"{stem(name)}/"
        files: dict[str, Member | None] = {}
        for inside, row in rows.items():
            if inside.startswith(top):
                inside, member = inside[len(top) :], Member(container, *row) if row else None
                if junk := _junk_part(inside):
                    self.found[prefix + junk] = None
                    self.tree.members[prefix + inside] = member
                else:
                    files[prefix + inside] = member
        is_whole = name is None and self._rules.is_whole_source(files)
        for inner in list(files) if is_whole else self._to_open(list(files)):
            member = files.pop(inner)
            found = listing.inner.get(str(member.offset)) if member else None
            if not member or not found or isinstance(found, str):
                raise IngestError(found or f"{inner} in {title} is a link to no archive.")
            self._mount(Listing(*found), member, f"{title}/{inner}", None if is_whole else inner)
        for file, member in files.items():
            if file in self.found:
                self._check_same(file, member, title)
            else:
                self.tree.members[file] = member
                self.found[file] = member.stat if member else folders.MISSING

    def _check_same(self, name: str, member: Member | None, title: str) -> None:
        """Parts may each hold a copy of one file. Neither may quietly replace another."""
        if not self._rules.accepts(name):
            return
        other = Tree(self.tree.root, {name: member})
        try:
            is_same = self.tree.stat(name).size == other.stat(name).size and (
                member is None or self.tree.digest(name) == other.digest(name)
            )
        finally:
            other.close()
        if not is_same:
            first = self.tree.members.get(name)
            raise IngestError(
                f"{first.archive.path if first else self.tree.root} and {title} both hold {name}, "
                "with different contents. Remove one, or put the archives in separate folders."
            )

    def _warn_of_closed(self) -> None:
        if self._closed:
            why = ", since there is loose data too" if self._rules.archives is None else ""
            self.warnings.append(
                f"Not opened{why}: {some_of(self._closed)}. "
                "To read archives as well, set the option `archives` to true."
            )
        others = (name for name, stat in self.found.items() if stat and _is_other_archive(name))
        if unread := sorted(name for name in others if not self._rules.accepts(name)):
            self.warnings.append(
                f"Not opened, since only whole zip and tar archives are read: {some_of(unread)}. "
                "Unpack them, or join their pieces, first."
            )


def _is_other_archive(name: str) -> bool:
    return bool(_OTHER_ARCHIVE.search(name, max(0, len(name) - 24)))


def _single_top(files: Iterable[str]) -> str:
    """`folder/` if all but junk lies in that folder, or else ""."""
    tops = {"".join(name.partition("/")[:2]) for name in files}
    tops = {top for top in tops if not folders.is_junk(top.rstrip("/"))}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") else ""


def _junk_part(name: str) -> str | None:
    """The name as far as its first part that is junk."""
    parts = name.split("/")
    for depth, part in enumerate(parts, 1):
        if folders.is_junk(part):
            return "/".join(parts[:depth])
    return None
