"""HDR and wide-gamut pixels as sRGB, by the tags of ITU-T H.273 that video, HEIF and AVIF carry.

FFmpeg's scaler can do this too, but takes seconds to set up for each video, and clips highlights.
"""

import functools

import numpy as np

_PQ, _HLG = 16, 18
_BT709, _BT2020 = 1, 9
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
# The x and y of red, green and blue. Those of standard definition are sRGB's near enough.
_PRIMARIES = {
    _BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    _BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    11: _P3,
    12: _P3,
}
_D65 = (0.3127, 0.3290)
# The light of a white page in HDR (BT.2408), and the peak of the display that HLG is rendered for.
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
# Light up to this share of white is kept as it is. All above it is bent into the room that is left.
_KNEE = 0.7
_PIXELS_AT_ONCE = 1 << 14


def differs(primaries: int, transfer: int) -> bool:
    """Whether such pixels look wrong when they are taken for sRGB."""
    return is_hdr(transfer) or (primaries in _PRIMARIES and primaries != _BT709)


def is_hdr(transfer: int) -> bool:
    return transfer in (_PQ, _HLG)


def to_srgb(pixels: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Converts uint8 or uint16 [height, width, 3] to uint8. HDR is tone-mapped by a fixed curve."""
    to_light = _to_light(transfer, np.iinfo(pixels.dtype).max)
    matrix = _matrix(primaries if primaries in _PRIMARIES else _BT2020)
    flat, result = pixels.reshape(-1, 3), np.empty(pixels.shape, np.uint8)
    for start in range(0, len(flat), _PIXELS_AT_ONCE):
        piece = slice(start, start + _PIXELS_AT_ONCE)
        light = to_light.take(flat[piece].T)
        if transfer == _HLG:  # Its values are the scene's light, to which a display adds a gamma.
            light *= _mixed(_BT2020_LUMA, light) ** 0.2 * (_HLG_PEAK_NITS / _WHITE_NITS)
        light = np.stack([_mixed(row, light) for row in matrix])
        if is_hdr(transfer):  # One factor for the three channels keeps the hue.
            brightest = np.maximum(light.max(axis=0), _KNEE)
            excess = (brightest - _KNEE) / (1 - _KNEE)
            light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest
        steps = (light.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
        result.reshape(-1, 3)[piece] = _from_light(is_hdr(transfer)).take(steps).T
    return result


def _mixed(weights: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """A matrix product would go to BLAS, whose rounding depends on the processor."""
    return np.asarray(
        weights[0] * channels[0] + weights[1] * channels[1] + weights[2] * channels[2]
    )


@functools.cache
def _to_light(transfer: int, largest: int) -> np.ndarray:
    """The light of each value, by the formulas of BT.2100 or of sRGB."""
    value = np.linspace(0, 1, largest + 1)
    if transfer == _PQ:
        root = value ** (32 / 2523)
        share = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        light = share ** (8192 / 1305) * 10_000 / _WHITE_NITS
    elif transfer == _HLG:
        upper = (np.exp((value - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(value <= 0.5, value**2 / 3, upper)
    else:
        light = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@functools.cache
def _from_light(was_hdr: bool) -> np.ndarray:
    """What was HDR gets the curve of ordinary video (BT.1886), so that the two look alike."""
    light = np.linspace(0, 1, 65536)
    value = light ** (1 / 2.4)
    if not was_hdr:
        value = np.where(light <= 0.0031308, light * 12.92, 1.055 * value - 0.055)
    return np.asarray(np.rint(value * 255), np.uint8)


@functools.cache
def _matrix(primaries: int) -> np.ndarray:
    return np.linalg.solve(_to_xyz(_BT709), _to_xyz(primaries)).astype(np.float32)


def _to_xyz(primaries: int) -> np.ndarray:
    points = np.array([[x / y, 1, (1 - x - y) / y] for x, y in (*_PRIMARIES[primaries], _D65)]).T
    return np.asarray(points[:, :3] * np.linalg.solve(points[:, :3], points[:, 3]))
