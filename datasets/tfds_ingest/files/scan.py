"""Lists a source: a folder, a single file or an archive, on a disk or in a bucket."""

import collections
import posixpath
from collections.abc import Collection, Iterator

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders, unopened
from tfds_ingest.files.archives import members
from tfds_ingest.files.archives.catalog import Catalog
from tfds_ingest.files.archives.listing import is_archive
from tfds_ingest.files.archives.members import Member
from tfds_ingest.files.columns import Files, Members
from tfds_ingest.files.mounting import Mounter, Rules
from tfds_ingest.files.stats import MISSING, Stat, changed
from tfds_ingest.files.tree import Tree

_FEW, _SMALL_BYTES = 8, 1 << 20


class Scan:
    """
    Attributes:
      tree: Opens the files.
      files: The size and time of those that the rules accept.
      ignored: The others. A junk folder is one entry.
      doubts: Of archives, or files in them, that may hold data which is not in `files`.
      remarks: Of archives that were passed over, and rightly.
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
        self.ignored: set[str] = set()
        self._rules, self._spool, self._mounter = rules, catalog.spool, Mounter(rules, catalog)
        self.doubts, self.remarks = self._mounter.doubts, self._mounter.remarks
        self._fetched = collections.Counter[str]()
        self._folder = path if path and folders.is_dir(path) else None
        if self._folder or path is None:
            root, loose = path or "", Files(self._without_junk(path, skip))
            is_whole = rules.is_whole_source(loose)
        else:
            root, name = posixpath.split(path)
            loose, is_whole = Files([(name, folders.stat(path))]), is_archive(name)
        top = folders.join(root, next(iter(loose))) if is_whole else root
        self._members = Members(top)
        self.tree = Tree(top, self._members, folder, spool=catalog.spool)
        self._add_members(root, loose, is_whole)
        self.ignored.update(self._mounter.unsafe)
        self.files = Files(self._accepted(loose))

    def archive_of(self, name: str) -> str | None:
        """The base name of the innermost archive that a file lies in."""
        member = self._members.get(name)
        title = member and self._mounter.titles.get(member.within)
        return posixpath.basename(title) if title else None

    def fetch(self, name: str) -> str:
        """A local path for a file that a plan reads. Others that it will want may come along.

        Each would cost a pass over a compressed tar, so all of its tables are taken at once. In a
        bucket each would cost a wait, so after a few small files of one kind, all such are.
        """
        member = None if name in self.tree.copies else self._members.get(name)
        if member and member.is_far:
            kind, is_data = folders.suffix(name), self._rules.is_data
            self._fetched[kind] += member.size < _SMALL_BYTES

            def comes_along(other: str) -> bool:
                is_alike = folders.suffix(other) == kind
                own = self._members.get(other) if is_alike or not is_data(other) else None
                if not own or not own.is_far or own.stream != member.stream:
                    return False
                return bool(own.stream) or (is_alike and own.size < _SMALL_BYTES)

            if member.stream or self._fetched[kind] == _FEW:
                self._fetched[kind] += 1
                self.tree.extract(filter(comes_along, self.files))
        return self.tree.path(name)

    def look_up(self, name: str) -> list[str]:
        """Adds to `files` a file or a folder that the listing lacks, and returns what it found."""
        if self._is_known_missing(name):
            return []
        found = dict(self.tree.walk(name)) or {name: self.tree.stat(name)}
        files = {own: stat for own, stat in sorted(found.items()) if stat and stat != MISSING}
        self.files.update(files)
        self.ignored.difference_update(files)
        urls = {own: folders.join(self.tree.root, own) for own in files}
        self._members.update(
            {n: members.of_object(url, files[n]) for n, url in urls.items() if "://" in url}
        )
        return list(files)

    def require_unchanged(self) -> None:
        """Raises StorageFault if an archive, or an object of a bucket, is not what was listed."""
        now = Files()
        if self._folder and not folders.is_local(self._folder):
            now = Files((name, stat) for name, stat in folders.walk(self._folder) if stat)
        for name, (path, stat) in self._mounter.opened.items():
            if (now.get(name) or folders.stat(path)) != stat:
                raise changed(path)
        for name, stat in () if folders.is_local(self.tree.root) else self.files.items():
            member = None if now.get(name) == stat else self._members.get(name)
            if member and member.is_object and folders.stat(member.archive.path) != stat:
                raise changed(member.archive.path)

    def _is_known_missing(self, name: str) -> bool:
        """Whether a bucket's listing would have had it. To ask would cost two waits for each."""
        is_inside = folders.is_local(name) and name[:1] != "/" and not folders.junk_part(name)
        return (
            is_inside
            and not folders.is_local(self._folder or "")
            and name not in self._members
            and name not in self._mounter.opened
            and not self._members.names_in(name)
        )

    def _without_junk(self, root: str | None, skip: Collection[str]) -> Iterator[tuple[str, Stat]]:
        for name, stat in folders.walk(root, skip) if root else ():
            if stat:
                yield name, stat
            else:
                self.ignored.add(name)

    def _add_members(self, root: str, loose: Files, is_whole: bool) -> None:
        repeated = []
        for name, member in self._mounter.contents(root, loose, is_whole):
            if not is_whole and name in loose:
                repeated.append((name, member))
            else:
                self._members.add(name, member)
        for name, stat in () if is_whole or folders.is_local(root) else loose.items():
            if name not in self._mounter.opened:
                self._members.add(name, members.of_object(folders.join(root, name), stat))
        for name, member in repeated + self._members.sort():
            self._check_same(name, member)

    def _accepted(self, loose: Files) -> Iterator[tuple[str, Stat]]:
        """Of the loose files and the members. The others go to `ignored`."""
        rules, opened = self._rules, self._mounter.opened

        def every() -> Iterator[tuple[str, Stat]]:
            if folders.is_local(self.tree.root):
                yield from (file for file in loose.items() if file[0] not in opened)
            for name, member in self._members.items():
                if junk := folders.junk_part(name):
                    self.ignored.add(junk)
                else:
                    yield name, member.stat if member else MISSING

        names = [*loose, *self._members] if folders.is_local(self.tree.root) else self._members
        others = list(unopened.find(self.tree, names, rules.accepts))
        unread = {name for archive in others for name in archive.names}
        if others and rules.archives is not False:
            wanted = (n for n in names if n not in unread and rules.accepts(n))
            self.doubts += unopened.doubts_of(others, wanted, filter(is_archive, loose))
        for name, stat in every():
            if name not in unread and rules.accepts(name):
                yield name, stat
            else:
                self.ignored.add(name)

    def _check_same(self, name: str, member: Member | None) -> None:
        """Parts may each hold a copy of one file. Neither may quietly replace another."""
        if not self._rules.accepts(name) or folders.junk_part(name):
            return
        other = Tree(self.tree.root, {name: member}, spool=self._spool)
        if self.tree.stat(name).size != other.stat(name).size or (
            member and self.tree.digest(name) != other.digest(name)
        ):
            first, second = (
                own and self._mounter.titles.get(own.within)
                for own in (self._members.get(name), member)
            )
            raise IngestError(
                f"{first or self.tree.root} and {second or 'a link'} both hold {name}, with "
                "different contents. Remove one, or put the archives in separate folders."
            )
