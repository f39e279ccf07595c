"""Finds the fingerprints that are alike, without comparing every pair.

Two are alike if 64-bit hashes of their thumbnails' low frequencies differ in at most four bits, and
a close look at the thumbnails confirms it. A hash is cut into six parts. Four bits spoil at most
four, so hashes that are near enough are neighbours in one of the 15 orders by two of the parts.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import xxhash

from tfds_ingest.splitting import ties
from tfds_ingest.splitting.fingerprints import SIDE, THUMBNAIL_BYTES

_MAX_BITS = 4
_MIN_CORRELATION = 0.998
# Correlation is blind to colour and brightness, and nearly so to one small object.
_MAX_LEVELS_APART = 24
_FLAT_DEVIATION = 3.0
_ROUNDING_LEVELS = 0.5
_CLEAR_MOTION, _MIN_MOVING_CORRELATION = 8.0, 0.99

_PARTS = [sum(1 << bit for bit in range(part, 64, _MAX_BITS + 2)) for part in range(_MAX_BITS + 2)]
_WAVES = np.cos(np.pi * np.outer(np.arange(8), 2 * np.arange(SIDE) + 1) / (2 * SIDE))
# Whole numbers, so that the sums are exact and every processor gives the same hash.
_LOW_FREQUENCIES = np.round(1024 * np.kron(_WAVES, _WAVES).T)

_CHUNK = 4096
# More than this many equal neighbours, as a fixed camera gives, are compared as a matrix.
_CROWD = 64
_CROWD_REACH = 4096


def similar(fingerprints: Sequence[bytes]) -> np.ndarray:
    """Ties the fingerprints that are alike, all of pictures or all of videos. Flat ones are not."""
    matcher = _Matcher(fingerprints)
    for one, other in itertools.combinations(_PARTS, 2):
        matcher.compare_neighbours(np.uint64(one | other))
    return matcher.tie


class _Prints(NamedTuple):
    """Fingerprints as arrays: uint8 [count, frames, bytes], and for videos float32 [count]."""

    thumbnails: np.ndarray
    seconds: np.ndarray | None

    @classmethod
    def of(cls, fingerprints: Sequence[bytes]) -> Self:
        rows = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(len(fingerprints), -1)
        frames, has_length = divmod(rows.shape[1], THUMBNAIL_BYTES)
        pixels, length = np.hsplit(rows, [frames * THUMBNAIL_BYTES])
        seconds = length.copy().view("<f4")[:, 0] if has_length else None
        return cls(pixels.reshape(len(rows), frames, THUMBNAIL_BYTES), seconds)

    @property
    def grey(self) -> np.ndarray:
        return self.thumbnails[:, :, : SIDE * SIDE].astype(np.float32)

    def hashes(self) -> np.ndarray:
        waves = self.grey.sum(1, np.float64) @ _LOW_FREQUENCIES
        bits = waves > np.median(waves, axis=1, keepdims=True)
        return np.packbits(bits, axis=1).view("<u8")[:, 0]

    def shapes(self) -> np.ndarray:
        """Vectors whose products are the correlations of the grey thumbnails."""
        grey = self.grey
        grey = (grey - grey.mean(2, keepdims=True)).reshape(len(grey), -1)
        return grey / np.linalg.norm(grey, axis=1, keepdims=True)

    def are_like(self, others: Self) -> np.ndarray:
        apart = np.abs(self.thumbnails.astype(np.int16) - others.thumbnails)
        correlation = (self.shapes() * others.shapes()).sum(1)
        alike = (correlation > _MIN_CORRELATION) & (apart.max((1, 2)) <= _MAX_LEVELS_APART)
        if self.seconds is None or others.seconds is None:
            return alike
        # Videos from one fixed camera all look the same. Copies also last and change the same.
        is_as_long = np.isclose(self.seconds, others.seconds, rtol=0.02, atol=0.1)
        motion = np.sqrt((self.grey + others.grey).var(1).mean(1))
        mismatch = np.sqrt((self.grey - others.grey).var(1).mean(1))
        # Motion that agrees is evidence enough to allow for a copy that is a frame out of step.
        is_near = (apart.mean((1, 2)) <= 5) & (apart.max((1, 2)) <= 2 * _MAX_LEVELS_APART)
        alike |= (motion > _CLEAR_MOTION) & (correlation > _MIN_MOVING_CORRELATION) & is_near
        return alike & is_as_long & (mismatch <= _ROUNDING_LEVELS + 0.2 * motion)


class _Matcher:
    """It holds the hashes, and fetches a fingerprint again only to confirm a pair."""

    def __init__(self, fingerprints: Sequence[bytes]) -> None:
        count = len(fingerprints)
        self._fingerprints = fingerprints
        self._hashes, digests = np.empty((2, count), np.uint64)
        is_flat = np.empty(count, bool)
        stream = iter(fingerprints)
        for start in range(0, count, _CHUNK):
            chunk, own = slice(start, start + _CHUNK), list(itertools.islice(stream, _CHUNK))
            prints = _Prints.of(own)
            digests[chunk] = np.fromiter(map(xxhash.xxh3_64_intdigest, own), np.uint64)
            self._hashes[chunk] = prints.hashes()
            is_flat[chunk] = prints.grey.std(2).max(1) < _FLAT_DEVIATION
        _, firsts, inverse = np.unique(digests, return_index=True, return_inverse=True)
        self.tie = np.where(is_flat, np.arange(count), firsts[inverse])
        self._distinct = np.sort(firsts[~is_flat[firsts]])
        self._last_crowd = np.zeros(count, np.int64)
        self._crowds = itertools.count(1)

    def compare_neighbours(self, mask: np.uint64) -> None:
        """Compares the items whose hashes agree in the bits of `mask`."""
        items = self._distinct[np.argsort(self._hashes[self._distinct] & mask, kind="stable")]
        hashes = self._hashes[items]
        _, starts, counts = np.unique(hashes & mask, return_index=True, return_counts=True)
        is_crowd = counts > _CROWD
        pairs = [
            pair
            for start, count in zip(starts[is_crowd], counts[is_crowd], strict=True)
            for pair in self._pairs_in_crowd(items[start : start + count])
        ]
        self.tie = ties.joined(self.tie, *np.array(pairs, np.int64).reshape(-1, 2).T)
        ends = np.repeat(np.where(is_crowd, starts, starts + counts), counts)
        places = np.arange(len(items))
        for step in range(1, _CROWD):
            if not len(places := places[places + step < ends[places]]):
                break
            near = places[np.bitwise_count(hashes[places] ^ hashes[places + step]) <= _MAX_BITS]
            near = near[self.tie[items[near]] != self.tie[items[near + step]]]
            these, those = items[near], items[near + step]
            alike = self._confirm(these, those)
            self.tie = ties.joined(self.tie, these[alike], those[alike])

    def _pairs_in_crowd(self, crowd: np.ndarray) -> list[tuple[int, int]]:
        """Enough pairs to connect all that are alike.

        In a vast crowd, an item meets only those that are about as far from the first as itself.
        """
        last = self._last_crowd[crowd]
        has_met = (last > 0) & (last == np.bincount(last).argmax())
        self._last_crowd[crowd] = next(self._crowds)
        if has_met.all() or np.ptp(self.tie[crowd]) == 0:
            return []
        prints = self._fetch(crowd)
        shapes = prints.shapes()
        least = _MIN_CORRELATION if prints.seconds is None else _MIN_MOVING_CORRELATION
        order = np.argsort(shapes @ shapes[0], kind="stable")
        crowd, shapes, waiting = crowd[order], shapes[order], np.flatnonzero(~has_met[order])
        pairs = []
        for rows in np.split(waiting, np.flatnonzero(np.diff(waiting // 512)) + 1):
            reach = slice(max(rows[0] - _CROWD_REACH, 0), rows[-1] + _CROWD_REACH)
            others, tie = crowd[reach], self.tie[crowd[reach]]
            # A little lower, so that the rounding of this product decides nothing.
            is_close = shapes[rows] @ shapes[reach].T > least - 1e-4
            for row, close in zip(rows - reach.start, is_close, strict=True):
                near = np.flatnonzero(close & (tie != tie[row]))
                apart = np.bitwise_count(self._hashes[others[near]] ^ self._hashes[others[row]])
                near = near[apart <= _MAX_BITS]
                near = near[self._confirm(np.full(len(near), others[row]), others[near])]
                if len(near):
                    pairs += [(others[row], other) for other in others[near]]
                    tie[np.isin(tie, tie[near])] = tie[row]
        return pairs

    def _confirm(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """Whether the thumbnails of each pair are alike."""
        alike = np.empty(len(these), bool)
        for start in range(0, len(these), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            alike[chunk] = self._fetch(these[chunk]).are_like(self._fetch(those[chunk]))
        return alike

    def _fetch(self, items: np.ndarray) -> _Prints:
        return _Prints.of([self._fingerprints[item] for item in items.tolist()])
