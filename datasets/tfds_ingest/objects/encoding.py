"""What a worker does with one image of `image_folder`, and with its mask if it has one."""

from collections.abc import Iterator

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.store import serializer
from tfds_ingest.images.encode import image_features
from tfds_ingest.objects.masks import pixels


def encode_with_mask(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    """`work.args` is a `Recoding` in a dataset with masks. The second of its files is the mask."""
    values = image_features(work, job)
    if isinstance(work.args, pixels.Recoding):
        data = job.read_bytes(work.reads[1]) if work.reads[1:] else None
        values["mask"] = pixels.encode(data, work.args, values["height"], values["width"])
    yield work.name, serializer.example(values)
