"""The size that a dataset will have, from a sample of its work items, and whether that will fit."""

import collections
import contextlib
import errno
import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence

import numpy as np

from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.progress import in_bytes
from tfds_ingest.core.spec import BuildSpec
from tfds_ingest.core.store.cache import BUCKETS
from tfds_ingest.core.store.results import Encoded, Lazy, Results
from tfds_ingest.core.workers.pool import worker_count
from tfds_ingest.errors import IngestError
from tfds_ingest.files import folders

_SAMPLE_ITEMS = 128
_ENOUGH_ITEMS, _ENOUGH_SECONDS = 16, 3
_WHOLE_SECONDS = 10  # A sample that is the whole source shows all that a build would find.
_PATIENCE_SECONDS = 30
_LARGE_BYTES = 1e9
_INDEX_BYTES = 44  # What the cache holds for each record beside it: its place and its key.
_SHRINKING_OPTIONS = ("storage", "crf", "short_side", "fps", "max_frames", "max_length")


class Estimate:
    """The size of what is still to encode, by how records grow with the size of their files.

    Attributes:
      sample: The places of items that are spread evenly from the smallest input to the largest, as
        any start of it is.
      give_up_at: The `time.monotonic()` at which to stop waiting for it.
      cached: The bytes of records that are in the cache already.
    """

    def __init__(self, source: Source, work: Sequence[Work], missing: np.ndarray) -> None:
        """`missing` has the places in `work` of the items that are still to encode."""
        self._missing = missing
        items = Lazy(len(missing), lambda at: work[missing[at]])
        parts = (item for item in items if item.args is not None)  # Such as the spans of a video.
        sharers = collections.Counter(name for item in parts for name in item.reads)
        weights = (
            sum(max(source.stat(name).size, 0) / sharers.get(name, 1) for name in item.reads)
            for item in items
        )
        self._weights = np.zeros(len(work))
        self._weights[missing] = np.fromiter(weights, float, len(missing))
        by_weight = missing[np.argsort(self._weights[missing], kind="stable")]
        # The golden ratio's multiples fill the gaps that the earlier ones leave.
        spread = (0.5 + np.arange(2 * _SAMPLE_ITEMS) * 0.6180339887) % 1 * len(missing)
        chosen = list(dict.fromkeys(spread.astype(int).tolist()))[:_SAMPLE_ITEMS]
        if len(missing) <= _SAMPLE_ITEMS:  # The multiples may miss a few.
            chosen = list(dict.fromkeys([*chosen, *range(len(missing))]))
        self.sample = by_weight[chosen] if len(missing) else missing
        self._sizes: dict[int, int] = {}
        self._records = self._done = self.cached = 0
        self._started = time.monotonic()
        self.give_up_at = self._started + _PATIENCE_SECONDS

    def count_done(self, results: Results, numbers: np.ndarray, packs: bool) -> None:
        """Takes in the work that need not be encoded. With `packs`, as it is compressed."""
        stored = results.column("stored", numbers)
        self._done = int((stored if packs else results.column("size", numbers)).sum())
        self.cached = int(stored[results.column("is_cached", numbers)].sum())

    @property
    def sample_first(self) -> np.ndarray:
        """All the missing items. A build encodes its sample first, so the estimate is free."""
        if len(self._missing) <= _ENOUGH_ITEMS:
            return self._missing
        return np.concatenate([self.sample, self._missing[~np.isin(self._missing, self.sample)]])

    def add(self, places: Sequence[int], batch: Sequence[Encoded]) -> bool:
        """Takes in finished items. True once there are enough, or time is up."""
        if not self._sizes:  # The workers' start does not count.
            self._started = time.monotonic()
        self._sizes |= {place: own.stored for place, own in zip(places, batch, strict=True)}
        self.cached += sum(encoded.stored for encoded in batch if encoded.segment)
        self._records += sum(encoded.count for encoded in batch)
        now, count = time.monotonic(), len(self._sizes)
        seconds = _WHOLE_SECONDS if len(self.sample) == len(self._missing) else _ENOUGH_SECONDS
        is_enough = count >= _ENOUGH_ITEMS and now - self._started > seconds
        return count >= len(self.sample) or is_enough or now > self.give_up_at

    @property
    def records(self) -> int:
        """How many are still to come."""
        return self._records * len(self._missing) // max(len(self._sizes), 1)

    @property
    def size(self) -> int | None:
        """The bytes of all records. None if not one item was encoded in time."""
        if not self._sizes:
            return None if len(self._missing) else self._done
        sizes = np.array(list(self._sizes.values()), float)
        weights, count = self._weights[list(self._sizes)], len(self._missing)
        slope = sizes.sum() / weights.sum() if weights.any() else 0
        if len(sizes) >= _ENOUGH_ITEMS and weights.std() > 0:
            # Resized pictures do not grow with their files, and copied ones do: the data decides.
            fitted = np.mean((weights - weights.mean()) * sizes) / weights.var()
            slope = np.clip(fitted, 0, 1.5 * slope)
        surplus = self._weights.sum() - weights.mean() * count
        return self._done + int(max(sizes.sum(), sizes.mean() * count + slope * surplus))


