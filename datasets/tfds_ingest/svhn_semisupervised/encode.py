"""Turns rows of a .mat file into examples. Each work item carries the pixels of its own rows."""

import io
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.store.serializer import example
from tfds_ingest.svhn_semisupervised.files import MatFile

_ROWS_AN_ITEM = 1024


class Rows(NamedTuple):
    part: str
    numbers: list[int]
    pixels: np.ndarray
    digits: list[int]
    labeled: bool


def list_work(file: MatFile, numbers: np.ndarray, split: str) -> Iterator[Work]:
    """The work items that put these ascending rows of a file into a split."""
    pixels = file.pixels if len(numbers) == len(file.pixels) else file.pixels[numbers]
    for start in range(0, len(numbers), _ROWS_AN_ITEM):
        some = slice(start, start + _ROWS_AN_ITEM)
        digits = file.digits[numbers[some]].tolist()
        rows = Rows(file.part, numbers[some].tolist(), pixels[some], digits, split != "unlabeled")
        yield Work(f"{file.name}:{numbers[start]}", split, files=(), args=rows)


def encode_rows(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    rows: Rows = work.args
    images = np.ascontiguousarray(rows.pixels.transpose(0, 3, 2, 1))
    for number, digit, pixels in zip(rows.numbers, rows.digits, images, strict=True):
        key, png = f"{rows.part}_{number:06d}", io.BytesIO()
        # What is left of a photo after PNG's filters has few repeats worth a search.
        Image.fromarray(pixels).save(
            png, "PNG", compress_level=1, compress_type=zlib.Z_HUFFMAN_ONLY
        )
        label = digit if rows.labeled else -1
        # Serialized here: TFDS's general serializer would cost as much as the PNG.
        yield (
            key,
            example({"image": png.getvalue(), "label": label, "true_label": digit, "id": key}),
        )
