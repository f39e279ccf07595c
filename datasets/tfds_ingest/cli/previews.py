"""Small copies of pictures and clips, as data URLs for the HTML page."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from tfds_ingest.video_folder import stored

_SIZE = 320, 240
_MAX_MP4_BYTES = 4 << 20
_PREVIEW_SECONDS, _PREVIEW_FPS = 8, 10


def thumbnail(data: bytes) -> str:
    image = small(data)
    return as_url(image, "png" if max(image.size) <= 64 else "jpeg")


def as_url(image: Image.Image, kind: str) -> str:
    image.save(buffer := io.BytesIO(), kind, quality=85)
    return _url(f"image/{kind}", buffer.getvalue())


def playable(example: dict[str, Any]) -> str:
    """A stored MP4 as it is, if it is small. Otherwise the first seconds, as an animation."""
    video = example["video"]
    if isinstance(video, bytes) and len(video) <= _MAX_MP4_BYTES:
        return _url("video/mp4", video)
    times = example["timestamps"][example["timestamps"] < _PREVIEW_SECONDS]
    _, numbers = np.unique(np.floor(times * _PREVIEW_FPS + 0.01), return_index=True)
    first, *others = map(small, stored.jpeg_frames(example, numbers.tolist()))
    gaps = np.diff(np.round(times[numbers] * 1000).astype(int)).tolist()
    durations, buffer = gaps + (gaps[-1:] or [1000]), io.BytesIO()
    first.save(buffer, "webp", save_all=True, append_images=others, duration=durations, method=0)
    return _url("image/webp", buffer.getvalue())


def small(data: bytes, size: tuple[int, int] = _SIZE) -> Image.Image:
    with Image.open(io.BytesIO(data)) as image:
        image.thumbnail(size)
        return image.convert("RGB")


def _url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
