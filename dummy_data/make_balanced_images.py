"""Draws dummy_data/balanced_images: three classes of shapes, with 7, 6 and 5 images."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

SHAPES = {"circle": 7, "square": 6, "triangle": 5}
SUFFIXES = [".jpg", ".jpg", ".jpg", ".png", ".jpg", ".webp", ".jpg"]


def draw(shape: str, rng: random.Random) -> Image.Image:
    width, height = rng.randrange(48, 72), rng.randrange(48, 72)
    image = Image.new("RGB", (width, height), tuple(rng.randrange(180, 256) for _ in "rgb"))
    circle = (
        width // 2 + rng.randint(-4, 4),
        height // 2 + rng.randint(-4, 4),
        rng.randint(14, 20),
    )
    sides = {"circle": 60, "square": 4, "triangle": 3}[shape]
    color = tuple(rng.randrange(150) for _ in "rgb")
    ImageDraw.Draw(image).regular_polygon(circle, sides, fill=color)
    return image


def main() -> None:
    rng = random.Random(0)
    for shape, count in SHAPES.items():
        folder = Path(__file__).with_name("balanced_images") / shape
        folder.mkdir(parents=True, exist_ok=True)
        for number, suffix in enumerate(SUFFIXES[:count]):
            draw(shape, rng).save(folder / f"{number}{suffix}")


if __name__ == "__main__":
    main()
