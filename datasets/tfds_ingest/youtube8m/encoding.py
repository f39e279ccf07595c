"""From one shard to examples. This runs in the workers."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.store import serializer
from tfds_ingest.errors import IngestError
from tfds_ingest.youtube8m import records
from tfds_ingest.youtube8m.id_table import YOUTUBE_ID, IdTable
from tfds_ingest.youtube8m.records import AUDIO_SIZE, RGB_SIZE, Level, Record, Release

_BUILDER_FOR = {"video": "youtube8m", "frame": "youtube8m_frames"}
_SEARCHED_AT_ONCE = 32


@dataclasses.dataclass(frozen=True)
class Expected:
    """What the plan settled for all shards.

    Attributes:
      level: Whose features to store. None stores none, and accepts shards of either level.
      release: That of the first shard.
      num_classes: Every label must be below this.
      has_vocabulary: Whether that number comes from a vocabulary.
      id_files: The name and the digest of each youtube_ids.csv.
      encoding: That of those files.
    """

    level: Level | None
    release: Release
    num_classes: int
    has_vocabulary: bool
    id_files: tuple[tuple[str, str], ...]
    encoding: str | None = None


class ShardNote(NamedTuple):
    """What a shard tells the report. The ids are one text, a line each, which is compact."""

    ids: str
    with_youtube_id: int
    gone: int


def encode_shard(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    expected: Expected = work.args
    table = _id_table(_IdFiles(expected, job))
    ids = []
    with_youtube_id = gone = 0
    for record, id, youtube_id in _with_ids(records.read_shard(job.path(work.name)), table):
        check_kind(work.name, record, expected.level, expected.release)
        if expected.release == records.RELEASE_2017 and YOUTUBE_ID.fullmatch(id):
            youtube_id = id
        ids.append(id)
        with_youtube_id += bool(youtube_id)
        gone += youtube_id == ""
        if not youtube_id and job.config.drop_unresolved:
            job.heartbeat()
            continue
        example: dict[str, Any] = {"id": id, "youtube_id": youtube_id or ""}
        example["labels"] = record.integers("labels")
        if expected.level:
            example |= _FEATURES[expected.level](record)
        for key in ("labels", "segment_labels"):
            for label in example.get(key, ()):
                if not 0 <= label < expected.num_classes:
                    raise _unknown_label(work.name, id, label, expected)
        # The id is no key: a repeated one is reported, and must not fail the build.
        yield f"{work.name}:{len(ids)}", _serialize(example)
    job.note = list(ShardNote("\n".join(ids), with_youtube_id, gone))


def _with_ids(shard: Iterator[Record], table: IdTable) -> Iterator[tuple[Record, str, str | None]]:
    """Each record with its id, and what the table says of that. One search serves many."""
    while some := list(itertools.islice(shard, _SEARCHED_AT_ONCE)):
        ids = [record.id for record in some]
        yield from zip(some, ids, table.find(ids), strict=True)


def check_kind(name: str, record: Record, level: Level | None, release: Release) -> None:
    """Refuses a sound shard that belongs in another dataset: to skip it would hide the mistake."""
    if level and not record.has(level) and (found := record.levels):
        raise IngestError(
            f"{name} is a {found[0]}-level shard (its keys: {record.keys}), and "
            f"{_BUILDER_FOR[level]} reads {level}-level ones. Build {_BUILDER_FOR[found[0]]} "
            "from it, or youtube8m/labels. If you have both levels, give the folder of one."
        )
    if record.release != release:
        raise IngestError(
            f"{name} is of the {record.release.year} release, and other shards are of "
            f"{release.year}. Their labels are numbered differently: give the folder of one."
        )


def _video_features(record: Record) -> dict[str, Any]:
    return {
        "mean_rgb": record.vector("mean_rgb", RGB_SIZE),
        "mean_audio": record.vector("mean_audio", AUDIO_SIZE),
    }


def _frame_features(record: Record) -> dict[str, Any]:
    rgb, audio = record.frames("rgb", RGB_SIZE), record.frames("audio", AUDIO_SIZE)
    if len(rgb) != len(audio):
        raise record.bad(f"has {len(rgb)} frames of `rgb` but {len(audio)} of `audio`")
    segments: dict[str, list[Any]] = {
        "segment_labels": record.integers("segment_labels"),
        "segment_start_times": record.integers("segment_start_times"),
        "segment_scores": record.floats("segment_scores"),
    }
    if len(set(map(len, segments.values()))) > 1:
        counts = ", ".join(f"{len(values)} `{key}`" for key, values in segments.items())
        raise record.bad(f"has segment lists of different lengths: {counts}")
    return {"rgb": rgb, "audio": audio, "num_frames": len(rgb), **segments}


_FEATURES: dict[Level, Callable[[Record], dict[str, Any]]] = {
    "video": _video_features,
    "frame": _frame_features,
}


def _serialize(example: dict[str, Any]) -> bytes:
    """As TFDS would: it stores the arrays as their raw bytes."""
    for key, value in example.items():
        if isinstance(value, np.ndarray):
            example[key] = value.tobytes()
        elif value == []:
            example[key] = np.empty(0, np.float32 if key == "segment_scores" else np.int64)
    return serializer.example(example)


def _unknown_label(name: str, id: str, label: int, expected: Expected) -> IngestError:
    sizes = " and ".join(f"{r.num_classes:,} in {r.year}" for r in records.RELEASES)
    where, remedy = (
        ("the vocabulary", "Is the vocabulary of the other release, or cut short?")
        if expected.has_vocabulary
        else (f"the {expected.release.year} release", "If it is of another, add vocabulary.csv.")
    )
    return IngestError(
        f"Video {id} in {name} has the label {label}, outside {where} "
        f"(0 to {expected.num_classes - 1}). {remedy} The releases' classes number {sizes}."
    )


@dataclasses.dataclass(frozen=True)
class _IdFiles:
    """Equal by names and contents, so that a worker reads the ids once, and not once a shard."""

    expected: Expected
    job: Job = dataclasses.field(compare=False)


@functools.lru_cache(maxsize=1)
def _id_table(files: _IdFiles) -> IdTable:
    paths = {name: files.job.path(name) for name, _ in files.expected.id_files}
    return IdTable(paths, files.expected.encoding, files.job.heartbeat)
