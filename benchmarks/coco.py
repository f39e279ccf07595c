"""Planning a source like COCO's train2017 with `tfds-ingest check`, against loading its file.

The file is generated, with the real one's 118,287 images, 860,001 objects and 450 MB, most of that
polygons. The images are links to one flat JPEG, whose header is read for each. The baseline only
parses and indexes the file: it looks at no image.
"""

import json
import os
import random
from pathlib import Path

from benchmarks.harness import Bench, Case, command, megabytes

IMAGES, OBJECTS = 118_287, 860_001
_FILE = "annotations/instances_train2017.json"
_POINTS = 25
_LINKS_TO_A_FILE = 10_000


def write_source(root: Path, images: int, objects: int) -> None:
    from PIL import Image

    rng = random.Random(0)
    for folder in ("train2017", "annotations"):
        (root / folder).mkdir(parents=True)
    for id in range(images):
        path = root / f"train2017/{id:012}.jpg"
        if id % _LINKS_TO_A_FILE == 0:
            Image.new("RGB", (640, 480), "grey").save(original := path)
        else:
            os.link(original, path)
    outlines = [
        json.dumps([[round(rng.uniform(10, 480), 2) for _ in range(2 * _POINTS)]], separators=",:")
        for _ in range(1000)
    ]
    with (root / _FILE).open("w") as file:
        file.write('{"images":[')
        for id in range(images):
            name = f"{id:012}.jpg"
            address = f"http://images.example/train2017/{name}"
            entry = {"license": 1, "file_name": name, "coco_url": address, "flickr_url": address}
            entry |= {"height": 480, "width": 640, "date_captured": "2013-11-14 17:02:52", "id": id}
            file.write("," * bool(id) + json.dumps(entry))
        file.write('],"annotations":[')
        for id in range(objects):
            entry = {"area": rng.uniform(1, 9999), "iscrowd": 0, "image_id": rng.randrange(images)}
            entry["bbox"] = [round(rng.uniform(1, 230), 2) for _ in range(4)]
            entry |= {"category_id": rng.randrange(1, 81), "id": id}
            rest = json.dumps(entry)[1:]
            file.write("," * bool(id) + f'{{"segmentation":{rng.choice(outlines)},{rest}')
        categories = [{"id": id, "name": f"thing {id}"} for id in range(1, 81)]
        file.write(f'],"categories":{json.dumps(categories)}}}')


def check(out: Path, source: Path) -> None:
    command("check", "image_folder", source, "--data-dir", out, "--ignore-space")


def pycocotools(out: Path, source: Path) -> None:
    from pycocotools.coco import COCO

    COCO(source / _FILE)


def run(bench: Bench) -> None:
    source, images = bench.scratch / "coco", round(IMAGES * bench.scale)
    write_source(source, images, round(OBJECTS * bench.scale))
    cases = {"ours": Case(check, (source,)), "pycocotools": Case(pycocotools, (source,))}
    timings = bench.measure(cases, repeats=1)
    size = megabytes((source / _FILE).stat().st_size)
    work = f"Planning COCO: {size} of JSON, and the headers of {images:,} images (one run)"
    bench.compare(work, "pycocotools, loading the JSON", timings["ours"], timings["pycocotools"])
