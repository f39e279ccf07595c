"""Writes dummy_data/video_folder: a square that moves across or down, as files and as frames."""

import shutil
from pathlib import Path

import av
import numpy as np
from PIL import Image

OUT = Path(__file__).with_name("video_folder")
LISTS = {
    "train": ["across/1.mp4", "across/2.avi", "down/3.mp4", "down/4"],
    "val": ["across/5.mp4", "down/6.webm"],
    "test": ["down/7.mp4"],
}
CODECS = {".mp4": "libx264", ".avi": "mpeg4", ".webm": "libvpx-vp9"}


def moving_square(direction: str, number: int) -> np.ndarray:
    frames = np.full((10 + 2 * number, 48, 64, 3), 20 * number, np.uint8)
    for step, frame in enumerate(frames):
        top, left = (4 * number, 2 * step) if direction == "across" else (step, 6 * number)
        frame[top : top + 12, left : left + 12] = (240, 200, 40)
    return frames


def write(path: Path, frames: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.suffix:
        path.mkdir()
        for number, frame in enumerate(frames, 1):
            Image.fromarray(frame).save(path / f"{number}.jpg", quality=90)
        return
    with av.open(path, "w", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(CODECS[path.suffix], rate=10, width=64, height=48)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    for split, names in LISTS.items():
        for name in map(Path, names):
            write(OUT / name, moving_square(name.parent.name, int(name.stem)))
        (OUT / f"{split}.txt").write_text("".join(f"{n} {Path(n).parent}\n" for n in names))


if __name__ == "__main__":
    main()
