"""Writes dummy_data/svhn_semisupervised: seven-segment digits in SVHN's .mat format.

The train file has 4,100 rows, since the default config takes 4,000 for dev. Its pictures repeat
within the reach of zlib, which keeps the file small.
"""

from pathlib import Path

import numpy as np
import scipy.io

ROWS = {"train": 4100, "test": 20, "extra": 30}
SEGMENTS = {  # Top, bottom, left, right.
    "a": (4, 7, 9, 23),
    "b": (4, 17, 20, 23),
    "c": (15, 28, 20, 23),
    "d": (25, 28, 9, 23),
    "e": (15, 28, 9, 12),
    "f": (4, 17, 9, 12),
    "g": (14, 17, 9, 23),
}
DIGITS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def draw(digit: int, rng: np.random.RandomState) -> np.ndarray:
    image = np.full((32, 32, 3), rng.randint(0, 110, 3), np.uint8)
    color = rng.randint(160, 256, 3)
    for top, bottom, left, right in (SEGMENTS[name] for name in DIGITS[digit]):
        image[top:bottom, left:right] = color
    return image


def main() -> None:
    folder = Path(__file__).with_name("svhn_semisupervised")
    folder.mkdir(exist_ok=True)
    rng = np.random.RandomState(0)
    for part, count in ROWS.items():
        pictures = np.stack([draw(digit, rng) for digit in range(10)], axis=-1)
        digits = np.arange(count) * 10 // count
        labels = np.where(digits == 0, 10, digits).astype(np.uint8)[:, None]
        variables = {"X": pictures[..., digits], "y": labels}
        scipy.io.savemat(folder / f"{part}_32x32.mat", variables, do_compression=True)


if __name__ == "__main__":
    main()
