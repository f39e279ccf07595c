"""What a worker does with one image file."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work, printable
from tfds_ingest.core.store import serializer
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import depth, images, jpeg
from tfds_ingest.splitting import fingerprints

_MAX_FILE_BYTES = 1 << 30


class Verdict(NamedTuple):
    """The `args` of an image that the plan has checked. A ready one need not be decoded again."""

    height: int
    width: int
    ready: bool


def check_image(work: Work, job: Job) -> tuple[list[int], str]:
    """A probe that gives the fields of a `Verdict`, and the fingerprint in base64."""
    with depth.naming(printable(work.name)):
        checked = images.check(_contents(work, job), **_settings(job))
    fingerprint = base64.b64encode(fingerprints.of_picture(checked.small)).decode()
    return [checked.height, checked.width, checked.ready], fingerprint


def image_features(work: Work, job: Job) -> dict[str, Any]:
    """The values that every image has. It leaves the fingerprint in `job`."""
    data = _contents(work, job)
    if isinstance(work.args, Verdict) and work.args.ready:
        data, height, width = jpeg.strip(data), work.args.height, work.args.width
    else:
        with depth.naming(printable(work.name)):
            picture = images.normalize(data, **_settings(job))
        data, height, width = picture.data, picture.height, picture.width
        job.fingerprint = fingerprints.of_picture(picture.small)
    return {"image": data, "height": height, "width": width, "filename": printable(work.name)}


def encode_image(work: Work, job: Job) -> Iterator[tuple[str, bytes]]:
    # Serialized here: TFDS's way with an image feature costs a quarter as much as the check.
    yield work.name, serializer.example(image_features(work, job))


def _contents(work: Work, job: Job) -> bytes:
    if (size := job.size(work.name)) > _MAX_FILE_BYTES:
        raise BadInput(f"has {size:,} bytes, and no picture of over 1 GiB is read")
    return job.read_bytes(work.name)


def _settings(job: Job) -> dict[str, Any]:
    config = job.config
    return {"short_side": config.short_side, "white_level": config.white_level, "with_small": True}
