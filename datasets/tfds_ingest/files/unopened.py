"""Finds the archives that cannot be opened, so that what they hold is never lost without a word."""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tfds_ingest.errors import some_of
from tfds_ingest.files import folders
from tfds_ingest.files.archives import listing, tar
from tfds_ingest.files.tree import Tree

_OTHER_FORMAT = re.compile(
    r"\.(part\d+\.rar|rar|7z(\.\d+)?|z\d\d|tar\.(lz4?|lzma|z))$", re.IGNORECASE
)
_PIECE = re.compile(
    r"[._-](part[._-]?)?(\d{2,3}|[a-d][a-z])$|(?<=[._-])part[._-]?\d$", re.IGNORECASE
)
_FIRST_PIECE = ("00", "01", "aa", "part0", "part1")
# These unpack to folders of other names.
_UNPACKED_AS = {"hmdb51org": "brushhair", "testtrainsplits": "testtrainmulti7030splits"}
_ENDINGS = {"zip": ".zip", "tar": ".tar", "gzip": ".tar.gz", "bzip2": ".tar.bz2", "xz": ".tar.xz"}


class Unopened(NamedTuple):
    """The file or the pieces of one archive, its name without the ending, and what to do."""

    names: list[str]
    stem: str
    remedy: str


def find(tree: Tree, names: Iterable[str], accepts: Callable[[str], bool]) -> Iterator[Unopened]:
    pieces: dict[str, list[str]] = {}
    for name in names:
        tail = max(0, len(name) - 16)
        if found := _OTHER_FORMAT.search(name, tail):
            if not accepts(name) and not folders.junk_part(name):
                yield Unopened([name], name[: found.start()], "Unpack it")
        elif (found := _PIECE.search(name, tail)) and not listing.is_archive(name):
            pieces.setdefault(name[: found.start()].rstrip("._-"), []).append(name)
    for whole, own in pieces.items():
        own.sort(key=folders.natural_key)
        is_named = listing.is_archive(whole)
        # Without the archive's ending, `a.mp4.gz` or `log-00` could be anything.
        if (is_named and not accepts(own[0])) or (len(own) > 1 and own[0].endswith(_FIRST_PIECE)):
            ending = "" if is_named else _ending_of(tree, own[0])
            if is_named or ending:
                command = f"cat {shlex.join(own)} > {shlex.quote(whole + ending)}"
                stem = listing.stem(whole + ending)
                yield Unopened(own, stem, f"Join the pieces in {tree.root} with `{command}`")


def doubts_of(archives: list[Unopened], files: Iterable[str], whole: Iterable[str]) -> list[str]:
    """One whose name is that of a folder of `files`, or of a `whole` archive, is dealt with."""
    known = {part for folder in {posixpath.dirname(n) for n in files} for part in folder.split("/")}
    known |= {listing.stem(posixpath.basename(n)) for n in whole}
    known = set(map(_plain, known))
    left: dict[str, list[str]] = {}
    for names, stem, remedy in archives:
        plain = _plain(posixpath.basename(stem))
        if plain not in known and _UNPACKED_AS.get(plain) not in known:
            left.setdefault(remedy, []).extend(names)
    return [
        f"{some_of(names)} cannot be opened, since only whole zip and tar archives are read. "
        f"{remedy}; or, if nothing in it is missing from the source, set `archives` to false."
        for remedy, names in left.items()
    ]


def _ending_of(tree: Tree, name: str) -> str:
    with contextlib.suppress(OSError), tree.open(name) as file:
        return _ENDINGS.get(listing.kind_of(file.read(tar.HEADER_BYTES)), "")
    return ""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
