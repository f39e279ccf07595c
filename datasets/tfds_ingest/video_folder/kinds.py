"""Finds the picture files and array files that are each one video, while opening few of them."""

import collections
import posixpath
import re
from collections.abc import Iterable
from typing import Literal

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput
from tfds_ingest.files import folders
from tfds_ingest.video_folder.decode import headers
from tfds_ingest.video_folder.decode.headers import ANIMATION_EXTENSIONS, ARRAY_EXTENSIONS

__all__ = ["ANIMATION_EXTENSIONS", "ARRAY_EXTENSIONS", "moving_files"]

# "doubtful" is a file that cannot be read, or an array that is like a video but is not one.
Verdict = Literal["video", "other", "doubtful"]


def moving_files(source: Source, names: Iterable[str]) -> set[str]:
    """Those of the files that are videos, and the doubtful ones among their like.

    The doubtful ones are then reported as bad inputs, where otherwise they would be passed over.
    """
    arrays: list[str] = []
    pictures = collections.defaultdict(list)
    for name in names:
        if (suffix := folders.suffix(name)) in ARRAY_EXTENSIONS:
            arrays.append(name)
        elif suffix in ANIMATION_EXTENSIONS:
            pictures[posixpath.dirname(name)].append(name)
    samples = [name for own in pictures.values() for name in _sample(own)]
    verdicts = _probe(source, arrays + samples)
    groups = [own for own in pictures.values() if any(verdicts.get(n) == "video" for n in own)]
    verdicts |= _probe(source, [name for own in groups for name in own if name not in verdicts])
    if any(verdicts[name] == "video" for name in arrays):
        groups.append(arrays)
    return {name for group in groups for name in group if verdicts[name] != "other"}


def _sample(names: list[str]) -> list[str]:
    """The ends of each numbered series stand for it, as a frame folder may hold thousands."""
    series = collections.defaultdict(list)
    for name in names:
        series[re.sub(r"[0-9]+", "0", posixpath.basename(name))].append(name)
    return [name for own in series.values() for name in dict.fromkeys((own[0], own[-1]))]


def _probe(source: Source, names: list[str]) -> dict[str, Verdict]:
    results = source.probe(judge, names) if names else []
    return {
        name: "doubtful" if isinstance(result, BadInput) else result
        for name, result in zip(names, results, strict=True)
    }


def judge(work: Work, job: Job) -> Verdict:
    with job.open(work.name) as file:
        if folders.suffix(work.name) not in ARRAY_EXTENSIONS:
            return "video" if headers.count_pictures(file)[1] > 1 else "other"
        arrays = headers.arrays_in(file).values()
    if any(array.is_video for array in arrays):
        return "video"
    return "doubtful" if any(len(a.shape) > 2 or a.dtype.hasobject for a in arrays) else "other"
