"""Writes a video_folder dataset as classic `tf.train.SequenceExample` shards."""

import contextlib
from pathlib import Path

from tfds_ingest.core.dataset.stored import StoredDataset
from tfds_ingest.core.store import serializer
from tfds_ingest.errors import IngestError
from tfds_ingest.formats import tfrecord
from tfds_ingest.video_folder import stored


def export(dataset: StoredDataset, out: Path, *, max_shard_bytes: int = 10**9) -> list[str]:
    """Writes `<split>/0-shard<k>.tfrecord`, starting a new file once one has `max_shard_bytes`."""
    if max_shard_bytes < 1:
        raise IngestError(f"--max-shard-bytes accepts 1 or more, but got {max_shard_bytes}.")
    for split in dataset.info.splits:
        folder = out / ("val" if split == "validation" else split)
        folder.mkdir()
        with contextlib.ExitStack() as open_shard:
            shards, file = 0, None
            for video in dataset.examples(split):
                if file is None or file.tell() >= max_shard_bytes:
                    open_shard.close()
                    file = open_shard.enter_context(
                        (folder / f"0-shard{shards}.tfrecord").open("wb")
                    )
                    shards += 1
                context = {key: video[key] for key in ("filename", "label", "height", "width")}
                context |= {"temporal": video["num_frames"], "depth": 3}
                frames = {"video_frames": stored.jpeg_frames(video)}
                record = serializer.sequence_example(context, frames)
                tfrecord.write_record(file, record)
    has_sound = dataset.report["options"].get("audio")
    return ["The classic layout holds frames only, so the sound was left out."] if has_sound else []
