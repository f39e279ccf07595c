"""The Loader on photos and on H.264 clips, at 224 px. Rates are those of a running reader.

Pillow makes the same random resized crops, as uint8 batches. It resizes only the crop, and decodes
a large JPEG at a reduced scale where the crop allows, as we do. Two processes that share nothing
show what the machine itself allows on two cores.
"""

import itertools
import math
import multiprocessing
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import rates
from benchmarks.harness import Bench
from benchmarks.rates import Reader

SIZE, SCALE, PHOTO_BATCH, CLIP_BATCH = 224, (0.08, 1), 32, 8


def photos(bench: Bench) -> Path:
    """`--photos`, or textures with detail at several scales, at ImageNet's usual size."""
    if bench.photos:
        return bench.photos
    folder, rng = bench.scratch / "photos", np.random.default_rng(0)
    for number in range(100):
        layers = [rng.integers(0, 256, (n, n, 3), np.uint8) for n in (5, 30, 200)]
        scaled = [np.asarray(Image.fromarray(layer).resize((500, 375))) for layer in layers]
        pixels = np.average(scaled, axis=0, weights=[5, 3, 1]).astype(np.uint8)
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number % 2}/{number}.jpg", quality=90)
    return folder


def build_photos(bench: Bench, source: Path) -> tuple[str, dict[str, Any]]:
    """The dataset's name, and its decoders."""
    from tfds_ingest import ImageDecoder

    name, _ = rates.build("image_folder", source, bench.scratch / "data", val_ratio=0)
    return name, {"image": ImageDecoder(SIZE, scale=SCALE, flip=True)}


def build_clips(bench: Bench) -> tuple[tuple[str, str], dict[str, Any]]:
    """The names of both copies, and their decoders."""
    from benchmarks import video_reading
    from tfds_ingest import ClipDecoder

    source, data_dir = video_reading.even_mix(bench), bench.scratch / "data"
    names = rates.build("video_folder", source, data_dir, storage="h264", val_ratio=0)
    return names, {"video": ClipDecoder(16, 4, "random", SIZE)}


def _random_box(width: int, height: int) -> tuple[int, int, int, int]:
    """Inception's recipe, which tries ten times to fit."""
    for _ in range(10):
        area = width * height * random.uniform(*SCALE)
        shape = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        across, down = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < across <= width and 0 < down <= height:
            break
    else:
        across = down = min(width, height)
    left, top = random.randint(0, width - across), random.randint(0, height - down)
    return left, top, left + across, top + down


def _pillow(paths: list[Path]) -> Iterator[int]:
    def crop(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            (width, height), box = image.size, _random_box(*image.size)
            wanted = width * SIZE / (box[2] - box[0]), height * SIZE / (box[3] - box[1])
            image.draft("RGB", tuple(map(math.ceil, wanted)))
            box = np.multiply(box, [image.width / width, image.height / height] * 2)
            rgb = image if image.mode == "RGB" else image.convert("RGB")
            box = np.minimum(box, image.size * 2).tolist()
            pixels = np.asarray(rgb.resize((SIZE, SIZE), Image.Resampling.BILINEAR, box))
        return pixels[:, ::-1] if random.random() < 0.5 else pixels

    crops = map(crop, itertools.cycle(paths))
    while True:
        yield len(np.stack(list(itertools.islice(crops, PHOTO_BATCH))))


def _apart(*args: Any) -> Iterator[int]:
    sizes: Any = multiprocessing.SimpleQueue()

    def read() -> None:
        for size in rates.loader(*args):
            sizes.put(size)

    for _ in range(2):
        multiprocessing.get_context("fork").Process(target=read, daemon=True).start()
    return iter(sizes.get, None)


def run(bench: Bench) -> None:
    from tfds_ingest import Dataset, collate

    source, data_dir = photos(bench), bench.scratch / "data"
    name, decoders = build_photos(bench, source)
    paths = [source / own for own in Dataset(name, "train", data_dir=data_dir).table["filename"]]
    args = name, data_dir, PHOTO_BATCH, {"decoders": decoders}, {"workers": 0}
    readers = {"Loader": Reader(rates.loader, args), "Pillow": Reader(_pillow, (paths,))}
    work = f"10,000 random resized crops of {len(paths):,} photos"
    bench.compare(work, "Pillow on the folder", *rates.measure(bench, 10_000, readers).values())

    names, decoders = build_clips(bench)
    args = names[0], data_dir, CLIP_BATCH, {"decoders": decoders}
    readers = {
        "one core": Reader(rates.loader, (*args, {"workers": 0})),
        "two cores": Reader(rates.loader, (*args, {"workers": 2}), cores=2),
        "apart": Reader(_apart, (*args, {"workers": 0}), cores=2),
        "data_source": Reader(
            rates.data_source, (names[1], data_dir, CLIP_BATCH, decoders, collate)
        ),
    }
    one, two, apart, baseline = rates.measure(bench, 1000, readers).values()
    work = "1,000 H.264 clips of 16 frames"
    bench.compare(work, "`data_source` and `collate`", one, baseline)
    bench.compare(f"{work}, two workers on two cores", "One core", two, one)
    bench.compare(f"{work}, two separate processes", "One core", apart, one)
