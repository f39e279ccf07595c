"""A builder of `<class>/<name>.txt` files that needs nothing beside its source."""

import random

import tensorflow_datasets as tfds

import tfds_ingest as ingest
from tfds_ingest.core.dataset.stored import StoredDataset


class Words(ingest.IngestBuilder):
    BUILDER_CONFIGS = [ingest.IngestConfig()]
    _REUSES_RECORDS = True

    def features(self):
        return {"word": tfds.features.Text(), "label": tfds.features.ClassLabel()}

    def accepts(self, name):
        return name.endswith(".txt")

    def plan(self, source):
        classes = sorted({name.split("/")[0] for name in source.files})
        work = [ingest.Work(n, "train", classes.index(n.split("/")[0])) for n in source.files]
        return ingest.Plan(work=work, classes=classes)

    @staticmethod
    def encode(work, job):
        for index, word in enumerate(job.read_bytes(work.name).decode().split()):
            yield f"{work.name}:{index}", {"word": word}


def files(count, classes=("cat", "dog"), size=2000):
    """Files of two words each, which do not compress to less than half."""
    names = (f"{classes[number % len(classes)]}/{number}.txt" for number in range(count))
    return {name: f"{name} {random.Random(name).randbytes(size).hex()}".encode() for name in names}


def expected(own):
    return sorted(
        (n.split("/")[0], word) for n, data in own.items() for word in data.decode().split()
    )


def found(directory):
    """The class and the word of each example, as our own reader sees them."""
    dataset = StoredDataset(directory)
    names = dataset.info.features["label"].names
    return sorted((names[own["label"]], own["word"].decode()) for own in dataset.examples("train"))


def put(bucket, own, prefix="source"):
    for name, data in own.items():
        bucket.put(f"{prefix}/{name}", data)
    return f"{bucket.url}/{prefix}"
