"""Makes small videos whose right result is known."""

import io
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Interpolation
from PIL import Image

from tfds_ingest.core.dataset.stored import StoredDataset

COLORS = np.array([[[200, 40, 40], [40, 180, 60]], [[50, 60, 200], [230, 230, 230]]], np.uint8)
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def quadrants(height=48, width=64):
    """Red and green over blue and white."""
    return COLORS[np.arange(height) * 2 // height][:, np.arange(width) * 2 // width]


def corners(frame):
    """The colour in the middle of each quadrant, as COLORS has them."""
    height, width = frame.shape[:2]
    return frame[[height // 4, 3 * height // 4]][:, [width // 4, 3 * width // 4]].astype(int)


def counting(count, height=32, width=32):
    """Frame i is a flat grey of 8 i."""
    return [np.full((height, width, 3), 8 * i % 256, np.uint8) for i in range(count)]


def numbers(video):
    """Which frames of `counting` these are."""
    return [round(frame.mean() / 8) for frame in video]


def noise(count, height=64, width=64):
    return list(np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8))


def write_video(path, frames, codec="libx264", rate=10, pts=None, setup=None, **muxer_options):
    """Frames are RGB arrays or VideoFrames. `setup` may adjust the stream."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = [av.VideoFrame.from_ndarray(f) if isinstance(f, np.ndarray) else f for f in frames]
    with av.open(f"file:{path}", "w", options=muxer_options) as container:
        stream = container.add_stream(codec, rate, width=frames[0].width, height=frames[0].height)
        if frames[0].format.name != "rgb24":
            stream.codec_context.pix_fmt = frames[0].format.name
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {
            "libx264": {"crf": "10"},
            "libx265": {"x265-params": "log-level=none:pools=none"},
            "libvpx": {"deadline": "realtime"},
            "libvpx-vp9": {"deadline": "realtime"},
        }.get(codec, {})
        if setup:
            setup(stream)
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = pts[index] if pts else index, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_frames(folder, frames, pattern="{}.jpg", mode="RGB"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).convert(mode).save(folder / pattern.format(number), quality=95)
    return folder


def yuv_frame(rgb, matrix, full_range, bits=8):
    """Converts by the formulas of BT.601 and BT.709, not by FFmpeg. Chroma is at full size."""
    red, blue = {601: (0.299, 0.114), 709: (0.2126, 0.0722)}[matrix]
    r, g, b = np.moveaxis(rgb / 255, 2, 0)
    y = red * r + (1 - red - blue) * g + blue * b
    u, v = (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)
    floor, luma, chroma = (0, 255, 255) if full_range else (16, 219, 224)
    planes = np.stack([floor + luma * y, 128 + chroma * u, 128 + chroma * v]) * 2 ** (bits - 8)
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], "yuv444p" if bits == 8 else "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        dtype = np.dtype(np.uint8 if bits == 8 else "<u2")
        padded = np.zeros((plane.height, plane.line_size // dtype.itemsize), dtype)
        padded[:, : plane.width] = values.round()
        plane.update(padded)
    frame.colorspace, frame.color_range = {601: 6, 709: 1}[matrix], 2 if full_range else 1
    return frame


def pixels(example):
    """The RGB frames of an example from `stored`, decoded by Pillow or by FFmpeg."""
    if not isinstance(example["video"], bytes):
        return np.stack([np.asarray(Image.open(io.BytesIO(data))) for data in example["video"]])
    with av.open(io.BytesIO(example["video"])) as container:
        exact = {"format": "rgb24", "interpolation": EXACT, "threads": 1}
        return np.stack([frame.to_ndarray(**exact) for frame in container.decode(video=0)])


def stored(builder, split="train"):
    """The examples of a split with `video` as it is stored, by file name and then by start."""
    examples = list(StoredDataset(builder.data_dir).examples(split))
    for example in examples:
        example["filename"] = example["filename"].decode()
    return sorted(examples, key=lambda example: (example["filename"], example["start"]))


def touch(root, *names):
    """For tests of the plan, which never opens a video."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    return root
