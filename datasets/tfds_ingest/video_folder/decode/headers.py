"""Reads from its header whether a picture file or an array file is a video. It needs no FFmpeg."""

import contextlib
import io
import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from tfds_ingest.errors import BadInput, some_of
from tfds_ingest.formats import image_files

ANIMATION_EXTENSIONS = frozenset({".apng", ".png", ".tif", ".tiff", ".webp"})
ARRAY_EXTENSIONS = frozenset({".npy", ".npz"})

_MAGIC = (b"\x89PNG", b"RIFF", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ARRAY_ERRORS = (
    *(ValueError, TypeError, SyntaxError, tokenize.TokenError),  # From NumPy's header parser.
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


class Array(NamedTuple):
    """The header of an array, and its file, which stands at the first value."""

    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    file: IO[bytes]

    @property
    def is_video(self) -> bool:
        return self.dtype == np.uint8 and len(self.shape) == 4 and self.shape[3] in (1, 3, 4)


@contextlib.contextmanager
def array_errors() -> Iterator[None]:
    try:
        yield
    except _ARRAY_ERRORS as error:
        raise BadInput(f"it is damaged, or not a NumPy array ({str(error)[:200]})") from error


def count_pictures(file: IO[bytes]) -> tuple[str, int]:
    """The format, and the number of frames. Smaller copies of a TIFF's one page are not frames."""
    if not file.read(4).startswith(_MAGIC):
        return "", 1
    file.seek(0)
    with image_files.pillow_errors():
        image = Image.open(file, formats=("PNG", "WEBP", "TIFF"))
        image_files.check_pixels(image.height, image.width)
        count, size = getattr(image, "n_frames", 1), image.size
        if image.format == "TIFF" and count > 1:
            image.seek(1)
            count = count if image.size == size else 1
        return image.format or "", count


def is_moving(data: bytes) -> bool:
    """For a file whose damage, if any, its own decoder will report."""
    try:
        return count_pictures(io.BytesIO(data))[1] > 1
    except BadInput:
        return False


def arrays_in(file: IO[bytes]) -> dict[str, Array]:
    """The arrays of a .npy or .npz file. Only headers are parsed, so nothing is unpickled."""
    with array_errors():
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if not is_zip:
            return {"": _header(file)}
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.removesuffix(".npy"): _header(archive.open(name)) for name in names}


def video_array(file: IO[bytes]) -> Array:
    """The one array of the file that is a video. Others, such as a label, may lie beside it."""
    arrays = arrays_in(file)
    videos = [name for name, array in arrays.items() if array.is_video]
    if len(videos) == 1:
        return arrays[videos[0]]
    if videos:
        raise BadInput(f"it holds several videos ({some_of(videos)}); pick one with a `loader`")
    found = some_of([f"{array.dtype} {list(array.shape)}" for array in arrays.values()])
    raise BadInput(
        f"it holds {found or 'no array'}, and a video is uint8 [frames, height, width, channels] "
        "with 1, 3 or 4 channels; convert it with a `loader`"
    )


def _header(file: IO[bytes]) -> Array:
    major, _ = np.lib.format.read_magic(file)
    formats = np.lib.format
    read = formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0
    return Array(*read(file), file)
