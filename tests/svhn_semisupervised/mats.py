"""Small .mat files of random pixels."""

import numpy as np
import scipy.io


def write_mat(path, count, *, compressed=True, **replaced):
    """Returns the images as [count, 32, 32, 3], and the labels as the file has them."""
    rng = np.random.RandomState(count)
    images = rng.randint(0, 256, (count, 32, 32, 3), np.uint8)
    labels = rng.permutation(count) % 10 + 1
    variables = {
        "X": images.transpose(1, 2, 3, 0),
        "y": labels[:, None].astype(np.uint8),
    } | replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    present = {name: value for name, value in variables.items() if value is not None}
    scipy.io.savemat(path, present, do_compression=compressed)
    return images, labels


def write_svhn(folder, train=60, test=7, extra=12):
    sizes = {"train": train, "test": test, "extra": extra}
    return {part: write_mat(folder / f"{part}_32x32.mat", n) for part, n in sizes.items() if n}
