"""Finds SVHN's files in the source folder, or downloads them."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from tensorflow_datasets.core.download import DownloadError
from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, IngestError, some_of
from tfds_ingest.files import folders
from tfds_ingest.svhn_semisupervised import matfile

FILE_NAMES = {part: f"{part}_32x32.mat" for part in ("train", "test", "extra")}


class MatFile(NamedTuple):
    part: str  # train, test or extra.
    name: str
    origin: str  # For the report.
    pixels: np.ndarray
    digits: np.ndarray


def base_name(name: str) -> str:
    return name.rpartition("/")[2].lower()


def open_files(
    source: Source, parts: Sequence[str], url_infos: Mapping[str, Any]
) -> dict[str, MatFile]:
    """Takes each part from the source folder if it is there, and downloads the others."""
    urls = {info.filename: url for url, info in url_infos.items()}
    files, missing = {}, {}
    for part in parts:
        url = urls[FILE_NAMES[part]]
        if not (name := _find(source, FILE_NAMES[part])):
            missing[part] = url
            continue
        path = source.read(name)
        origin = "official" if _is_official(path, url_infos[url]) else "unofficial"
        files[part] = MatFile(part, name, origin, *_read(path))
    for part, path in _download(source, missing).items():
        files[part] = MatFile(part, FILE_NAMES[part], "downloaded", *_read(path))
    return {part: files[part] for part in parts}


def _find(source: Source, wanted: str) -> str | None:
    if wanted in source.files:
        return wanted
    found = [name for name in source.files if base_name(name) == wanted]
    if len(found) > 1:
        raise IngestError(
            f"{source.root} holds several {wanted}: {some_of(found)}. Give the folder of one."
        )
    return found[0] if found else None


def _read(path: epath.Path) -> tuple[np.ndarray, np.ndarray]:
    """A part cannot be skipped as one bad input among many, so a damaged one fails the build."""
    try:
        return matfile.read(os.fspath(path))
    except (BadInput, OSError) as error:
        raise IngestError(
            f"{path} cannot be used: {error}. Replace it, or delete it so that it is downloaded."
        ) from error


def _is_official(path: epath.Path, info: Any) -> bool:
    if folders.stat(os.fspath(path)).size != info.size:
        return False
    file: Any
    with folders.open_file(os.fspath(path)) as file:
        return bool(hashlib.file_digest(file, "sha256").hexdigest() == info.checksum)


def _download(source: Source, urls: dict[str, str]) -> dict[str, epath.Path]:
    try:
        return source.download(urls) if urls else {}
    except (OSError, DownloadError, NonMatchingChecksumError) as error:
        damaged = isinstance(error, NonMatchingChecksumError)
        problem = "A download arrived damaged" if damaged else "SVHN could not be downloaded"
        wanted = "".join(f"\n  {FILE_NAMES[part]}  ({url})" for part, url in urls.items())
        raise IngestError(
            f"{problem}. Try again, or put these files in a folder and give it as --manual_dir "
            f"(the SOURCE of `tfds-ingest build`):{wanted}\nCause: {error}"
        ) from error
