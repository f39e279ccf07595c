"""Stores a dataset for each builder version that has none: `python -m tests.stored.add`.

What is here stands for released data. Never rebuild or edit it.
"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from tests import helpers
from tfds_ingest.cli.flags import BUILDERS

DATA_DIR = Path(__file__).with_name("data")
EXPECTED = Path(__file__).with_name("expected.json")
# SVHN's dummy train file has thousands of rows.
CAPS = {"svhn_semisupervised": 3}


def build(name, config, data_dir):
    cap = {"max_examples_per_split": CAPS.get(name)}
    source = helpers.DUMMY / name
    return helpers.build(BUILDERS[name], source, data_dir, download_config=cap, name=config)


def contents(builder):
    """The class names, and for each example a digest of its values. Of a picture, the shape."""
    features = builder.info.features
    labels = next((features[k] for k in ("labels", "label") if k in features), None)
    found = {
        "classes": hashlib.sha256(repr(getattr(labels, "names", "")).encode()).hexdigest()[:12]
    }
    for split, dataset in builder.as_dataset().items():
        digests = []
        for example in tfds.as_numpy(dataset):
            values = {
                key: value.shape if key in ("image", "video") else np.asarray(value).tolist()
                for key, value in sorted(example.items())
            }
            digests.append(hashlib.sha256(repr(values).encode()).hexdigest()[:6])
        found[str(split)] = " ".join(digests)
    return found


def main():
    expected = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}
    for name, cls in BUILDERS.items():
        for config in cls.builder_configs:
            if (full_name := f"{name}/{config}/{cls.VERSION}") not in expected:
                with tempfile.TemporaryDirectory() as scratch:
                    builder = build(name, config, scratch)
                    shutil.copytree(builder.data_dir, DATA_DIR / full_name)
                    expected[full_name] = contents(builder)
    EXPECTED.write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
