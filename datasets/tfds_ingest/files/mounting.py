"""Puts the files of a source's archives in their places, and decides which archives are opened."""

import base64
import collections
import contextlib
import dataclasses
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from tfds_ingest.errors import IngestError, raise_any_fault, some_of
from tfds_ingest.files import folders, links
from tfds_ingest.files.archives import members, names
from tfds_ingest.files.archives.catalog import Catalog
from tfds_ingest.files.archives.listing import Listing, is_archive, stem
from tfds_ingest.files.archives.members import Archive, Member
from tfds_ingest.files.stats import Stat
from tfds_ingest.files.tree import Tree

Contents = Iterator[tuple[str, Member | None]]


@dataclasses.dataclass
class Rules:
    """Which archives inside a source are opened.

    Attributes:
      accepts: Whether a file matters.
      is_data: Whether such a file is media or a log, and not a table that goes with those.
      archives: True for all and False for none. None opens those with no loose data about them.
      encoding: Python's name for that of a zip's names, where they are not UTF-8.
    """

    accepts: Callable[[str], bool]
    is_data: Callable[[str], bool] = lambda name: True
    archives: bool | None = None
    encoding: str | None = None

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


class Mounter:
    """Its attributes are complete once `contents` has been gone through.

    Attributes:
      opened: The archives that gave files, by their names in the source.
      titles: The path of each archive, inner ones too, by what its members lie within.
      unsafe: Names that lead out of their archive.
      doubts, remarks: As those of a Scan.
    """

    def __init__(self, rules: Rules, catalog: Catalog) -> None:
        self.opened: dict[str, Archive] = {}
        self.titles: dict[Member | Archive, str] = {}
        self.unsafe: list[str] = []
        self.doubts: list[str] = []
        self.remarks: list[str] = []
        self._rules, self._catalog = rules, catalog
        self._mounts = collections.Counter[Member | Archive]()
        self._doubtful: list[str] = []
        self._passed_over: dict[str, list[str]] = collections.defaultdict(list)  # By the reason.

    def contents(self, root: str, loose: Mapping[str, Stat], is_whole: bool) -> Contents:
        """What the archives among the loose files of a folder add to it."""
        found = filter(is_archive, loose)
        archives = {name: Archive(folders.join(root, name), loose[name]) for name in found}
        if is_whole or (archives and self._rules.opens_among(loose)):
            self.opened = archives
            for name, listing in self._catalog.listings(archives):
                yield from self._mount(listing, archives[name], archives[name].path, name, is_whole)
        elif closed := {name: archives[name] for name in self._to_weigh(archives)}:
            twins = _Twins(loose.items(), Tree(root).digest)
            try:
                for name, listing in self._catalog.listings(closed):
                    contents = self._mount(listing, closed[name], closed[name].path, name, False)
                    for table in self._beside_data(name, contents, twins):
                        self.opened[name] = closed[name]
                        yield table
            except IngestError as error:
                raise_any_fault(error)
                self.doubts.append(f"{error} To build without archives, set `archives` to false.")
        if self._doubtful:
            self.doubts.append(
                "The source has loose data, and also archives with files that are not among it: "
                f"{some_of(self._doubtful)}. Set `archives` to true to read those as well, or to "
                "false to leave them out."
            )
        for why, own in self._passed_over.items():
            self.remarks.append(f"Archives not opened, since {why}: {some_of(own)}.")

    def _to_weigh(self, archives: Iterable[str]) -> list[str]:
        """Of archives beside loose data, those whose contents decide whether they are opened."""
        closed = [name for name in archives if not self._rules.accepts(name)]
        if self._rules.archives is None or not closed:
            return closed
        self._passed_over["`archives` is false"] += closed
        return []

    def _beside_data(self, archive: str, contents: Contents, twins: "_Twins") -> Contents:
        """Opens an archive of tables. One that holds other data than lies beside it is a doubt."""
        rules = self._rules
        wanted = {n: m for n, m in contents if m and rules.accepts(n) and not folders.junk_part(n)}
        data = {name: member for name, member in wanted.items() if rules.is_data(name)}
        if lacking := twins.lacking(data, Tree("", data, spool=self._catalog.spool)):
            self._doubtful.append(f"{archive} ({len(lacking):,} of them, such as {lacking[0]})")
        elif not data and (tables := [n for n in wanted if not twins.has_name_of(n)]):
            yield from ((name, wanted[name]) for name in tables)
        else:
            why = "their files are there unpacked" if wanted else "they hold nothing to read"
            self._passed_over[why].append(archive)

    def _mount(
        self, listing: Listing, container: Member | Archive, title: str, name: str, is_whole: bool
    ) -> Contents:
        """An archive's files, in place of its `name`, or at the top if it `is_whole` source."""
        self._mounts[container] += 1
        if self._mounts[container] > links.MAX_VISITS:
            raise IngestError(f"{title} is one of many links to one archive. Remove such links.")
        if listing.kind not in ("zip", "tar"):
            size = container.size if isinstance(container, Member) else container.stat.size
            container = Member(container, 0, size, listing.kind, -1)
        self.titles[container] = title
        rows = self._unpacked(listing, title)
        top = _single_top(rows)
        prefix = posixpath.join(posixpath.dirname(name), top) if top else f"{stem(name)}/"
        prefix = "" if is_whole else prefix
        rows = {prefix + own[len(top) :]: row for own, row in rows.items() if own.startswith(top)}

        def member_of(name: str) -> Member | None:
            row = rows[name]
            return members.unpack(container, base64.b64decode(row)) if row else None

        def inner(name: str, is_whole: bool) -> Contents:
            member = member_of(name)
            found = listing.inner.get(str(member.offset)) if member else None
            if not member or not found or isinstance(found, str):
                raise IngestError(found or f"{name} in {title} is a link to no archive.")
            yield from self._mount(Listing(*found), member, f"{title}/{name}", name, is_whole)

        archives = [own for own in filter(is_archive, rows) if not folders.junk_part(own)]
        files = [own for own in rows if not folders.junk_part(own)] if archives else []
        is_whole = is_whole and self._rules.is_whole_source(files)
        if is_whole or self._rules.opens_among(files):
            for own in archives:
                yield from inner(own, is_whole)
                del rows[own]
        elif closed := self._to_weigh(archives):
            beside = Tree(title, {own: member_of(own) for own in files}, spool=self._catalog.spool)
            twins = _Twins(((own, beside.stat(own)) for own in files), beside.digest)
            for own in closed:
                yield from self._beside_data(own, inner(own, False), twins)
        yield from ((own, member_of(own)) for own in rows)

    def _unpacked(self, listing: Listing, title: str) -> dict[str, str | None]:
        files, garbled = listing.files, list[str]()
        if listing.kind == "zip":
            files, garbled = names.of_zip(files, self._rules.encoding)
        if garbled := list(filter(self._rules.accepts, garbled)):
            self.doubts.append(
                f"{title} does not say how its names are encoded, and they come out as "
                f"{some_of(garbled, 3)}. Set `encoding` to that of the computer that made it, such "
                "as gbk, shift_jis, euc-kr or ibm866."
            )
        rows, unsafe = names.unpacked(files, title)
        self.unsafe += unsafe
        if lost := list(filter(self._rules.accepts, unsafe)):
            self.doubts.append(
                f"{title} has names that lead out of it: {some_of(lost)}. If you trust it, unpack "
                "it, move those files to where they belong, and give the folder."
            )
        return rows


