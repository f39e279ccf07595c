"""Looks up the YouTube ids of a source folder's records, and keeps them in youtube_ids.csv."""

import contextlib
import dataclasses
import pathlib
import tempfile
from collections.abc import Callable, Iterator

import filelock
import numpy as np
from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.source import Source, absolute
from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.files import folders
from tfds_ingest.files.archives import copies
from tfds_ingest.files.scan import Rules
from tfds_ingest.youtube8m import id_log, id_table, layout, records, verdicts
from tfds_ingest.youtube8m.host import Host
from tfds_ingest.youtube8m.id_table import IdTable

Warn = Callable[[str], None]


@dataclasses.dataclass
class Outcome:
    """Counts of the distinct ids in the shards, earlier runs included."""

    path: pathlib.Path
    total: int
    found: int
    gone: int
    bad_shards: int
    last_failure: str = ""

    @property
    def undecided(self) -> int:
        return self.total - self.found - self.gone


def resolve_ids(folder: str, host: Host, warn: Warn) -> Outcome:
    """Asks the host for each id that has no row yet, and appends each verdict as it is reached.

    Raises:
      IngestError: The folder is not usable, or the host is down or refuses everything.
    """
    if not folders.is_local(folder):
        raise IngestError(f"{folder} is remote. Mount it or copy it: ids are kept in a local file.")
    where = pathlib.Path(absolute(folder))
    if where.is_file():
        raise IngestError(
            f"{folder} is a file, and ids are kept in the source folder. Give a folder that holds "
            "it, here and to the build."
        )
    source = Source(folder, Rules(layout.accepts, layout.is_tfrecord))
    if not layout.shards(source.files):
        raise IngestError(f"No shards found. {source.describe()}\n{layout.INSTRUCTIONS}")
    with contextlib.closing(source), _exclusive(where / id_table.FILE_NAME) as path:
        ids, bad_shards = _read_ids(source, warn)
        waiting, witnesses, outcome = _take_stock(ids, _open_table(source, path, warn), path)
        outcome.bad_shards = bad_shards
        replies = verdicts.decide((id.decode() for id in waiting), host, witnesses)
        done = outcome.total - len(waiting)
        phase = progress.phase("Looking up", outcome.total, done, " ids")
        with phase as count, contextlib.closing(replies):
            for reply in replies:
                if reply.kind == "found":
                    id_log.append(path, reply.id, reply.text)
                    outcome.found += 1
                elif reply.kind == "refused":
                    id_log.append(path, reply.id, "")
                    outcome.gone += 1
                else:
                    outcome.last_failure = f"{reply.id}: {reply.text}"
                count(1)
    return outcome


@contextlib.contextmanager
def _exclusive(path: pathlib.Path) -> Iterator[pathlib.Path]:
    try:
        with filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=0):
            yield path
    except filelock.Timeout:
        raise IngestError(f"Another resolve-ids is writing {path}. Wait for it to end.") from None
    except OSError as error:
        raise IngestError(
            f"Cannot write {path}: {error.strerror or error}. Make room or make it writable, "
            "or use a folder of your own that holds links to the shards."
        ) from error


def _read_ids(source: Source, warn: Warn) -> tuple[np.ndarray, int]:
    """The distinct ids that can be looked up, and the number of shards that cannot be read."""
    chunks = [np.empty(0, "S1")]
    bad_shards = others = 0
    shards = list(layout.shards(source.files))
    if parcel := source.tree.parcel():  # In the order in which they lie, for one pass.
        shards = [shards[place] for place in parcel.order(shards)]
    for name in _with_progress(shards):
        try:
            with _as_file(source, name) as path:
                found = [(record.id, record.release) for record in records.read_shard(path)]
        except BadInput as error:
            warn(f"Skipped {name}: {error}. Download it again.")
            bad_shards += 1
            continue
        ids = [
            id
            for id, release in found
            if release == records.RELEASE_2018 and id_table.ID.fullmatch(id)
        ]
        chunks.append(np.array(ids, "S"))
        others += len(found) - len(ids)
    if others:
        warn(
            f"{others:,} records have no anonymous id to look up. In the 2017 release, train and "
            "validation hold their YouTube ids already, and those of test are withheld."
        )
    # np.unique would put the ids in a hash table, which takes ten times the memory.
    everything = np.sort(np.concatenate(chunks), kind="stable")
    return np.append(everything[:1], everything[1:][everything[1:] != everything[:-1]]), bad_shards


@contextlib.contextmanager
def _as_file(source: Source, name: str) -> Iterator[epath.Path]:
    """Extracts a shard of an archive by itself, where `source.read` would keep them all."""
    if not source.tree.members.get(name):
        yield epath.Path(source.location, name)
        return
    with tempfile.TemporaryDirectory(prefix="tfds-ingest-") as folder:
        copies.write([f"{folder}/shard"], source.tree.blocks(name))
        yield epath.Path(folder, "shard")


def _with_progress(shards: list[str]) -> Iterator[str]:
    with progress.phase("Reading ids", len(shards), unit=" shards") as count:
        for name in shards:
            yield name
            count(1)


def _open_table(source: Source, path: pathlib.Path, warn: Warn) -> IdTable:
    """Reads what is decided already, and leaves the file at `path` fit to be appended to."""
    names = layout.named(source.files, id_table.FILE_NAME)
    files = {name: epath.Path(source.tree.path(name)) for name in names if source.stat(name).size}
    if path.name not in files or path.name in source.tree.members:
        return IdTable(files)
    if is_plain := id_log.is_plain(path):
        id_log.mend_last_line(path)
    table = IdTable(files)
    malformed = [bad for bad in table.malformed if bad.source.startswith(f"{path.name}:")]
    if malformed or not is_plain:
        backup = id_log.rewrite(path, table)
        cause = f", without {len(malformed):,} malformed row(s)" if malformed else ""
        warn(f"Rewrote {path} as plain CSV{cause}. The old file is now {backup.name}.")
    return table


def _take_stock(
    ids: np.ndarray, table: IdTable, path: pathlib.Path
) -> tuple[np.ndarray, list[str], Outcome]:
    """The ids to ask for, a few that were found before, and the counts so far."""
    decided = table.has(ids)
    found = table.ids[table.youtube_ids != b""]
    gone = int((table.youtube_ids[table.ids.searchsorted(ids[decided])] == b"").sum())
    witnesses = [id.decode() for id in found[:: len(found) // verdicts.WITNESSES + 1]]
    return ids[~decided], witnesses, Outcome(path, len(ids), int(decided.sum()) - gone, gone, 0)
