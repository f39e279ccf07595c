"""Draws dummy_data/objects: shapes with their boxes in COCO's format, and their masks.

Run it from the checkout, as `python -m dummy_data.make_objects`.
"""

import json
import random
from pathlib import Path

from PIL import Image, ImageDraw

# The ids have gaps, as COCO's do.
CATEGORIES = {1: "circle", 3: "square", 7: "triangle"}
COLOURS = {"circle": (200, 60, 50), "square": (50, 90, 200), "triangle": (40, 150, 70)}
SPLITS = {"train": 16, "val": 4}
SIZES = [(96, 64), (64, 96), (80, 80)]


def draw(canvas: Image.Image, shape: str, box: list[int], fill: int | tuple[int, ...]) -> None:
    x, y, width, height = box
    right, bottom, pen = x + width - 1, y + height - 1, ImageDraw.Draw(canvas)
    if shape == "triangle":
        pen.polygon([(x, bottom), (right, bottom), (x + width // 2, y)], fill)
    else:
        (pen.ellipse if shape == "circle" else pen.rectangle)((x, y, right, bottom), fill)


def scene(count: int, rng: random.Random) -> tuple[Image.Image, Image.Image, list[dict]]:
    """A picture, its mask and its objects. Each object lies in a quarter of its own."""
    width, height = rng.choice(SIZES)
    picture = Image.new("RGB", (width, height), tuple(rng.randint(215, 245) for _ in "rgb"))
    mask, objects = Image.new("L", (width, height)), []
    for quarter in rng.sample(range(4), count):
        value, (id, shape) = rng.choice(list(enumerate(CATEGORIES.items(), 1)))
        side = rng.randint(18, 30)
        x = quarter % 2 * width // 2 + rng.randint(0, width // 2 - side)
        y = quarter // 2 * height // 2 + rng.randint(0, height // 2 - side)
        box = [x, y, side, side]
        draw(picture, shape, box, COLOURS[shape])
        draw(mask, shape, box, value)
        objects.append({"category_id": id, "bbox": box, "area": side * side, "iscrowd": 0})
    return picture, mask, objects


def main() -> None:
    rng, root = random.Random(1), Path(__file__).with_name("objects")
    categories = [{"id": id, "name": name} for id, name in CATEGORIES.items()]
    for folder in ("annotations", *(f"{k}/{s}" for k in ("images", "masks") for s in SPLITS)):
        (root / folder).mkdir(parents=True, exist_ok=True)
    last = 0
    for split, count in SPLITS.items():
        images, annotations = [], []
        for id in range(last + 1, last + count + 1):
            picture, mask, objects = scene(0 if id == 5 else rng.randint(1, 3), rng)
            picture.save(root / f"images/{split}/{id:04}.jpg", quality=90)
            mask.save(root / f"masks/{split}/{id:04}.png")
            size = {"width": picture.width, "height": picture.height}
            images.append({"id": id, "file_name": f"{id:04}.jpg", **size})
            for own in objects:
                annotations.append({"id": len(annotations) + 1, "image_id": id, **own})
        last += count
        contents = {"images": images, "annotations": annotations, "categories": categories}
        (root / f"annotations/instances_{split}.json").write_text(json.dumps(contents) + "\n")
    names = enumerate(["background", *CATEGORIES.values()])
    rows = ["Pixel Value, Class", *(f"{value}, {name}" for value, name in names)]
    (root / "masks/_classes.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
