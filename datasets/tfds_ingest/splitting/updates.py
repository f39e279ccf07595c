"""Keeps the examples of an earlier dataset in their splits, and new ones with their kin."""

import posixpath
from collections.abc import Collection, Sequence

import numpy as np

from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.api.source import Source
from tfds_ingest.splitting import ties
from tfds_ingest.splitting.candidates import rank
from tfds_ingest.splitting.options import RATIO_OPTIONS, SplitConfig


def splits_by_name(source: Source, names: Collection[str]) -> list[str | None]:
    """The earlier split of each file, or of the one that it was converted from, or None."""
    if source.earlier is None:
        return [None] * len(names)
    rows = (row for row in source.earlier.splits() if row[0] not in source.files)
    gone = {posixpath.splitext(name)[0]: split for name, split in rows}
    return [
        split or gone.get(posixpath.splitext(printable(name))[0])
        for name, split in zip(names, source.earlier.splits_of(names), strict=True)
    ]


def lasting_splits(source: Source, config: SplitConfig) -> set[str]:
    """The splits whose examples stay there in this update.

    Another seed asks for other splits, and a split whose share was lowered has to give some up.
    """
    if source.earlier is None:
        return set()
    options = config.as_json() | source.earlier.options
    shares = {split: options[name] for split, name in RATIO_OPTIONS.items()}
    shares["train"] = 1 - sum(shares.values())
    if options["seed"] != config.seed:
        return set()
    return {split for split, share in config.ratios.items() if share >= shares[split] - 1e-9}


def follow(
    stays: np.ndarray, pool: np.ndarray, bonds: Sequence[np.ndarray], sets: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """The split of each member that an earlier example decides, and the members to leave out.

    Where one set has come to reach into two splits, members are left out until it does not: new
    ones first, then those of train, then those of validation. None moves.

    Args:
      stays: The split that each member has already. Here a split is its `rank`, and none is -1.
      pool: Whether each member is to be split.
      bonds: Each tie that may not reach into two splits.
      sets: Those ties, merged.
    """
    is_torn, of_set = ties.differs(sets, stays), np.full(len(sets), -1)
    np.maximum.at(of_set, sets, stays)
    fixed = np.where(pool & ~is_torn, of_set[sets], -1)
    owners: dict[tuple[int, int], int] = {}
    lost = []
    torn = np.flatnonzero(pool & is_torn).tolist()
    for number in sorted(torn, key=lambda n: (stays[n] < 0, stays[n])):
        keys = [(kind, tie[number]) for kind, tie in enumerate(bonds)]
        claims = {stays[number], *(owners[key] for key in keys if key in owners)} - {-1}
        if len(claims) > 1:
            lost.append(number)
        else:
            fixed[number] = claims.pop() if claims else rank("train")
            owners |= dict.fromkeys(keys, fixed[number])
    return fixed, lost
