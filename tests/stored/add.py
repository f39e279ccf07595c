"""Stores a dataset for each builder version that has none: `python -m tests.stored.add`.

What is here stands for released data. Never rebuild or edit it. The datasets of version 1.0.0 that
have no checksums.json were built by commit 752bf69.
"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from tests import helpers
from tfds_ingest.cli.builders import BUILDERS
from tfds_ingest.core.dataset.stored import StoredDataset

DATA_DIR = Path(__file__).with_name("data")
EXPECTED = Path(__file__).with_name("expected.json")
# The arguments of `helpers.build` for each dataset that is kept.
CONFIGS = {
    f"{name}/{config}": {} for name, cls in BUILDERS.items() for config in cls.builder_configs
} | {
    "video_folder/small": {"fps": 4, "file_format": "array_record"},
    "video_folder/h264": {"storage": "h264"},
    "image_folder/objects": {"source": "objects", "short_side": 32},
    # SVHN's dummy train file has thousands of rows.
    "svhn_semisupervised/default": {"download_config": {"max_examples_per_split": 3}},
}


def build(dataset, data_dir, *, update=False):
    name, config = dataset.split("/")
    arguments = {"download_config": {}, **CONFIGS[dataset]}
    arguments["download_config"] = arguments["download_config"] | (helpers.UPDATE if update else {})
    source = helpers.DUMMY / arguments.pop("source", name)
    return helpers.build(BUILDERS[name], source, data_dir, name=config, **arguments)


def digests(directory):
    """The class names, and for each example a digest of its values, pictures' bytes included."""

    def digest(value):
        text = json.dumps(value, sort_keys=True, default=lambda v: repr(np.asarray(v).tolist()))
        return hashlib.sha256(text.encode()).hexdigest()[:6]

    dataset = StoredDataset(directory)
    features = dataset.info.features
    labels = next((features[k] for k in ("labels", "label") if k in features), None)
    found = {split: " ".join(map(digest, dataset.examples(split))) for split in dataset.info.splits}
    return {"classes": digest(getattr(labels, "names", "")), **found}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for dataset in CONFIGS:
            target = DATA_DIR / dataset / str(BUILDERS[dataset.split("/")[0]].VERSION)
            if not target.exists():
                shutil.copytree(build(dataset, scratch).data_dir, target)
    expected = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}
    for directory in DATA_DIR.glob("*/*/*.*.*"):
        expected.setdefault(directory.relative_to(DATA_DIR).as_posix(), digests(directory))
    EXPECTED.write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
