"""Finds the source's own lists: those of `list_files`, or else a `train.txt` and its like."""

import re

from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import IngestError, some_of
from tfds_ingest.formats import text
from tfds_ingest.labels.media import Media, clean
from tfds_ingest.labels.names import SPLIT_NAMES
from tfds_ingest.labels.tables.columns import is_path_word
from tfds_ingest.video_folder.layouts import kinetics
from tfds_ingest.video_folder.options import VideoFolderConfig

_HEADER_WITHIN_LINES = 50


def given(source: Source, config: VideoFolderConfig) -> dict[str, list[str]]:
    """Each file of `list_files`, with the splits that it is for."""
    found: dict[str, list[str]] = {}
    for split, name in sorted((config.list_files or {}).items()):
        name = clean(name)
        if name not in source.files and name not in source.look_up(name):
            raise IngestError(f"`list_files` names {name}, which is not a file in {source.root}.")
        found.setdefault(name, []).append(SPLIT_NAMES.get(split.lower(), split))
    return found


def by_name(media: Media) -> dict[str, list[str]]:
    """The files at the top that are named for a split, and are neither tables nor Kinetics'."""
    if media.config.annotations is not None:
        return {}
    top = [n for n in media.others if "/" not in n and n.lower().endswith((".txt", ".csv", ".tsv"))]
    splits = {name: SPLIT_NAMES.get(text.table_stem(name).lower(), "") for name in top}
    taken = kinetics.files(media, [name for name in top if splits[name]])
    found = {n: [s] for n, s in splits.items() if s and n not in taken and not _is_table(media, n)}
    if len({split for (split,) in found.values()}) < len(found):
        first = {split: name for name, (split,) in reversed(found.items())}
        raise IngestError(
            f"{media.source.root} has more than one list for a split: {some_of(list(found))}. "
            f"Name those to use: set `annotations` to '{','.join(sorted(first.values()))}'."
        )
    return found


def _is_table(media: Media, name: str) -> bool:
    """Whether it has a header above its first path. `a.mp4,path` is none."""
    for number, line in media.lines(name, _HEADER_WITHIN_LINES):
        if line == text.TOO_LONG:  # Its end may be gigabytes away, and is not worth waiting for.
            raise IngestError(
                f"{name}:{number}: {text.LINE_TOO_LONG}, and no path comes before it. "
                "Give each video a line of its own, or move the file out of the source."
            )
        cells = [cell.strip(' "#') for cell in re.split(r"[,;\t|]", line)]
        if any(media.has_extension(cell) or media.like(cell) for cell in cells if cell):
            return False
        if len(cells) > 1 and any(map(is_path_word, cells)):
            return True
    return False
