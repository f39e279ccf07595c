"""Writes sRGB colours as wide-gamut and HDR ones, by the published matrices and curves."""

import struct

import numpy as np
from PIL import ImageCms

TRANSFERS = {"pq": 16, "hlg": 18, "srgb": 13}
FROM_SRGB = {
    "bt2020": [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    "p3": [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}


def encoded(color, primaries, transfer, times=1):
    """Values from 0 to 1. In HDR, white is 203 nits, `times` over."""
    value = np.asarray(color) / 255
    light = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    if transfer != "srgb":
        light = value**2.4
    light = light @ np.transpose(FROM_SRGB[primaries]) * times
    if transfer == "pq":
        power = (light * 0.0203) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == "hlg":
        shown = light * 0.203
        scene = shown * np.maximum(shown @ [[0.2627], [0.678], [0.0593]], 1e-12) ** (-0.2 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def p3_profile():
    """sRGB's profile with the primaries of Display P3."""
    data = bytearray(srgb_profile())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (at,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, at + 8, *(round(part * 65536) for part in xyz))
    return bytes(data)
