"""Members that are extracted to a local disk for a while."""

import os
import shutil
from collections.abc import Iterable, Sequence

import xxhash

from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders


def path_in(folder: str, name: str) -> str:
    """Where a member is extracted. It ends as the name does, for a reader that goes by that.

    Each has a folder to itself, so names that a file system takes for the same cannot collide.
    """
    # A name from a list may be a URL or lead upwards, and its copy must do neither.
    parts = [part for part in name.split("/")[-8:] if part not in ("", "..")]
    parts = [os.fsdecode(os.fsencode(part)[-255:]) for part in parts]
    return "/".join([_holder(folder, name), *parts])


def write(paths: Sequence[str], blocks: Iterable[bytes]) -> None:
    """Writes the same contents to each path."""
    for path in paths:
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if path == paths[0] or not _link(paths[0], path):
                with folders.open_file(path, "wb") as file:
                    file.writelines(blocks if path == paths[0] else folders.blocks(paths[0]))
        except OSError as error:  # As an OSError, a full disk could pass for a bad input.
            raise IngestError(
                f"Cannot extract {path}: {error.strerror or error}. Make room, and run this again."
            ) from error


def _link(existing: str, path: str) -> bool:
    try:
        os.link(existing, path)
    except FileExistsError:
        raise
    except OSError:  # Not every file system has links.
        return False
    return True


def remove(folder: str, name: str) -> None:
    shutil.rmtree(_holder(folder, name), ignore_errors=True)


def _holder(folder: str, name: str) -> str:
    return f"{folder}/{xxhash.xxh3_64_hexdigest(os.fsencode(name))}"
