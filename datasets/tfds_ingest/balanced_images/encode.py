"""What the workers do with one image file."""

from collections.abc import Iterator
from typing import Any

from tfds_ingest.core.job import Job
from tfds_ingest.core.plan import Work, printable
from tfds_ingest.formats import images


def check_image(work: Work, job: Job) -> list[int]:
    """A probe that gives the fields of `images.Checked`."""
    return list(images.check(job.read_bytes(work.name), short_side=job.config.short_side))


def read_image(work: Work, job: Job) -> None:
    """A probe that only makes the file's digest known."""
    job.read_bytes(work.name)


def encode_image(work: Work, job: Job) -> Iterator[tuple[str, dict[str, Any]]]:
    """`work.args` is the (height, width) of a file that the plan found fit to store as it is."""
    data = job.read_bytes(work.name)
    if work.args:
        picture = images.Picture(data, *work.args)
    else:
        picture = images.normalize(data, short_side=job.config.short_side)
    filename = printable(work.name)
    yield (
        filename,
        {
            "image": picture.data,
            "filename": filename,
            "height": picture.height,
            "width": picture.width,
        },
    )
