"""Keeps the examples of an earlier dataset in their splits, and new ones with their kin."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tfds_ingest.core.api.plan import printable
from tfds_ingest.core.api.source import Source
from tfds_ingest.splitting import ties
from tfds_ingest.splitting.candidates import rank
from tfds_ingest.splitting.options import RATIO_OPTIONS, SplitConfig


def splits_by_name(source: Source, names: Iterable[str]) -> list[str | None]:
    """The earlier split of each file, or of the one that it was converted from, or None."""
    known = source.earlier.splits if source.earlier else {}
    gone = {posixpath.splitext(n)[0]: split for n, split in known.items() if n not in source.files}

    def split_of(name: str) -> str | None:
        return known.get(name) or gone.get(posixpath.splitext(name)[0])

    return [split_of(printable(name)) if known else None for name in names]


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
    stays: Mapping[int, str], pool: Sequence[int], bonds: Sequence[np.ndarray], sets: np.ndarray
) -> tuple[dict[int, str], list[int]]:
    """The split of each member that an earlier example decides, and the members to leave out.

    Where one set has come to reach into two splits, members are left out until it does not: new
    ones first, then those of train, then those of validation. None moves.

    Args:
      stays: The members that have a split already.
      pool: All members that are to be split.
      bonds: Each tie that may not reach into two splits.
      sets: Those ties, merged.
    """
    if not stays:
        return {}, []
    ranks = np.full(len(sets), -1)
    ranks[list(stays)] = [rank(split) for split in stays.values()]
    is_torn, set_of = ties.differs(sets, ranks).tolist(), sets.tolist()
    of_set = {set_of[number]: split for number, split in stays.items()}
    fixed = {n: of_set[set_of[n]] for n in pool if set_of[n] in of_set and not is_torn[n]}
    owners: dict[tuple[int, int], str] = {}
    lost = []
    for number in sorted((n for n in pool if is_torn[n]), key=lambda n: (n not in stays, ranks[n])):
        keys = [(kind, tie[number]) for kind, tie in enumerate(bonds)]
        claims = {owners[key] for key in keys if key in owners}
        claims.update([stays[number]] if number in stays else [])
        if len(claims) > 1:
            lost.append(number)
        else:
            fixed[number] = claims.pop() if claims else "train"
            owners |= dict.fromkeys(keys, fixed[number])
    return fixed, lost