def wave_bytes(total: int, spare: int, *, on_beam: bool = False) -> float:
    """How much to write at once, before the cache that it came from is freed.

    It keeps the workers busy, but a dataset of 1 GB or more must stay within 1.3 times its size,
    with a bucket and the `spare` bytes that the cache holds beside the records. A smaller one has
    so few shards that it needs more room.
    """
    if total < _LARGE_BYTES:
        most = min(total * 0.4, 0.26 * _LARGE_BYTES)
    else:
        most = max(total * 0.265 - spare, total / 16)
    # Each wave on Beam is a pipeline, which is slow to start.
    return most if on_beam else min(most, max(total / 16, worker_count() << 30))


def space_needed(total: int, records: int, *, on_beam: bool) -> int:
    """The peak of a build's own files. A small dataset has one or two shards a split."""
    index = records * _INDEX_BYTES
    wave = max(wave_bytes(total, index, on_beam=on_beam), 128 << 20)
    return int(total + index + min(total, wave + total / BUCKETS))


def free_space(spec: BuildSpec) -> float:
    """The bytes that are free for the data directory. A remote one has no limit."""
    if not folders.is_local(spec.data_dir):
        return math.inf
    existing = os.path.abspath(spec.data_dir)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    return shutil.disk_usage(existing).free


def require_space(spec: BuildSpec, total: int, records: int, cached: int = 0) -> None:
    """Raises if a dataset of this size will not fit, of which `cached` bytes are on disk."""
    needed = space_needed(total, records, on_beam=spec.on_beam) - cached
    if needed > (free := free_space(spec)):
        raise IngestError(
            f"The dataset will take about {in_bytes(total)}, so the build needs "
            f"{in_bytes(needed)} more in {spec.data_dir}, where "
            f"{in_bytes(free)} is free. Make room, or choose another data directory."
            f"{_ways_to_shrink(spec)} "
            "If the estimate is wrong, add --ignore-space (or set TFDS_INGEST_IGNORE_SPACE=1)."
        )


@contextlib.contextmanager
def explaining_full_disk(spec: BuildSpec | None = None) -> Iterator[None]:
    """Adds the place and the remedy to a failed write. With no build, only TMPDIR is written."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = f"{tempfile.gettempdir()}. Make room, or set TMPDIR to a larger disk."
        if spec and folders.is_local(spec.data_dir):
            advice = (
                f"{spec.data_dir}. Make room and run the same command, which keeps the finished "
                f"work, or choose another data directory.{_ways_to_shrink(spec)}"
            )
        raise OSError(error.errno, f"{error.strerror} in {advice}") from error


def _ways_to_shrink(spec: BuildSpec) -> str:
    names = [f"`{name}`" for name in _SHRINKING_OPTIONS if hasattr(spec.config, name)]
    return f" These options shrink it: {', '.join(names)}." if names else ""


def describe(size: int | None) -> str:
    if size is None:
        return "Expected size: unknown, since no input was encoded within half a minute."
    return f"Expected size: about {in_bytes(size)}"
