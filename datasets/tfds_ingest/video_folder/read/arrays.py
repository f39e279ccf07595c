"""Clips as NumPy arrays, from either storage."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np

from tfds_ingest.reading import crops, pictures, resizing
from tfds_ingest.reading.resizing import Picture, Resizer
from tfds_ingest.video_folder.read import h264, mp4
from tfds_ingest.video_folder.read.sampling import Sampling


def from_jpegs(
    jpegs: Sequence[bytes], sampling: Sampling, crop: crops.Crop, draws: np.ndarray
) -> np.ndarray:
    """uint8 [clips, crops, frames, height, width, 3]."""
    numbers = sampling.by_count(np, len(jpegs), draws[crops.DRAWS :]).astype(np.int64)
    jpegs = [jpegs[number] for number in np.unique(numbers)]
    stored = pictures.size_of(jpegs[0])
    with resizing.resizer(crop.views(*stored, draws), stored) as resizer:
        return _assemble(pictures.decode(jpegs, resizer), numbers, resizer, crop.count)


def from_mp4(
    data: bytes, sampling: Sampling, crop: crops.Crop, draws: np.ndarray
) -> tuple[np.ndarray, list[float]]:
    """The same, and the second at which each clip starts."""
    index = mp4.read_index(data)
    if sampling.fps:
        numbers = sampling.by_time(index.times, index.duration, draws[crops.DRAWS :])
    else:
        numbers = sampling.by_count(np, len(index.times), draws[crops.DRAWS :]).astype(np.int64)
    frames = h264.decode(data, index, np.unique(numbers))
    stored = index.height, index.width
    with resizing.resizer(crop.views(*stored, draws), stored) as resizer:
        clips = _assemble(frames, numbers, resizer, crop.count)
    return clips, index.times[numbers[:, 0]].tolist()


def _assemble(
    decoded: Iterable[Picture], numbers: np.ndarray, resizer: Resizer, num_crops: int
) -> np.ndarray:
    """`decoded` has each of the frames in `numbers` once, in ascending order."""
    places = collections.defaultdict(list)
    for place, number in np.ndenumerate(numbers):
        places[int(number)].append(place)
    clips = np.empty((len(numbers), num_crops, numbers.shape[1], *resizer.size, 3), np.uint8)
    for number, picture in zip(sorted(places), decoded, strict=True):
        first, *repeats = (clips[clip, :, step] for clip, step in places[number])
        resizer.write(picture, first)
        for repeat in repeats:
            repeat[:] = first
    return clips
