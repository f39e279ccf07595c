"""Small sources with boxes and masks, and what their plans hold, in pixels and names."""

import functools
import io
import re

import numpy as np
import pytest
from PIL import Image

from tests import helpers, sources
from tfds_ingest import Dataset, ImageFolder
from tfds_ingest.errors import IngestError

WIDTH, HEIGHT = 80, 40


def encoded(picture, kind="PNG", orientation=None, **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def photo(name, width=WIDTH, height=HEIGHT, orientation=None):
    """Noise that differs by name, so that no two are copies."""
    pixels = np.random.default_rng(list(name.encode())).integers(256, size=(height, width, 3))
    kind = "PNG" if name.endswith(".png") else "JPEG"
    return encoded(pixels.astype(np.uint8), kind, orientation)


def stripes(*values, width=WIDTH, height=HEIGHT, dtype=np.uint8):
    """A mask with an upright band of each value or colour."""
    row = np.array(values, dtype)[np.arange(width) * len(values) // width]
    return np.repeat(row[None], height, axis=0)


write = functools.partial(sources.write, medium=photo)


def plan(root, images="", files=None, /, **options):
    return helpers.plan(ImageFolder, write(root, images, files), **options)


def stop(root, images="", files=None, /, **options):
    """The message of a source that stops."""
    with pytest.raises(IngestError) as caught:
        plan(root, images, files, **options)
    return str(caught.value)


def advised(message, option):
    """The values that a message gives for an option, as in masks="a"."""
    return re.findall(rf'{option}="([^"]*)"', message)


def coco(objects, categories=None, size=(WIDTH, HEIGHT), **more):
    """`objects` has each file's (category id, box), perhaps with a dict of further keys."""
    images = [
        {"id": 100 + n, "file_name": name, "width": size[0], "height": size[1]}
        for n, name in enumerate(objects)
    ]
    annotations = [
        {"image_id": image["id"], "category_id": category, "bbox": box, **dict(*keys)}
        for image, own in zip(images, objects.values(), strict=True)
        for category, box, *keys in own
    ]
    categories = categories or {1: "cat", 5: "dog"}
    if isinstance(categories, dict):
        categories = [{"id": id, "name": name} for id, name in categories.items()]
    annotations = [{"id": n, **own} for n, own in enumerate(annotations, 1)]
    return {"images": images, "annotations": annotations, "categories": categories, **more}


def voc(*objects, size=(WIDTH, HEIGHT), filename="other.jpg"):
    """Each object is a name and xmin, ymin, xmax, ymax, perhaps with further XML."""
    parts = [
        f"<object>{''.join(more)}<name>{name}</name>{bndbox(*box)}</object>"
        for name, box, *more in objects
    ]
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation><filename>{filename}</filename>{stated}{''.join(parts)}</annotation>"


def bndbox(*box):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return f"<bndbox>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in sides)}</bndbox>"


def classes(plan):
    return plan.features["objects"]["label"].names


def boxes(plan, width=WIDTH, height=HEIGHT):
    """Image -> [(class, [xmin, ymin, xmax, ymax])], in pixels of a picture of this size."""
    names, scale = classes(plan), np.array([width, height] * 2)
    return {
        work.name: [
            (names[label], np.round(box[[1, 0, 3, 2]] * scale, 2).tolist())
            for label, box in zip(own["label"], own["bbox"], strict=True)
        ]
        for work in plan.work
        for own in [work.fields["objects"]]
    }


def splits(plan):
    return {work.name: work.split for work in plan.work}


def masks(plan):
    return {work.name: work.reads[1] if work.reads[1:] else None for work in plan.work}


def remarked(plan, *words):
    return any(all(word in remark for word in words) for remark in plan.remarks)


def build(source, data_dir, **options):
    """The examples of all splits by their file's name, and the dataset's info."""
    builder = helpers.build(ImageFolder, source, data_dir, name="test", **options)
    data = Dataset("image_folder/test", "all", data_dir=data_dir)
    return {example["filename"]: example for example in data}, builder.info
