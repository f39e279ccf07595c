"""Keeps the builder's machine out of a dataset's files: its paths, and credentials in URLs.

A path is stored from the source, as `<source>/a.csv` or `<source>/../a.csv`, and so it can be found
again. If it shares no folder with the source, only its last part is stored.
"""

import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from etils import epath

from tfds_ingest.core.api.signatures import digest_of
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

_SOURCE = "<source>"
_ELSEWHERE = "<elsewhere"
_FROM_SOURCE = re.compile(rf"{_SOURCE}((?:/\.\.(?=/|$))*)")
_STARTS = r"(?<![^\s'\"`(,=:])"
_ENDS = r"(?![^/\s'\"`,:;)])"
_URL = re.compile(r"\b([a-z][a-z0-9+.-]*://)([^/\s]*@)?([^\s?'\"`]*)(\?[^\s'\"`]*=[^\s'\"`]*)?")


class Paths:
    """Hides paths in text and JSON values, and finds them again, for the source at `root`."""

    def __init__(self, root: epath.PathLike | None) -> None:
        self._folders: list[str] = []  # The source, and each folder above it but the top.
        folder = _URL.sub(r"\1\3", os.fspath(root or "")).rstrip("/")
        while folder.strip("/") and not folder.endswith(":"):
            self._folders.append(folder)
            folder = posixpath.dirname(folder)
        own = "|".join(map(re.escape, self._folders)) or "(?!)"
        self._own = re.compile(f"{_STARTS}(?:{own}){_ENDS}")
        # A relative path that climbs to the top is an absolute one in all but name.
        self._climbing = re.compile(rf"{_STARTS}(?:\.\./){{{len(self._folders) or 99},}}")
        tops = "|".join(map(re.escape, os.listdir("/")))
        self._other = re.compile(rf"{_STARTS}/(?:{tops})(?:/[^/\n'\"`,:;()]+)*(?=/)")

    def hide(self, value: Any) -> Any:
        return _each_text(value, self._hide)

    def hide_name(self, name: str) -> str:
        """As `hide`, for a name among the source's files. Nearly all are relative already."""
        return (
            self._hide(name)
            if name.startswith(("/", "../")) or not folders.is_local(name)
            else name
        )

    def reveal(self, value: Any) -> Any:
        """What cannot be found from this source stays hidden."""
        return _each_text(value, self._reveal)

    def is_same(self, stored: Any, value: Any) -> bool:
        """With no source, a stored path can be told only by its last part."""
        if not self._folders and is_hidden(stored):
            return posixpath.basename(str(stored)) == posixpath.basename(str(value))
        return bool(self.hide(stored) == self.hide(value))

    def _hide(self, text: str) -> str:
        if "/" not in text:
            return text
        text = _URL.sub(self._without_credentials, text)
        text = self._climbing.sub("/", text)
        text = self._own.sub(lambda found: _SOURCE + "/.." * self._folders.index(found[0]), text)
        return self._other.sub(lambda found: _elsewhere(found[0]), text)

    def _without_credentials(self, url: re.Match[str]) -> str:
        bare = url[1] + url[3]
        if bare == url[0] or self._own.match(bare):
            return bare
        folder, _, name = bare.rpartition("/")  # Without them, it could not be fetched again.
        return f"{_elsewhere(folder)}/{name}"

    def _reveal(self, text: str) -> str:
        def folder(found: re.Match[str]) -> str:
            steps = found[1].count("/")
            return self._folders[steps] if steps < len(self._folders) else found[0]

        return _FROM_SOURCE.sub(folder, text) if _SOURCE in text else text


def is_hidden(value: Any) -> bool:
    return _SOURCE in (text := str(value)) or _ELSEWHERE in text


def require_found(options: Mapping[str, Any]) -> None:
    """Raises if a stored option that is to be used again has a path that is still hidden."""
    for name, value in options.items():
        if is_hidden(value):
            raise IngestError(
                f"Option `{name}` was {value}. A dataset holds no absolute path and no "
                "credential, so give that option again."
            )


def _elsewhere(folder: str) -> str:
    """The digest keeps files of one name apart."""
    return f"{_ELSEWHERE} {digest_of(folder)[:6]}>"


def _each_text(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
