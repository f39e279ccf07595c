"""What a worker does with one image file."""

from collections.abc import Iterator

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.store import serializer
from tfds_ingest.formats import depth, images, jpeg


def encode_image(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    """`work.args` is what `images.check` found, if the plan has checked the image already."""
    data = job.read_bytes(work.name)
    if work.args and work.args.ready:
        picture = images.Picture(jpeg.strip(data), work.args.height, work.args.width)
    else:
        config = job.config
        with depth.naming(printable(work.name)):
            picture = images.normalize(
                data, short_side=config.short_side, white_level=config.white_level
            )
    features = {"image": picture.data, "height": picture.height, "width": picture.width}
    # Serialized here: TFDS's way with an image feature costs a quarter as much as the check.
    yield work.name, serializer.example(features | {"filename": printable(work.name)})
