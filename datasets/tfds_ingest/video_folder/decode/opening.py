"""Opens the video of a work item, whatever its kind."""

import contextlib
import os
from collections.abc import Iterator

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.files import folders
from tfds_ingest.video_folder.decode import arrays, decoding, headers, loader, media, pictures
from tfds_ingest.video_folder.decode.video import Damage, Video


@contextlib.contextmanager
def open_video(work: Work, job: Job, damage: Damage) -> Iterator[Video]:
    kind, suffix = work.args.kind, folders.suffix(work.name)
    if kind == "frames":
        yield pictures.FrameFolder(work.reads, work.args, job)
    elif kind == "loader":
        yield arrays.ArrayVideo(loader.load(job.config.loader, os.fspath(job.path(work.name))), job)
    elif suffix in headers.ARRAY_EXTENSIONS:
        with job.open(work.name) as file:
            yield arrays.ArrayFile(file, job, damage)
    elif suffix in headers.ANIMATION_EXTENSIONS:
        with job.open(work.name) as file:
            yield pictures.Animation(file, job, damage)
    else:
        with media.opened(os.fspath(job.path(work.name))) as media_file:
            yield decoding.VideoFile(media_file, job, damage)
