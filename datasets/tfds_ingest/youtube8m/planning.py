"""The plan of both builders: one work item a shard."""

import collections
import contextlib
import functools
import itertools
import posixpath
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Bad, Plan, Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.errors import BadInput, IngestError, some_of
from tfds_ingest.youtube8m import id_table, layout, records
from tfds_ingest.youtube8m.encoding import Expected, ShardNote, check_kind
from tfds_ingest.youtube8m.options import Youtube8mFramesConfig
from tfds_ingest.youtube8m.records import Level, Release
from tfds_ingest.youtube8m.vocabulary import ATTACHMENT, find_vocabulary


def plan_shards(source: Source, level: Level | None, config: Youtube8mFramesConfig) -> Plan:
    shards = layout.shards(source.files)
    if not shards:
        raise IngestError(f"No shards found. {source.describe()}\n{layout.INSTRUCTIONS}")
    if strays := [name for name in source.files if layout.is_tfrecord(name) and name not in shards]:
        source.doubts.append(
            f"The split of {some_of(strays)} is unknown. Start each name with train, validate or "
            "test, or move the file out of the source."
        )
    release = _find_release(source, list(shards), level)
    if not config.keep_repeats:
        _doubt_copies(source, list(shards))
    vocabulary = find_vocabulary(source, config.encoding)
    classes = vocabulary.classes(release)
    id_files = layout.named(source.files, id_table.FILE_NAME)
    needs_ids = config.drop_unresolved and release.id_key == "id"
    bad_rows = _check_id_files(source, id_files, config.encoding, needs_ids)
    digests = tuple((name, source.digest(name)) for name in id_files)
    expected = Expected(
        level, release, len(classes), bool(vocabulary.file), digests, config.encoding
    )

    remarks = []
    if bad_rows:  # Not bad inputs: one row of millions must not weigh as much as a shard.
        rows = some_of([f"{bad.source} ({bad.reason})" for bad in bad_rows])
        remarks.append(
            f"{len(bad_rows):,} malformed row(s) give no YouTube id: {rows}. "
            "`tfds-ingest resolve-ids` looks them up again."
        )
    if not vocabulary.file:
        remarks.append("There is no vocabulary.csv, so the classes are named by their numbers.")
    elif len(vocabulary.names) < len(classes):
        remarks.append(
            f"{vocabulary.file} lists {len(vocabulary.names):,} of {len(classes):,} classes. "
            "The others are named by their numbers."
        )
    return Plan(
        work=[
            Work(name, split, files=(name, *id_files), args=expected)
            for name, split in shards.items()
        ],
        classes=classes,
        bad=vocabulary.malformed,
        remarks=remarks,
        stats={"release": str(release.year)},
        attachments={ATTACHMENT: vocabulary.to_json()},
        summarize=functools.partial(_summarize, config.keep_repeats),
    )


def _find_release(source: Source, shards: list[str], level: Level | None) -> Release:
    """Looks at one record in each folder, so that a wrong source is refused before any work."""
    release = None
    first_bad = None
    for _, names in itertools.groupby(sorted(shards, key=posixpath.dirname), posixpath.dirname):
        for name in names:
            try:
                with contextlib.closing(records.read_shard(source.read(name))) as shard:
                    record = next(shard)
                release = release or record.release
                check_kind(name, record, level, release)
                break
            except BadInput as error:  # It is recorded when its turn comes to be encoded.
                first_bad = first_bad or f"{name}: {error}"
    if release is None:
        raise IngestError(f"No shard can be read. Download them again. The first is {first_bad}.")
    return release


def _doubt_copies(source: Source, shards: list[str]) -> None:
    """Finds the usual cause of repeated ids before any work. Only equal sizes are read for it."""
    sizes = collections.Counter(source.files[name].size for name in shards)
    alike = [name for name in shards if sizes[source.files[name].size] > 1]
    first: dict[str, str] = {}
    copies = [
        f"{name} equals {twin}"
        for name, id in zip(alike, source.probe(_first_id, alike), strict=True)
        if isinstance(id, str) and (twin := first.setdefault(source.digest(name), name)) != name
    ]
    if copies:
        source.doubts.append(
            f"{len(copies):,} shard(s) are there twice: {some_of(copies, 3)}. Their videos would "
            "count twice, or leak between splits. Remove one of each, or set `keep_repeats`."
        )


def _first_id(work: Work, job: Job) -> str:
    with contextlib.closing(records.read_shard(job.path(work.name))) as shard:
        return next(shard).id


def _check_id_files(
    source: Source, names: list[str], encoding: str | None, required: bool
) -> list[Bad]:
    table = id_table.IdTable({name: source.read(name) for name in names}, encoding)
    if required and not (table.youtube_ids != b"").any():
        raise IngestError(
            f"`drop_unresolved` would leave nothing, since no {id_table.FILE_NAME} gives a "
            f"YouTube id. Run `tfds-ingest resolve-ids {source.root}` first."
        )
    return table.malformed


def _summarize(keep_repeats: bool, plan: Plan, results: Sequence[tuple[Work, Any]]) -> None:
    notes = [(work, ShardNote(*note)) for work, note in results if note]
    ids = [np.array(note.ids.encode().split(b"\n")) for _, note in notes]
    everything = np.sort(np.concatenate([np.empty(0, "S1"), *ids]), kind="stable")
    repeated = np.unique(everything[1:][everything[1:] == everything[:-1]])
    plan.stats.update(
        videos=len(everything),
        with_youtube_id=sum(note.with_youtube_id for _, note in notes),
        gone=sum(note.gone for _, note in notes),
        repeated_ids=len(repeated),
    )
    if not len(repeated):
        return
    first = repeated[0]
    places = [work.name for (work, _), own in zip(notes, ids, strict=True) if first in own]
    found = (
        f"{len(repeated):,} id(s) occur more than once, such as {first.decode()} in "
        f"{some_of(places, 3)}."
    )
    if not keep_repeats:
        raise IngestError(
            f"{found} Such videos would count twice, or leak between splits. Remove the shards "
            "that repeat others, or set `keep_repeats` to keep every occurrence."
        )
    plan.remarks.append(f"{found} Every occurrence is kept.")
