"""A builder with every kind of feature, whose values follow from each example's number."""

import dataclasses
import io

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

import tfds_ingest as ingest
from tests import helpers

COUNTS = {"train": 53, "test": 7}
FIRST = {"train": 0, "test": 100}


def expected(number):
    rng = np.random.default_rng(number)
    boxes = np.float32([[0.1, 0.2, 0.6, 0.3 + box / 10] for box in range(number % 4)])
    return {
        "filename": f"é {number}.png",
        "number": np.int64(number),
        "label": np.int64(0 if number % 10 else 1 + number // 10 % 2),
        "tags": np.arange(number % 3),
        "image": rng.integers(0, 256, (12, 12, 3), np.uint8),
        "mask": rng.integers(0, 9, (12, 12, 1), np.uint8),
        "sound": rng.integers(-9, 9, number % 5).astype(np.int16),
        "vector": rng.random(20, np.float32),
        "meta": {
            "big": np.int64(-(2**40) * number),
            "captions": [f"c{n}" for n in range(number % 3)],
            "note": "long " * 300 if number == 3 else "",
            "site": "a" if number % 7 else "b",
        },
        "objects": {
            "bbox": boxes.reshape(-1, 4),
            "is_crowd": np.arange(len(boxes)) == 1,
            "label": np.arange(len(boxes)),
        },
        "zipped": np.full((2, 3), number, np.int32),
    }


@dataclasses.dataclass(eq=False, kw_only=True)
class NumberedConfig(ingest.IngestConfig):
    offset: int = ingest.option(0, "Added to every number.")


class Numbered(ingest.IngestBuilder):
    BUILDER_CONFIGS = [NumberedConfig()]

    def features(self):
        f = tfds.features
        return {
            "filename": f.Text(),
            "number": np.int64,
            "label": f.ClassLabel(),
            "tags": f.Sequence(f.ClassLabel()),
            "image": f.Image(shape=(12, 12, 3), encoding_format="png"),
            "mask": f.Image(shape=(None, None, 1), encoding_format="png"),
            "sound": f.Tensor(shape=(None,), dtype=np.int16, encoding="bytes"),
            "vector": f.Tensor(shape=(20,), dtype=np.float32),
            "meta": {
                "big": np.int64,
                "captions": f.Sequence(f.Text()),
                "note": f.Text(),
                "site": f.Text(),
            },
            "objects": f.Sequence(
                {"bbox": f.BBoxFeature(), "is_crowd": np.bool_, "label": np.int64}
            ),
            "zipped": f.Tensor(shape=(2, 3), dtype=np.int32, encoding="zlib"),
        }

    def plan(self, source):
        work = [ingest.Work(split, split, files=()) for split in COUNTS]
        return ingest.Plan(work=work, classes=["common", "rare", "rarer"])

    @staticmethod
    def encode(work, job):
        for number in range(FIRST[work.name], FIRST[work.name] + COUNTS[work.name]):
            example = expected(number + job.config.offset)
            example["image"] = png(example["image"])
            example["mask"] = png(example["mask"][..., 0])
            yield number, example


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def build(data_dir, download_config=None, **options):
    """In three shards for each split."""
    (source := data_dir / "source").mkdir(parents=True, exist_ok=True)
    (source / "unused.txt").write_text("x")
    config = {"num_shards": 3, **(download_config or {})}
    return helpers.build(Numbered, source, data_dir, download_config=config, **options)


def assert_same(found, wanted):
    """Also in the types of containers, and in shapes and dtypes."""
    if isinstance(wanted, dict):
        assert isinstance(found, dict) and found.keys() == wanted.keys()
        found, wanted = [found[key] for key in wanted], list(wanted.values())
    if isinstance(wanted, list):
        assert isinstance(found, list)
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair)
    elif isinstance(wanted, str | bytes):
        assert type(found) is type(wanted) and found == wanted
    else:
        np.testing.assert_array_equal(found, wanted, strict=True)