class _Twins:
    """The files that lie beside an archive, to tell whether they are its own, unpacked."""

    def __init__(self, files: Iterable[tuple[str, Stat]], digest: Callable[[str], str]) -> None:
        self._digest = digest
        self._alike: dict[tuple[str, int], list[str]] = {}
        for name, stat in files:
            self._alike.setdefault((posixpath.basename(name), stat.size), []).append(name)
        self._bases = {base for base, _ in self._alike}

    def has_name_of(self, name: str) -> bool:
        return posixpath.basename(name) in self._bases

    def lacking(self, files: Mapping[str, Member], tree: Tree) -> list[str]:
        """Those with no file of their base name and size. Two are compared by contents too."""

        def alike(name: str) -> list[str]:
            return self._alike.get((posixpath.basename(name), files[name].size), [])

        names = list(files)
        lacking = [name for name in names if not alike(name)]
        for name in () if lacking else names[:1] + names[-1:]:
            with contextlib.suppress(OSError):
                if tree.digest(name) in map(self._digest, alike(name)):
                    continue
            return names
        return lacking


def _single_top(files: Iterable[str]) -> str:
    """`folder/` if all but junk lies in that folder, or else ""."""
    tops = {"".join(name.partition("/")[:2]) for name in files}
    tops = {top for top in tops if not folders.is_junk(top.rstrip("/"))}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") else ""
