"""What a worker does with one image file."""

from collections.abc import Iterator

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.store import serializer
from tfds_ingest.formats import images


def encode_image(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    """`work.args` is what `images.check` found, if the plan has checked the image already."""
    data = job.read_bytes(work.name)
    if work.args and work.args.ready:
        picture = images.Picture(data, work.args.height, work.args.width)
    else:
        picture = images.normalize(data, short_side=job.config.short_side)
    features = {"image": picture.data, "height": picture.height, "width": picture.width}
    # Serialized here: TFDS's way with an image feature costs a quarter as much as the check.
    yield work.name, serializer.example(features | {"filename": printable(work.name)})
