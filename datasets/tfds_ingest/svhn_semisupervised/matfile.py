"""Reads SVHN's MATLAB 5 files. SciPy loads each whole, which is 1.6 GB for the extra file."""

import numpy as np

from tfds_ingest.errors import BadInput, IngestError
from tfds_ingest.files import folders

IMAGE_SHAPE = (32, 32, 3)


def read(path: str) -> tuple[np.ndarray, np.ndarray]:
    """The images in MATLAB's order, as uint8 [rows, channel, x, y], and the digit of each."""
    import scipy.io

    with folders.open_file(path) as file:
        try:
            variables = scipy.io.loadmat(file)
        except (IngestError, MemoryError):
            raise
        except NotImplementedError as error:
            raise BadInput("it is a MATLAB 7.3 file; take the cropped digits (format 2)") from error
        except Exception as error:  # SciPy raises half a dozen types for damaged files.
            raise BadInput(f"it is cut short, damaged or not a MATLAB 5 file ({error})") from error
    shapes = {name: np.shape(value) for name, value in variables.items() if name[:2] != "__"}
    count = np.size(variables.get("y", ()))
    x_shapes = [(*IMAGE_SHAPE, count), *[IMAGE_SHAPE] * (count == 1)]  # MATLAB drops a last 1.
    y_shapes = [(count, 1), (1, count)]
    if not count or shapes.get("X") not in x_shapes or shapes.get("y") not in y_shapes:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "nothing"
        raise BadInput(f"it should hold X (32, 32, 3, N) and y (N, 1), but holds {found}")
    pixels, labels = variables["X"], np.asarray(variables["y"]).ravel()
    if pixels.dtype != np.uint8:
        raise BadInput(f"X should hold uint8 values, and holds {pixels.dtype}")
    if labels.dtype.kind not in "iuf":
        raise BadInput("y should hold numbers from 1 to 10")
    if len(wrong := np.flatnonzero(~np.isin(labels, range(1, 11)))):
        raise BadInput(
            f"y should be 1 to 10, with 10 for zero, but row {wrong[0]} is {labels[wrong[0]]}"
        )
    return pixels.T.reshape(count, *IMAGE_SHAPE[::-1]), (labels % 10).astype(np.uint8)
