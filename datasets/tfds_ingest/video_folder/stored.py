"""The frames of a stored example as JPEGs, whichever its storage, for `export` and `inspect`."""

import io
from collections.abc import Sequence
from typing import Any

from tfds_ingest.core.api.job import Job
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import jpeg
from tfds_ingest.video_folder.decode.video import Display
from tfds_ingest.video_folder.options import VideoFolderConfig


def jpeg_frames(example: dict[str, Any], numbers: Sequence[int] | None = None) -> list[bytes]:
    """The frames with these ascending numbers, or all. H.264 is encoded at the default quality."""
    video = example["video"]
    numbers = range(example["num_frames"]) if numbers is None else numbers
    if not isinstance(video, bytes):
        return [jpeg.strip(video[number]) for number in numbers]  # Up to 1.1.0, metadata was kept.
    # Imported here, so that only a dataset of H.264 loads FFmpeg.
    import av

    from tfds_ingest.video_folder.storage.jpeg import JpegStorage

    job = Job(VideoFolderConfig(), "")
    job.note = {}
    storage = JpegStorage(Display(), job)
    wanted, jpegs, problem = set(numbers), [], "frames are missing"
    try:
        with av.open(io.BytesIO(video), "r", "mp4") as container:
            container.streams.video[0].codec_context.thread_count = 1  # Threads hide errors.
            for number, frame in enumerate(container.decode(video=0)):
                if frame.is_corrupt:
                    problem = f"frame {number} is damaged"
                    break
                if number in wanted:
                    jpegs.append(storage.render(frame).data)
                if len(jpegs) == len(wanted):
                    return jpegs
    except (av.FFmpegError, IndexError, ValueError) as error:
        problem = str(error)
    raise IngestError(
        f"The stored video of {example['filename'].decode()} does not decode: {problem}. "
        "`tfds-ingest verify` lists the damage, and the command that mends it."
    )


def middle_frame(features: Any) -> bytes:
    """A JPEG from the tf.train.Features of a record. One value may be a frame or an MP4."""
    values = list(features.feature["video"].bytes_list.value)
    example = {
        "video": values if jpeg.is_jpeg(values[0]) else values[0],
        "num_frames": features.feature["num_frames"].int64_list.value[0],
        "filename": features.feature["filename"].bytes_list.value[0],
    }
    return jpeg_frames(example, [example["num_frames"] // 2])[0]
