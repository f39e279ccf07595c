"""Turns the names and links that an archive spells into the tree that unpacking it would give.

No name that comes out has `..` or a leading `/`, and links are followed in the listing alone.
"""

import collections
import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tfds_ingest.errors import IngestError
from tfds_ingest.files import links
from tfds_ingest.files.archives.listing import MAX_EXPANSION, Link, Row

_WAY_OUT = re.compile(r"(\.{0,2}/)*")
_UNDECODED = re.compile("[\udc80-\udcff]")
# Lines and symbols, or accents that are in no word.
_UNLIKELY = re.compile("[^\\0-\\x7fÀ-öø-ÿ]|(?<![a-zÀ-ÿ])[À-ÿ]+(?![a-zÀ-ÿ])|[À-ÿ]{3}")
_MAX_HOPS, _MAX_NAME = 40, 4096  # As Linux has them.


def of_zip(
    files: Mapping[str, Row | Link], encoding: str | None
) -> tuple[dict[str, Any], list[str]]:
    """The files under their decoded names, and those names that may have come out wrong.

    The format says that a name which is not UTF-8 is in code page 437, but Windows writes its own.
    """
    # Some Windows programs write backslashes. Elsewhere one may be half of a Japanese letter.
    has_backslashes = not any("/" in name for name in files)
    named, doubtful = {}, []
    for name, row in files.items():
        if not name.isascii() and _UNDECODED.search(name):
            name = name.encode(errors="surrogateescape").decode(encoding or "cp437", "replace")
            if "\ufffd" in name or (not encoding and _UNLIKELY.search(name)):
                doubtful.append(name)
        name = name.replace("\\", "/") if has_backslashes else name
        if not name.endswith("/"):
            named[name] = row
    return named, doubtful


def unpacked(
    files: Mapping[str, Row | Link], where: str
) -> tuple[dict[str, Row | None], list[str]]:
    """The tree, in which a broken link is None, and the names that were left out as unsafe."""
    # `tar -P` and `zip -r x.zip ../data` begin every name alike, and mean no harm.
    shared = _WAY_OUT.match(posixpath.commonprefix(list(files)))
    start = shared.end() if shared else 0
    tree: dict[str, Any] = {}
    unsafe = []
    for spelled, row in files.items():
        parts = [part for part in spelled[start:].split("/") if part not in ("", ".")]
        is_a_name = parts and "\0" not in spelled and len(spelled) <= _MAX_NAME
        if not is_a_name or ".." in parts or spelled[start] == "/":
            unsafe.append(spelled)
        else:
            tree["/".join(parts)] = row
    if any(isinstance(row, list) for row in tree.values()):
        limit = MAX_EXPANSION * len(tree)
        tree = dict(itertools.islice(links.walk("/", _Links(tree).children, where), limit))
        if len(tree) == limit:
            raise IngestError(
                f"Links in {where} make it {MAX_EXPANSION} times as many files or more. "
                "If you trust it, unpack it first."
            )
    return tree, unsafe


class _Links:
    """Paths here begin with `/`, which is the top of the archive."""

    def __init__(self, tree: Mapping[str, Row | Link]) -> None:
        self._files = {f"/{name}": row for name, row in tree.items()}
        self._folders: dict[str, dict[str, None]] = collections.defaultdict(dict)
        for path in self._files:
            while path != "/":
                path, name = posixpath.split(path)
                self._folders[path][name] = None

    def children(self, prefix: str, real: str) -> Iterator[tuple[str, Row | links.Folder | None]]:
        for name in self._folders[real]:
            path = self._resolve(real, name)
            if path and path in self._folders:
                yield name, links.Folder(path)
            else:
                row = self._files.get(path or "")
                yield name, None if isinstance(row, list) else row

    def _resolve(self, path: str, name: str) -> str | None:
        """None if the name leads out of the archive, or round in a circle."""
        waiting, hops = [name], 0
        while waiting:
            part = waiting.pop()
            if part == "..":
                if path == "/":
                    return None
                path = posixpath.dirname(path)
            elif part not in ("", "."):
                child = posixpath.join(path, part)
                link = self._files.get(child)
                if not isinstance(link, list) or child in self._folders:
                    path = child
                elif (target := link[0])[:1] in "/" or len(target) > _MAX_NAME or hops == _MAX_HOPS:
                    return None
                else:
                    hops += 1
                    waiting += reversed(target.split("/"))
        return path
