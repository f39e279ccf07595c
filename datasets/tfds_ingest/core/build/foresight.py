"""What a build does before its plan is made: refusing what will not fit, and encoding ahead."""

import contextlib
import math
import tempfile
from collections.abc import Callable

from etils import epath

from tfds_ingest.core import progress
from tfds_ingest.core.api.plan import Plan
from tfds_ingest.core.api.source import Source
from tfds_ingest.core.build import encoder, estimate, sampling, sources
from tfds_ingest.core.build.scheduler import Scheduler
from tfds_ingest.core.build.spec import BuildSpec
from tfds_ingest.core.store.cache import Cache
from tfds_ingest.errors import IngestError
from tfds_ingest.files.archives.catalog import Heads

# With this many times the source's size free, a sample is not worth its seconds.
_AMPLE_ROOM = 20


class Foresight:
    """See `core.api.source.Foresight` for what a plan may call."""

    def __init__(
        self,
        spec: BuildSpec,
        root: epath.Path | None,
        file_format: str,
        cache: Cache,
        scheduler: Scheduler,
    ) -> None:
        self._spec, self._root, self._format = spec, root, file_format
        self._cache, self._scheduler = cache, scheduler
        self._said: int | None = None

    def announce(self, expected: estimate.Estimate, more: int = 0) -> None:
        """Says the size, unless that would say the same again, and raises if it will not fit."""
        size = None if expected.size is None else expected.size + more
        if not (size and self._said and math.isclose(size, self._said, rel_tol=0.1)):
            progress.say(estimate.describe(size))
            self._said = size
        if size and not self._spec.ignore_space:
            estimate.require_space(self._spec, size, expected.records, expected.cached)

    def encode(self, source: Source, guess: Plan) -> dict[str, str | None]:
        spec = encoder.worker_spec(
            self._spec.recipe, source, guess, self._format, self._cache.directory
        )
        outcomes = self._scheduler.encode(source, spec, guess, on_estimate=self.announce)
        return {work.name: encoded.bad for work, encoded in outcomes}

    def require_space_for(self, source: Source, guess: Callable[[], Plan | None]) -> None:
        ample = _AMPLE_ROOM * sum(stat.size for stat in source.files.values())
        if self._may_refuse() and estimate.free_space(self._spec) < ample and (plan := guess()):
            self._require_space(*self._measure(source, plan))

    def require_at_least(self, *, scratch: int, records: int, reason: str) -> None:
        if self._may_refuse():
            stored = 0 if self._spec.recipe.compresses(self._format) else records
            needed = estimate.space_needed(stored, 0, on_beam=self._spec.on_beam)
            estimate.require_room(self._spec, max(scratch, needed), reason, at_least=True)

    def before_long_listing(self) -> None:
        """Raises if the heads of the source's compressed tars show that the dataset will not fit.

        Listing them whole can take an hour. A plan that cannot be made from so little says nothing.
        """
        if not (self._spec.recipe.few_stand_for_all and self._may_refuse()):
            return
        heads, size, records = Heads(), None, 0
        with contextlib.ExitStack() as stack, contextlib.suppress(IngestError):
            scratch = epath.Path(stack.enter_context(tempfile.TemporaryDirectory()))
            source = sources.open_source(
                self._spec, self._root, None, catalog=heads, scratch=scratch
            )
            stack.callback(source.close)
            plan = self._spec.recipe.plan(source)
            plan.work = [w for w in plan.work if w.reads and w.reads[0] in source.tree.members]
            size, records = self._measure(source, plan)
        self._require_space(size, records, heads.share)

    def _may_refuse(self) -> bool:
        """A resumed build has some of its records on disk already, and cannot yet tell which."""
        spec, cache = self._spec, self._cache
        is_exempt = spec.cap or spec.ignore_space or not cache.is_local
        return not (is_exempt or any(encoded.segment for encoded in cache.load()))

    def _measure(self, source: Source, plan: Plan) -> tuple[int | None, int]:
        if not plan.work:
            return None, 0
        spec = encoder.worker_spec(self._spec.recipe, source, plan, self._format)
        return sampling.measure(spec, source, plan.work, self._scheduler)

    def _require_space(self, size: int | None, records: int, share: float = 1) -> None:
        if size:
            estimate.require_space(self._spec, round(size / share), round(records / share))
